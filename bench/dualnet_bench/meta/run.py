"""Tunes and measures methods on instances of the MNIST problems. Each run is kept in a file."""

import functools
import hashlib
import logging
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

from filelock import FileLock
from pydantic import BaseModel, ValidationError

from dualnet.errors import SetupError
from dualnet.rules import UpdatePredictor
from dualnet.sources import Source
from dualnet_bench.continual.run import Progress
from dualnet_bench.meta import course, methods, mnist, plan
from dualnet_bench.meta.course import Check
from dualnet_bench.meta.plan import Kind, Method, Setting
from dualnet_bench.meta.problem import Problem, seed_with

log = logging.getLogger(__name__)


class Run(BaseModel):
    kind: Kind
    method: Method
    setting: Setting
    seed: int | None
    """None is the instance for tuning, which is never scored on test images."""
    checks: list[Check] = []
    validation: float = 0
    tested: list[float] = []
    """The accuracy on each task at the end."""

    @property
    def accuracy(self) -> float:
        return mean(self.tested)


class Bench:
    def __init__(
        self,
        train: Source,
        test: Source,
        h: UpdatePredictor,
        folder: Path,
        progress: Progress,
        steps: int | None = None,
    ) -> None:
        """`steps` are those of each later task, in place of the problem's own."""
        self._regimes = {
            kind: regime._replace(steps=steps or regime.steps)
            for kind, regime in mnist.REGIMES.items()
        }
        self._digits, self._test = mnist.read_training(train), mnist.read_test(test, train.classes)
        self._h, self._folder, self._progress = h, folder, progress
        self._instance = functools.lru_cache(1)(self._draw_instance)
        self._digest = hashlib.sha256()
        for examples in (*self._digits, self._test):
            self._digest.update(examples.inputs.numpy().tobytes() + examples.targets.numpy().data)

    def compare(
        self, kind: Kind, methods: Sequence[Method], seeds: range, tune: bool
    ) -> dict[Method, list[Run]]:
        choose = self._tune if tune else plan.chosen
        settings = {method: choose(kind, method) for method in methods}
        runs = [self._run(kind, *each, seed) for seed in seeds for each in settings.items()]
        return {method: [run for run in runs if run.method is method] for method in settings}

    def _tune(self, kind: Kind, method: Method) -> Setting:
        kind, settings = plan.tuned_on(kind), plan.grid(kind, method)
        if len(settings) == 1:
            return settings[0]
        runs = [self._run(kind, plan.tuned_as(method), each, seed=None) for each in settings]
        return max(runs, key=lambda run: run.validation).setting

    def _run(self, kind: Kind, method: Method, setting: Setting, seed: int | None) -> Run:
        run = Run(kind=kind, method=method, setting=setting, seed=seed)
        digest = self._digest.copy()
        digest.update(f"{run.model_dump_json()} {self._regimes[kind]}".encode())
        if method in plan.PREDICTED:
            digest.update(self._h.digest().encode())
        name = f"{kind}_{method}_{'tuning' if seed is None else f'seed{seed}'}"
        file = self._folder / f"{name}_{digest.hexdigest()[:8]}.json"
        with FileLock(self._folder / ".locks" / file.stem):
            if not file.exists():
                self._carry_out(run, name)
                file.with_suffix(".draft").write_text(run.model_dump_json(), encoding="utf-8")
                file.with_suffix(".draft").replace(file)
                log.info("%s, %s: %.1f%% on validation", name, setting, run.validation)
        try:
            return Run.model_validate_json(file.read_bytes())
        except ValidationError as error:
            raise SetupError(f"{file} is damaged. Delete it to repeat that run.") from error

    def _carry_out(self, run: Run, name: str) -> None:
        fitted, views = self._instance(run.kind, run.seed)
        problem = fitted.copy()
        seed_with("later tasks", run.kind.value, run.seed)
        run.checks.append(Check(0, problem.validate(0)))
        with self._progress(name, (len(views) - 1) * problem.regime.steps) as advance:
            step = functools.partial(advance, 1)
            for checks in methods.lessons(problem, run.method, run.setting, self._h, step):
                run.checks += checks
                run.validation = mean(course.best(checks).accuracies)
        if run.seed is not None:
            run.tested = [problem.model.accuracy(view.of(self._test)) for view in views]

    def _draw_instance(self, kind: Kind, seed: int | None) -> tuple[Problem, list[mnist.View]]:
        seed_with("instance", kind.value, seed)
        views = mnist.draw_views(kind)
        problem = mnist.make_problem(self._digits, views, mnist.WIDTH, self._regimes[kind])
        return problem.fit_first_task(), views
