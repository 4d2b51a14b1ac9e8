"""The served model: one value that decides every answer."""

import functools
import hashlib
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress
from operator import call
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

from dualnet.errors import ConflictError
from dualnet.images import to_pixels
from dualnet.inspection.inspector import Finding, Inspector
from dualnet.inspection.thresholds import defect_share
from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.runtime.cpu import Executor
from dualnet.schemas import Prediction, Ranked
from dualnet.schemas.inspection import ANY_DEFECT
from dualnet.schemas.messages import Picture, Query
from dualnet.serving.encoder import Encoder, StepEncoder
from dualnet.serving.labels import Labels
from dualnet.serving.readout import Calibration, ReadOut
from dualnet.serving.scorers import HeadScorer, ReadOutScorer, Scorer, Scores, Tasks
from dualnet.serving.table import Table
from dualnet.serving.tag_readout import TagReadOut
from dualnet.serving.task_readouts import TaskReadOuts
from dualnet.tags import tags_in


class Answer(NamedTuple):
    feature: Tensor
    prediction: Prediction
    brightness: float


def brightness_of(pixels: Tensor) -> list[float]:
    """Each image's mean value, from 0 to 1."""
    return (pixels.float().mean(dim=(1, 2, 3)) / 255).tolist()


def embeddings_in(answers: Sequence[Answer]) -> Tensor:
    """A trained head takes features of any length, and people compare them by their cosine."""
    return F.normalize(torch.stack([each.feature for each in answers]))


@dataclass(frozen=True, eq=False, repr=False)
class ServedModel:
    """Nothing changes it, so any thread may use it, and a pin is a reference to one."""

    recipe: Recipe
    stored_side: int
    """An inspector may shrink an image to the area of this square, but no further."""
    encoder: Encoder
    scorer: Scorer
    labels: Labels
    event: int
    """The last event that it reflects."""
    _task_readouts: TaskReadOuts
    inspector: Inspector | None = None

    @classmethod
    def first(cls, untrained: DualNet, recipe: Recipe, stored_side: int, number: int = 1) -> Self:
        """The model before any label."""
        scorer: Scorer
        if recipe.serving == "promoted":
            encoder = Encoder(untrained, number, untrained)
            scorer = ReadOutScorer(Table(untrained.feature_width), Calibration())
        else:
            encoder, scorer = StepEncoder(untrained, 0), HeadScorer(untrained.head)
        by_task = TaskReadOuts(recipe.unknown_share)
        inspector = Inspector.blank(untrained, recipe) if recipe.good_classes else None
        return cls(recipe, stored_side, encoder, scorer, Labels(), 0, by_task, inspector)

    def __repr__(self) -> str:
        return f"<ServedModel {self.version}, revision {self.revision}>"

    @property
    def version(self) -> str:
        """Names the weights."""
        return self.encoder.name

    @functools.cached_property
    def revision(self) -> str:
        """Names all that decides answers. It is a digest, so no crash can give one two meanings."""
        weights = self.version, self.encoder.fingerprint, self.encoder.is_trained
        settings = self.stored_side, self.recipe.pixel_range, float(self.recipe.unknown_share)
        inspection = [self.inspector.signature, self.recipe.least_scale] if self.inspector else []
        content = weights, settings, self.labels.digests.total(), self.scorer.signature, *inspection
        return hashlib.blake2b(ascii(content).encode(), digest_size=8).hexdigest()

    @property
    def classes(self) -> list[str]:
        """Those that it can name."""
        if self.recipe.multi_label:
            return self.tags.tags if self.tags else []
        labeled = self.labels.classes()
        return [label for label in self.scorer.classes if label in labeled]

    @property
    def read_out(self) -> ReadOutScorer:
        """For what only a table of features can do."""
        if not isinstance(self.scorer, ReadOutScorer):
            raise ConflictError("This needs the read-out, which serving = latest does not have.")
        return self.scorer

    @functools.cached_property
    def tags(self) -> TagReadOut | None:
        if not (self.recipe.multi_label and any(map(tags_in, self.scorer.classes))):
            return None
        return TagReadOut.of(self.read_out, self.labels, self.encoder.is_trained)

    def can_use(self, picture: Picture, query: Query) -> bool:
        needs_file = (self.inspector and query.inspects) or self._square_in(picture) is None
        return picture.file is not None or not needs_file

    def predict(
        self, pictures: Sequence[Picture], queries: Sequence[Query], executor: Executor = call
    ) -> list[Answer]:
        files, pixel_range = [each.file or b"" for each in pictures], self.recipe.pixel_range
        squares = [
            to_pixels([file], self.recipe.image_size, pixel_range)[0] if square is None else square
            for square, file in zip(map(self._square_in, pictures), files, strict=True)
        ]
        pixels = torch.from_numpy(np.stack(squares))
        features = executor(self.encoder.embed, pixels)
        findings = {
            at: self.inspector.inspect(files[at], query.heatmap, executor, pixel_range)
            for at, query in enumerate(queries)
            if self.inspector and query.inspects
        }
        predictions = self.answer(features, queries, findings)
        return list(map(Answer, features, predictions, brightness_of(pixels)))

    def _square_in(self, picture: Picture) -> NDArray[np.uint8] | None:
        fits = picture.pixels is not None and len(picture.pixels) == self.recipe.image_size
        return picture.pixels if fits else None

    def answer(
        self,
        features: Tensor,
        queries: Sequence[Query],
        findings: Mapping[int, Finding] = {},
        scores: Scores | None = None,
    ) -> list[Prediction]:
        """The findings are by the images' positions. `scores` take the place of its own."""
        classes, logits, novelties = scores or self.score(
            features, [query.task for query in queries]
        )
        allowed, predictions = functools.cache(self.labels.classes), []
        images = zip(features, logits, novelties, queries, strict=True)
        for at, (feature, row, novelty, query) in enumerate(images):
            finding, similar = findings.get(at), None
            top = self._top(classes, row, allowed(query.task), query.top_k, finding)
            if query.similar:
                readout = self.read_out.readout
                similar = readout.similar(feature, query.similar) if readout else []
            predictions.append(
                Prediction.of(
                    top,
                    novelty,
                    model_version=self.version,
                    revision=self.revision,
                    defect=finding.defect if finding else None,
                    similar=similar,
                )
            )
        if self.recipe.multi_label:
            self._set_tags(features, predictions, [query.task for query in queries])
        return predictions

    def _set_tags(self, features: Tensor, predictions: list[Prediction], tasks: Tasks) -> None:
        """In place of the sets of tags, which are classes only inside the model."""
        names, thresholds = (
            (self.tags.tags, self.tags.thresholds.tolist()) if self.tags else ([], [])
        )
        rows = self.tags.probabilities(features).tolist() if self.tags else [[]] * len(features)
        masks = {}
        for task in set(tasks):
            used = {tag for label in self.labels.classes(task) for tag in tags_in(label)}
            masks[task] = [each in used for each in names]
        for each, row, task in zip(predictions, rows, tasks, strict=True):
            kept: list[Any] = [list(compress(it, masks[task])) for it in (names, row, thresholds)]
            each.set_tags(*kept)

    def _top(
        self,
        classes: list[str],
        logits: Tensor,
        allowed: Collection[str],
        count: int,
        finding: Finding | None,
    ) -> list[Ranked]:
        """An inspector's score decides between the good classes and the types of defect."""
        if not (self.inspector and finding and finding.defect.score is not None):
            return _rank(classes, logits, allowed, count)
        share = float(defect_share(torch.tensor(finding.defect.score), self.inspector.band))
        good = _rank(classes, logits, {*self.inspector.good_classes} & {*allowed}, count)
        by_place = torch.tensor(list(finding.types.values()))
        types = _rank(list(finding.types), by_place, allowed, count)
        sides = (1 - share, good), (share, types or [Ranked(label=ANY_DEFECT, probability=1)])
        top = [
            Ranked(label=each.label, probability=weight * each.probability)
            for weight, side in sides
            for each in (side if weight else ())
        ]
        top.sort(key=lambda each: -each.probability)
        return top[:count] or _rank(classes, logits, allowed, count)

    def score(self, features: Tensor, tasks: Tasks = ()) -> Scores:
        return self.scorer.score(features, tasks, self.for_task)

    def for_task(self, task: str) -> ReadOut | None:
        """The read-out that judges what is unknown to a task, if it needs one. A fit is slow."""
        if self.scorer.table is None:
            return None
        return self._task_readouts.get(task, self.encoder, self.read_out, self.labels)

    def state(self) -> dict[str, Any]:
        version = self.encoder.state() | self.scorer.state()
        state = {"version": version, "ledger": self.labels.state(), "event": self.event}
        return state | {"inspector": self.inspector.state()} if self.inspector else state

    def restored(self, state: dict[str, Any]) -> Self:
        """A model of this one's recipe, in that state."""
        encoder = self.encoder.restored(state["version"])
        inspector = state.get("inspector") if self.scorer.table is not None else None
        return replace(
            self,
            encoder=encoder,
            scorer=self.scorer.restored(encoder, state["version"]),
            labels=Labels.restore(state["ledger"]),
            event=state.get("event", 0),  # Format 2's pins and earlier versions have none.
            inspector=inspector and Inspector.restore(encoder.untrained, inspector),
        )


def _rank(classes: list[str], logits: Tensor, allowed: Container[str], count: int) -> list[Ranked]:
    positions = [position for position, label in enumerate(classes) if label in allowed]
    best = logits[positions].softmax(dim=0).topk(min(count, len(positions)))
    return [
        Ranked(label=classes[positions[index]], probability=probability)
        for index, probability in zip(best.indices.tolist(), best.values.tolist(), strict=True)
    ]
