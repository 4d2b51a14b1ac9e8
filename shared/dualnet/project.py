"""A project: one model, with samples, settings and keys of its own."""

import hashlib
import secrets
from pathlib import Path
from typing import Any, Self, TypeVar

from pydantic import BaseModel, ConfigDict

from dualnet.recipe import MIN_SLOW_IMAGES, Recipe
from dualnet.schemas import Status
from dualnet.settings import LearnerSettings, LimitSettings, StorageSettings

DEFAULT = "default"
FOLDER = "projects"
SHARED = {"precision", "teacher_image_size", "update_predictor", "max_request_bytes"}
OWN = (Recipe.model_fields.keys() | LimitSettings.model_fields.keys()) - SHARED
"""The settings that each project has for itself. The rest are the whole service's."""

SettingsT = TypeVar("SettingsT", bound=LearnerSettings)


class Project(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str = DEFAULT
    id: str = ""
    """Random, and in place of the name in keys and paths. The default project has none."""
    settings: dict[str, Any] = {}
    """All its own. For the default project, only changes to the service's."""
    keys: dict[str, str] = {}
    """The digests of its `api_key` and `predict_key`."""

    @classmethod
    def new(cls, name: str, settings: dict[str, Any]) -> Self:
        return cls(name=name, id=secrets.token_hex(8), settings=settings)

    def settings_in(self, service: SettingsT) -> SettingsT:
        given = service.model_dump(exclude_unset=True)
        if not self.id:
            return service.of(given | self.settings) if self.settings else service
        shared = {name: value for name, value in given.items() if name not in OWN}
        settings = service.of(shared | self.settings | {"data_dir": folder_of(self.id, service)})
        return settings.model_copy(update={"teacher": settings.teacher and service.teacher})

    def wants_training(self, status: Status, service: LearnerSettings) -> bool:
        """With fewer samples, the slow learner cannot step, and no trial can be held."""
        learns_slowly = self.settings.get("slow_learning", bool(self.id) or service.slow_learning)
        has_work = (learns_slowly and not status.slow.paused) or status.fast.backlog > 0
        return has_work and status.stream.labeled + status.stream.unlabeled >= MIN_SLOW_IMAGES

    def with_changes(self, **changes: dict[str, Any]) -> Self:
        """To `settings` and `keys`. None removes an entry."""
        merged = {part: getattr(self, part) | each for part, each in changes.items()}
        return self.model_copy(update={part: without_nulls(it) for part, it in merged.items()})


def folder_of(id: str, service: StorageSettings) -> Path:
    return service.data_dir / FOLDER / id if id else service.data_dir


def without_nulls(values: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in values.items() if value is not None}


def key_digest(key: bytes) -> str:
    return hashlib.sha256(key).hexdigest()
