"""Puts a source together whose items are boxes."""

import functools
import os
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from dualnet.errors import InputError
from dualnet.names import Metadata
from dualnet.schemas.cameras import Box
from dualnet.sources import labels
from dualnet.sources.boxes import geometry, megadetector, yolo
from dualnet.sources.boxes.annotations import ANNOTATION_FOLDERS, AnnotatedImage, Annotation, Tree
from dualnet.sources.boxes.formats import FORMATS, format_in
from dualnet.sources.boxes.geometry import Header
from dualnet.sources.files import ARCHIVES, Files, files_of, suffix_of
from dualnet.sources.source import Hints, Item, Source, listed
from dualnet.sources.splits import Chooser

SUFFIXES = ".json", ".xml", ".txt", *yolo.YAML


class Taken(NamedTuple):
    """A box that became an item."""

    name: str
    image: AnnotatedImage
    annotation: Annotation
    box: Box


@dataclass(frozen=True, kw_only=True)
class BoxSource(Source):
    """It keeps what was read, so that answers can be written back in the same terms."""

    format: str
    files: Files
    images: Sequence[AnnotatedImage]
    taken: Sequence[Taken]
    origins: Collection[Path]
    """The files that hold the boxes."""


def read_boxes(path: Path, hints: Hints) -> BoxSource:
    if hints.depth or hints.image_column or hints.label_column or hints.id_column:
        raise InputError("--depth and the flags for columns do not go with --boxes.")
    tree = _tree(path, hints)
    for format, read in FORMATS.items():
        if images := list(read(tree)):
            return _Reading(tree, path, hints, format).of(images)
    raise InputError(
        f"{path} has no boxes in the format of {listed(FORMATS)}. "
        "COCO's file needs `images` and `categories`, which a bare list of results lacks."
    )


def format_of_file(path: Path) -> str | None:
    tree = _tree(path, Hints())
    return format_in(tree.files, list(tree.names))


def _tree(path: Path, hints: Hints) -> Tree:
    """The images of `annotations/a.json` or of `labels/train/` lie further up."""
    suffix = "" if path.is_dir() else path.suffix.lower()
    if suffix in ARCHIVES:
        files = files_of(path)
        names = files.names
    elif suffix in yolo.YAML:
        files = Files(yolo.root_of(path))
        texts = [name for name in files.names if suffix_of(name) == ".txt"]
        names = [os.path.relpath(path, files.root), *texts]
    else:
        root = folder = path if path.is_dir() else path.parent
        for up, each in enumerate([folder.resolve(), folder.resolve().parent], 1):
            if each.name.lower() in ANNOTATION_FOLDERS:
                root = Path(os.path.normpath(folder.joinpath(*[".."] * up)))
        files, prefix = Files(root), Path(os.path.relpath(path, root))
        within = Files(path).names if path.is_dir() else [""]
        names = [(prefix / name).as_posix() for name in within]
    return Tree(files, names, Files(hints.images) if hints.images else files)


class _Reading:
    def __init__(self, tree: Tree, path: Path, hints: Hints, format: str) -> None:
        self._tree, self._path, self._hints, self._format = tree, path, hints, format
        self._warnings, self._skipped = tree.warnings, list(tree.files.unreadable)

    def of(self, everything: list[AnnotatedImage]) -> BoxSource:
        self._note_other_formats({suffix_of(each.origin) for each in everything})
        images = self._in_split(everything)
        found = self._located(images)
        headers = self._headers([each for each in found if each.in_pixels and each.annotations])
        verdicts = {
            headers[each.file].was_seen_as_stored(each.size)
            for each in found
            if each.file in headers
        }
        ignores_exif = verdicts - {None} == {True}
        wanted = [
            box
            for each in found
            if each.file in headers or not each.in_pixels
            for box in self._boxes(each, headers.get(each.file), ignores_exif)
        ]
        taken = self._confident(wanted)
        found_labels = self._labels(taken)
        files = self._tree.images

        def items() -> Iterator[Item]:
            read = functools.lru_cache(1)(files.read)  # An image's boxes share its bytes.
            for each, label in zip(taken, found_labels, strict=True):
                file, metadata = str(each.image.file), self._metadata(each.annotation)
                its_read = functools.partial(read, file)
                yield Item(each.name, label, its_read, file=file, metadata=metadata, box=each.box)

        if not taken:
            causes = [*self._warnings, *self._skipped[:1]]
            raise InputError(" ".join([f"{self._path} has no box to take.", *causes]))
        return BoxSource(
            found_labels,
            items,
            list(dict.fromkeys(self._warnings)),
            self._skipped,
            format=self._format,
            files=files,
            images=images,
            taken=taken,
            origins={Path(self._tree.files.where(each.origin)) for each in everything},
        )

    def _note_other_formats(self, suffixes: set[str]) -> None:
        rest = [name for name in self._tree.names if suffix_of(name) not in suffixes]
        if other := format_in(self._tree.files, rest):
            self._warnings.append(
                f"{self._format}'s boxes are taken. For those of {other}, give its file as the "
                "source."
            )

    def _in_split(self, images: list[AnnotatedImage]) -> list[AnnotatedImage]:
        splits = Chooser(self._path, self._hints, self._warnings)
        chosen = splits.choose({split for each in images for split in each.splits})
        splits.finish()
        return [each for each in images if chosen is None or not chosen.isdisjoint(each.splits)]

    def _located(self, images: list[AnnotatedImage]) -> list[AnnotatedImage]:
        """Those whose files were found, in the order that is quickest to read."""
        tree, origins, missing = self._tree, dict[str, str](), []
        for each in images:
            where = f"{tree.files.where(each.origin)}, {each.written}"
            if each.trouble:
                self._skipped.append(f"{where}: {each.trouble}")
                continue
            try:
                each.file = tree.locate(each)
            except LookupError as error:
                missing += [f"{where}: {error}"] * bool(each.annotations)
                continue
            if (first := origins.setdefault(each.file, each.origin)) != each.origin:
                raise InputError(
                    f"Both {first} and {each.origin} have the boxes of {each.file}. "
                    "Give one of them as the source."
                )
        if missing and not origins:
            raise InputError(f"No image was found. {missing[0]} Name their folder with --images.")
        self._skipped += missing
        found = [each for each in images if each.file]
        if tree.images.is_sequential:
            order = {name: at for at, name in enumerate(tree.images.names)}
            found.sort(key=lambda each: order[str(each.file)])
        return found

    def _headers(self, images: list[AnnotatedImage]) -> dict[str | None, Header]:
        files, headers, reshaped = self._tree.images, dict[str | None, Header](), []
        for each in images:
            try:
                headers[each.file] = header = Header.of(files, str(each.file))
            except OSError as error:
                self._skipped.append(f"{files.where(str(each.file))}: {error.strerror or error}")
                continue
            each.upright = header.upright
            fits = not each.size or geometry.same_shape(each.size, header.upright)
            if not fits and not header.was_seen_as_stored(each.size):
                reshaped.append(str(each.file))
        if reshaped:
            self._warnings.append(
                f"The boxes of {listed(reshaped, 3)} were drawn on images of another shape, and "
                "are stretched to fit. If those were cropped or turned since, the boxes are wrong."
            )
        return headers

    def _boxes(
        self, image: AnnotatedImage, header: Header | None, ignores_exif: bool
    ) -> Iterator[Taken]:
        """Where its own size cannot tell whether the tool ignored EXIF, the other images do."""
        size, orientation = (1.0, 1.0), 1
        if header:
            size = image.size or header.upright
            as_stored = header.was_seen_as_stored(image.size)
            if as_stored or (as_stored is None and ignores_exif and image.size):
                orientation = header.orientation
        for number, each in enumerate(image.annotations, 1):
            if self._hints.category and each.category not in self._hints.category:
                continue
            name = f"{self._tree.images.where(str(image.file))}, box {number}"
            upright = each.box and geometry.turned(geometry.in_shares(each.box, size), orientation)
            try:
                yield Taken(name, image, each, geometry.clipped(upright))
            except ValueError as error:
                self._skipped += [f"{name}: {error}"] * self._is_confident(image, each)

    def _is_confident(self, image: AnnotatedImage, annotation: Annotation) -> bool:
        return annotation.score is None or annotation.score >= self._min_score(image)

    def _min_score(self, image: AnnotatedImage) -> float:
        if self._hints.min_score is None and self._format == megadetector.NAME:
            with self._tree.reading(image.origin, self._format):
                return megadetector.threshold_of(image.document)
        return self._hints.min_score or 0

    def _confident(self, boxes: list[Taken]) -> list[Taken]:
        taken = [each for each in boxes if self._is_confident(each.image, each.annotation)]
        if len(taken) < len(boxes):
            self._warnings.append(
                f"Left out {len(boxes) - len(taken)} boxes with a score below "
                f"{self._min_score(boxes[0].image):g}. --min-score sets that limit."
            )
        return taken

    def _labels(self, taken: list[Taken]) -> list[str | None]:
        hints = self._hints
        if hints.unlabeled:
            return [None] * len(taken)
        written = [each.annotation.label or each.annotation.category or "" for each in taken]
        is_vague = self._format == megadetector.NAME and megadetector.ANY_ANIMAL in written
        if is_vague and not hints.literal:
            hints = hints._replace(no_label=[*hints.no_label, megadetector.ANY_ANIMAL])
            self._warnings.append(
                '`animal` names no species, so it is read as "no label". '
                "If it is a class, pass --literal."
            )
        names = labels.spell(set(written), hints, self._warnings)
        if any(
            names[it] and each.annotation.score for each, it in zip(taken, written, strict=True)
        ):
            self._warnings.append(
                "The classes are a model's guesses. To leave them out, pass --unlabeled."
            )
        return [labels.as_one([names[each]], hints) for each in written]

    def _metadata(self, annotation: Annotation) -> Metadata | None:
        if annotation.score is None:
            return None
        return {"category": annotation.category, "score": annotation.score}
