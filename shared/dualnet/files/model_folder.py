"""Ties a data folder to the architecture and the backbone that it was made with."""

import contextlib
import filecmp
import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any, TypeVar

from dualnet.errors import SetupError
from dualnet.files import atomic
from dualnet.files.formats import BEFORE_FORMAT_4, FORMAT, refuse_newer
from dualnet.model import pretrained
from dualnet.names import digest_of
from dualnet.presets import UNTRAINED
from dualnet.settings import LearnerSettings, Settings, StorageSettings

REPLACEABLE = "backbone", "image_size", "smooth_positions"
"""With another value of these, the *next* model is built while the folder's own one serves."""
REMEMBERED = {*REPLACEABLE, "pixel_range"}
"""A used folder's values of these take the place of the defaults."""
RECORD = "model.json"
NEXT, PREVIOUS = "next-model-", "previous-model"

SettingsT = TypeVar("SettingsT", bound=LearnerSettings)


def prepare(settings: Settings) -> Settings:
    """Fit the settings to a used folder, and give a model to come its own copy of the backbone.

    With the copy, later starts need no hub, and no update there can change the features.
    """
    swap_in_next(settings)
    if _record(settings).exists():
        settings = fitted(settings)
        if settings.backbone != (own := as_made(settings).backbone) and _is_renamed(settings):
            settings = settings.model_copy(update={"backbone": own})
    elif settings.backbone not in UNTRAINED:
        copy_backbone(pretrained.locate(settings.backbone), settings)
    wanted = for_next(settings)
    if wanted and not wanted.model_dir.exists():
        _copy_previous(settings.data_dir / PREVIOUS, wanted)
    if wanted and wanted.backbone not in UNTRAINED and not wanted.backbone_dir.exists():
        is_same = wanted.backbone == as_made(settings).backbone
        source = settings.backbone_dir if is_same else pretrained.locate(wanted.backbone)
        copy_backbone(source, wanted)
    for folder in list(settings.data_dir.glob(f"{NEXT}*")):
        if not wanted or folder != wanted.data_dir:
            atomic.remove_folder(folder)
    return settings


def made_with(settings: StorageSettings) -> dict[str, Any]:
    """The architecture of the folder's own model, if it has one."""
    return dict(_read(settings)["settings"]) if _record(settings).exists() else {}


def as_made(settings: SettingsT) -> SettingsT:
    """Those of the folder's own model, which serves until the next one is whole."""
    changes = {key: it for key, it in made_with(settings).items() if key in REPLACEABLE}
    return settings.model_copy(update=changes | {"stored_side": settings.side_to_store})


def for_next(settings: SettingsT) -> SettingsT | None:
    """Those of the next model, in a data folder of its own. None if none is wanted."""
    if (wanted := settings.architecture()) == as_made(settings).architecture():
        return None
    name = NEXT + digest_of(json.dumps(wanted).encode())[:8]
    return settings.model_copy(update={"data_dir": settings.data_dir / name})


def swap_in_next(settings: StorageSettings) -> None:
    """If it is sealed. Whichever step a crash interrupts, calling this again does the rest."""
    for record in list(settings.data_dir.glob(f"{NEXT}*/model/{RECORD}")):
        if _record(settings).exists():
            _move_pins(settings, record.parent)
            atomic.remove_folder(settings.data_dir / PREVIOUS)
            settings.model_dir.rename(settings.data_dir / PREVIOUS)
        atomic.remove_folder(settings.model_dir)  # The slow learner may have begun a checkpoint.
        atomic.commit(record.parent, settings.model_dir)
        shutil.rmtree(record.parent.parent)


def _move_pins(settings: StorageSettings, model_dir: Path) -> None:
    """Each takes its backbone along, as the next model has another."""
    for pin in list(settings.pins_dir.glob("*/")):
        if settings.backbone_dir.exists() and not (pin / "backbone").exists():
            shutil.rmtree(draft := pin / "draft", ignore_errors=True)
            draft.mkdir()
            _copy_files(settings.backbone_dir, draft, link=True)
            atomic.commit(draft, pin / "backbone")
        (target := model_dir / settings.pins_dir.name).mkdir(exist_ok=True)
        atomic.remove_folder(target / pin.name)
        atomic.commit(pin, target / pin.name)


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


def fitted(settings: Settings) -> Settings:
    """With what a used folder remembers. Raises if they contradict what cannot change."""
    made = made_with(settings)
    not_given = REMEMBERED - settings.model_fields_set
    remembered = {key: made[key] for key in not_given if made.get(key) is not None}
    settings = Settings.of(settings.model_dump(exclude_unset=True) | remembered)
    wanted = settings.architecture()
    if (made_range := made.pop("pixel_range", None)) and made_range != wanted["pixel_range"]:
        raise SetupError(
            f"The images in {settings.data_dir} were stored with pixel_range="
            f"{made_range}. For another range, send them to a new --data-dir."
        )
    fixed = {key: value for key, value in made.items() if key not in REPLACEABLE}
    if changed := [f"{key}={value}" for key, value in fixed.items() if wanted[key] != value]:
        raise SetupError(
            f"The model in {settings.data_dir} was made with {', '.join(changed)}. Start with "
            f"those settings, use another --data-dir, or move {settings.model_dir} away to learn "
            "a new model from the stored samples."
        )
    return settings


def _is_renamed(settings: Settings) -> bool:
    """Whether the backbone is the folder's own under another name, such as that of a copy."""
    wanted = for_next(settings)
    if not wanted or wanted.backbone in UNTRAINED or wanted.backbone_dir.exists():
        return False
    folders = pretrained.locate(wanted.backbone), settings.backbone_dir
    same, _, _ = filecmp.cmpfiles(*folders, pretrained.NEEDED, shallow=False)
    theirs, ours = map(pretrained.normalization, folders)
    return len(same) == len(pretrained.NEEDED) and theirs == ours


def _copy_previous(previous: Path, wanted: Settings) -> None:
    """If it is of the wanted kind, the next model goes on from it, with all its training."""
    if not (record := previous / RECORD).exists():
        return
    if _parse(record)["settings"].items() <= wanted.architecture().items():
        draft = wanted.model_dir.with_suffix(".draft")
        with _copying(wanted):
            shutil.copytree(previous, draft, ignore=lambda *_: [RECORD], dirs_exist_ok=True)
            atomic.commit(draft, wanted.model_dir)


def copy_backbone(source: Path, settings: StorageSettings, link: bool = False) -> None:
    """A link takes no room. It is safe only to a file that is never written to again."""
    draft = settings.backbone_dir.with_suffix(".draft")
    with _copying(settings):
        shutil.rmtree(draft, ignore_errors=True)
        draft.mkdir(parents=True)
        _copy_files(source, draft, link)
        atomic.remove_folder(settings.backbone_dir)
        atomic.commit(draft, settings.backbone_dir)


def _copy_files(backbone: Path, folder: Path, link: bool) -> None:
    for file in pretrained.files_in(backbone):
        if not (link and _linked(file, folder / file.name)):
            shutil.copyfile(file, folder / file.name)


def _linked(source: Path, path: Path) -> bool:
    with contextlib.suppress(OSError):  # Some file systems have no links.
        path.hardlink_to(source)
    return path.exists()


@contextlib.contextmanager
def _copying(settings: StorageSettings) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SetupError(f"Cannot copy a model to {settings.model_dir}: {error}") from error


def _read(settings: StorageSettings) -> Any:
    return _parse(_record(settings))


def _parse(path: Path) -> Any:
    try:
        record = json.loads(path.read_bytes())
        refuse_newer(record["format"], path.parents[1])
        record["settings"] = BEFORE_FORMAT_4 | record["settings"]
    except (LookupError, TypeError, ValueError) as error:
        raise SetupError(
            f"{path} is damaged. Delete it, and start with the settings that the "
            "model was made with."
        ) from error
    return record


def _record(settings: StorageSettings) -> Path:
    return settings.model_dir / RECORD
