"""Counts again the labelled samples that the read-out's table has no room for."""

from dualnet.engine.feature_cache import FeatureCache
from dualnet.stores.samples import SampleStore
from dualnet_fast.index.index import LabelIndex


def recount_some(index: LabelIndex, store: SampleStore) -> bool:
    """False means that no recount is under way."""
    now = index.published
    if not (recount := now.recount):
        return False
    page = store.labeled_after(recount.arrival, recount.event)
    samples = [each for _, each in page if each and each.id not in recount.listed]
    uncached = index.embedder._replace(cache=FeatureCache(0))  # They would push out all others.
    features = uncached.features(now.current.encoder, {each.id: each.image for each in samples})
    index.count(now, samples, features, page[-1][0] if page else None)
    return True
