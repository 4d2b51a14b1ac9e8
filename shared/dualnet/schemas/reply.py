"""What all of the API's replies have in common."""

from typing import Any

from pydantic import BaseModel, ConfigDict, Field


class Reply(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True, protected_namespaces=())


def optional() -> Any:
    """A field that is left out when it is None."""
    return Field(default=None, exclude_if=lambda value: value is None)
