"""`dualnet backup` and `dualnet restore`."""

import contextlib
import shlex
from pathlib import Path
from typing import Annotated

import typer

from dualnet.client import DEFAULT_URL, Client
from dualnet.errors import DualnetError, SetupError
from dualnet.files.backup_check import checked_manifest
from dualnet.names import checked_project_name
from dualnet_cli.commands.options import (
    Config,
    DataDir,
    ProjectName,
    RedisUrl,
    Url,
    connect,
    hide_redis_url,
)
from dualnet_cli.commands.output import replacing
from dualnet_cli.display import out, warn

Archive = Annotated[Path, typer.Argument(metavar="FILE", dir_okay=False, help="A zip file.")]


def backup(file: Archive, url: Url = DEFAULT_URL, project: ProjectName = None) -> None:
    """Save a project's samples, model and settings in one file."""
    with replacing(file) as draft, connect(url, project) as client:
        with draft.open("wb") as partial:
            client.backup(partial)
        checked_manifest(draft)
        others = [] if project else _other_projects(client)
    out.print(f"Wrote {file}, {file.stat().st_size / 1e6:.1f} MB")
    if others:
        warn(f"It holds only the default project. With --project, also save {', '.join(others)}.")


def _other_projects(client: Client) -> list[str]:
    with contextlib.suppress(DualnetError):  # The backup is made, whatever comes of this.
        return [each.name for each in client.projects.list()[1:]]
    return []


def restore(
    file: Archive,
    data_dir: DataDir = None,
    config: Config = None,
    redis_url: RedisUrl = None,
    project: ProjectName = None,
) -> None:
    """Make a new data folder from a backup, or add a project to a stopped service's folder."""
    from dualnet.project import DEFAULT
    from dualnet.settings import load_settings
    from dualnet_cli.launch.restore import restore_backup, restore_project

    hide_redis_url(redis_url)
    settings = load_settings(config, data_dir=data_dir)
    try:
        if project is not None and project != DEFAULT:
            is_new, folder = not settings.model_dir.exists(), settings.data_dir
            count = restore_project(file, checked_project_name(project), settings)
            out.print(
                f"Restored {count} samples and the model as the project {project} in {folder}"
            )
            out.print("It has no keys of its own, as a backup holds none.")
            if is_new:
                warn(f"{folder} held no service. To add the project to one, name its --data-dir.")
            return
        count, saved = restore_backup(file, settings)
    except OSError as error:
        raise SetupError(f"Cannot restore into {settings.data_dir}: {error.strerror}") from error
    start = ["dualnet", "up", "--data-dir", str(settings.data_dir), "--config", str(saved)]
    start = ["docker", "compose", "up"] if settings.compose_url else start
    out.print(f"Restored {count} samples and the model. Start with: {shlex.join(start)}")
    if settings.redis_url and not settings.compose_url:
        out.print("Set DUALNET_REDIS_URL to the same Redis for that.")
