"""What a run found, and the folder that holds a JSON file for each."""

import contextlib
from collections.abc import Callable, Iterator
from pathlib import Path

from pydantic import BaseModel, ValidationError, computed_field

from dualnet.errors import SetupError
from dualnet_bench.continual import scores
from dualnet_bench.continual.plan import Plan


class Result(BaseModel):
    """It grows as the run goes. Times and operations are of training alone."""

    matrix: scores.Matrix = []
    tested: int = 0
    """Labelled samples that were predicted before they were learned."""
    hits: int = 0
    seconds: float = 0
    flops: int = 0
    skipped: int = 0
    """Updates that were left out, as they were not finite."""
    machines: list[str] = []
    data_digest: str
    plan: Plan

    @computed_field  # type: ignore[prop-decorator]
    @property
    def acc(self) -> float | None:
        return scores.average_accuracy(self.matrix) if self.matrix else None

    @computed_field  # type: ignore[prop-decorator]
    @property
    def fm(self) -> float | None:
        return self._over_time(scores.forgetting)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def bwt(self) -> float | None:
        return self._over_time(scores.backward_transfer)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def la(self) -> float | None:
        return self._over_time(scores.learning_accuracy)

    @computed_field  # type: ignore[prop-decorator]
    @property
    def test_then_train(self) -> float | None:
        return 100 * self.hits / self.tested if self.tested else None

    def _over_time(self, measure: Callable[[scores.Matrix], float]) -> float | None:
        return measure(self.matrix) if len(self.matrix) > 1 else None


Findings = dict[str, dict[str, list[Result]]]
"""By column, row and seed."""


class Shelf:
    """Finished runs' files, and beside them the checkpoints of unfinished ones."""

    def __init__(self, out: Path) -> None:
        self.folder = out / "runs"

    def file(self, plan: Plan) -> Path:
        return self.folder / f"{plan.name}.json"

    def load(self, plan: Plan) -> Result | None:
        file = self.file(plan)
        with self.reporting_errors():
            if not file.exists():
                return None
            try:
                result = Result.model_validate_json(file.read_text(encoding="utf-8-sig"))
            except (UnicodeDecodeError, ValidationError) as error:
                raise SetupError(f"{file} is damaged. Delete it to repeat that run.") from error
        return result if result.plan == plan else None

    def save(self, result: Result) -> None:
        file = self.file(result.plan)
        with self.reporting_errors():
            draft = file.with_suffix(".draft")
            draft.write_text(result.model_dump_json(indent=2), encoding="utf-8")
            draft.replace(file)

    @contextlib.contextmanager
    def reporting_errors(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise SetupError(f"Cannot keep results in {self.folder}: {error.strerror}") from error
