"""Local times, of which a change of the clocks repeats some and skips others."""

import logging
from datetime import datetime

from dualnet.errors import InputError

log = logging.getLogger(__name__)


def with_zone(time: datetime) -> datetime:
    """A time with no zone is local. Raises unless the clocks showed it exactly once."""
    first, second = _readings(time)
    if first == second or (time.fold and first < second):
        return time.astimezone()
    raise InputError(
        f"{_about(time)} Add its zone, as in {first.isoformat()} or {second.isoformat()}."
    )


def widest(time: datetime, is_end: bool) -> datetime:
    """For an end of a span that only lists things. A repeated hour is in it both times."""
    first, second = _readings(time)
    if first != second:
        log.warning("%s The span takes the %s.", _about(time), "later" if is_end else "earlier")
    return max(first, second) if is_end else min(first, second)


def _readings(time: datetime) -> tuple[datetime, datetime]:
    if time.tzinfo:
        return time.astimezone(), time.astimezone()
    first, second = (datetime.fromtimestamp(time.replace(fold=it).timestamp()) for it in (0, 1))
    return first.astimezone(), second.astimezone()


def _about(time: datetime) -> str:
    first, second = _readings(time)
    fate = "came twice" if first < second else "was skipped"
    return f"The local time {time:%F %H:%M} {fate}, as the clocks changed, so it has two readings."
