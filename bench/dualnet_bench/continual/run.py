"""The loop that every method shares. It checkpoints after each task, and resumes from there."""

import contextlib
import hashlib
import logging
import math
import random
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

import torch
from filelock import FileLock

from dualnet.files.checkpoints import Checkpoints
from dualnet.recipe import Recipe
from dualnet.rules import UpdatePredictor
from dualnet.runtime.cpu import RELEASE_SECONDS, keep_freed_memory, release_freed_memory
from dualnet.runtime.hardware import Hardware
from dualnet.runtime.interval import Interval
from dualnet_bench.continual import streams
from dualnet_bench.continual.catalogue import Catalogue
from dualnet_bench.continual.flops import FlopCounter
from dualnet_bench.continual.grader import Grader, Version
from dualnet_bench.continual.methods import JOINT
from dualnet_bench.continual.plan import Method, Plan
from dualnet_bench.continual.results import Result, Shelf
from dualnet_bench.continual.streams import Task
from dualnet_bench.continual.student import Student
from dualnet_bench.pictures import Gallery, Picture

log = logging.getLogger(__name__)

Progress = Callable[[str, int], AbstractContextManager[Callable[[int], object]]]
"""Opens a bar with a title and a total, and gives the function that advances it."""


def run(
    plan: Plan,
    catalogue: Catalogue,
    shelf: Shelf,
    progress: Progress,
    wait: bool = True,
    compile: bool = False,
) -> Result:
    """Finish the run, unless the shelf has it for the same images and update predictor.

    Without `wait`, this raises `filelock.Timeout` if another process is at it.
    """
    folder = shelf.folder / plan.name
    with shelf.reporting_errors():
        shelf.folder.mkdir(parents=True, exist_ok=True)
    with FileLock(shelf.folder / ".locks" / plan.name, blocking=wait):
        tasks = catalogue.tasks(plan.stream, plan.recipe.seed, plan.recipe)
        digest = _digest(tasks, plan.recipe)
        result = shelf.load(plan)
        if result is None or result.data_digest != digest:
            # A GPU's fastest convolutions add up in any order, which no seed repeats.
            with torch.backends.cudnn.flags(enabled=True, deterministic=True):
                course = Course(Result(plan=plan, data_digest=digest), tasks, folder, compile)
                result = course.take(progress)
            shelf.save(result)
        shutil.rmtree(folder, ignore_errors=True)
    if result.skipped:
        log.warning("%s diverged: %d updates were not finite.", plan.name, result.skipped)
    return result


class Course:
    """Joint training has one lesson, of all tasks. Other methods have one for each."""

    def __init__(
        self, result: Result, tasks: list[Task], folder: Path, compile: bool = False
    ) -> None:
        self._result, self._plan, self._tasks = result, result.plan, tasks
        self._lessons = [task.train for task in tasks]
        if self._plan.method in JOINT:
            self._lessons = [[picture for task in tasks for picture in task.train]]
        self._hardware = Hardware.detect(self._plan.recipe.precision, compile)
        self._gallery = Gallery(picture for task in tasks for part in task for picture in part)
        self._grader = Grader(self._plan.recipe, self._gallery)
        self._student = Student(self._plan, self._hardware, self._gallery)
        self._checkpoints = Checkpoints(folder)

    def take(self, progress: Progress) -> Result:
        keep_freed_memory()
        self._resume()
        result, machine = self._result, self._hardware.describe()
        result.machines = list(dict.fromkeys([*result.machines, machine]))
        turns = [
            sum(map(self._turns, self._arrivals(each, random.Random()))) for each in self._lessons
        ]
        releasing = Interval(RELEASE_SECONDS)
        with progress(self._plan.name, sum(turns)) as advance:

            def after_turn() -> None:
                advance(1)
                releasing.run(release_freed_memory)  # Or the process grows by gigabytes a task.

            advance(sum(turns[: len(result.matrix)]))
            for number in range(len(result.matrix), len(self._lessons)):
                self._learn(number, after_turn)
                result.matrix.append(self._examine(number))
                self._checkpoints.save(
                    {"result": result.model_dump_json(), "student": self._student.state()}
                )
        return result

    def _resume(self) -> None:
        if state := self._checkpoints.load():
            saved = Result.model_validate_json(state["result"])
            if (saved.plan, saved.data_digest) == (self._plan, self._result.data_digest):
                self._result = saved
                self._student.restore(state["student"])

    def _learn(self, number: int, advance: Callable[[], object]) -> None:
        if self._plan.method is Method.independent:
            self._student = Student(self._plan, self._hardware, self._gallery)
        # Seeding each lesson afresh makes a resumed run draw what an unbroken one does.
        chance = random.Random(f"{self._plan.recipe.seed} {number}")
        torch.manual_seed(chance.getrandbits(32))
        student, result = self._student, self._result
        skipped = student.skipped
        for arrived in self._arrivals(self._lessons[number], chance):
            new = [picture for picture in arrived if picture.label is not None]
            if new and self._plan.recipe.epochs == 1:
                result.hits += self._grader.hits(Version.with_head(student.fast.average), new)
                result.tested += len(new)
            with self._metered():
                student.learn(arrived, chance, advance)
        student.end_task(self._tasks[number].name)
        result.skipped += student.skipped - skipped

    def _arrivals(self, lesson: list[Picture], chance: random.Random) -> list[list[Picture]]:
        """Online, a batch at a time. With several epochs, the whole lesson at once."""
        recipe = self._plan.recipe
        batches = streams.batches(lesson, recipe.fast_batch, self._plan.stream.labeled, chance)
        return batches if recipe.epochs == 1 else [[each for batch in batches for each in batch]]

    def _turns(self, arrived: Sequence[Picture]) -> int:
        steps = self._plan.recipe.epochs * sum(picture.label is not None for picture in arrived)
        return max(1, math.ceil(steps / self._plan.recipe.fast_batch))

    def _examine(self, number: int) -> list[float]:
        version = self._grader.served(self._student.fast)

        def accuracy(task: Task) -> float:
            self._student.fast.attend(task.name)
            return 100 * self._grader.hits(version, task.test) / len(task.test)

        if self._plan.method is Method.independent and number:
            return [*self._result.matrix[-1], accuracy(self._tasks[number])]
        seen = self._tasks if self._plan.method in JOINT else self._tasks[: number + 1]
        return list(map(accuracy, seen))

    @contextlib.contextmanager
    def _metered(self) -> Iterator[None]:
        start, counter = time.monotonic(), FlopCounter()
        # The counter's hook would break up a compiled pass.
        with contextlib.nullcontext() if self._hardware.compiler else counter:
            yield
        self._result.seconds += time.monotonic() - start
        self._result.flops += counter.flops


def _digest(tasks: Sequence[Task], recipe: Recipe) -> str:
    digest = hashlib.sha256()
    if recipe.update_rule == "learned":
        digest.update(UpdatePredictor.load(recipe.update_predictor).digest().encode())
    for picture in (picture for task in tasks for part in task for picture in part):
        digest.update(str(picture.label).encode() + picture.image)
    return digest.hexdigest()
