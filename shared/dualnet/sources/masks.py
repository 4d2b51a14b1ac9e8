"""Finds the pictures that only mark places in other images, and are no samples."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from PIL import Image

from dualnet.images.decoding import open_header
from dualnet.sources.files import Files, suffix_of

WORD = r"masks?|gts?|ground[ _-]?truths?|labels?|annotations?|seg|segmentations?"
FOLDER = re.compile(rf"(?:.*[ _-])?(?:{WORD})|(?:masks?|gt|segmentation)[ _-]?\w+")
AFFIX = re.compile(rf"[ _.-](?:{WORD})(?:[ _-]?\d+)?$|^(?:{WORD})[ _-]")
CLASS_NAME = re.compile(r"(?:.*[ _-])?(?:mask|label|gt)(?:[ _-].*)?")
"""These may name things that are photographed, too."""
OPPOSITE = re.compile(r"(?:no|not|non|un|without|with)[ _-]?(?:mask|label).*")
PEEKED_FILES, PEEKED_SIDE = 5, 64
FEW_COLOURS, MOST_OF_IT = 8, 0.9


def find_masks(
    files: Files, images: Sequence[str], depth: int | None, warnings: list[str]
) -> set[str]:
    """Names suggest them, and their pixels must agree: a folder `mask` may hold photos of masks.

    A folder at the `depth` that a person has given is a class, whatever it holds.
    """
    folders = defaultdict(list)
    for name in images:
        folders[posixpath.dirname(name)].append(name)
    found = set()
    for names in folders.values():
        if (beside := _beside_their_images(names)) and not _are_photos(files, beside):
            found.update(beside)
    suspects = {
        top: names
        for top, names in _suspect_folders(folders).items()
        if top.count("/") + 1 != depth and not _are_photos(files, names)
    }
    others = set(map(_key, set(images).difference(*suspects.values()))) if suspects else set()
    for top, names in suspects.items() if others else ():
        is_paired = 2 * sum(_key(each) in others for each in names) > len(names)
        if is_paired or not CLASS_NAME.fullmatch(posixpath.basename(top).lower()):
            found.update(names)
        else:
            warnings.append(f"The pictures in {top} look like masks. If they are, move it away.")
    return found


def _suspect_folders(folders: dict[str, list[str]]) -> dict[str, list[str]]:
    """Each with the images at any depth in it."""
    suspects = defaultdict[str, list[str]](list)
    paths = {folder: folder.lower().split("/") for folder in folders}
    if any(OPPOSITE.fullmatch(part) for parts in paths.values() for part in parts):
        return {}
    for folder, parts in paths.items():
        if depths := [at for at, part in enumerate(parts, 1) if FOLDER.fullmatch(part)]:
            suspects["/".join(folder.split("/")[: depths[-1]])] += folders[folder]
    return suspects


def _beside_their_images(names: list[str]) -> list[str]:
    """`1_mask.png` beside `1.png`, or `1.png` beside `1.jpg`."""
    stems = {name: _stem(name) for name in names}
    known = set(stems.values())
    jpegs = {stems[each] for each in names if suffix_of(each) in (".jpg", ".jpeg")}
    return [
        name
        for name, stem in stems.items()
        if (stem != (bare := AFFIX.sub("", stem)) and bare in known)
        or (suffix_of(name) == ".png" and stem in jpegs)
    ]


def _stem(name: str) -> str:
    return posixpath.splitext(posixpath.basename(name))[0].lower()


def _key(name: str) -> str:
    """It is the same for an image and its mask."""
    stem = _stem(name)
    return "-".join(each.lstrip("0") for each in re.findall(r"\d+", stem)) or AFFIX.sub("", stem)


def _are_photos(files: Files, names: Sequence[str]) -> bool:
    return not all(_has_few_colours(files, each) for each in _some(names))


def _some(names: Sequence[str]) -> Iterable[str]:
    return names[:: len(names) // PEEKED_FILES + 1]


def _has_few_colours(files: Files, name: str) -> bool:
    try:
        with files.open(name) as file:
            small = open_header(file).resize((PEEKED_SIDE, PEEKED_SIDE), Image.Resampling.NEAREST)
        colours = small.convert("RGB").getcolors(2**12)
    except Exception:  # Decoders report a damaged file with errors of many types.
        return False
    counts = sorted((count for count, _ in colours or ()), reverse=True)
    return sum(counts[:FEW_COLOURS]) >= MOST_OF_IT * PEEKED_SIDE**2
