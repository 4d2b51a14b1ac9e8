"""Makes a data folder or a project from a backup. A restore that fails leaves nothing behind."""

import contextlib
import json
import shutil
from collections.abc import Iterator
from pathlib import Path

from redis import RedisError

from dualnet import stores
from dualnet.errors import DualnetError, InputError, SetupError
from dualnet.files import model_folder, project_folder
from dualnet.files.backup_reader import Backup
from dualnet.files.checkpoints import Checkpoints
from dualnet.files.originals import Originals
from dualnet.project import OWN, Project
from dualnet.settings import Settings
from dualnet.stores import transfer
from dualnet.stores.layout import ProjectRedis
from dualnet.stores.projects import ProjectStore
from dualnet.stores.snapshots import SnapshotBoard
from dualnet_cli.launch.data_folder import sole_use
from dualnet_cli.launch.redis_servers import redis_servers
from dualnet_fast.classifier import event_in, ids_in

SETTINGS_FILE = "restored-settings.toml"
IN_COMPOSE = "To replace it and its samples, first delete them with: docker compose down --volumes"


def restore_backup(file: Path, settings: Settings) -> tuple[int, Path]:
    """Returns the number of samples, and the file of the backup's settings."""
    source = Backup(file)
    with _used_or_left_as_it_was(settings.data_dir), redis_servers(settings) as settings:
        redis = stores.connect(settings.redis_url)
        try:
            if settings.model_dir.exists() and not transfer.was_interrupted(redis):
                remedy = IN_COMPOSE if settings.compose_url else "Name a new --data-dir."
                raise SetupError(f"{settings.data_dir} has a model. {remedy}")
            transfer.begin(redis)
            try:
                _write_settings(source, saved := settings.data_dir / SETTINGS_FILE)
                ProjectStore(redis).change(Project(), lambda _: Project())
                return _fill(source, settings, redis), saved
            except BaseException:
                shutil.rmtree(settings.model_dir, ignore_errors=True)
                with contextlib.suppress(RedisError):  # The next restore clears it, then.
                    transfer.abandon(redis)
                raise
        except RedisError as error:
            raise SetupError(f"Redis failed: {error}. Run this again.") from error


def restore_project(file: Path, name: str, settings: Settings) -> int:
    """It is listed last, so an interrupted restore leaves only what the service sweeps up."""
    source = Backup(file)
    own = {key: value for key, value in source.settings.items() if key in OWN}
    project = Project.new(name, own)
    with _used_or_left_as_it_was(settings.data_dir), redis_servers(settings) as settings:
        store = ProjectStore(redis := stores.connect(settings.redis_url))
        try:
            if any(each.name == name for each in store.all().values()):
                raise SetupError(f"The project {name} exists. Delete it, or choose another name.")
            store.remove(project)
            try:
                count = _fill(
                    source, its := project.settings_in(settings), redis.within(project.id)
                )
                store.add(project.with_changes(settings=model_folder.made_with(its)))
            except (DualnetError, OSError):
                project_folder.erase(project.id, settings)
                raise
        except RedisError as error:
            raise SetupError(f"Redis failed: {error}. Run this again.") from error
    return count


def _fill(source: Backup, settings: Settings, redis: ProjectRedis) -> int:
    volatile = stores.connect(settings.volatile_redis_url).within(redis.layout.project_id)
    # Snapshots from after the backup would pass for newer than the restored learners' own.
    SnapshotBoard(volatile, source.meta["id"]).clear()
    source.unpack_model(settings)
    if (state := Checkpoints(settings.model_dir / "fast").load()) is None:
        raise InputError("The model in the backup is damaged.")
    model = state["classifier"]
    pages = source.unpack_samples(Originals(settings.originals_dir))
    return transfer.finish(redis, source.meta, pages, event_in(model), ids_in(model))


def _write_settings(source: Backup, path: Path) -> None:
    # JSON spells numbers, truth values and text as TOML does.
    lines = (
        f"{key} = {json.dumps(value, ensure_ascii=False)}\n"
        for key, value in source.settings.items()
    )
    path.write_text("".join(lines), encoding="utf-8")


@contextlib.contextmanager
def _used_or_left_as_it_was(data_dir: Path) -> Iterator[None]:
    """Holds the folder. After a failure, whatever is new in it goes, and so do new folders."""
    new_folders = [each for each in (data_dir, *data_dir.parents) if not each.exists()]
    found = set(data_dir.glob("*"))
    with sole_use(data_dir):
        try:
            yield
        except BaseException:
            for path in set(data_dir.glob("*")) - found:
                shutil.rmtree(path) if path.is_dir() else path.unlink()
            for folder in new_folders:
                with contextlib.suppress(OSError):  # Somebody else has put a file there.
                    folder.rmdir()
            raise
