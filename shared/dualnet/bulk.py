"""Whole data sets through a client: sending them, and scoring the service on them."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from pydantic import BaseModel

from dualnet.client import Client
from dualnet.errors import InputError, ServiceError
from dualnet.schemas import Prediction, Sample
from dualnet.sources import Item, Source

BATCH_IMAGES = 32
BATCH_BYTES = 8 * 2**20
POLL_SECONDS = 0.1
REFUSED_FOR_CONTENT = (413, 422)

Advance = Callable[[int], object]
"""Is told how many more items are done."""
Batch = list[tuple[Item, bytes]]


@dataclass
class Sent:
    accepted: int = 0
    duplicates: int = 0
    failures: list[str] = field(default_factory=list)


class ClassScore(BaseModel):
    accuracy: float
    count: int


class Evaluation(BaseModel):
    accuracy: float
    count: int
    per_class: dict[str, ClassScore]
    model_versions: list[str]
    failures: list[str]


def _unwatched(done: int) -> None:
    pass


def send(
    client: Client, source: Source, labeled: bool = True, advance: Advance = _unwatched
) -> Sent:
    """A bad item is noted and passed over. Sending again is harmless."""
    sent = Sent()
    for batch in _batches(source, sent.failures, advance):
        samples = [Sample(image, item.label if labeled else None) for item, image in batch]
        for (item, _), result in zip(batch, client.learn(samples).results, strict=True):
            sent.accepted += result.status == "accepted"
            sent.duplicates += result.status == "duplicate"
            if result.error:
                sent.failures.append(f"{item.name}: {result.error}")
    return sent


def wait_until_learned(client: Client, advance: Advance = _unwatched) -> None:
    """Return when predictions reflect every label."""
    pending = client.status().stream.pending
    while pending:
        time.sleep(POLL_SECONDS)
        before, pending = pending, client.status().stream.pending
        advance(before - pending)


def evaluate(client: Client, source: Source, advance: Advance = _unwatched) -> Evaluation:
    """Score the best class against each label. The service learns nothing from this."""
    counts: Counter[str] = Counter()
    hits: Counter[str] = Counter()
    versions: dict[str, None] = {}
    failures: list[str] = []
    for batch in _batches(source.only(set(source.classes)), failures, advance):
        for item, prediction in _predict(client, batch, failures):
            counts[str(item.label)] += 1
            hits[str(item.label)] += prediction.label == item.label
            versions[prediction.model_version] = None
    if not counts:
        raise InputError(" ".join(["The data set has no labelled image to score.", *failures[:1]]))
    return Evaluation(
        accuracy=hits.total() / counts.total(),
        count=counts.total(),
        per_class={
            label: ClassScore(accuracy=hits[label] / count, count=count)
            for label, count in sorted(counts.items())
        },
        model_versions=list(versions),
        failures=failures,
    )


def _predict(client: Client, batch: Batch, failures: list[str]) -> list[tuple[Item, Prediction]]:
    items, images = zip(*batch, strict=True)
    try:
        return list(zip(items, client.predict_all(images, top_k=1), strict=True))
    except ServiceError as error:
        if error.status not in REFUSED_FOR_CONTENT:
            raise
        if len(batch) > 1:  # One bad image fails its whole request.
            return [pair for one in batch for pair in _predict(client, [one], failures)]
        failures.append(f"{items[0].name}: {error}")
        return []


def _batches(source: Source, failures: list[str], advance: Advance) -> Iterator[Batch]:
    batch: Batch = []
    for item in source:
        try:
            batch.append((item, item.read()))
        except OSError as error:
            failures.append(f"{item.name}: {error}")
            advance(1)
        if len(batch) == BATCH_IMAGES or sum(len(image) for _, image in batch) > BATCH_BYTES:
            yield batch
            advance(len(batch))
            batch = []
    if batch:
        yield batch
        advance(len(batch))
