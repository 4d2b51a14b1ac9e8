"""The types of value in a request, each with the checks that read it."""

import base64
import json
import re
import string
import unicodedata
from typing import Annotated, Any

from pydantic import (
    AwareDatetime,
    BeforeValidator,
    Field,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
)

from dualnet.errors import InputError
from dualnet.images.boxes import checked as checked_box
from dualnet.names import METADATA_BYTES, Metadata, metadata_bytes, normalize_name, printable
from dualnet.regions import split_numbers
from dualnet.schemas.cameras import Box

MAX_NAME_LENGTH = 200
MOST_TAGS = 100
NUMBERS = TypeAdapter(list[float])
TOKEN = r"^[A-Za-z0-9_-]{1,64}$"
LEAST_SECONDS = 10**9
"""Since 1970, which is in 2001."""
DATE_IN_DIGITS = re.compile(r"20\d\d(0[1-9]|1[0-2])[0-3]\d(\d\d)*|\d{11,12}")
FROM_URL_SAFE = bytes.maketrans(b"-_", b"+/")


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
    try:
        text = payload.encode().translate(FROM_URL_SAFE, string.whitespace.encode()).rstrip(b"=")
        return base64.b64decode(text + b"=" * (-len(text) % 4), validate=True)
    except ValueError as error:
        raise ValueError("Not valid base64. Encode the bytes of the image's file") from error


def _to_file_name(value: object) -> str | None:
    if not isinstance(value, str | None):
        raise ValueError("Must be text")
    return printable(normalize_name(value or "")) or None


def _to_metadata(value: object) -> Metadata | None:
    """Forms and query strings carry it as JSON text."""
    if value in (None, ""):
        return None
    try:
        value = json.loads(value) if isinstance(value, str) else value
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (RecursionError, ValueError) as error:
        raise ValueError('Must be a JSON object, such as {"line": 3}') from error
    if not isinstance(value, dict) or any(isinstance(it, list | dict) for it in value.values()):
        raise ValueError("Must be a flat JSON object, of text, numbers, truth values and nulls")
    if metadata_bytes(value) > METADATA_BYTES:
        raise ValueError(f"Must have {METADATA_BYTES} bytes at most, as JSON")
    return {printable(key): each for key, each in value.items()}


def _to_box(value: object) -> Box | None:
    """Forms and query strings carry it as four numbers with commas."""
    if value in (None, ""):
        return None
    numbers = split_numbers(value.strip("[]")) if isinstance(value, str) else value
    try:
        return checked_box(NUMBERS.validate_python(numbers))
    except ValidationError as error:
        raise ValueError("Must be four numbers: left, top, right and bottom") from error
    except InputError as error:
        raise ValueError(str(error)) from error


def _to_tags(value: object) -> list[str] | None:
    """Forms and query strings carry them as JSON text."""
    try:
        return TypeAdapter(Tags).validate_json(str(value)) if value else None
    except ValidationError as error:
        raise ValueError('Must be a JSON list of names, such as ["sea", "sunset"]') from error


def _with_plus(time: object) -> object:
    """In a query string, a zone's `+` arrives as a space unless it was escaped."""
    return (
        re.sub(r"(:\d\d(?:\.\d+)?) (\d\d:?\d\d)$", r"\1+\2", time)
        if isinstance(time, str)
        else time
    )


def _unless_ambiguous(time: object) -> object:
    """Pydantic takes any number for seconds since 1970, so a date in digits would mean all time."""
    digits = re.fullmatch(r"\s*[+-]?(?=\.?\d)(\d*)(\.\d*)?([eE][+-]?\d+)?\s*", text := str(time))
    if (
        digits
        and float(text)
        and (float(text) < LEAST_SECONDS or DATE_IN_DIGITS.fullmatch(digits[1]))
    ):
        raise ValueError(
            "This may be a date, or seconds since 1970. Write it as 2026-03-01T22:00:00+01:00"
        )
    return time


Time = Annotated[AwareDatetime, BeforeValidator(_with_plus), BeforeValidator(_unless_ambiguous)]
Name = Annotated[str, BeforeValidator(_to_name)]
FormName = Annotated[Name | None, BeforeValidator(lambda value: value or None)]
"""Forms and query strings say "none" with an empty value."""
Token = Annotated[str, Field(pattern=TOKEN)]
"""A name that a program makes up, such as a UUID."""
FileName = Annotated[str | None, BeforeValidator(_to_file_name)]
JsonMetadata = Annotated[Any, BeforeValidator(_to_metadata), WithJsonSchema({"type": "object"})]
FormMetadata = Annotated[Any, BeforeValidator(_to_metadata), WithJsonSchema({"type": "string"})]
JsonBox = Annotated[Box, BeforeValidator(_to_box)]
FormBox = Annotated[Any, BeforeValidator(_to_box), WithJsonSchema({"type": "string"})]
Tags = Annotated[list[Name], Field(max_length=MOST_TAGS)]
FormTags = Annotated[Any, BeforeValidator(_to_tags), WithJsonSchema({"type": "string"})]
Base64Image = Annotated[
    bytes,
    BeforeValidator(_from_base64),
    WithJsonSchema({"type": "string", "description": "Base64, or a data URL"}),
]
