"""Data sets on disk: class folders or tables, as they are or in an archive, boxes, and videos."""

from collections.abc import Callable
from pathlib import Path

from dualnet.errors import InputError
from dualnet.extras import advising_installs
from dualnet.sources import boxes, files, layouts, tables, video
from dualnet.sources.source import Hints, Item, Source, listed

__all__ = ["READERS", "Hints", "Item", "Source", "open_source"]

READERS: dict[str, Callable[..., Source]] = {
    **dict.fromkeys(files.ARCHIVES, layouts.read_tree),
    **dict.fromkeys(tables.FORMATS, layouts.read_table),
    **dict.fromkeys(video.SUFFIXES, video.read_frames),
}


@advising_installs()
def open_source(path: Path | str, hints: Hints | None = None) -> Source:
    """Read what is unambiguous. Otherwise raise, naming the flag whose hint would settle it."""
    if not (path := Path(path)).exists():
        raise InputError(f"{path} does not exist.")
    read = layouts.read_tree if path.is_dir() else READERS.get(path.suffix.lower())
    suffix = "" if path.is_dir() else path.suffix.lower()
    if hints and hints.boxes and suffix in ("", *files.ARCHIVES, *boxes.SUFFIXES):
        read = boxes.read_boxes
    elif read is None and suffix in boxes.SUFFIXES and (format := boxes.format_of_file(path)):
        raise InputError(boxes.advice(path, format))
    if tables.is_packed(path.name) and not path.is_dir():
        raise InputError(f"{path} is a compressed table. Unpack it.")
    if read is None:
        raise InputError(
            f"{path} is not a folder, a zip or tar archive, a video, or a table in CSV, JSON or "
            'Parquet. Save a spreadsheet as "CSV UTF-8".'
        )
    if hints and (hints.label or hints.region) and read is not video.read_frames:
        raise InputError(f"--label and --region are for a video, and {path} is not one.")
    if hints and hints.subset and read is not layouts.read_tree:
        raise InputError("--subset is for the folder or the archive of a Hugging Face data set.")
    if hints and (hints.category or hints.min_score is not None) and not hints.boxes:
        raise InputError("--category and --min-score go with --boxes.")
    if hints and hints.boxes and read is not boxes.read_boxes and suffix != ".parquet":
        raise InputError(f"{path} has no boxes in the format of {listed(boxes.FORMATS)}.")
    try:
        source = read(path, hints) if hints else read(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}") from error
    if not source.labels:
        raise InputError(" ".join([f"{path} holds no images.", *source.warnings]))
    return source
