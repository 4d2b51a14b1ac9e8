"""What `dualnet bench quality` was asked, and what it found."""

import enum
from pathlib import Path
from typing import Self

from pydantic import BaseModel, ValidationError

from dualnet.errors import SetupError
from dualnet.recipe import Recipe

Figures = dict[str, float]
"""By name. Accuracies and other shares are percentages."""


class Case(enum.StrEnum):
    backbone = "backbone"
    compiled = "compiled"
    all_labels = "all-labels"
    few_labels = "few-labels"
    skewed_pool = "skewed-pool"
    half_the_classes = "half-the-classes"
    foreign_pool = "foreign-pool"
    no_pool = "no-pool"
    guesses = "guesses"
    forgetting = "forgetting"
    imbalance = "imbalance"
    no_labels = "no-labels"
    review = "review"
    groups = "groups"
    suspects = "suspects"
    suspects_trained = "suspects-trained"
    drift = "drift"
    fading = "fading"
    careful = "careful"
    estimate = "estimate"
    accepting = "accepting"


class Plan(BaseModel):
    """All that the figures depend on."""

    train: Path
    test: Path | None
    others: list[Path]
    per_class: int
    few: int
    steps: int
    recipe: Recipe


class Results(BaseModel):
    plan: Plan
    machines: set[str] = set()
    test_images: int = 0
    figures: dict[Case, dict[int, Figures]] = {}
    """By case and seed."""

    @classmethod
    def resume(cls, file: Path, plan: Plan) -> Self:
        try:
            file.parent.mkdir(parents=True, exist_ok=True)
            saved = cls.model_validate_json(file.read_bytes()) if file.exists() else cls(plan=plan)
        except OSError as error:
            raise SetupError(f"Cannot keep results in {file}: {error.strerror}") from error
        except ValidationError as error:
            raise SetupError(f"{file} is not this benchmark's. Choose another --out.") from error
        if saved.plan != plan:
            raise SetupError(f"{file} is of other data or settings. Choose another --out.")
        return saved

    def add(self, case: Case, seed: int, figures: Figures, machine: str) -> None:
        self.figures.setdefault(case, {})[seed] = figures
        self.machines.add(machine)

    def save(self, file: Path) -> None:
        draft = file.with_suffix(".draft")
        draft.write_text(self.model_dump_json(indent=2))
        draft.replace(file)
