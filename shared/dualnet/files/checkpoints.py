"""A learner's state on disk: numbered folders, each with safetensors and a JSON manifest."""

import errno
import hashlib
import json
import logging
import shutil
from pathlib import Path
from typing import Any

import safetensors.torch
from safetensors import SafetensorError

from dualnet.errors import UnavailableError
from dualnet.files import atomic
from dualnet.files.formats import FORMAT, NUMBERED, refuse_newer
from dualnet.files.state_file import State, put_together, take_apart

MANIFEST = "manifest.json"
TENSORS = "tensors.safetensors"
DAMAGED = ".damaged"

log = logging.getLogger(__name__)


class Checkpoints:
    """Keeps the newest checkpoint, and the whole one before it to fall back on."""

    def __init__(self, folder: Path) -> None:
        self.newest_whole: Path | None = None
        self._folder = folder
        self._failure: str | None = None

    @property
    def trouble(self) -> str | None:
        """A save that failed and has not been made up for, or damage that nobody has cleared."""
        damaged = ", ".join(map(str, sorted(self._folder.glob(f"*{DAMAGED}"))))
        advice = "Some training was lost, and no sample. Delete it to end this warning."
        return self._failure or (f"{damaged} was damaged. {advice}" if damaged else None)

    def save(self, state: State) -> Path:
        older, draft = self._newest_first(), self._folder / "draft"
        numbers = (int(path.stem) for path in self._folder.glob(f"{NUMBERED}*"))
        saved = self._folder / f"{max(numbers, default=0) + 1:08}"
        try:
            _write(draft, state)
            atomic.commit(draft, saved)
        except (OSError, SafetensorError) as error:
            shutil.rmtree(draft, ignore_errors=True)  # The samples need the space more.
            self._failure = f"Cannot write a checkpoint in {self._folder}: {error}"
            raise UnavailableError(self._failure) from error
        for path in older:
            if path != self.newest_whole:
                shutil.rmtree(path)
        self.newest_whole, self._failure = saved, None
        return saved

    def load(self) -> State | None:
        """The newest whole checkpoint, if there is any. Damaged ones are set aside."""
        for path in self._newest_first():
            try:
                state = _read(path)
            except (OSError, LookupError, TypeError, ValueError) as error:
                if isinstance(error, OSError) and error.errno not in (errno.ENOENT, errno.EIO):
                    raise
                log.warning("Passed over the damaged checkpoint %s: %s", path, error)
                path.rename(path.with_suffix(DAMAGED))
                continue
            self.newest_whole = path
            return state
        return None

    def exist(self) -> bool:
        return bool(self._newest_first())

    def clear(self) -> None:
        atomic.remove_folder(self._folder)
        self.newest_whole = None

    def _newest_first(self) -> list[Path]:
        return sorted(self._folder.glob(NUMBERED), reverse=True)


def _write(path: Path, state: State) -> None:
    described, tensors = take_apart(state)
    path.mkdir(parents=True, exist_ok=True)
    safetensors.torch.save_file(tensors, path / TENSORS)
    manifest = {"format": FORMAT, "sha256": _digest(path, described), "state": described}
    (path / MANIFEST).write_text(json.dumps(manifest))


def _read(path: Path) -> State:
    manifest = json.loads((path / MANIFEST).read_bytes())
    refuse_newer(manifest["format"], path)
    if manifest["sha256"] != _digest(path, manifest["state"]):
        raise ValueError("it does not match its checksum")
    return put_together(manifest["state"], safetensors.torch.load_file(path / TENSORS))


def _digest(path: Path, described: Any) -> str:
    with (path / TENSORS).open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
    digest.update(json.dumps(described).encode())
    return digest.hexdigest()
