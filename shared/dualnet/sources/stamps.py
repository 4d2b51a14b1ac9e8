"""Tells the folders that cameras and their software make, which say when and not what."""

import re
from collections.abc import Sequence

YEAR = r"(?:19|20)\d\d"
MONTH, DAY, GAP = r"(?:0?[1-9]|1[0-2])", r"(?:0?[1-9]|[12]\d|3[01])", r"[-_./ ]"
MONTH_NAME = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
DATES = (
    rf"{YEAR}{GAP}{MONTH}{GAP}{DAY}",
    rf"{YEAR}(?:0[1-9]|1[0-2])(?:[0-2]\d|3[01])?",
    rf"{YEAR}{GAP}(?:0[1-9]|1[0-2]|w\d\d)",
    rf"{DAY}{GAP}{DAY}{GAP}{YEAR}",
    rf"\d\d{GAP}(?:0[1-9]|1[0-2]){GAP}(?:[0-2]\d|3[01])",
    rf"(?:{DAY}{GAP}?)?{MONTH_NAME}{GAP}?(?:{DAY},?{GAP})?{YEAR}",
    rf"{YEAR}{GAP}(?:\d\d{GAP})?{MONTH_NAME}",
)
TIME = rf"(?:(?:{GAP}|[t:h])?\d\d)*z?"
CARD = r"dcim(?:/camera)?|camera roll|1\d\d[a-z_][a-z0-9_]{4}"
"""The names of the standard for cameras' cards, such as DCIM/100CANON."""
STAMP = rf"(?:{'|'.join(DATES)}){TIME}|{CARD}"
STAMPS = re.compile(rf"(?:{YEAR}/)?(?:{STAMP})(?:/(?:{STAMP}))*", re.IGNORECASE)


def are_stamps(folders: Sequence[str]) -> bool:
    """Whether a path is like `2026/03/01` or `DCIM/100CANON`. A year alone may be a class."""
    return bool(STAMPS.fullmatch("/".join(folders)))


def stamps_in(folders: Sequence[str]) -> int:
    """How many of a path's first folders are stamps."""
    return next((end for end in range(len(folders), 0, -1) if are_stamps(folders[:end])), 0)


def is_year(name: str) -> bool:
    return bool(re.fullmatch(YEAR, name))
