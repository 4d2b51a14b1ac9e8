"""Works labels, corrections and deletions into the current model."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace

from dualnet.engine.embedder import Embedder, Images
from dualnet.engine.feature_cache import Features
from dualnet.schemas.messages import Changes, Labeled
from dualnet.serving.model import ServedModel
from dualnet.serving.near_duplicates import originals_of
from dualnet.serving.row import Row
from dualnet.serving.table import Table
from dualnet_fast.index.candidate import cache_rows
from dualnet_fast.index.ledger import Ledger
from dualnet_fast.index.published import Published
from dualnet_fast.monitoring.quality import Monitor

LARGEST_PART = 250
"""Finding near-duplicates takes memory for each of these times the size of its class."""
ROWS_NEAR_A_REPEAT = 10


class Recorder:
    """Its methods take what is published, and return what should be. It owns the ledger."""

    def __init__(self, model: ServedModel, monitor: Monitor, embedder: Embedder) -> None:
        self._ledger = Ledger(model.recipe, hold_out=model.scorer.table is not None)
        self._ledger.restore(model.labels)
        self._monitor, self._embedder = monitor, embedder

    def apply(self, draft: Published, changes: Changes) -> Published:
        samples = listable(draft.current, changes.samples)
        left_out = {each.id for each in changes.samples} - {each.id for each in samples}
        features = self.embed(draft.current, samples)  # First, as it can fail.
        renames = self._unapplied(changes)
        if gone := left_out.union(changes.removed):
            draft = self._forget(draft, gone)
        # New names come first, or new samples of those classes would be scored as misses.
        draft = self.record(draft, [each for each in samples if each.renamed], features)
        for part in self._parts(draft, [each for each in samples if not each.renamed]):
            draft = self.record(draft, part, features)
        for old, new in renames:
            self._monitor.scorecard.rename(old, new)
            self._monitor.audits.rename(old, new)
            renamed = replace(draft.current, scorer=draft.current.scorer.renamed(old, new))
            queue = draft.queue.plus([("rename", old, new)])
            draft = draft._replace(current=renamed, queue=queue)
        return draft

    def _unapplied(self, changes: Changes) -> list[tuple[str, str]]:
        """Samples are read as they stand now, so a model that lags may have the new names already.

        To rename again could then hit another class, which has since taken the old name.
        """
        pairs = ((self._ledger.entries.get(each.id), each) for each in changes.samples)
        outdated = {entry.label for entry, each in pairs if entry and entry.label != each.label}
        renames = []
        for old, new in changes.renames:
            if old in outdated:
                renames.append((old, new))
                outdated.add(new)
        return renames

    def embed(self, model: ServedModel, samples: Sequence[Labeled]) -> Features:
        return self._embedder.features(model.encoder, images_for(model, samples, self._embedder))

    def record(
        self, draft: Published, samples: Sequence[Labeled], features: Features, are_new: bool = True
    ) -> Published:
        model, ledger = draft.current, self._ledger
        if not (samples := [each for each in samples if not ledger.has(each)]):
            return draft
        table = model.scorer.table
        repeats, originals = (
            self._look_alikes(model, table, samples, features) if table else (set(), {})
        )
        if are_new:
            self._monitor.test(model, samples, features)
            self._audit(draft, samples, features, originals)
            draft = _doubting(draft, {each.id for each in samples if each.relabeled})
        if table:
            changes = ledger.record(samples, repeats, originals)
            rows = {
                id: entry and Row(entry.label, features[id], entry.repeat)
                for id, entry in changes.entries.items()
            }
            evicted = [
                Row(it.label, features[id] if id in features else table.rows[id].feature, it.repeat)
                for id, it in changes.evicted.items()
            ]
            scorer = model.read_out.changed(rows, table.overflow.plus(evicted))
            unfitted = draft.unfitted + Counter(row.label for row in rows.values() if row)
            draft = draft._replace(current=replace(model, scorer=scorer), unfitted=unfitted)
        else:
            changes = ledger.record(samples)
            untaught = {id: entry.label for id, entry in changes.to_train.items()}
            draft = draft._replace(untaught={**draft.untaught, **untaught})
        new = {each.id for each in samples if each.id not in model.labels.entries}
        queue = draft.queue.plus(
            ("learn", id, entry.label, entry.task, entry.repeat, id not in new)
            for id, entry in changes.to_train.items()
        )
        touched = changes.entries | changes.to_train
        labels = model.labels.changed({id: ledger.entries.get(id) for id in touched})
        return draft._replace(current=replace(draft.current, labels=labels), queue=queue)

    def count(self, draft: Published, samples: Sequence[Labeled], features: Features) -> Published:
        """For a recount. Samples get a row if there is room, or if their class has none."""
        model, to_list = draft.current, dict[str, Labeled]()
        room, classes = (
            model.recipe.max_table_rows - len(model.labels.entries),
            model.labels.classes(),
        )
        for each in samples:
            if len(to_list) < room or each.label not in classes:
                to_list[each.id], classes[each.label] = each._replace(relabeled=True), 1
        if rows := [Row(it.label, features[it.id]) for it in samples if it.id not in to_list]:
            scorer = model.read_out.changed({}, model.read_out.table.overflow.plus(rows))
            draft = draft._replace(current=replace(model, scorer=scorer))
        return self.record(draft, list(to_list.values()), features, are_new=False)

    def _audit(
        self,
        draft: Published,
        samples: Sequence[Labeled],
        features: Features,
        originals: Mapping[str, str],
    ) -> None:
        model, known = draft.answering, draft.current.labels.entries
        if new := [each for each in samples if each.audited and each.id not in known]:
            own = {each.id: features[each.id] for each in new}
            if model.encoder is not draft.current.encoder:
                own = dict(self._embedder.features(model.encoder, {it.id: it.image for it in new}))
            self._monitor.audit(model, new, own, originals)

    def _forget(self, draft: Published, ids: Set[str]) -> Published:
        draft = _doubting(draft, ids)
        model, unfitted = draft.current, draft.unfitted
        known = dict.fromkeys(ids & model.labels.entries.keys())
        self._ledger.forget(known)
        self._monitor.scorecard.forget(ids)
        self._monitor.audits.forget(ids)
        if known and model.scorer.table:
            unfitted = unfitted + Counter(model.labels.entries[id].label for id in known)
            model = replace(model, scorer=model.read_out.changed(known))
        return draft._replace(
            current=replace(model, labels=model.labels.changed(known)),
            queue=draft.queue.plus([("forget", sorted(ids))]),
            unfitted=unfitted,
            untaught={id: label for id, label in draft.untaught.items() if id not in ids},
        )

    def _look_alikes(
        self, model: ServedModel, table: Table, samples: Sequence[Labeled], features: Features
    ) -> tuple[set[str], dict[str, str]]:
        """The ids of the repeats, and the original of each near-duplicate."""
        given, distance = (
            [each for each in samples if not each.renamed],
            model.recipe.repeat_distance,
        )
        originals = originals_of(table, given, features)
        crowded = {
            id
            for id, label, *_ in given
            if table.count_near(label, features[id], distance) >= ROWS_NEAR_A_REPEAT
        }
        renamed = (each.id for each in samples if each.renamed and each.id in table.rows)
        return {*originals, *crowded, *(id for id in renamed if table.rows[id].repeat)}, originals

    def _parts(self, draft: Published, samples: Sequence[Labeled]) -> Iterator[Sequence[Labeled]]:
        """A part is scored as one. It ends when a class has doubled, to give the rest a chance."""
        sizes, start = Counter(draft.current.labels.classes()), 0
        room = sizes.copy()
        for end, sample in enumerate(samples, 1):
            is_new = sample.id not in draft.current.labels.entries
            room[sample.label] -= is_new
            sizes[sample.label] += is_new
            if room[sample.label] < 0 or end in (start + LARGEST_PART, len(samples)):
                yield samples[start:end]
                start, room = end, sizes.copy()


def listable(model: ServedModel, samples: Sequence[Labeled]) -> list[Labeled]:
    """A new name is no reason to bring back what the table has evicted."""
    return [each for each in samples if not each.renamed or each.id in model.labels.entries]


def images_for(model: ServedModel, samples: Sequence[Labeled], embedder: Embedder) -> Images:
    """Those whose features it takes to record the samples. A head needs only the new ones'."""
    entries = model.labels.entries
    known = {each.id: entries[each.id] for each in samples if each.id in entries}
    cache_rows(model, known, embedder)
    return {it.id: it.image for it in samples if model.scorer.table or it.id not in known}


def _doubting(draft: Published, changed: Set[str]) -> Published:
    """A changed sample that has no row may be in the overflow as it was."""
    if not draft.overflows:
        return draft
    unlisted = sum(id not in draft.current.labels.entries for id in changed)
    return draft._replace(outdated=draft.outdated + unlisted)
