"""A line on standard output for each change."""

import json
import threading
from collections.abc import Container
from datetime import datetime

from dualnet.names import printable
from dualnet_camera.outputs import Output
from dualnet_camera.states import Change

DETAIL_LENGTH = 500


class Lines(Output):
    def __init__(self, as_json: bool, films: Container[str]) -> None:
        self._as_json, self._films, self._lock = as_json, films, threading.Lock()

    def announce(self, change: Change) -> None:
        line = json.dumps(change.model_dump()) if self._as_json else self._for_people(change)
        with self._lock:
            print(line, flush=True)

    def _for_people(self, change: Change) -> str:
        if change.camera in self._films:
            time = f"{change.at // 60:.0f}:{change.at % 60:04.1f}"
        else:
            time = f"{datetime.fromtimestamp(change.at):%Y-%m-%d %H:%M:%S}"
        detail = f". {change.trouble}" if change.trouble else ""
        if change.kind in ("class", "tags"):
            detail = f" ({change.confidence:.0%})"
        elif change.score is not None:
            detail = f" (score {change.score:.2f})"
        if change.accepted is False:
            detail += ", not accepted"
        if change.counts:
            detail += ". In all " + ", ".join(f"{it} {name}" for name, it in change.counts.items())
        return printable(f"{time} {change.source}: {change.label}{detail[:DETAIL_LENGTH]}")
