"""Counts again the labelled samples that the read-out's table has no room for."""

from dualnet.runtime.hardware import PixelLoader
from dualnet.stores.samples import SampleStore
from dualnet_fast.index.candidate import Candidate
from dualnet_fast.index.index import LabelIndex


def recount_some(index: LabelIndex, store: SampleStore, load: PixelLoader) -> bool:
    """False means that no recount is under way."""
    now = index.published
    if not (recount := now.recount):
        return False
    page = store.labeled_after(recount.arrival, recount.event)
    samples = [each for _, each in page if each and each.id not in recount.listed]
    embedder = Candidate(now.current.encoder, {}, load)
    embedder.embed_now({each.id: each.id for each in samples})
    index.count(now, samples, embedder.features, page[-1][0] if page else None)
    return True
