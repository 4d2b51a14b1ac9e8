"""`dualnet backup` and `dualnet restore`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from dualnet.client import DEFAULT_URL
from dualnet.errors import InputError, SetupError
from dualnet.settings import Settings, load_settings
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
    hide_redis_url(redis_url)
    settings = load_settings(config, data_dir=data_dir)
    try:
        count, saved = _restore(file, settings)
    except OSError as error:
        raise SetupError(f"Cannot restore into {settings.data_dir}: {error.strerror}") from error
    start = ["dualnet", "up", "--data-dir", str(settings.data_dir), "--config", str(saved)]
    out.print(f"Restored {count} samples and the model. Start with: {shlex.join(start)}")
    if settings.redis_url:
        out.print("Set DUALNET_REDIS_URL to the same Redis for that.")


def _restore(file: Path, settings: Settings) -> tuple[int, Path]:
    """The number of samples, and the file of the backup's settings."""
    from redis import RedisError

    from dualnet import stores
    from dualnet.files.backup import Backup
    from dualnet.files.checkpoints import Checkpoints
    from dualnet.stores import transfer
    from dualnet.stores.snapshots import SnapshotBoard
    from dualnet_cli.launch.data_folder import sole_use
    from dualnet_cli.launch.redis_servers import redis_servers
    from dualnet_fast.classifier import ids_in
    from dualnet_fast.migration import migrated

    source = Backup(file)
    with sole_use(settings.data_dir), redis_servers(settings) as settings:
        redis = stores.connect(settings.redis_url)
        try:
            if settings.model_dir.exists() and not transfer.was_interrupted(redis):
                raise SetupError(f"{settings.data_dir} has a model. Name a new --data-dir.")
            transfer.begin(redis)
            # Those from after the backup would pass for newer than the restored learners' own.
            SnapshotBoard(stores.connect(settings.volatile_redis_url), source.meta["id"]).clear()
            source.unpack_model(settings)
            if (state := Checkpoints(settings.model_dir / "fast").load()) is None:
                raise InputError(f"The model in {file} is damaged.")
            saved = settings.data_dir / "restored-settings.toml"
            # JSON spells numbers, truth values and text as TOML does.
            lines = (
                f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
                for key, value in source.settings.items()
            )
            saved.write_text("".join(lines), encoding="utf-8")
            model = migrated(state["classifier"])
            count = transfer.finish(
                redis,
                source.meta,
                source.pages(),
                model["index"]["current"]["event"],
                ids_in(model),
            )
            return count, saved
        except RedisError as error:
            raise SetupError(f"Redis failed: {error}. Run this again.") from error
