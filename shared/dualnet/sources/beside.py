"""Finds the tables that lie among a source's images, and the labels that cannot be read."""

import posixpath
import re
from collections.abc import Sequence
from typing import NamedTuple

from dualnet.errors import InputError
from dualnet.sources.files import Files, suffix_of
from dualnet.sources.locator import Locator
from dualnet.sources.source import Hints
from dualnet.sources.tables import FORMATS, Listing, open_table

ABOUT_LABELS = re.compile(r"label|annot|class", re.IGNORECASE)
ANNOTATIONS = {*FORMATS, ".txt", ".xml", ".mat"}
SPREADSHEETS = {".xlsx", ".xls", ".ods", ".numbers"}
OUTPUT_COLUMNS = {"confidence", "unknown", "model_version"}
"""What `dualnet predict` wrote is no source of labels, and nor is a contest's blank submission."""
MOST_JSON_FILES = 20
"""More than these are notes on single images."""


class Found(NamedTuple):
    listings: dict[str, Listing]
    """By path."""
    doubts: list[str]
    """About files that seem to hold labels, and cannot be read."""


def find_tables(files: Files, others: Sequence[str], hints: Hints) -> Found:
    found, locator = Found({}, []), Locator(files)
    json_files = [name for name in others if suffix_of(name) == ".json"]
    unread = set(json_files if len(json_files) > MOST_JSON_FILES else ())
    for name in others:
        suffix, seems_labels = suffix_of(name), _seems_labels(name)
        if "submission" in name.lower():
            continue
        if suffix in FORMATS and (
            name not in unread or ABOUT_LABELS.search(posixpath.basename(name))
        ):
            try:
                if listing := _listing(files, name, locator, hints):
                    found.listings[name] = listing
                continue
            except InputError as error:
                if seems_labels or (suffix != ".json" and "--image-column" not in str(error)):
                    found.doubts.append(str(error))
        elif suffix in SPREADSHEETS:
            found.doubts.append(f'{files.where(name)} may hold labels. Save it as "CSV UTF-8".')
        elif seems_labels and not found.doubts:
            found.doubts.append(f"{files.where(name)} may hold labels, in a form that is not read.")
    return found


def _listing(files: Files, name: str, locator: Locator, hints: Hints) -> Listing | None:
    """None if it is about something else."""
    table = open_table(files, name, hints)
    if OUTPUT_COLUMNS.issubset(table.columns):
        return None
    listing = Listing(table, name, locator, hints)
    if not all(each.trouble for each in listing.entries):
        return listing
    if (
        listing.entries
        and listing.has_labels
        and (suffix_of(name) != ".json" or _seems_labels(name))
    ):
        first = listing.entries[0]
        raise InputError(f"{table.at(first.number)}: {first.trouble}")
    return None


def _seems_labels(name: str) -> bool:
    return suffix_of(name) in ANNOTATIONS and bool(
        ABOUT_LABELS.search("/".join(name.split("/")[-2:]))
    )
