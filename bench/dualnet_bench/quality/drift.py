"""The cases about a camera that changes: all at once, or as its light fades."""

import io
import logging
import random
from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

from dualnet.images import small_copy
from dualnet.recipe import STORED_SIDE
from dualnet.schemas.messages import Query
from dualnet.serving.model import ServedModel, brightness_of
from dualnet_bench.pictures import SENSOR_NOISE, Picture, pixels
from dualnet_bench.quality.grader import Grader, accuracy
from dualnet_bench.quality.results import Figures
from dualnet_bench.quality.simulation import Simulation
from dualnet_fast.monitoring.drift import Drift

Change = Callable[[Image.Image], Image.Image]

MISHAPS: dict[str, Change] = {
    "none": lambda image: image,
    "half the light": lambda image: ImageEnhance.Brightness(image).enhance(0.5),
    "a tenth of the light": lambda image: ImageEnhance.Brightness(image).enhance(0.1),
    "out of focus": lambda image: image.filter(ImageFilter.GaussianBlur(min(image.size) / 50)),
    "upside down": lambda image: image.rotate(180),
}
LIGHTS = 100, 70, 50, 35, 25, 15, 10
"""In percent, at each stage of a fading stream."""
STAGE_IMAGES, TESTED = 40, 200

log = logging.getLogger(__name__)


class Monitor:
    """The service's drift flag, judged after every input."""

    def __init__(self, grader: Grader, labeled: Sequence[Picture], share: float) -> None:
        self._grader, self._drift = grader, Drift(share)
        self._labeled = {each.id: each for each in labeled}

    def show(self, model: ServedModel, pictures: Sequence[Picture]) -> tuple[float, bool]:
        """The percentage of the latest inputs that are unknown, and whether the flag was raised."""
        side, was_raised = model.recipe.image_size, False
        features = self._grader.embed(model.encoder, pictures)
        predictions = model.answer(features, [Query(1)] * len(pictures))
        for prediction, level in zip(
            predictions, brightness_of(pixels(pictures, side)), strict=True
        ):
            self._drift.see(prediction, brightness=level)
            self._drift.light.judge(
                model.labels, lambda ids: pixels([self._labeled[id] for id in ids], side)
            )
            was_raised |= self._drift.verdict()[2]
        return 100 * (self._drift.verdict()[0] or 0), was_raised


def changed(pictures: Sequence[Picture], name: str, change: Change) -> list[Picture]:
    def after(picture: Picture) -> Picture:
        change(Image.open(io.BytesIO(picture.image))).save(file := io.BytesIO(), "PNG")
        image = small_copy(file.getvalue(), STORED_SIDE)
        return Picture(f"{name}/{picture.id}", picture.label, image)

    return list(map(after, pictures))


def dimmed(pictures: Sequence[Picture], light: int) -> list[Picture]:
    """The sensor's noise stays as it is, so it drowns more and more of the picture."""
    chance = np.random.default_rng(light)

    def dim(image: Image.Image) -> Image.Image:
        levels = chance.normal(np.asarray(image) * (light / 100), SENSOR_NOISE)
        return Image.fromarray(levels.round().clip(0, 255).astype(np.uint8))

    return changed(pictures, f"light {light}", dim)


def fade(
    simulation: Simulation,
    grader: Grader,
    labeled: Sequence[Picture],
    pool: Sequence[Picture],
    test: Sequence[Picture],
    steps: int,
) -> Figures:
    """All labels come first. Each stage then stores some of the pool, in less light than before."""
    labeled, figures = dimmed(labeled, LIGHTS[0]), Figures()
    test = random.Random(0).sample(test, min(TESTED, len(test)))
    simulation.teach(labeled)
    simulation.fast.refit()
    monitor = Monitor(grader, labeled, simulation.fast.model.recipe.unknown_share)
    for stage, light in enumerate(LIGHTS):
        frames = dimmed(pool[stage :: len(LIGHTS)][:STAGE_IMAGES], light)
        _, figures[f"flagged/{light}"] = monitor.show(simulation.fast.model, frames)
        simulation.store(frames)
        simulation.run(max(1, steps // len(LIGHTS)))
        answers = grader.ask(simulation.fast.model, dimmed(test, light))
        figures[f"accuracy/{light}"] = accuracy(answers)
        log.info("At %d%% of the light, accuracy is %.1f", light, accuracy(answers))
    return figures | {"promotions": simulation.promotions}
