"""The text by which people know things: labels, ids, file names, metadata and projects."""

import hashlib
import json
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

from dualnet.errors import InputError

Metadata = dict[str, str | bool | int | float | None]
METADATA_BYTES = 4096
FILE_NAME_LENGTH = 1000
PLACE_NAME_LENGTH = 80
PROJECT_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")


def normalize_name(name: str) -> str:
    """Labels, ids and tasks that differ only by outer spaces or Unicode form are the same."""
    return unicodedata.normalize("NFC", name).strip()


def digest_of(image: bytes) -> str:
    """It is also the id of a sample that was given none."""
    return hashlib.sha256(image).hexdigest()[:32]


def printable(name: str) -> str:
    """A file's name may hold bytes that are no text, or that a terminal would obey."""
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", name)[-FILE_NAME_LENGTH:]


def metadata_bytes(metadata: Metadata) -> int:
    return len(json.dumps(metadata, ensure_ascii=False).encode())


def likeness(label: str) -> str:
    """It is the same for labels that a person would take for one."""
    label = unicodedata.normalize("NFKC", label).casefold()
    number = re.fullmatch(r"0*(\d+)(?:[.,]0+)?", label)
    return number[1] if number else re.sub(r"[\s_\u200b]+|(?<=\w)-(?=\w)", " ", label).strip()


def look_alikes(labels: Iterable[str]) -> dict[str, str]:
    """A warning for each label that differs from another only in how it is written."""
    spellings = defaultdict(list)
    for label in sorted(labels):
        spellings[likeness(label)].append(label)
    warnings: dict[str, str] = {}
    for alike in (each for each in spellings.values() if len(each) > 1):
        how = "case" if len({each.casefold() for each in alike}) == 1 else "spelling"
        names = " and ".join(map(repr, alike))
        warnings |= dict.fromkeys(alike, f"{names} differ only by {how}, and are separate classes.")
    return warnings


def checked_place_name(name: str) -> str:
    """A camera's, or a region's. A slash joins the two into a source."""
    name = normalize_name(name)
    if "/" in name or printable(name) != name or len(name) > PLACE_NAME_LENGTH:
        raise ValueError(
            f"A camera's or a region's name has up to {PLACE_NAME_LENGTH} characters, "
            "with no slash and no control character"
        )
    return name


def checked_project_name(name: str) -> str:
    if not PROJECT_NAME.fullmatch(name):
        raise InputError(
            "A project's name is up to 64 of the characters A-Z, a-z, 0-9, dot, dash and "
            f"underscore, and starts with a letter or a digit. {name[:100]!r} is not."
        )
    return name
