"""The versions that were promoted, and the files of those that can be brought back."""

import heapq
import logging
import shutil
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from dualnet.errors import ConflictError, NotFoundError, UnavailableError
from dualnet.files.checkpoints import Checkpoints
from dualnet.files.state_file import State
from dualnet.schemas import TrialScores, Version

LISTED = 1000

log = logging.getLogger(__name__)


class Archive:
    """The first version is always kept, as it is the one that no label has trained.

    With no folder, none is.
    """

    def __init__(self, first: str, folder: Path | None, kept: int) -> None:
        self.versions = [Version(name=first, promoted_at=datetime.now(UTC), scores=None)]
        self._folder, self._kept = folder, kept

    @property
    def last_number(self) -> int:
        return int(self.versions[-1].name.removeprefix("v").partition("-")[0])

    def add(self, name: str, scores: TrialScores | None) -> None:
        latest = Version(name=name, promoted_at=datetime.now(UTC), scores=scores)
        self.versions = [self.versions[0], *self.versions[1:][2 - LISTED :], latest]

    def find(self, name: str) -> Version:
        """`v3` will do for `v3-58b047ec`."""
        for version in self.versions:
            if name in (version.name, version.name.partition("-")[0]):
                return version
        raise NotFoundError(f"No version has the name {name!r}.")

    def is_kept(self, name: str) -> bool:
        return self._folder is not None and Checkpoints(self._folder / name).exist()

    def keep(self, name: str, state: State) -> None:
        """A full disk costs the way back, and no promotion."""
        self.find(name).replaced_at = datetime.now(UTC)
        if self._folder is None:
            return
        try:
            Checkpoints(self._folder / name).save(state)
        except UnavailableError as error:
            log.warning("%s cannot be brought back later. %s", name, error)

    def prune(self, current: str) -> None:
        """Those that served last stay, as a rollback can make an old version the best one."""
        first, *later = self.versions
        left = [(it.replaced_at, it.name) for it in later if it.replaced_at and it.name != current]
        wanted = {first.name, current, *(name for _, name in heapq.nlargest(self._kept, left))}
        for path in self._folder.glob("*") if self._folder else ():
            if path.is_dir() and path.name not in wanted:
                shutil.rmtree(path)

    def load(self, name: str) -> State:
        if state := self._folder and Checkpoints(self._folder / name).load():
            return state
        raise ConflictError(f"{name} is no longer kept. Choose a version that is.")

    def state(self) -> list[dict[str, Any]]:
        return [each.model_dump(mode="json", exclude_defaults=True) for each in self.versions]

    def restore(self, state: list[dict[str, Any]]) -> None:
        self.versions = [Version.model_validate(each) for each in state]
