"""The fields that requests may carry."""

import base64
import re
import string
import unicodedata
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from dualnet.schemas import normalize_name

MAX_NAME_LENGTH = 200
NO_SPACES = str.maketrans("", "", string.whitespace)


def _to_name(value: object) -> str:
    if isinstance(value, bool) or not isinstance(value, str | int):
        raise ValueError("Must be text or a whole number")
    name = normalize_name(str(value))
    if not 0 < len(name) <= MAX_NAME_LENGTH:
        raise ValueError(f"Must have 1 to {MAX_NAME_LENGTH} characters, or be left out")
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in name):
        raise ValueError("Must not hold control characters")
    return name


def _from_base64(value: object) -> bytes:
    if not isinstance(value, str):
        raise ValueError("Must be a string of base64, or a data URL")
    if re.match(r"(?i)(https?|file|s3)://", value):
        raise ValueError("The service fetches no URL. Send the image itself, as base64")
    payload = value.partition(",")[2] if value.lstrip().startswith("data:") else value
    text = payload.translate(NO_SPACES).rstrip("=")
    try:
        return base64.b64decode(text + "=" * (-len(text) % 4), altchars=b"-_", validate=True)
    except ValueError as error:
        raise ValueError("Not valid base64. Encode the bytes of the image's file") from error


Name = Annotated[str, BeforeValidator(_to_name)]
FormName = Annotated[Name | None, BeforeValidator(lambda value: value or None)]
"""Forms and query strings say "none" with an empty value."""
Base64Image = Annotated[
    bytes,
    BeforeValidator(_from_base64),
    WithJsonSchema({"type": "string", "description": "Base64, or a data URL"}),
]


class Fields(BaseModel):
    model_config = ConfigDict(extra="forbid", use_attribute_docstrings=True)


class SampleFields(Fields):
    label: FormName = None
    """The class. A sample without one is unlabelled."""
    id: FormName = None
    """Defaults to a hash of the image."""
    task: FormName = None


class JsonSample(Fields):
    image: Base64Image
    label: Name | None = None
    id: Name | None = None
    task: Name | None = None


class JsonSamples(Fields):
    samples: list[Any] = Field(min_length=1)
    """Each is checked on its own, so that a bad one does not fail its neighbours."""


class JsonImages(Fields):
    image: Base64Image | None = None
    images: list[Base64Image] | None = Field(None, min_length=1)


class PredictOptions(Fields):
    top_k: int = Field(5, ge=1)
    """How many classes to list."""
    task: FormName = None
    """Choose only among the classes that were labelled with this task."""
    store: bool = False
    """Also stream the image, unlabelled."""


class GetPredictOptions(PredictOptions):
    id: FormName = None
    """A stored sample to predict, in place of a body."""
