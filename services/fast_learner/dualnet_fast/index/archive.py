"""The versions that were promoted, and the files of those that can be brought back."""

import heapq
import json
import logging
import shutil
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from dualnet.errors import ConflictError, NotFoundError, UnavailableError
from dualnet.files import atomic
from dualnet.files.checkpoints import Checkpoints
from dualnet.files.formats import VERSION_LIST
from dualnet.files.state_file import State
from dualnet.schemas import TrialScores, Version
from dualnet.serving.model import ServedModel

LISTED = 1000

log = logging.getLogger(__name__)


class Archive:
    """The first version is always kept, as it is the one that no label has trained.

    With no folder, none is. One thread changes it, and any may read it.
    """

    def __init__(self, first: str, folder: Path | None, kept: int) -> None:
        self._folder, self._kept = folder, kept
        self.current = first
        self.versions = [Version(name=first, promoted_at=datetime.now(UTC), scores=None)]
        self.restore(self.state())

    @property
    def promotions(self) -> int:
        """Numbers go on from those of the model that this one replaced. Format 1 listed none."""
        first = self.versions[0]
        return self.last_number - (_number(first.name) if first.promoted_at else 1)

    @property
    def last_number(self) -> int:
        return _number(self.versions[-1].name)

    def find(self, name: str) -> Version:
        """`v3` will do for `v3-58b047ec`."""
        for version in self.versions:
            if name in (version.name, version.name.partition("-")[0]):
                return version
        raise NotFoundError(f"No version has the name {name!r}.")

    def is_kept(self, name: str) -> bool:
        return self._folder is not None and Checkpoints(self._folder / name).exist()

    def load(self, name: str) -> State:
        if state := self._folder and Checkpoints(self._folder / name).load():
            return state
        raise ConflictError(f"{name} is no longer kept. Choose a version that is.")

    def switch(self, left: ServedModel, to: ServedModel, scores: TrialScores | None) -> None:
        """Put on disk that `to` is current, or raise. With no scores, it is a rollback."""
        if to.version == self.current:
            return
        now = datetime.now(UTC)
        times = {"replaced_at": now} | ({} if scores else {"rolled_back_at": now})
        first, *later = (
            each.model_copy(update=times if each.name == left.version else {})
            for each in self.versions
        )
        if scores:
            later.append(Version(name=to.version, promoted_at=now, scores=scores))
        versions = [first, *later[1 - LISTED :]]
        if self._folder:
            for model in [left] if self.is_kept(to.version) and not scores else [left, to]:
                Checkpoints(self._folder / model.version).save(model.state())
            try:
                atomic.write_text(
                    self._folder / VERSION_LIST, json.dumps(_state(to.version, versions))
                )
            except OSError as error:
                raise UnavailableError(f"Cannot write in {self._folder}: {error}") from error
        self.current, self.versions = to.version, versions
        self._prune()

    def discard(self) -> None:
        """Delete all versions, and write no more."""
        if self._folder:
            atomic.remove_folder(self._folder)
        self.close()

    def close(self) -> None:
        """Leave the folder alone from now on."""
        self._folder = None

    def _prune(self) -> None:
        """Those that served last stay, as a rollback can make an old version the best one."""
        first, *later = self.versions
        left = [(it.replaced_at, it.name) for it in later if it.replaced_at]
        latest = heapq.nlargest(self._kept, (each for each in left if each[1] != self.current))
        wanted = {first.name, self.current, *(name for _, name in latest)}
        for path in self._on_disk():
            if path.name not in wanted:
                shutil.rmtree(path, ignore_errors=True)

    def _on_disk(self) -> list[Path]:
        return list(self._folder.glob("v[0-9]*-????????/")) if self._folder else []

    def state(self) -> dict[str, Any]:
        return _state(self.current, self.versions)

    def restore(self, state: dict[str, Any]) -> None:
        """The folder's own list comes first, as it is never behind a checkpoint's copy."""
        if self._folder and (path := self._folder / VERSION_LIST).exists():
            try:
                state = json.loads(path.read_bytes())
            except ValueError as error:
                log.warning("Passed over the damaged list of versions %s: %s", path, error)
        versions = {each["name"]: Version.model_validate(each) for each in state["versions"]}
        for path in self._on_disk():
            written = datetime.fromtimestamp(path.stat().st_mtime, UTC)
            unlisted = Version(name=path.name, promoted_at=None, scores=None, replaced_at=written)
            versions.setdefault(path.name, unlisted)
        self.current = state["current"]
        self.versions = sorted(versions.values(), key=lambda each: _number(each.name))


def _number(name: str) -> int:
    return int(name.removeprefix("v").partition("-")[0])


def _state(current: str, versions: Iterable[Version]) -> dict[str, Any]:
    listed = [each.model_dump(mode="json", exclude_defaults=True) for each in versions]
    return {"current": current, "versions": listed}
