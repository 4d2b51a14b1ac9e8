"""What has been made from the originals. It may be deleted at any time, so it is never flushed."""

import contextlib
import shutil
import zlib
from collections.abc import Collection
from pathlib import Path

from dualnet.files.originals import Originals, path_in

CHECKSUM_BYTES = 4
OF_BOXES = "boxes-"


class ImageCache:
    """Each kind of copy has a folder. A checksum tells a file that a crash has left unfinished."""

    def __init__(self, folder: Path, originals: Originals) -> None:
        self._folder, self._originals = folder, originals

    def get(self, kind: str, digest: str, part: str = "") -> bytes | None:
        try:
            stored = self._path(kind, digest, part).read_bytes()
        except OSError:
            return None
        content, checksum = stored[:-CHECKSUM_BYTES], stored[-CHECKSUM_BYTES:]
        return content if content and checksum == _checksum(content) else None

    def put(self, kind: str, digest: str, content: bytes, part: str = "") -> None:
        """A `part` names a box of the image."""
        path = self._path(kind, digest, part)
        with contextlib.suppress(OSError):  # It will be made again when it is needed.
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content + _checksum(content))
        if not self._originals.path(digest).exists():  # Its sample was deleted meanwhile.
            path.unlink(missing_ok=True)

    def remove(self, digests: Collection[str]) -> None:
        """Call this after their originals have been removed."""
        for folder in self._folder.glob("*/"):
            for digest in digests:
                if folder.name.startswith(OF_BOXES):
                    shutil.rmtree(path_in(folder, digest), ignore_errors=True)
                else:
                    path_in(folder, digest).unlink(missing_ok=True)

    def _path(self, kind: str, digest: str, part: str) -> Path:
        if part:
            return path_in(self._folder / f"{OF_BOXES}{kind}", digest) / part
        return path_in(self._folder / kind, digest)


def _checksum(content: bytes) -> bytes:
    return zlib.crc32(content).to_bytes(CHECKSUM_BYTES)
