"""Finds the sidecar tables among a source's images, and the labels that cannot be read."""

import contextlib
import functools
import posixpath
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from dualnet.errors import InputError, SeveralLabelsError
from dualnet.sources.files import Files, suffix_of
from dualnet.sources.locator import Locator
from dualnet.sources.source import Hints
from dualnet.sources.splits import kind_of, split_of_table
from dualnet.sources.tables import FORMATS, Listing, is_packed, open_table
from dualnet.tags import tags_in

ABOUT_LABELS = re.compile(r"label|annot|class", re.IGNORECASE)
ANNOTATIONS = {*FORMATS, ".txt", ".xml", ".mat", ".lst"}
SPREADSHEETS = {".xlsx", ".xls", ".ods", ".numbers"}
OUTPUT_COLUMNS = {"confidence", "unknown", "model_version"}
"""What `dualnet predict` wrote is no source of labels, and nor is a contest's blank submission."""
CHECKSUM = re.compile(r"[0-9a-f]{32,}", re.IGNORECASE)
MANY_FILES = 20
"""More than these of one kind are notes on single images."""
MANY_CLASSES = 10
"""With this many rows and no label twice, a table holds captions or the like."""
PEEKED_BYTES = 2**16


class Doubt(NamedTuple):
    """About a file that may hold labels, and cannot be read."""

    file: str
    text: str
    lists_images: bool = False
    kind: type[InputError] = InputError

    @property
    def is_named_for_labels(self) -> bool:
        return "metadata" in self.file.lower() or _seems_labels(self.file)

    def may_label(self, split: str | None) -> bool:
        kinds = kind_of(split_of_table(self.file) or ""), kind_of(split or "")
        return self.lists_images and (None in kinds or kinds[0] == kinds[1])


class Sidecars:
    def __init__(
        self, files: Files, images: Sequence[str], others: Sequence[str], hints: Hints
    ) -> None:
        self.listings: dict[str, Listing] = {}
        """By path."""
        self.doubts: list[Doubt] = []
        self._files, self._images, self._hints = files, images, hints
        self._locator = Locator(files)
        suffixes = [suffix_of(name) for name in others]
        notes = {it for it in ANNOTATIONS - {".csv", ".parquet"} if suffixes.count(it) > MANY_FILES}
        for name, suffix in zip(others, suffixes, strict=True):
            if "submission" in name.lower():
                continue
            if suffix not in notes or ABOUT_LABELS.search(posixpath.basename(name)):
                self._look_at(name, suffix)
            elif _seems_labels(name) and not self.doubts:
                self._doubt(name, "may hold labels, in a form that is not read.")

    def doubts_with(self, used: Collection[Listing]) -> list[Doubt]:
        """And those about which of these tables' columns has the labels."""
        unsure = ((name, each.doubt) for name, each in self.listings.items() if each in used)
        return self.doubts + [Doubt(name, text) for name, text in unsure if text]

    def _look_at(self, name: str, suffix: str) -> None:
        if suffix in FORMATS:
            try:
                self._read(name)
            except InputError as error:
                is_table = suffix != ".json" and "--image-column" not in str(error)
                is_table |= isinstance(error, SeveralLabelsError)
                lists_images = self._names_images(name) or (is_table and _is_named_for_split(name))
                if is_table or lists_images or _seems_labels(name):
                    self.doubts.append(Doubt(name, str(error), lists_images, type(error)))
        elif suffix in SPREADSHEETS:
            self._doubt(name, 'may hold labels. Save it as "CSV UTF-8".')
        elif is_packed(name):
            self._doubt(name, "may hold labels. Unpack it.")
        elif suffix in ANNOTATIONS and (_seems_labels(name) or self._names_images(name)):
            self._doubt(name, "may hold labels, in a form that is not read.")

    def _doubt(self, name: str, text: str) -> None:
        self.doubts.append(
            Doubt(name, f"{self._files.where(name)} {text}", self._names_images(name))
        )

    def _read(self, name: str) -> None:
        table = open_table(self._files, name, self._hints)
        if OUTPUT_COLUMNS.issubset(table.columns):
            return
        listing = Listing(table, name, self._locator, self._hints)
        labels = [each.label for each in listing.entries]
        if labels and all(label and CHECKSUM.fullmatch(label) for label in labels):
            return
        if all(each.trouble for each in listing.entries):
            if (
                labels
                and listing.has_labels
                and (suffix_of(name) != ".json" or _seems_labels(name))
            ):
                first = listing.entries[0]
                raise InputError(f"{table.at(first.number)}: {first.trouble}")
        elif self._hints.label_column or not self._is_about_other_things(name, listing):
            self.listings[name] = listing
        elif listing.has_labels:
            text = (
                f"{table.where} has no label twice. If it labels the images, pass --label-column."
            )
            self.doubts.append(Doubt(name, text))

    def _is_about_other_things(self, name: str, listing: Listing) -> bool:
        """Such as the classes' numbers, which some images may have for names."""
        labels = [each.label for each in listing.entries if each.label]
        labels = [each for label in labels for each in tags_in(label)]
        if listing.images or listing.table.class_names or len(set(labels)) < len(labels):
            return False
        is_partial = len(listing.entries) < len(self._images) and not _is_named_for_split(name)
        return len(labels) >= MANY_CLASSES or (is_partial and not listing.names_files)

    def _names_images(self, name: str) -> bool:
        """Several of them, as a note on one image holds no labels of others."""
        with contextlib.suppress(OSError):
            if self._images and self._files.size(name):
                with self._files.open(name) as file:
                    text = file.read(PEEKED_BYTES).decode(errors="replace")
                named = self._endings.intersection(re.findall(r"\w[\w.]*", text))
                return len(named) >= min(2, len(self._images))
        return False

    @functools.cached_property
    def _endings(self) -> set[str]:
        """The last word of each image's name, with its suffix."""
        return {re.split(r"[^\w.]", name)[-1] for name in self._images}


def _is_named_for_split(name: str) -> bool:
    return bool(kind_of(split_of_table(name) or ""))


def _seems_labels(name: str) -> bool:
    return bool(ABOUT_LABELS.search("/".join(name.split("/")[-2:])))
