"""Makes every project's store ready for the service, before any other process uses it."""

from typing import Any

from redis import RedisError

from dualnet.errors import SetupError
from dualnet.files.originals import Originals
from dualnet.project import folder_of
from dualnet.settings import Settings
from dualnet.stores import connect, transfer
from dualnet.stores.images import ImageStore
from dualnet.stores.projects import ProjectStore
from dualnet.stores.upgrade import upgrade

CHECKED_FILES = 20


def prepare(settings: Settings) -> None:
    try:
        with connect(settings.redis_url) as redis:
            for id in ProjectStore(redis).all():
                own = settings.model_copy(update={"data_dir": folder_of(id, settings)})
                if not transfer.was_interrupted(store := redis.within(id)):
                    upgrade(store, Originals(own.originals_dir))
                    _require_files(store, own)
    except RedisError as error:
        raise SetupError(f"Redis failed: {error}. Start again. Nothing is lost.") from error
    except OSError as error:
        raise SetupError(
            f"Cannot write in {settings.data_dir}: {error.strerror}. Start again once that is "
            "mended. Nothing is lost."
        ) from error


def _require_files(redis: Any, settings: Settings) -> None:
    """Without their images, all samples would be learned as grey."""
    ids = [id.decode() for id in redis.zrandmember(redis.layout.all, CHECKED_FILES)]
    if ids and not ImageStore(redis, settings).has_any(ids):
        raise SetupError(
            f"That Redis has samples whose images are not in {settings.originals_dir}. Start with "
            "the data folder that they were sent to, or with an empty Redis database."
        )
