"""Which annotations were learned. A sample that is missing all the same was deleted on purpose."""

import contextlib
import json

import platformdirs

from dualnet.errors import SetupError
from dualnet.names import digest_of


class Ledger:
    """One for each pair of a store and a Label Studio project, so a new store learns everything."""

    def __init__(self, pair: tuple[str, str]) -> None:
        self.pair, name = pair, digest_of(json.dumps(pair).encode())
        self._path = platformdirs.user_state_path("dualnet") / "label-studio" / f"{name}.jsonl"
        self._stamps: dict[int, str | None] = {}
        self._append("")
        for line in self._path.read_bytes().splitlines():
            with contextlib.suppress(ValueError):  # A crash may have cut it short.
                task, stamp = json.loads(line)
                self._stamps[task] = stamp

    def stamp_of(self, task: int) -> str | None:
        return self._stamps.get(task)

    def note(self, task: int, stamp: str | None) -> None:
        if self._stamps.get(task) != stamp:
            self._append(json.dumps([task, stamp]))
            self._stamps[task] = stamp

    def _append(self, line: str) -> None:
        try:
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with self._path.open("a") as file:
                file.write(f"{line}\n")
        except OSError as error:
            raise SetupError(
                f"Cannot write {self._path}: {error.strerror}. "
                "Name another folder with XDG_STATE_HOME."
            ) from error
