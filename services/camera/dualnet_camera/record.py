"""Saves a camera's frames, with the same logins and certificates as the watcher."""

import io
import threading
import time
from pathlib import Path

from dualnet.errors import InputError
from dualnet_camera.config import CameraConfig
from dualnet_camera.feeds import feed_of

STILLS, FILMS = (".jpg", ".jpeg", ".png"), (".mjpg", ".mjpeg")
RATE = 25
"""Players take this for the rate of bare JPEGs, which have no times."""


def record(config: CameraConfig, path: Path, seconds: float) -> None:
    """One frame, or a video that repeats each frame for as long as it lasted."""
    if (suffix := path.suffix.lower()) not in STILLS + FILMS:
        raise InputError("Name the file .jpg or .png for one frame, or .mjpg for a video.")
    if config.is_film:
        raise InputError(f"{config.source} is a recording already.")
    feed = feed_of(config.source, config.every, config.trust)
    threading.Thread(target=feed.run, daemon=True).start()
    frame = feed.take(0)[-1]
    try:
        if suffix in STILLS:
            return frame.image().save(path, quality=95)
        with path.open("wb") as file:
            start, written = time.monotonic(), 0
            while written < (total := max(1, round(seconds * RATE))):
                following = feed.take(start + written / RATE)[-1]
                count = min(total, int((time.monotonic() - start) * RATE) + 1) - written
                frame.image().save(jpeg := io.BytesIO(), "JPEG", quality=95)
                file.write(jpeg.getvalue() * count)
                frame, written = following, written + count
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
