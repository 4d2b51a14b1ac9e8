"""`dualnet bench quality`: runs the cases, and saves each result so that a run can resume."""

import logging
import platform
import time
from collections.abc import Mapping, Sequence
from pathlib import Path

import torch

from dualnet.errors import InputError, SetupError
from dualnet.presets import UNTRAINED
from dualnet.runtime.hardware import Hardware
from dualnet.sources import Source
from dualnet_bench.pictures import read
from dualnet_bench.quality.cases import IMBALANCE, Cases, Data
from dualnet_bench.quality.grader import Grader
from dualnet_bench.quality.results import Case, Plan, Results
from dualnet_bench.quality.teacher_cache import TeacherCache

OTHER_IMAGES = 300

log = logging.getLogger(__name__)


def measure(
    plan: Plan,
    sources: tuple[Source, Source],
    others: Mapping[str, Source],
    cases: Sequence[Case],
    seeds: int,
    file: Path,
) -> Results:
    """Add to the file what it lacks of those cases and seeds."""
    if plan.recipe.serving != "promoted":
        raise SetupError("This benchmark tests promotion, so it needs serving = promoted.")
    hardware = Hardware.detect(plan.recipe.precision)
    if hardware.device.type == "cuda":
        plan = plan.model_copy(update={"recipe": plan.recipe.for_gpu()})
    results = Results.resume(file, plan)
    machine = f"{hardware}, {torch.get_num_threads()} threads, {platform.machine()}"
    data = _read(plan, *sources, others)
    teacher = TeacherCache(plan.recipe, hardware)
    results.test_images = len(data.test)
    for seed in range(plan.recipe.seed, plan.recipe.seed + seeds):
        recipe = plan.recipe.model_copy(update={"seed": seed})
        if seed == plan.recipe.seed or recipe.backbone in UNTRAINED:  # Or its features still hold.
            grader = Grader(recipe, hardware)
        experiments = Cases(data, recipe, hardware, plan.steps, plan.few, grader, teacher)
        for case in Case:
            if case in cases and seed not in results.figures.get(case, {}):
                log.info("Running %s with seed %d", case, seed)
                start = time.monotonic()
                figures = getattr(experiments, case.name)()
                figures["minutes"] = (time.monotonic() - start) / 60
                results.add(case, seed, figures, machine)
                results.save(file)
    return results


def _read(plan: Plan, train: Source, test: Source, others: Mapping[str, Source]) -> Data:
    chosen, rest = train.divide(lambda _: plan.per_class)
    if len(classes := chosen.classes) < 2 or min(map(chosen.labels.count, classes)) < 2:
        raise InputError("This needs two classes or more, with at least two images of each.")
    if (tested := test.classes) != classes:
        label = min(set(tested).symmetric_difference(classes))
        raise InputError(f"Only one of the training and test sets has the class {label!r}.")
    storing = plan.recipe.ample_side, plan.recipe.pixel_range
    return Data(
        train=read(chosen, "train", *storing),
        spare=read(rest.at_most(max(0, IMBALANCE * plan.few - plan.per_class)), "spare", *storing),
        test=read(test.at_most(len(test) if plan.test else plan.per_class), "test", *storing),
        others={
            name: read(source.spread(OTHER_IMAGES), f"other-{name}", *storing)
            for name, source in others.items()
        },
    )
