"""Works out which folders are splits, which only wrap others, and which are classes."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence

from dualnet.sources.files import Files
from dualnet.sources.labels import MARKS
from dualnet.sources.source import Hints, listed, plain_word
from dualnet.sources.splits import KINDS, Chooser, kind_of, kinds_among
from dualnet.sources.stamps import are_stamps, is_year, stamps_in

Folder = tuple[str, ...]

CONTAINERS = {"data", "dataset", "image", "images", "img", "imgs", "jpegimages"}
"""Alone at its level, such a folder is no class."""
MASKS = {"annotations", "groundtruth", "labels", "masks"}
"""Beside a container, such a folder holds pictures about the images."""
PART = re.compile(r"image|img|(batch|part|shard)[-_ ]?\d", re.IGNORECASE)


class Folders:
    """Walks down from the top, past splits and wrappers, to the level that names the classes."""

    def __init__(
        self, files: Files, folders: Collection[Folder], hints: Hints, splits: Chooser
    ) -> None:
        self.kept, self.level = set(folders), 0
        self.doubt: str | None = None
        """Why the classes cannot be told. A table of labels may yet settle it."""
        self.warnings: list[str] = []
        """These matter only if the folders do give the labels."""
        self._files, self._hints, self._splits = files, hints, splits
        self._has_split = False
        self._stamps: set[str] = set()
        """The folders among the classes that only say when. Their images are unlabelled."""
        if hints.depth:
            self._take_depth(hints.depth - 1)
            return
        while self._passes_level():
            self.level += 1
        self._set_stamps_apart()
        self._look_below()

    def class_of(self, folder: Folder) -> str | None:
        name = folder[self.level] if len(folder) > self.level else None
        return None if name in self._stamps else name

    @property
    def has_classes(self) -> bool:
        """Several, and not only the parts of a large download."""
        names = self._names(self.level) - self._stamps
        stems = {re.sub(r"\d+", "0", name) for name in names}
        is_parts = len(stems) == 1 and PART.search(min(stems))
        return len(names) > 1 and not self.doubt and not is_parts

    @property
    def has_one_class(self) -> bool:
        return len(self._names(self.level) - self._stamps) == 1 and not self.doubt

    def _take_depth(self, level: int) -> None:
        self.level = level
        if not self._names(level):
            self.doubt = f"{self._files.root} has no folders at --depth {level + 1}."
        for other in range(level + 2):
            if other != level and self._are_splits(other):
                self._choose(other)

    def _passes_level(self) -> bool:
        self._leave_out_masks()
        self._leave_out_mirrors()
        names, flag = self._names(self.level), f"--depth {self.level + 1}"
        if not self._has_split and self._are_splits(self.level):
            if len(names) == 1 and not self._names(self.level + 1) and not self._hints.split:
                self.doubt = (
                    f"{self._files.root} has only the folder {listed(names)}. If that is a class, "
                    f"pass {flag}. If it is a split with no labels, pass --unlabeled."
                )
            self._choose(self.level, f" If they are classes, pass {flag}.")
            return True
        if len(names) != 1:
            self._doubt_containers(flag)
            return False
        [name], below = names, self._names(self.level + 1)
        paths = [each[self.level :] for each in self._reaching(self.level)]
        stamps = {each[: stamps_in(each)] for each in paths}
        if all(map(are_stamps, paths)) or (len(stamps) > 1 and all(stamps)):
            return False
        is_top = self._files.is_archive and self.level == 0  # Zipping a folder puts it there.
        if (
            plain_word(name) in {*CONTAINERS, "photos", "pics"}
            or kind_of(name)
            or (is_top and below)
            or "dcim" in map(str.lower, below)
        ):
            return True
        if not self._branches_below():
            return False
        if any(len(folder) == self.level + 1 for folder in self.kept):
            if len(below) > 1:
                self.doubt = (
                    f"The only folder, {listed(names)}, holds both images and the folders "
                    f"{listed(sorted(below))}. If it is the class, pass {flag}. "
                    f"If those are, pass --depth {self.level + 2}."
                )
            return False
        self.warnings.append(
            f"The only folder, {listed(names)}, is not taken for a class. If it is, pass {flag}."
        )
        return True

    def _branches_below(self) -> bool:
        for level in range(self.level + 1, max(map(len, self.kept))):
            if len(self._names(level)) > 1:
                return not all(_is_when(each[self.level + 1 :]) for each in self._reaching(level))
            if self._are_splits(level) and self._names(level + 1):
                return True
        return False

    def _set_stamps_apart(self) -> None:
        paths = [each[self.level :] for each in self._reaching(self.level)]
        names, root = self._names(self.level), self._files.root
        stamps = names - {each[0] for each in paths if not are_stamps(each)}
        if_classes = f"If they are classes, pass --depth {self.level + 1}."
        # Among other codes, one that looks like a date is a code too.
        is_among_codes = any(re.match(r"\d{3}", name) for name in names - stamps)
        if stamps and not is_among_codes:
            self._stamps = stamps
            self.warnings.append(
                f"The folders {listed(sorted(stamps))} are named by date or by a camera, so "
                f"their images are unlabelled. {if_classes}"
            )
        elif paths and not self.doubt and all(stamps_in(it) or is_year(it[0]) for it in paths):
            deeper = [at for it in paths if len(it) > (at := stamps_in(it) or 1)]
            below = f" If their subfolders are, pass --depth {self.level + min(deeper or [0]) + 1}."
            self.doubt = (
                f"{root} has the folders {listed(sorted(names))}, which look like dates or a "
                f"camera's. {if_classes}{below * bool(deeper)} Otherwise pass --unlabeled."
            )

    def _look_below(self) -> None:
        """At the folders within the classes."""
        below = self.level + 1
        has_loose = any(len(each) == below for each in self.kept)
        if self.kept and not (has_loose or self._has_split) and self._are_splits(below):
            self._choose(below)
            below += 1
        within = [each for each in self._reaching(below) if self.class_of(each)]
        if cards := sorted({it[self.level] for it in within if it[below].lower() == "dcim"}):
            self.warnings.append(
                f"{listed(cards)} hold a camera's card, and are taken for classes. "
                "If they are places or cameras, pass --unlabeled."
            )
        for level in range(below, max(map(len, within), default=0)):
            names = {
                each[level]
                for each in within
                if len(each) > level and not _is_when(each[below : level + 2])
            }
            if len(names := {it for it in names if plain_word(it) not in CONTAINERS}) > 1:
                self.warnings.append(
                    f"The classes have the subfolders {listed(sorted(names))}. "
                    f"If the subfolders are the classes, pass --depth {level + 1}."
                )
                return

    def _leave_out_masks(self) -> None:
        words = {name: plain_word(name) for name in self._names(self.level)}
        unwanted = MASKS if CONTAINERS.intersection(words.values()) else {"groundtruth"}
        if not unwanted.issuperset(words.values()):
            masks = {name for name, word in words.items() if word in unwanted}
            self.kept = {each for each in self.kept if self.class_of(each) not in masks}

    def _leave_out_mirrors(self) -> None:
        """A folder that repeats its siblings holds their masks, or a copy of them."""
        within = self._within(self.level)
        splits = kinds_among(within)
        for name, inner in within.items():
            least = 1 if f"{plain_word(name).removesuffix('s')}s" in MASKS else 2
            if len(inner) >= least and inner <= within.keys() - splits.keys() - {name}:
                self.kept = {each for each in self.kept if self.class_of(each) != name}

    def _doubt_containers(self, flag: str) -> None:
        for name, inner in self._within(self.level).items():
            if plain_word(name) in CONTAINERS and sum(not _is_when([it]) for it in inner) > 1:
                self.doubt = (
                    f"{name} holds the folders {listed(sorted(inner))}. If those are the classes, "
                    f"give it as the source. If it is a class itself, pass {flag}."
                )

    def _are_splits(self, level: int) -> bool:
        """`train` is a class too, among vehicles, and so is `valid` beside `invalid`."""
        within = self._within(level)
        names = [name for name in within if plain_word(name) not in MARKS | MASKS]
        kinds = kinds_among(names)
        if len({KINDS[name.lower()] for name in kinds if name.lower() in KINDS}) > 1:
            return True
        if not kinds or 2 * len(kinds) < len(names):
            return False
        if len(set(kinds.values())) > 1 or len(names) == 1:
            return True
        classes = {it for name in kinds if kinds[name] == "train" for it in within[name]}
        others = {it for name in names if name not in kinds for it in within[name]}
        return bool(classes & others if others else classes)

    def _choose(self, level: int, otherwise: str = "") -> None:
        self._has_split = True
        if chosen := self._splits.choose(self._names(level), otherwise):
            self.kept = {each for each in self.kept if len(each) > level and each[level] in chosen}

    def _reaching(self, level: int) -> list[Folder]:
        return [folder for folder in self.kept if len(folder) > level]

    def _names(self, level: int) -> set[str]:
        return {folder[level] for folder in self.kept if len(folder) > level}

    def _within(self, level: int) -> dict[str, set[str]]:
        """The names of each folder's subfolders."""
        within: defaultdict[str, set[str]] = defaultdict(set)
        for folder in self.kept:
            if len(folder) > level:
                within[folder[level]].update(folder[level + 1 : level + 2])
        return dict(within)


def _is_when(folders: Sequence[str]) -> bool:
    return are_stamps(folders) or (len(folders) == 1 and is_year(folders[0]))
