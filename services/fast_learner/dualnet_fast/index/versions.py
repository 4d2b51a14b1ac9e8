"""Choosing among the versions. Labels go on meanwhile."""

import logging

from dualnet.engine.embedder import Pauses
from dualnet.errors import ConflictError, NotFoundError
from dualnet.schemas import Version, Versions
from dualnet.serving.model import ServedModel
from dualnet_fast.index.candidate import Candidate
from dualnet_fast.index.index import LabelIndex

log = logging.getLogger(__name__)


def listed(index: LabelIndex) -> Versions:
    now, archive = index.published, index.archive
    current, pinned = now.current.version, now.pinned and now.pinned.version
    # Without an archive, each step makes a version, and none is kept.
    known = archive.versions if archive else [Version(name=current, promoted_at=None, scores=None)]
    versions = [each.model_copy() for each in reversed(known)]
    for each in versions:
        each.current, each.pinned = each.name == current, each.name == pinned
        each.kept = each.current or bool(archive and archive.is_kept(each.name))
    return Versions(versions=versions, current=current, pinned=pinned)


def named(index: LabelIndex, name: str) -> ServedModel:
    """An earlier version is as it was when it was replaced."""
    current = index.current()
    if name in ("current", current.version):
        return current
    if index.archive is None:
        raise NotFoundError(f"No version has the name {name!r} now. Pin 'current'.")
    name = index.archive.find(name).name
    return current if name == current.version else current.restored(index.archive.load(name))


def to_pin(index: LabelIndex, name: str) -> ServedModel:
    """A retry must not move the pin."""
    pinned = index.published.pinned
    if pinned and name in ("current", pinned.version, pinned.version.partition("-")[0]):
        return pinned
    return named(index, name)


def roll_back(index: LabelIndex, name: str) -> Pauses:
    model = named(index, name)
    earlier = Candidate.of(model, index.embedder)
    if model.labels.digests == index.current().labels.digests:  # Or its guesses may be outdated.
        earlier.guidance = model.read_out.guidance
    yield from earlier.close_in_on(index.current)
    index.roll_back(earlier)


def resume(index: LabelIndex) -> Pauses:
    """A promotion or a rollback may have come after the last checkpoint."""
    if index.archive and (name := index.archive.current) != index.current().version:
        try:
            yield from roll_back(index, name)
        except (ConflictError, NotFoundError):
            log.warning("The files of %s are lost. Serving %s", name, index.current().version)
            index.archive.current = index.current().version
