"""Tries an exported file beside the model that it was made from."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from dualnet import load_model
from dualnet.errors import ConflictError
from dualnet.schemas import Prediction
from dualnet.serving.local_torch import TorchModel
from dualnet.serving.model import ServedModel

TOLERANCE, SMALL_TOLERANCE = 0.02, 0.15
"""For a class's probability, and for a feature's distance. 8-bit weights move both more."""
SCORE_TOLERANCE = 0.03


def check_export(file: Path, model: ServedModel, images: Sequence[bytes], small: bool) -> None:
    """Raise if the file answers otherwise than the model."""
    ours, exported = TorchModel(model), load_model(file)
    tolerance, count = SMALL_TOLERANCE if small else TOLERANCE, max(1, len(model.classes))
    for image in images:
        expected, got = (each.predict(image, count) for each in (ours, exported))
        moved = float(np.linalg.norm(ours.embed(image) - exported.embed(image)))
        if not (moved <= tolerance and _agree(expected, got, tolerance)):
            raise ConflictError(
                f"The exported file is not kept, as it answers otherwise than the service: "
                f"{_brief(got)} in place of {_brief(expected)}, with features {moved:.2g} apart. "
                f"{'Export without --small, or' if small else 'Export'} to a .safetensors file."
            )


def _agree(expected: Prediction, got: Prediction, tolerance: float) -> bool:
    if expected.defect and got.defect and expected.defect.score is not None:
        # The classes follow from the score, so they differ wherever two scores lie astride 1.
        allowed = max(SCORE_TOLERANCE, tolerance) * max(1, expected.defect.score)
        return abs((got.defect.score or 0) - expected.defect.score) <= allowed
    theirs = {each.label: each.probability for each in got.top}
    return all(abs(theirs.get(it.label, 0) - it.probability) <= tolerance for it in expected.top)


def _brief(answer: Prediction) -> str:
    score = f" with the score {answer.defect.score or 0:.2f}" if answer.defect else ""
    return f"{answer.label!r} at {answer.confidence:.0%}{score}"
