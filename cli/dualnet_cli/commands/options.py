"""Arguments and flags that several commands take."""

import os
import sys
from pathlib import Path
from typing import Annotated, Any

import typer
from pydantic import TypeAdapter, ValidationError

from dualnet.client import Client
from dualnet.errors import InputError
from dualnet.regions import LEAST_REGION, Region
from dualnet.schemas.cameras import Box

SOURCE_HELP = "A folder, a zip or tar archive, a video, or a table in CSV, JSON or Parquet."
REGION_HELP = "The part of the frame to take: left, top, right and bottom, as in 0.1,0,0.9,0.5."


def _path(text: str) -> Path:
    """An unset variable in a script must not come to mean the current folder."""
    if not str(text).strip():
        raise typer.BadParameter("It is empty. For the current folder, write a dot.")
    return Path(text)


SourcePath = Annotated[Path, typer.Argument(metavar="SOURCE", parser=_path, help=SOURCE_HELP)]
Task = Annotated[str | None, typer.Option(help="The task that the images belong to.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Yes = Annotated[bool, typer.Option("--yes", "-y", help="Do not ask first.")]
Config = Annotated[
    Path | None, typer.Option(envvar="DUALNET_CONFIG", help="A TOML file of settings.")
]
Url = Annotated[str, typer.Option(envvar="DUALNET_URL", help="The service's address.")]
ProjectName = Annotated[
    str | None,
    typer.Option(
        "--project",
        metavar="NAME",
        envvar="DUALNET_PROJECT",
        help="By default, the project default.",
    ),
]
Changes = Annotated[
    list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="A setting. Repeatable.")
]
DataDir = Annotated[
    Path | None, typer.Option(metavar="PATH", parser=_path, help="By default ./dualnet-data.")
]
RedisUrl = Annotated[str | None, typer.Option(help="Use this Redis.")]


def api_key() -> str:
    return (os.environ.get("DUALNET_API_KEY") or os.environ.get("DUALNET_PREDICT_KEY", "")).strip()


def connect(url: str, project: str | None = None, **options: Any) -> Client:
    return Client(url, api_key(), project=project, **options)


def parse_pairs(changes: list[str] | None) -> dict[str, Any]:
    parsed = {}
    for change in changes or []:
        key, equals, value = change.partition("=")
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, such as width=20, and not {change!r}.")
        parsed[key.strip()] = value.strip()
    return parsed


def parse_region(text: str | None) -> Box | None:
    try:
        return None if text is None else TypeAdapter(Region).validate_python(text)
    except ValidationError as error:
        raise InputError(
            f"Bad --region {text!r}. Give left, top, right and bottom as shares of the frame, such "
            f"as 0.1,0,0.9,0.5. Each side must be at least {LEAST_REGION} long."
        ) from error


def hide_redis_url(url: str | None) -> None:
    """Start over with the URL in a variable, as all users can read a process's arguments."""
    if url is not None:
        rest = [each for each in sys.orig_argv if each not in ("--redis-url", url)]
        rest = [each for each in rest if not each.startswith("--redis-url=")]
        os.execve(sys.executable, rest, os.environ | {"DUALNET_REDIS_URL": url})
