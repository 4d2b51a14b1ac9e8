"""`dualnet backup` and `dualnet restore`."""

import shlex
from pathlib import Path
from typing import Annotated

import typer

from dualnet.client import DEFAULT_URL
from dualnet.errors import SetupError
from dualnet.settings import load_settings
from dualnet_cli.commands.options import Config, DataDir, RedisUrl, Url, connect, hide_redis_url
from dualnet_cli.commands.output import replacing
from dualnet_cli.display import out

Archive = Annotated[Path, typer.Argument(metavar="FILE", dir_okay=False, help="A zip file.")]


def backup(file: Archive, url: Url = DEFAULT_URL) -> None:
    """Save a running service's samples, model and settings in one file."""
    from dualnet.files.backup import Backup

    with replacing(file) as draft, connect(url) as client:
        with draft.open("wb") as partial:
            client.backup(partial)
        Backup(draft)
    out.print(f"Wrote {file}, {file.stat().st_size / 1e6:.1f} MB")


def restore(
    file: Archive, data_dir: DataDir = None, config: Config = None, redis_url: RedisUrl = None
) -> None:
    """Make a new data folder from a backup."""
    from dualnet_cli.launch.restore import restore_backup

    hide_redis_url(redis_url)
    settings = load_settings(config, data_dir=data_dir)
    try:
        count, saved = restore_backup(file, settings)
    except OSError as error:
        raise SetupError(f"Cannot restore into {settings.data_dir}: {error.strerror}") from error
    start = ["dualnet", "up", "--data-dir", str(settings.data_dir), "--config", str(saved)]
    start = ["docker", "compose", "up"] if settings.compose_url else start
    out.print(f"Restored {count} samples and the model. Start with: {shlex.join(start)}")
    if settings.redis_url and not settings.compose_url:
        out.print("Set DUALNET_REDIS_URL to the same Redis for that.")
