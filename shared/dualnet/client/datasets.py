"""Whole data sets through a client: sending them, asking about them, and scoring the answers."""

import functools
import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

from pydantic import BaseModel

from dualnet.client.batches import batches
from dualnet.client.client import Client
from dualnet.client.defects import is_right, score_defects
from dualnet.client.inputs import Sample
from dualnet.client.tags import score_tags
from dualnet.errors import InputError, ServiceError
from dualnet.names import digest_of, likeness, printable
from dualnet.schemas import Defect, DefectScores, Prediction, TagScore
from dualnet.schemas.reply import optional
from dualnet.sources import Item, Source
from dualnet.sources.source import listed
from dualnet.tags import joined, shown, tags_in

REFUSED_FOR_CONTENT = (413, 422)
ALL_CLASSES = 10**6
COMPARED_FILES, COMPARED_BYTES = 10_000, 256 * 2**20
"""Before sending, only the first files are compared, so that a look at a source is quick."""

Advance = Callable[[int], object]
"""Is told how many more items are done."""
Batch = list[tuple[Item, bytes]]


@dataclass
class Sent:
    accepted: int = 0
    duplicates: int = 0
    dropped: int = 0
    """Older images that the service dropped for `max_unlabeled`."""
    failures: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


class ClassScore(BaseModel):
    accuracy: float
    count: int


class Miss(BaseModel):
    name: str
    label: str
    predicted: str | None
    confidence: float


class Evaluation(BaseModel):
    accuracy: float
    count: int
    per_class: dict[str, ClassScore]
    model_versions: list[str]
    failures: list[str]
    confusion: dict[str, dict[str, int]] = {}
    """Counts by label, and then by predicted class."""
    wrong: list[Miss] = []
    """The most confident first."""
    unknown_labels: list[str] = []
    """The model has no such class, so all their images count as wrong."""
    warnings: list[str] = []
    defects: DefectScores | None = None
    """With inspection on."""
    mean_average_precision: float | None = optional()
    """With tags, as are `macro_f1` and `per_tag`. An image is then right if all its tags are."""
    macro_f1: float | None = optional()
    per_tag: dict[str, TagScore] | None = optional()


class Warnings:
    """Those about single images, of which a data set may give the same one thousands of times."""

    def __init__(self) -> None:
        self._first: dict[str, tuple[str, str]] = {}
        self._counts: Counter[str] = Counter()

    def add(self, item: Item, warning: str | None) -> None:
        if warning:
            kind = re.sub(r"-?\d[\d.e+-]*|^'.*' (?=was corrected)", "", warning)
            self._first.setdefault(kind, (printable(item.name), warning))
            self._counts[kind] += 1

    def __iter__(self) -> Iterator[str]:
        for kind, (name, warning) in self._first.items():
            others = self._counts[kind] - 1
            yield f"{name}{f' and {others} more' * bool(others)}: {warning}"


class Copies:
    """Finds a file that stands in two classes. The service would take it for a correction."""

    def __init__(self) -> None:
        self._first: dict[object, tuple[str, str]] = {}
        self._digest_of = functools.lru_cache(1)(digest_of)

    def about(self, item: Item, image: bytes) -> str | None:
        if item.label is None:
            return None
        key = self._digest_of(image), item.id, item.box
        name, label = self._first.setdefault(key, (_short_name(item), item.label))
        if label == item.label:
            return None
        return printable(
            f"{_short_name(item)} ({shown(item.label)}) is the same image as {name} "
            f"({shown(label)}), so it counts only as {shown(label)}."
        )


def _unwatched(done: int) -> None:
    pass


def find_copies(source: Source) -> list[str]:
    copies, found, read = Copies(), [], 0
    for item in itertools.islice(source, COMPARED_FILES) if len(source.classes) > 1 else ():
        try:
            found.append(copies.about(item, image := item.read()))
        except OSError:
            continue
        if (read := read + len(image) * (item.box is None)) > COMPARED_BYTES:
            break
    return list(filter(None, found))


def send(
    client: Client,
    source: Source,
    labeled: bool = True,
    advance: Advance = _unwatched,
    task: str | None = None,
    as_tests: bool = False,
) -> Sent:
    """A bad item is noted and passed over. Sending again is harmless."""
    sent, copies, warnings = Sent(failures=list(source.skipped)), Copies(), Warnings()
    for batch in _batches(
        source, lambda it, error: sent.failures.append(_about(it, error)), advance
    ):
        samples = {}
        for at, (item, image) in enumerate(batch):
            if labeled and (copy := copies.about(item, image)):
                sent.duplicates += 1
                sent.warnings.append(copy)
                continue
            name, tags = item.file and printable(item.file), item.labels if labeled else None
            label = item.label if labeled and tags is None else None
            samples[at] = Sample(
                image, label, item.id, task or item.task, name, item.metadata, item.box, tags
            )
        receipt = (client.add_tests if as_tests else client.learn)(list(samples.values()))
        sent.dropped += receipt.dropped or 0
        for at, result in zip(samples, receipt.results, strict=True):
            sent.accepted += result.status == "accepted"
            sent.duplicates += result.status == "duplicate"
            if result.error:
                sent.failures.append(_about(batch[at][0], result.error))
            warnings.add(batch[at][0], result.warning)
    sent.warnings += warnings
    if sent.dropped:
        sent.warnings.append(f"{sent.dropped} unlabelled images were dropped, for max_unlabeled.")
    return sent


def predict(
    client: Client, items: Iterable[Item], advance: Advance = _unwatched, **options: Any
) -> Iterator[tuple[Item, Prediction | str]]:
    """Each item with its prediction, or with the cause of having none. Unread ones come last."""

    def ask(batch: Batch) -> list[Prediction | str]:
        """When one item gets a whole request refused, find it by asking for each alone."""
        try:
            return list(client.predict([Sample(it, box=item.box) for item, it in batch], **options))
        except ServiceError as error:
            if error.status not in REFUSED_FOR_CONTENT:
                raise
            return [str(error)] if len(batch) == 1 else [ask([one])[0] for one in batch]

    unread: list[tuple[Item, str]] = []
    for batch in _batches(items, lambda *failure: unread.append(failure), advance):
        yield from zip((item for item, _ in batch), ask(batch), strict=True)
    yield from unread


def evaluate(
    client: Client,
    source: Source,
    advance: Advance = _unwatched,
    task: str | None = None,
    version: str | None = None,
    careful: bool = False,
) -> Evaluation:
    """Score the best class against each label. The service learns nothing from this."""
    confusion: defaultdict[str, Counter[str]] = defaultdict(Counter)
    versions: dict[str, None] = {}
    failures, wrong, warnings = list(source.skipped), [], Warnings()
    labeled = source.labeled()
    known: set[str] = set()
    inspected: list[tuple[str, Defect]] = []
    tagged: list[tuple[list[str], Prediction]] = []
    options: dict[str, Any] = {"task": task, "version": version, "careful": careful}
    for item, answer in predict(client, labeled, advance, top_k=1, **options):
        if isinstance(answer, str):
            failures.append(_about(item, answer))
            continue
        if not (confusion or answer.defect):  # A key that only predicts has no other way to ask.
            known = {it.label for it in client.predict(item.read(), ALL_CLASSES, **options).top}
        label = str(item.label)
        if answer.tags is not None:
            tagged.append((tags_in(label), answer))
            label = joined(tags_in(label))
        confusion[shown(label)][shown(answer.answer or "")] += 1
        versions[answer.model_version] = None
        warnings.add(item, answer.warning)
        inspected += [(label, answer.defect)] if answer.defect else []
        if not is_right(answer, label):
            name, predicted = printable(_short_name(item)), answer.answer and shown(answer.answer)
            wrong.append(
                Miss(
                    name=name, label=shown(label), predicted=predicted, confidence=answer.confidence
                )
            )
    if not (count := sum(each.total() for each in confusion.values())):
        raise InputError(" ".join(["The data set has no labelled image to score.", *failures[:1]]))
    # To an inspector, a defect that it has no example of is no surprise.
    classes = {each for tags, _ in tagged for each in tags} if tagged else set(confusion)
    unknown = [] if inspected else sorted(classes - known)
    good_classes = inspected[0][1].good_classes if inspected else []
    misspelled = {likeness(each) for each in good_classes}
    unknown += sorted(it for it in confusion.keys() - good_classes if likeness(it) in misspelled)
    misses = Counter(each.label for each in wrong)
    return Evaluation(
        accuracy=(count - len(wrong)) / count,
        count=count,
        per_class={
            label: ClassScore(accuracy=1 - misses[label] / row.total(), count=row.total())
            for label, row in sorted(confusion.items())
        },
        model_versions=list(versions),
        failures=failures,
        confusion={label: dict(sorted(row.items())) for label, row in sorted(confusion.items())},
        wrong=sorted(wrong, key=lambda each: -each.confidence),
        unknown_labels=unknown,
        warnings=[*source.warnings, *warnings, *about_unknown(unknown, known or good_classes)],
        defects=score_defects(inspected, good_classes) if inspected else None,
        **(dict(score_tags(tagged)) if tagged else {}),
    )


def about_unknown(unknown: list[str], known: Iterable[str]) -> Iterator[str]:
    alike = {likeness(label): label for label in known}
    if unknown:
        names = (
            f"{it!r} (it knows {alike[likeness(it)]!r})" if likeness(it) in alike else repr(it)
            for it in unknown
        )
        yield f"The model does not know {listed(names, 30)}, so those images count as wrong."


def _short_name(item: Item) -> str:
    """Only a box's own name tells it from the others of its file."""
    return item.name if item.box else item.file or item.name


def _about(item: Item, cause: str) -> str:
    return f"{printable(item.name)}: {cause}"


def _batches(
    items: Iterable[Item], fail: Callable[[Item, str], object], advance: Advance
) -> Iterator[Batch]:
    def read() -> Iterator[dict[str, Any]]:
        for item in items:
            try:
                yield {"item": item, "image": item.read(), "box": item.box}
            except OSError as error:
                fail(item, error.strerror or str(error))
                advance(1)

    for batch in batches(read()):
        yield [(each["item"], each["image"]) for each in batch]
        advance(len(batch))
