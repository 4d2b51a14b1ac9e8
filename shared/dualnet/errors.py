"""The errors that dualnet raises on purpose. Each message says what to change."""

from collections.abc import Mapping, Sequence
from typing import Any

MOST_FINDINGS = 10
NEVER_CAREFUL = "A careful answer needs a teacher, and a project with neither inspection nor tags."


class DualnetError(Exception):
    """The root of the tree. The command line prints these as one line."""


class InputError(DualnetError):
    """An image, a label, a request or a data set cannot be used."""


class SeveralLabelsError(InputError):
    """A source gives an image several labels, and is not read as tags."""


class NotFoundError(DualnetError):
    """A request names something that the service does not have."""


class ConflictError(DualnetError):
    """A request is sound, but the service's settings or state do not allow it."""


class SetupError(DualnetError):
    """The settings, the machine or the data folder keep the service from starting."""


class UnavailableError(DualnetError):
    """A part of the service is down or starting. Trying again may work."""


class BacklogError(UnavailableError):
    """Too many labels wait for the fast learner."""


class LaggingError(UnavailableError):
    """A replica cannot tell that its model is the current one."""


class NeedsFilesError(ConflictError):
    """The model that answers cannot do with the pixels that the gateway has made."""


class UnseenError(UnavailableError):
    """The teacher has yet to see some labelled samples. The arguments are a text and some ids."""

    def __str__(self) -> str:
        return str(self.args[0])


class DivergedError(DualnetError):
    """Training has made numbers that are not finite."""


class ServiceError(DualnetError):
    """The service refused a call by the client."""

    def __init__(self, detail: str, status: int) -> None:
        super().__init__(detail)
        self.status = status


def explain(errors: Sequence[Mapping[str, Any]]) -> str:
    """Put pydantic's findings on one line, without echoing the input, which may be an image."""
    findings = []
    for finding in errors[:MOST_FINDINGS]:
        field = ".".join(map(str, finding["loc"]))[:100]
        problem = finding["msg"].removeprefix("Value error, ")
        if finding["type"] == "extra_forbidden":
            problem = "Unknown field"
        findings.append(f"{field}: {problem}" if field else problem)
    return "; ".join(findings)
