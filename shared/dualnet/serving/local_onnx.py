"""A local model on ONNX Runtime, which needs no torch."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dualnet import telemetry
from dualnet.errors import InputError
from dualnet.inspection import places
from dualnet.inspection.detail import Detail
from dualnet.schemas import Defect, Prediction, Ranked
from dualnet.schemas.messages import Picture, Query
from dualnet.serving.local import Decoding, LocalModel


class OnnxModel(LocalModel):
    def __init__(self, path: Path) -> None:
        telemetry.opt_out()
        import onnxruntime

        try:
            self._session = onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"])
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise InputError(f"{path} is damaged, or is not a model: {error}") from error
        self._facts = facts = self._session.get_modelmeta().custom_metadata_map
        if "decoding" not in facts:
            raise InputError(
                f"{path} does not say how its images are decoded. "
                "Write it with `dualnet export model`, of version 0.2 or later."
            )
        names = self._fact("classes"), facts["model_version"], facts["revision"]
        super().__init__(*names, Decoding(**self._fact("decoding")))

    def _predict(self, pictures: Sequence[Picture], query: Query) -> list[Prediction]:
        if query.task or query.similar:
            raise InputError("An ONNX file has no tasks or samples. Export to .safetensors.")
        if "good_classes" in self._facts:
            return [self._inspect(each.file or b"", query) for each in pictures]
        rows = zip(*self._run(["probabilities", "novelty"], _squares_of(pictures)), strict=True)
        return [self._answer(chances, novelty, query.top_k) for chances, novelty in rows]

    def _embed(self, pictures: Sequence[Picture]) -> NDArray[np.float32]:
        return self._run(["embedding"], _squares_of(pictures))[0]

    def _inspect(self, file: bytes, query: Query) -> Prediction:
        detail, region = Detail(**self._fact("detail")), self._fact("region")
        image = detail.of(file, self._decoding.pixel_range)
        names = ["probabilities", "novelty", "score", "verdict", "heatmap"]
        outputs = (each[0] for each in self._run(names, np.asarray(image)[None]))
        probabilities, novelty, score, verdict, scores = outputs
        # The score has ruled out either the good classes or the types of defect.
        answer = self._answer(probabilities, novelty, min(query.top_k, (probabilities > 0).sum()))
        peak, box = places.locate(scores, region)
        answer.defect = Defect(
            score=score,
            verdict=verdict,
            peak=peak,
            box=box,
            good_classes=self._fact("good_classes"),
            heatmap=places.heatmap(scores, region, image.size) if query.heatmap else None,
        )
        return answer

    def _answer(self, probabilities: NDArray[np.float32], novelty: Any, count: int) -> Prediction:
        best = np.argsort(-probabilities, kind="stable")[:count]
        top = [Ranked(label=self.classes[at], probability=probabilities[at]) for at in best]
        novelty = float(novelty) or None  # The graph gives 0 for a novelty that it cannot judge.
        answer = Prediction.of(top, novelty, model_version=self.version, revision=self.revision)
        if "thresholds" in self._facts:
            answer.set_tags(self.classes, probabilities.tolist(), self._fact("thresholds"))
        return answer

    def _run(self, outputs: list[str], pixels: NDArray[np.uint8]) -> list[NDArray[Any]]:
        return list(self._session.run(outputs, {"image": pixels}))

    def _fact(self, name: str) -> Any:
        return json.loads(self._facts[name])


def _squares_of(pictures: Sequence[Picture]) -> NDArray[np.uint8]:
    return np.array([each.pixels for each in pictures])
