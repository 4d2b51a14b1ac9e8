"""The one writer of what is served."""

import functools
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from operator import call
from typing import Any, Concatenate, ParamSpec, TypeVar, cast

from dualnet.engine.embedder import Embedder, Pauses
from dualnet.engine.feature_cache import Features
from dualnet.inspection.inspector import Inspector
from dualnet.schemas import Quality, TrialScores
from dualnet.schemas.messages import Changes, Labeled
from dualnet.serving.encoder import StepEncoder
from dualnet.serving.model import ServedModel
from dualnet.serving.readout import Calibration, Guidance
from dualnet.serving.scorers import HeadScorer, ReadOutScorer
from dualnet_fast.index.archive import Archive
from dualnet_fast.index.candidate import Candidate
from dualnet_fast.index.published import Published, Recount, TrainingQueue
from dualnet_fast.index.recorder import Recorder, images_for, listable
from dualnet_fast.monitoring.quality import Monitor

OUTDATED_SHARE = 0.001
"""Of the overflow. A recount takes a pass over all its images, so a few changes must wait."""
ROOMY = 0.9
"""A table that starts less full than this takes samples back from the overflow."""

Arguments = ParamSpec("Arguments")
Outcome = TypeVar("Outcome")

Writer = Callable[[Callable[[], Any]], Any]
"""Runs jobs one at a time, and returns their outcome. `operator.call` runs them in place."""


def in_order(
    method: Callable[Concatenate["LabelIndex", Arguments], Outcome],
) -> Callable[Concatenate["LabelIndex", Arguments], Outcome]:
    """Whichever thread calls the method, the writer runs it, and the listeners hear of a change."""

    @functools.wraps(method)
    def run(index: "LabelIndex", /, *args: Arguments.args, **kwargs: Arguments.kwargs) -> Outcome:
        def write() -> Outcome:
            before, outcome = index.published, method(index, *args, **kwargs)
            for listener in index.listeners if index.published is not before else ():
                listener()
            return outcome

        return cast(Outcome, index._writer(write))

    return run


class LabelIndex:
    """It takes events and commands in order, and ends each by assigning `published` once."""

    def __init__(
        self, first: ServedModel, embedder: Embedder, archive: Archive | None, writer: Writer = call
    ) -> None:
        self.published, self.archive = Published(first), archive
        self.listeners: list[Callable[[], object]] = []
        self.monitor = Monitor(first.recipe.unknown_share)
        self.embedder, self._writer = embedder, writer
        self._recorder = Recorder(first, self.monitor, embedder)

    def current(self) -> ServedModel:
        return self.published.current

    def prepare(self, changes: Changes) -> Pauses:
        """Compute the features that `apply` will need, while other work goes on."""
        model = self.current()
        images = images_for(model, listable(model, changes.samples), self.embedder)
        return self.embedder.prepare(model.encoder, images)

    @in_order
    def apply(self, changes: Changes, event: int) -> None:
        """Make the model agree with the store. Applying a change twice is harmless."""
        draft = self._recorder.apply(self.published, changes)
        draft = draft._replace(current=replace(draft.current, event=event), stamp=changes.stamp)
        self._publish(draft.recounting() if _needs_recount(draft, self.published) else draft)

    @in_order
    def recount(self) -> None:
        self.published = self.published.recounting()

    @in_order
    def count(
        self,
        read_at: Published,
        samples: Sequence[Labeled],
        features: Features,
        arrival: int | None,
    ) -> None:
        """A recount has got to that arrival, or with None to its end."""
        now = self.published
        if (
            not now.recount
            or now.recount is not read_at.recount
            or now.outdated != read_at.outdated
        ):
            return
        draft = self._recorder.count(now, samples, features)
        draft = draft._replace(recount=now.recount._replace(arrival=arrival) if arrival else None)
        if not arrival and draft.overflows:
            draft = draft._replace(unfitted=Counter(draft.current.labels.classes()))
        self._publish(draft)

    @in_order
    def record(
        self, samples: Sequence[Labeled], event: int = 0, features: Features | None = None
    ) -> None:
        """For callers that have no store. The samples are scored as one part."""
        features = features or self._recorder.embed(self.current(), samples)
        self._publish(self._recorder.record(self.published, samples, features), event=event)

    @in_order
    def calibrate(self, fitted_to: Published, calibration: Calibration) -> None:
        now = self.published
        if now.current.encoder is fitted_to.current.encoder:
            old = now.current.read_out
            scorer = ReadOutScorer(old.table, calibration, old.guidance)
            self._publish(now._replace(unfitted=now.unfitted - fitted_to.unfitted), scorer=scorer)

    @in_order
    def guide(self, fitted_to: Published, guidance: Guidance | None) -> None:
        """Unless a class has been renamed since, or the weights have changed."""
        now = self.published
        is_renamed = now.queue.since(fitted_to.queue.end, "rename")
        if now.current.encoder is fitted_to.current.encoder and not is_renamed:
            old = now.current.read_out
            self._publish(now, scorer=ReadOutScorer(old.table, old.calibration, guidance))

    @in_order
    def inspect_with(self, inspector: Inspector) -> None:
        self._publish(self.published, inspector=inspector)

    @in_order
    def promote(self, winner: Candidate, scores: TrialScores, read: int) -> bool:
        """A trainer that has not `read` of a rollback offers the weights that were rejected."""
        if self.published.queue.since(read, "rename"):
            winner.guidance = None
        if is_heeded := not self.published.queue.since(read, "restart"):
            self._switch(self.published, winner, scores)
        return is_heeded

    @in_order
    def roll_back(self, earlier: Candidate) -> None:
        """Serve its weights with today's labels, and have training go on from them."""
        now = self.published
        everything = Counter(now.current.labels.classes())
        self._switch(
            now._replace(queue=now.queue.plus([("restart",)]), unfitted=everything), earlier
        )

    @in_order
    def serve_step(self, encoder: StepEncoder, backlog: Mapping[str, str], read: int) -> bool:
        """A trainer that has not `read` of a rename offers a head with the old name."""
        now = self.published
        if now.queue.since(read, "rename"):
            return False
        untaught = dict(backlog)
        for instruction in now.queue.since(read):
            match instruction:
                case ["learn", id, label, *_]:
                    untaught[id] = label
                case ["forget", ids]:
                    for id in ids:
                        untaught.pop(id, None)
        scorer = HeadScorer(encoder.network.head)
        self._publish(now._replace(untaught=untaught), encoder=encoder, scorer=scorer)
        return True

    @in_order
    def pin(self, model: ServedModel | None) -> None:
        self.published = self.published._replace(pinned=model)

    @in_order
    def trim_queue(self, before: int) -> None:
        now = self.published
        self.published = now._replace(queue=TrainingQueue(before, now.queue.since(before)))

    @in_order
    def requeue(self) -> None:
        """For a new trainer: it starts from the served weights, and learns every label again."""
        entries = self.current().labels.entries
        trained = ((id, it) for id, it in entries.items() if not it.held_out)
        labels = (("learn", id, it.label, it.task, it.repeat, False) for id, it in trained)
        self.published = self.published._replace(queue=TrainingQueue(0, [("restart",), *labels]))

    @in_order
    def scorecard(self) -> dict[str, Any]:
        return self.monitor.scorecard.state()

    @in_order
    def quality(self, task: str | None = None) -> Quality:
        return self.monitor.report(self.current(), task)

    def _switch(self, draft: Published, to: Candidate, scores: TrialScores | None = None) -> None:
        assert self.archive
        left = draft.current
        to.catch_up(left.labels.entries)
        switched = draft._replace(current=replace(left, encoder=to.encoder, scorer=to.scorer))
        switched = switched.recounting() if draft.overflows or switched.overflows else switched
        self.archive.switch(left, switched.current, scores)  # It is on disk before it is served.
        self.published = switched
        if left.encoder.network is not to.encoder.network:
            self.embedder.cache.of(left.encoder).clear()

    def _publish(self, draft: Published, **changes: Any) -> None:
        """The changes are to the current model."""
        current = replace(draft.current, **changes)
        self.published = draft._replace(current=current, accuracy=self.monitor.accuracy(current))

    @in_order
    def state(self) -> dict[str, Any]:
        now = self.published
        return {
            "current": now.current.state(),
            "pin": now.pinned and now.pinned.state(),
            "lessons": now.queue,
            "stamp": now.stamp,
            "recount": now.recount and now.recount._replace(listed=list(now.recount.listed)),
            "outdated": now.outdated,
            "unfitted": list(now.unfitted.items()),
            "unknown_share": now.current.recipe.unknown_share,
            "archive": self.archive and self.archive.state(),
            "scorecard": self.monitor.scorecard.state(),
            "audits": self.monitor.audits.state(),
        }

    @in_order
    def restore(self, state: dict[str, Any]) -> None:
        first = self.current()
        current, pinned = (
            first.restored(state["current"]),
            state["pin"] and first.restored(state["pin"]),
        )
        inspector = first.inspector and first.inspector.continuing(current.inspector)
        current = replace(current, inspector=inspector)
        self._recorder = Recorder(current, self.monitor, self.embedder)
        self.monitor.scorecard.restore(state["scorecard"])
        self.monitor.audits.restore(state.get("audits", [[], None]))  # Formats 1 to 3 have none.
        if self.archive:
            self.archive.restore(state["archive"])
        queue, unfitted = TrainingQueue(*state["lessons"]), Counter(dict(state["unfitted"]))
        share = current.recipe.unknown_share
        if self.archive and state.get("unknown_share", share) != share:
            unfitted = Counter(current.labels.classes())
        draft = Published(current, pinned, queue, unfitted, stamp=state.get("stamp", ""))
        if "recount" not in state:  # Formats 1 to 3 forgot what their tables had no room for.
            return self._publish(draft.recounting())
        if saved := state["recount"]:
            draft = draft._replace(recount=Recount(saved[0], frozenset(saved[1]), saved[2]))
        draft = draft._replace(outdated=state["outdated"])
        has_room = len(current.labels.entries) < ROOMY * current.recipe.max_table_rows
        return self._publish(draft.recounting() if has_room and draft.overflows else draft)


def _needs_recount(draft: Published, before: Published) -> bool:
    """Too many of the overflow's samples have changed, or one of its classes has lost its rows."""
    if not draft.overflows:
        return False
    counts, classes = draft.current.read_out.table.overflow.counts, draft.current.labels.classes()
    emptied = before.current.labels.classes().keys() - classes.keys()
    is_outdated = draft.outdated > OUTDATED_SHARE * sum(counts.values())
    return is_outdated or not emptied.isdisjoint(counts)
