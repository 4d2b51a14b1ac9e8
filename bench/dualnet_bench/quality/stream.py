"""One run of the two learners, in which classes arrive a few at a time."""

import logging
from collections.abc import Callable, Sequence
from typing import NamedTuple

from dualnet.serving.model import ServedModel
from dualnet_bench.pictures import Picture, of_classes
from dualnet_bench.quality.grader import Answer, accuracy, novelty_auroc, unknown
from dualnet_bench.quality.results import Figures
from dualnet_bench.quality.simulation import Simulation

Tasks = Sequence[Sequence[str]]

log = logging.getLogger(__name__)


class Run(NamedTuple):
    simulation: Simulation
    answers: list[Answer]
    """To the test images, at the end."""
    on_the_way: Figures


def stream(
    simulation: Simulation,
    labeled: Sequence[Picture],
    pool: Sequence[Picture],
    tasks: Tasks,
    steps: int,
    grade: Callable[[ServedModel], list[Answer]],
    watch: bool,
) -> Run:
    """Tasks arrive over the first half of the steps, each with its classes' part of the pool.

    The rest of the pool is there from the start. With `watch`, the last task is examined too.
    """
    taught, figures = {label for task in tasks for label in task}, Figures()
    simulation.store([each for each in pool if each.label not in taught])
    for task in tasks:
        if watch and task is tasks[-1] and len(tasks) > 1:
            answers = grade(simulation.fast.model)
            known = [answer for answer in answers if answer.truth not in task]
            strangers = [answer for answer in answers if answer.truth in task]
            figures["auroc_new_classes"] = novelty_auroc(known, strangers)
            figures["new_classes_called_unknown"] = unknown(strangers)
        simulation.store(of_classes(pool, task))
        simulation.teach(of_classes(labeled, task))
        log.info("Step %d: taught %s", simulation.rounds, ", ".join(task))
        if watch and task is tasks[-1]:
            figures["at_pending_0"] = accuracy(grade(simulation.fast.model))
        simulation.run(steps // 2 // len(tasks))
    simulation.run(steps - simulation.rounds)
    simulation.finish()
    return Run(simulation, grade(simulation.fast.model), figures)
