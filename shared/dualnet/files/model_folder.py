"""Ties a data folder to the architecture and the backbone that it was made with."""

import json
import shutil
from pathlib import Path
from typing import Any

from dualnet.errors import SetupError
from dualnet.files import atomic
from dualnet.files.formats import FORMAT, refuse_newer
from dualnet.model import pretrained
from dualnet.recipe import UNTRAINED
from dualnet.settings import LearnerSettings, Settings, StorageSettings

REMEMBERED = {"backbone", "image_size", "pixel_range"}
"""A used folder's values of these take the place of the defaults."""


def prepare(settings: Settings) -> Settings:
    """Fit the settings to a used folder, or give a new one its own copy of the backbone.

    With the copy, later starts need no hub, and no update there can change the features.
    """
    if _record(settings).exists():
        return _fit(settings, made_with=_read(settings)["settings"])
    if settings.backbone not in UNTRAINED:
        source = pretrained.locate(settings.backbone)
        settings.backbone_dir.mkdir(parents=True, exist_ok=True)
        for name in pretrained.FILES:
            shutil.copyfile(source / name, settings.backbone_dir / name)
        atomic.flush(*settings.backbone_dir.iterdir(), settings.backbone_dir)
    return settings


def seal(settings: LearnerSettings, epoch: int) -> None:
    """Record the architecture, once it is known to work, and the epoch of its weights."""
    record = {"format": FORMAT, "epoch": epoch, "settings": settings.architecture()}
    if _record(settings).exists() and _read(settings) == record:
        return
    atomic.write_text(_record(settings), json.dumps(record, indent=2))


def fixed_files(settings: StorageSettings) -> list[Path]:
    """All that a copy of the folder needs, besides checkpoints."""
    return [_record(settings), *settings.backbone_dir.glob("*")]


def epoch(settings: StorageSettings) -> int | None:
    return int(_read(settings)["epoch"]) if _record(settings).exists() else None


def _fit(settings: Settings, made_with: dict[str, Any]) -> Settings:
    not_given = REMEMBERED - settings.model_fields_set
    remembered = {key: made_with[key] for key in not_given if made_with.get(key)}
    settings = Settings.of(settings.model_dump(exclude_unset=True) | remembered)
    wanted = settings.architecture()
    if made_with.get("pixel_range", wanted["pixel_range"]) != wanted["pixel_range"]:
        raise SetupError(
            f"The images in {settings.data_dir} were stored with pixel_range="
            f"{made_with['pixel_range'] or ''}. For another range, send them to a new --data-dir."
        )
    if changed := [f"{key}={value}" for key, value in made_with.items() if wanted[key] != value]:
        raise SetupError(
            f"The model in {settings.data_dir} was made with {', '.join(changed)}. Start with "
            f"those settings, use another --data-dir, or move {settings.model_dir} away to learn "
            "a new model from the stored samples."
        )
    return settings


def _read(settings: StorageSettings) -> Any:
    try:
        record = json.loads(_record(settings).read_bytes())
        refuse_newer(record["format"], settings.data_dir)
    except (LookupError, TypeError, ValueError) as error:
        raise SetupError(
            f"{_record(settings)} is damaged. Delete it, and start with the settings that the "
            "model was made with."
        ) from error
    return record


def _record(settings: StorageSettings) -> Path:
    return settings.model_dir / "model.json"
