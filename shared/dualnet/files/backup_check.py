"""Tells whether a backup is whole. A client can do this, with none of the service's packages."""

import fnmatch
import json
import zlib
from pathlib import Path
from typing import Any
from zipfile import BadZipFile, ZipFile

from dualnet.errors import InputError
from dualnet.files import formats

MANIFEST = "dualnet-backup.json"
MODEL, SAMPLES, ORIGINALS = "model/", "samples/", "originals/"


def checked_manifest(path: Path) -> dict[str, Any]:
    """Raises unless the backup is whole, and of a format that this dualnet reads."""
    try:
        with ZipFile(path) as zip:
            manifest: dict[str, Any] = json.loads(zip.read(MANIFEST))
            formats.refuse_newer(manifest["format"], path)
            if damaged := zip.testzip():
                raise BadZipFile(f"{damaged} is damaged")
            _check_model(zip, path)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}") from error
    except (BadZipFile, EOFError, KeyError, ValueError, zlib.error) as error:
        raise InputError(f"{path} is not a whole dualnet backup: {error}") from error
    return manifest


def _check_model(zip: ZipFile, path: Path) -> None:
    checkpoints = f"{MODEL}fast/{formats.NUMBERED}/{formats.MANIFEST}"
    if not (found := fnmatch.filter(zip.namelist(), checkpoints)):
        raise BadZipFile("it has no model")
    with zip.open(max(found).replace(formats.MANIFEST, formats.TENSORS)) as tensors:
        formats.checked_state(zip.read(max(found)), tensors, path)
