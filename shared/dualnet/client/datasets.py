"""Whole data sets through a client: sending them, and scoring the service on them."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from pydantic import BaseModel

from dualnet.client.batches import BATCH_BYTES, BATCH_IMAGES
from dualnet.client.client import Client
from dualnet.client.inputs import Sample
from dualnet.errors import InputError, ServiceError
from dualnet.schemas import Prediction
from dualnet.sources import Item, Source

REFUSED_FOR_CONTENT = (413, 422)

Advance = Callable[[int], object]
"""Is told how many more items are done."""
Batch = list[tuple[Item, bytes]]


@dataclass
class Sent:
    accepted: int = 0
    duplicates: int = 0
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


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
    client: Client,
    source: Source,
    labeled: bool = True,
    advance: Advance = _unwatched,
    task: str | None = None,
) -> Sent:
    """A bad item is noted and passed over. Sending again is harmless."""
    sent = Sent()
    for batch in _batches(source, sent.failures, advance):
        samples = [
            Sample(image, item.label if labeled else None, item.id, task or item.task)
            for item, image in batch
        ]
        for (item, _), result in zip(batch, client.learn(samples).results, strict=True):
            sent.accepted += result.status == "accepted"
            sent.duplicates += result.status == "duplicate"
            if result.error:
                sent.failures.append(f"{item.name}: {result.error}")
            if result.warning:
                sent.warnings.append(result.warning)
    return sent


def evaluate(
    client: Client, source: Source, advance: Advance = _unwatched, task: str | None = None
) -> Evaluation:
    """Score the best class against each label. The service learns nothing from this."""

    def predict(batch: Batch) -> list[Prediction]:
        return client.predict([image for _, image in batch], top_k=1, task=task)

    counts: Counter[str] = Counter()
    hits: Counter[str] = Counter()
    versions: dict[str, None] = {}
    failures: list[str] = []
    for batch in _batches(source.only(set(source.classes)), failures, advance):
        for item, prediction in _answers(predict, batch, failures):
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


def _answers(
    ask: Callable[[Batch], list[Prediction]], batch: Batch, failures: list[str]
) -> list[tuple[Item, Prediction]]:
    """When one item gets a whole request refused, find it by asking for each alone."""
    items = [item for item, _ in batch]
    try:
        return list(zip(items, ask(batch), strict=True))
    except ServiceError as error:
        if error.status not in REFUSED_FOR_CONTENT:
            raise
        if len(batch) > 1:
            return [pair for one in batch for pair in _answers(ask, [one], failures)]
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
