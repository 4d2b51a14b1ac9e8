"""Hugging Face's configurations: several data sets in one folder, each with classes of its own."""

import contextlib
import posixpath
import re
from collections import defaultdict
from fnmatch import fnmatchcase
from typing import Any

from dualnet.errors import InputError
from dualnet.images import SUFFIXES
from dualnet.sources.files import Files, suffix_of
from dualnet.sources.folders import PART
from dualnet.sources.source import Hints, listed
from dualnet.sources.splits import ALL, kind_of, split_of_table
from dualnet.sources.yaml_file import parse_yaml

FRONT_MATTER = re.compile(r"(?s)\s*---\r?\n(.*?)\r?\n---")

Subsets = dict[str, set[str]]
"""The files of each."""


def in_subset(files: Files, hints: Hints) -> list[str]:
    """The names of the files, less those that belong only to other configurations."""
    if hints.subset == ALL:
        return files.names
    subsets = _declared(files) or _by_folder(files)
    has = f"{files.root} has the configurations {listed(subsets, 30)}."
    if hints.subset is None:
        if len(subsets) > 1:
            raise InputError(f"{has} Choose one with --subset, or merge them with --subset all.")
        return files.names
    if not subsets:
        raise InputError(f"{files.root} has no configurations. Omit --subset.")
    if not (chosen := subsets.get(hints.subset)):
        raise InputError(f"{has} Give --subset one of these, and not {hints.subset!r}.")
    claimed = set[str]().union(*subsets.values())
    has_images = any(suffix_of(each) in SUFFIXES for each in chosen)
    return [it for it in files.names if it in chosen or not (has_images or it in claimed)]


def _declared(files: Files) -> Subsets:
    """By the data set's card. Those that were not downloaded do not count."""
    cards = (name for name in files.names if posixpath.basename(name) == "README.md")
    if not (card := min(cards, key=len, default=None)):
        return {}
    subsets, home = {}, posixpath.dirname(card)
    with contextlib.suppress(AttributeError, InputError, KeyError, OSError, TypeError):
        text = files.read(card).decode("utf-8-sig", errors="replace")
        header = FRONT_MATTER.match(text)
        for each in parse_yaml(header[1], card)["configs"] if header else ():
            folder = posixpath.join(home, each.get("data_dir", ""))
            patterns = [_glob(folder, it) for it in _patterns(each.get("data_files", "*"))]
            if its := {
                name for name in files.names if any(fnmatchcase(name, it) for it in patterns)
            }:
                subsets[each["config_name"]] = its
    return subsets


def _patterns(data_files: Any) -> list[str]:
    """One, a list of them, or a list of splits that each have their own."""
    if isinstance(data_files, dict):
        data_files = data_files.get("path") or list(data_files.values())
    if isinstance(data_files, str):
        return [data_files]
    return [pattern for each in data_files for pattern in _patterns(each)]


def _glob(folder: str, pattern: str) -> str:
    return posixpath.normpath(posixpath.join(folder, pattern)).replace("**/", "*")


def _by_folder(files: Files) -> Subsets:
    """With no card, each folder of shards that are named for splits is one."""
    folders = defaultdict(set)
    for name in files.names:
        if suffix_of(name) == ".parquet" and split_of_table(name):
            parts = [it for it in name.split("/")[:-1] if not (kind_of(it) or "=" in it)]
            folders[tuple(parts)].add(name)
    shared = len(posixpath.commonprefix(list(folders)))
    subsets = {"/".join(parts[shared:]) or "default": its for parts, its in folders.items()}
    is_parts = all(PART.fullmatch(name.rstrip("0123456789") + "0") for name in subsets)
    return {} if is_parts else subsets
