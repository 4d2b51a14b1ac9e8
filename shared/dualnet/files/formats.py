"""The one version number of all that dualnet stores: samples, checkpoints, folders and backups."""

from dualnet.errors import SetupError

FORMAT = 3
NUMBERED = "[0-9]" * 8
"""The pattern of a whole checkpoint's folder."""
VERSION_LIST = "versions.json"


def refuse_newer(format: int, what: object) -> None:
    if format > FORMAT:
        raise SetupError(
            f"{what} was written by a newer dualnet, in format {format}. This one reads up to "
            f"format {FORMAT}. Upgrade it."
        )
