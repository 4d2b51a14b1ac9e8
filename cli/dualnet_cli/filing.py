"""Copies files into a folder for each class, whatever the classes and the files are called."""

import itertools
import posixpath
import re
from pathlib import Path

from dualnet.errors import InputError
from dualnet.names import digest_of

TO_CHECK = "_to_check"
LONGEST = 200
"""Bytes of a name, which leaves room for a number and a suffix."""
UNSAFE = re.compile(r'[\x00-\x1f/\\:*?"<>|\ud800-\udfff]|^[.~]|[. ]$|%(?=[0-9A-F]{2})')
DEVICES = re.compile(r"(?i)(con|prn|aux|nul|com\d|lpt\d)(\.|$)")
"""Windows takes these for no file."""


class Filing:
    def __init__(self, root: Path) -> None:
        self._root = root

    def add(self, label: str | None, name: str, content: bytes) -> None:
        """None is for a file to check. One that is there already is left as it is."""
        folder = self._root / (TO_CHECK if label is None else safe_name(label))
        stem, suffix = posixpath.splitext(posixpath.basename(name))
        try:
            folder.mkdir(parents=True, exist_ok=True)
            if folder.is_symlink():
                raise InputError(f"{folder} is a link, which leads out of {self._root}.")
            for copy in itertools.count(1):
                path = folder / safe_name(f"{stem}{f'-{copy}' * (copy > 1)}{suffix}")
                if not path.is_symlink() and (_create(path, content) or _holds(path, content)):
                    return
        except OSError as error:
            raise InputError(f"Cannot write in {folder}: {error.strerror}") from error


def safe_name(name: str) -> str:
    """Different names stay different, and none leads anywhere else."""
    safe = UNSAFE.sub(lambda found: _escaped(found[0]), name)
    if DEVICES.match(safe) or safe.lower() == TO_CHECK:
        safe = _escaped(safe[0]) + safe[1:]
    if len(raw := safe.encode()) > LONGEST:
        stem, suffix = raw[: LONGEST - 30].decode(errors="ignore"), posixpath.splitext(safe)[1][:6]
        safe = f"{stem}-{digest_of(raw)[:8]}{suffix}"
    return safe


def _escaped(text: str) -> str:
    return "".join(f"%{byte:02X}" for byte in text.encode(errors="surrogatepass"))


def _create(path: Path, content: bytes) -> bool:
    try:
        with path.open("xb") as file:
            file.write(content)
    except FileExistsError:
        return False
    return True


def _holds(path: Path, content: bytes) -> bool:
    return path.is_file() and path.stat().st_size == len(content) and path.read_bytes() == content
