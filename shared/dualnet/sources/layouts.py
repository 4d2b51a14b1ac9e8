"""Puts a source together from its folders and its tables."""

import contextlib
import functools
import json
import posixpath
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from dualnet.errors import InputError, SeveralLabelsError
from dualnet.sources import boxes, labels
from dualnet.sources.copies import tags_by_copies
from dualnet.sources.files import Files, files_of
from dualnet.sources.folders import CONTAINERS, Folder, Folders
from dualnet.sources.locator import Locator
from dualnet.sources.masks import find_masks
from dualnet.sources.sidecars import Doubt, Sidecars
from dualnet.sources.source import Hints, Item, Source, listed, plain_word
from dualnet.sources.splits import Chooser
from dualnet.sources.subsets import in_subset
from dualnet.sources.tables import Entry, Listing, open_table
from dualnet.tags import joined, shown, tags_in

Rows = dict[Listing, list[Entry]]
NO_HINTS = Hints()


def read_table(path: Path, hints: Hints = NO_HINTS) -> Source:
    """Only the images that it lists. Their paths start from its folder."""
    if hints.depth:
        raise InputError(f"{path} is a table, and --depth is for folders.")
    sidecars = Files(path.parent)
    reading = _Reading(Files(hints.images) if hints.images else sidecars, path, hints)
    listing = Listing(
        open_table(sidecars, path.name, hints), path.name, Locator(reading.files), hints
    )
    if listing.entries and all(each.trouble for each in listing.entries):
        first = listing.entries[0]
        raise InputError(
            f"No image of the table was found. {listing.table.at(first.number)}: {first.trouble} "
            "Name the images' folder with --images, or their column with --image-column."
        )
    return reading.of_tables({listing: listing.entries})


def read_tree(path: Path, hints: Hints = NO_HINTS) -> Source:
    if hints.images:
        raise InputError(f"--images is for a table. Give that as the source, in place of {path}.")
    reading = _Reading(files := files_of(path), path, hints)
    files.names = in_subset(files, hints)
    if not (format := boxes.format_in(files)):
        return reading.of_tree()
    advice = boxes.advice(path, format)
    is_settled = hints.unlabeled or hints.depth or hints.label_column
    with contextlib.suppress(*[] if is_settled else [InputError]):
        source = reading.of_tree()
        classes = set(map(plain_word, source.classes))
        if is_settled or (len(classes) > 1 and classes.isdisjoint(CONTAINERS)):
            return replace(source, warnings=[f"Whole images are taken. {advice}", *source.warnings])
    raise InputError(
        f"{advice} For whole images, pass --unlabeled, or --depth for the level of folders that "
        "names the classes."
    )


class _Reading:
    def __init__(self, files: Files, path: Path, hints: Hints) -> None:
        self.files, self._path, self._hints = files, path, hints
        self._warnings: list[str] = []
        self._skipped: list[str] = []
        self._splits = Chooser(path, hints, self._warnings)

    def of_tree(self) -> Source:
        files, hints = self.files, self._hints
        images: list[str] = []
        others: list[str] = []
        for name in files.names:
            (images if files.is_image(name) else others).append(name)
        self._skipped += files.unreadable
        if masks := find_masks(files, images, hints.depth, self._warnings):
            images = [name for name in images if name not in masks]
            self._warnings.append(
                f"Left out {len(masks)} masks: {listed(sorted(masks), 3)}. If their folder is a "
                "class, pass --depth for its level."
            )
        folders = Folders(files, set(map(_folder_of, images)), hints, self._splits)
        sidecars = Sidecars(files, images, () if hints.depth else others, hints)
        if any(each.images for each in sidecars.listings.values()):
            return self._of_shards(sidecars, folders)

        chosen = {name: _folder_of(name) for name in images if _folder_of(name) in folders.kept}
        if len(chosen) < len(images):
            left = sorted({posixpath.dirname(name) or "." for name in images if name not in chosen})
            self._warnings.append(
                f"Left out {len(images) - len(chosen)} images, in {listed(left)}."
            )
        rows = {
            listing: [each for each in listing.entries if each.trouble or each.file in chosen]
            for listing in sidecars.listings.values()
            if any(each.file in chosen for each in listing.entries)
        }
        self._pass_over([name for name in others if name not in sidecars.listings])
        if not self._tables_decide(rows, folders, chosen):
            self._weigh_doubts(sidecars.doubts_with(rows), folders)
            return self._of_folders(folders, chosen, rows)
        if chosen.keys() - {each.file for entries in rows.values() for each in entries}:
            self._stop_for([each for each in sidecars.doubts if each.may_label(hints.split)])
        self._warnings += (each.text for each in sidecars.doubts)
        return self.of_tables(rows, unlisted=chosen)

    def of_tables(self, rows: Rows, unlisted: Iterable[str] = ()) -> Source:
        """Of the `unlisted` images, those that no table names have no label."""
        everything = {each.file for entries in rows.values() for each in entries}
        rest = [name for name in unlisted if name not in everything]
        rows, is_split = self._in_split(rows)
        if not self._hints.unlabeled and (doubts := [each.doubt for each in rows if each.doubt]):
            raise InputError(doubts[0])
        rows = self._once_each(rows)
        if rest:
            fate = "left out" if is_split else "unlabelled"
            self._warnings.append(f"No table lists {listed(rest, 3)}. They are {fate}.")
        rest = [] if is_split else rest

        def items() -> Iterator[Item]:
            for listing, entries in rows.items():
                yield from self._items_of(listing, entries)
            yield from (self._item(name, None) for name in rest)

        found = [each.label for entries in rows.values() for each in entries]
        return self._source([*found, *[None] * len(rest)], items)

    def _of_shards(self, sidecars: Sidecars, folders: Folders) -> Source:
        shards = {each: each.entries for each in sidecars.listings.values() if each.images}
        if folders.has_classes and not self._hints.image_column:
            raise InputError(
                f"Both {next(iter(shards)).table.where} and the folders hold images. For the "
                f"table's, pass --image-column. For the others, pass --depth {folders.level + 1}."
            )
        if sidecars.doubts:
            raise sidecars.doubts[0].kind(sidecars.doubts[0].text)
        self._pass_over([name for name in self.files.names if name not in sidecars.listings])
        return self.of_tables(shards)

    def _of_folders(self, folders: Folders, chosen: Mapping[str, Folder], rows: Rows) -> Source:
        names: dict[str, str | None] = {}
        if not self._hints.unlabeled:
            if folders.doubt:
                raise InputError(folders.doubt)
            self._warnings += folders.warnings
            written = set(filter(None, map(folders.class_of, folders.kept)))
            names = labels.spell(written, self._hints, self._warnings)
        images = list(chosen)
        if rows:  # They add metadata, and may know the splits.
            rows, is_split = self._in_split(rows)
            facts = {each.file: each.facts for entries in rows.values() for each in entries}
            images = [name for name in images if name in facts or not is_split]
        else:
            facts = {}
        found = [names.get(folders.class_of(chosen[name]) or "") for name in images]
        if self._hints.multi_label:
            tagged = tags_by_copies(self.files, dict(zip(images, found, strict=True)))
            images, found = list(tagged), list(tagged.values())

        def items() -> Iterator[Item]:
            for name, label in zip(images, found, strict=True):
                yield self._item(name, label, facts.get(name, ""))

        return self._source(found, items)

    def _tables_decide(self, rows: Rows, folders: Folders, chosen: Mapping[str, Folder]) -> bool:
        """Class folders stand if a table only has other names for them."""
        labeled = [listing for listing in rows if listing.has_labels]
        if not labeled or not folders.has_classes or self._hints.label_column:
            return bool(labeled)
        pairs = {
            (folders.class_of(chosen[each.file]), shown(each.label))
            for listing in labeled
            for each in rows[listing]
            if each.file and each.label
        }
        if len(pairs) == len(dict(pairs)) == len({label for _, label in pairs}):
            if any(folder != label for folder, label in pairs):
                self._warnings.append(
                    f"The folders name the classes, and {labeled[0].table.where} names them "
                    "otherwise. To use the table's names, pass --label-column."
                )
            return False
        raise InputError(
            f"{labeled[0].table.where} and the folders give different labels. For the table's, "
            f"pass --label-column. For the folders', pass --depth {folders.level + 1}."
        )

    def _in_split(self, rows: Rows) -> tuple[Rows, bool]:
        """Also says whether rows of other splits were left out."""
        splits = {each.split for entries in rows.values() for each in entries}
        if (chosen := self._splits.choose({each for each in splits if each})) is None:
            return rows, False
        kept = {it: [each for each in rows[it] if each.split in chosen] for it in rows}
        if blank := sum(each.split is None for entries in rows.values() for each in entries):
            self._warnings.append(f"Left out {blank} rows that name no split.")
        return {it: entries for it, entries in kept.items() if entries}, chosen != splits

    def _once_each(self, rows: Rows) -> Rows:
        """Without the rows that repeat an earlier one, or whose image was not found."""
        first: dict[object, tuple[Listing, int]] = {}
        kept: Rows = defaultdict(list)
        labeled = {each.file for entries in rows.values() for each in entries if each.label}
        for listing, entries in rows.items():
            self._warnings += listing.warnings
            for each in entries:
                where = listing.table.at(each.number)
                if each.trouble:
                    self._skipped.append(f"{where}: {each.trouble}")
                    continue
                if each.file in labeled and not (each.label or listing.images or listing.has_ids):
                    continue
                key = each.file, _facts(each.facts).get("id") if listing.has_ids else None
                if listing.images:
                    kept[listing].append(each)
                elif key not in first:
                    first[key] = listing, len(kept[listing])
                    kept[listing].append(each)
                else:
                    its, at = first[key]
                    kept[its][at] = self._merged(kept[its][at], each, listing)
        if self.files.is_sequential:
            order = {name: at for at, name in enumerate(self.files.names)}
            for listing in (each for each in kept if not each.images):
                kept[listing].sort(key=lambda each: order[str(each.file)])
        return kept

    def _merged(self, earlier: Entry, row: Entry, listing: Listing) -> Entry:
        """A table may have a row for each tag of an image."""
        if not row.label or row.label == earlier.label:
            return earlier
        before, now = earlier.label or "", row.label
        if self._hints.multi_label and not listing.labels.are_whole:
            return earlier._replace(label=joined(tags_in(before) + tags_in(now)))
        conflict = (
            f"{listing.table.at(row.number)} gives {row.file} the label {shown(now)!r}, and an "
            f"earlier row {shown(before)!r}."
        )
        if self._hints.multi_label:
            raise InputError(f"{conflict} Keep the row that is right.")
        raise SeveralLabelsError(f"{conflict} That makes several labels. {labels.ONE_LABEL}")

    def _items_of(self, listing: Listing, entries: Sequence[Entry]) -> Iterator[Item]:
        if listing.images is None:
            yield from (self._item(str(each.file), each.label, each.facts) for each in entries)
            return
        wanted, table = {each.number: each for each in entries}, listing.table
        for number, read in enumerate(listing.images()):
            if entry := wanted.get(number):
                facts, where = _facts(entry.facts), table.at(number)
                file = entry.file or (None if facts.get("id") else posixpath.basename(where))
                yield Item(where, entry.label, read, file=file, **facts)

    def _item(self, name: str, label: str | None, facts: str = "") -> Item:
        read = functools.partial(self.files.read, name)
        return Item(self.files.where(name), label, read, file=name, **_facts(facts))

    def _pass_over(self, names: Sequence[str]) -> None:
        if names:
            self._warnings.append(f"Passed over {listed(names, 5)}: not images that it can read.")

    def _weigh_doubts(self, doubts: Sequence[Doubt], folders: Folders) -> None:
        """The more the folders look like classes, the less an unread file matters."""
        if self._hints.label_column and not doubts:
            raise InputError(f"{self._path} has no table of its images for --label-column.")
        if folders.has_one_class and not self._hints.label_column:
            self._stop_for([it for it in doubts if it.lists_images or it.is_named_for_labels])
        elif not folders.has_classes:
            self._stop_for(doubts)
        if not self._hints.unlabeled:
            self._warnings += (f"The folders give the classes. {each.text}" for each in doubts)

    def _stop_for(self, doubts: Sequence[Doubt]) -> None:
        if doubts and not self._hints.unlabeled:
            raise doubts[0].kind(
                f"{doubts[0].text} To go on without that file, pass --unlabeled, or --depth for "
                "the level of folders that names the classes."
            )

    def _source(self, found: list[str | None], items: Any) -> Source:
        self._splits.finish()
        return Source(found, items, list(dict.fromkeys(self._warnings)), self._skipped)


def _folder_of(name: str) -> Folder:
    return _split_folder(name.rpartition("/")[0])


@functools.lru_cache(1)
def _split_folder(folder: str) -> Folder:
    """Neighbours share one tuple."""
    return tuple(folder.split("/")) if folder else ()


def _facts(facts: str) -> dict[str, Any]:
    if not facts:
        return {}
    id, task, metadata, box = json.loads(facts)
    return {"id": id, "task": task, "metadata": metadata, "box": box and tuple(box)}
