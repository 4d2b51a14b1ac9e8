"""A learner's state on disk: numbered folders, each with safetensors and a JSON manifest."""

import contextlib
import errno
import json
import logging
import shutil
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError

from dualnet.errors import SetupError, UnavailableError
from dualnet.files import atomic
from dualnet.files.formats import FORMAT, MANIFEST, NUMBERED, TENSORS, checked_state, checksum
from dualnet.files.state_file import State, put_together, take_apart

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
        damaged = ""
        with contextlib.suppress(FileNotFoundError):  # Another thread may `clear` meanwhile.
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
        """The newest whole checkpoint, if there is any. Damaged ones are set aside.

        One that cannot be read may be whole, so it is left alone, and is never taken for none.
        """
        failure = None
        for path in self._newest_first():
            try:
                state = _read(path)
            except (FileNotFoundError, LookupError, TypeError, ValueError) as error:
                log.warning("Passed over the damaged checkpoint %s: %s", path, error)
                with contextlib.suppress(FileNotFoundError):  # It was deleted as it was read.
                    path.rename(path.with_suffix(DAMAGED))
            except OSError as error:
                failure = f"Cannot read the checkpoint {path}: {error.strerror or error}."
                if error.errno != errno.EIO:  # Only a bad spot on the disk spares the older one.
                    break
                log.warning("%s", failure)
            else:
                self.newest_whole = path
                return state
        if failure:
            raise SetupError(
                f"{failure} If that lasts, move {self._folder} away to go on without it."
            )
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
    with (path / TENSORS).open("rb") as file:
        manifest = {"format": FORMAT, "sha256": checksum(file, described), "state": described}
    (path / MANIFEST).write_text(json.dumps(manifest))


def _read(path: Path) -> State:
    with (path / TENSORS).open("rb") as file:
        described = checked_state((path / MANIFEST).read_bytes(), file, path)
    return put_together(described, safetensors.torch.load_file(path / TENSORS))
