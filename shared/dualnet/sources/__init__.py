"""Data sets on disk: a folder of class folders, a zip of one, a CSV, or a Parquet file."""

from pathlib import Path

from dualnet.errors import InputError
from dualnet.sources.csv_file import read_csv
from dualnet.sources.folders import read_folder, read_zip
from dualnet.sources.parquet import read_parquet
from dualnet.sources.source import Item, Source

__all__ = ["READERS", "Item", "Source", "open_source"]

READERS = {".zip": read_zip, ".csv": read_csv, ".tsv": read_csv, ".parquet": read_parquet}


def open_source(path: Path) -> Source:
    if not path.exists():
        raise InputError(f"{path} does not exist.")
    read = read_folder if path.is_dir() else READERS.get(path.suffix.lower())
    if read is None:
        raise InputError(f"{path} is not a folder of class folders, a .zip, a .csv or a .parquet.")
    try:
        source = read(path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error}") from error
    if not source.labels:
        raise InputError(f"{path} holds no images.")
    return source
