"""What all of the API's replies have in common."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field, model_validator

from dualnet.tags import is_joined, shown, tags_in


class Reply(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, protected_namespaces=())


def optional() -> Any:
    """A field that is left out when it is None."""
    return Field(default=None, exclude_if=lambda value: value is None)


class Tagged(Reply):
    """For a reply with a `label`, which may be a set of tags."""

    labels: list[str] | None = optional()
    """With `multi_label`, the tags. `label` then lists them, with commas."""

    @model_validator(mode="before")
    @classmethod
    def _split_tags(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for name, listed in [("label", "labels"), ("suggested", "suggested_labels")]:
            label = value.decode() if isinstance(value := given.get(name), bytes) else value
            if isinstance(label, str) and is_joined(label):
                given = given | {name: shown(label), listed: tags_in(label)}
        return given
