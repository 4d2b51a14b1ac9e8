"""Which labels a task's annotations give it."""

from typing import Any, NamedTuple

from pydantic import BaseModel, TypeAdapter, ValidationError

from dualnet.errors import InputError, explain
from dualnet_label_studio.studio import Question, Task


class Answer(NamedTuple):
    labels: list[str]
    by: str | None
    stamp: str
    """It changes whenever the annotation does."""


class Annotation(BaseModel):
    id: int
    updated_at: str
    was_cancelled: bool
    ground_truth: bool
    created_username: str = ""
    """It ends in a comma and the user's id."""
    result: list[dict[str, Any]] | None


class Value(BaseModel):
    choices: list[str | int]


def answer_of(task: Task, question: Question, multi_label: bool) -> Answer | None:
    """The ground truth, or else the newest annotation that answers. With tags, no choice does."""
    may_be_empty = multi_label and question.is_multiple

    def choices(annotation: Annotation) -> list[str | int]:
        parts = (it for it in annotation.result or () if it.get("from_name") == question.from_name)
        return [each for part in parts for each in Value.model_validate(part.get("value")).choices]

    try:  # An imported annotation can hold anything.
        annotations = TypeAdapter(list[Annotation]).validate_python(task["annotations"])
        made = [it for it in annotations if not it.was_cancelled and (choices(it) or may_be_empty)]
    except ValidationError as error:
        raise InputError(f"Its annotation is malformed. {explain(error.errors())}") from error
    if not made:
        return None
    best = max(made, key=lambda each: (each.ground_truth, each.updated_at))
    if len(labels := list(map(str, choices(best)))) > 1 and not multi_label:
        raise InputError(
            "Its annotation makes several choices, which needs a project with multi_label = true."
        )
    by = best.created_username.rpartition(",")[0].strip()
    return Answer(labels, by or None, f"{best.id} {best.updated_at}")
