"""Removes the files that no sample has, such as those that a crash left without their record."""

import contextlib
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from redis import ResponseError

from dualnet.files import atomic
from dualnet.files.originals import DRAFTS
from dualnet.settings import LearnerSettings
from dualnet.stores.images import ImageStore
from dualnet.stores.layout import SCANNED, ProjectRedis

GRACE_SECONDS = 24 * 3600
"""A file may be the last copy of an image whose record Redis has lost."""
OWNER = "store-id"


def sweep(redis: ProjectRedis, settings: LearnerSettings) -> Iterator[None]:
    """It pauses often, so that it can share a thread."""
    images = ImageStore(redis, settings)
    folder = images.originals.folder
    if not folder.exists() or not _is_owner(redis, folder):
        return
    images.collect()
    for draft in filter(_is_old, folder.glob(f"{DRAFTS}/*")):
        draft.unlink(missing_ok=True)
    for part in folder.glob("??/"):
        names = [each.name for each in part.iterdir()]
        for start in range(0, len(names), SCANNED):
            unused = images.unused(names[start : start + SCANNED])
            if old := [each for each in unused if _is_old(part / each)]:
                images.remove_unused(old)
            yield


def rewrite_log(redis: Any) -> None:
    """Until then, Redis's append-only file keeps the names and labels of deleted samples."""
    with contextlib.suppress(ResponseError):  # A managed Redis may not allow it.
        info = redis.info("persistence")
        if info.get("aof_current_size", 0) > info.get("aof_base_size", 0):
            redis.bgrewriteaof()


def _is_owner(redis: Any, folder: Path) -> bool:
    """To another store, such as that of a wrong or emptied Redis, every file would seem unused."""
    if not (id := redis.hget(redis.layout.meta, "id")):
        return False
    if not (folder / OWNER).exists():
        atomic.write_text(folder / OWNER, id.decode())
    return bool((folder / OWNER).read_bytes() == id)


def _is_old(path: Path) -> bool:
    try:
        return path.stat().st_mtime < time.time() - GRACE_SECONDS
    except FileNotFoundError:
        return False
