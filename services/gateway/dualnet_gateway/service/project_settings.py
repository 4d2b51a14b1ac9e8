"""Which settings a request may give a project. None of them can name a file on the server."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from dualnet.errors import ConflictError, InputError, SetupError
from dualnet.project import OWN, SHARED, Project, key_digest, without_nulls
from dualnet.settings import LimitSettings, Settings, refuse_unknown

KEYS = {"api_key", "predict_key"}
LEAST_KEY_LENGTH = 8
SHOWN = (OWN | SHARED) - {"update_predictor"}
THRESHOLDS = {"unknown_share", "false_alarm_rate", "target_recall", "cost_ratio", "review_band"}
HARMLESS = THRESHOLDS | KEYS | {"target_error"}
"""No value of these can take memory or time from another project."""
CEILINGS = {
    **dict.fromkeys(["updates_per_batch", "epochs", "lookahead_steps"], 100),
    **dict.fromkeys(["fast_batch", "replay_batch", "slow_batch"], 512),
    **dict.fromkeys(["width", "slow_image_size"], 1024),
    **dict.fromkeys(["projector_hidden", "projector_output"], 8192),
}
"""They catch a slip that would make one step take all the memory, or never end."""
HUB_NAME = re.compile(r"(\w[\w.-]{0,95}/)?\w[\w.-]{0,95}", re.ASCII)

Given = dict[str, Any]


def shown(settings: Settings) -> Given:
    return settings.model_dump(mode="json", include=SHOWN)


def new_project(name: str, given: Given, service: Settings) -> Project:
    """It starts with the service's settings, and keeps them when the service's change."""
    given = without_nulls(given)
    values = _inherited(given.get("preset", service.preset), service)
    if "backbone" in given or not service.teacher:
        values.pop("teacher", None)
    values.pop("smooth_positions", None)  # An old data folder remembers that its model has none.
    _refuse_folder(given.get("backbone", service.backbone), service)
    project = _with(Project.new(name, values), given, service)
    return project.with_changes(settings=project.settings_in(service).architecture())


def changed(project: Project, given: Given, service: Settings) -> Project:
    """Null brings the service's value of a setting back, and removes a key."""
    if not project.id and KEYS & given.keys():
        raise InputError("The default project has the service's keys. Set them where it starts.")
    before = project.settings_in(service)
    usual = _inherited(before.preset, service) if project.id else {}
    given = {name: usual.get(name) if it is None else it for name, it in given.items()}
    after = (result := _with(project, given, service)).settings_in(service)
    fixed = {"preset", "seed", *before.architecture()}
    if before.pixel_range is None:  # No stored image depends on it yet.
        fixed.remove("pixel_range")
    if moved := sorted(name for name in fixed if getattr(before, name) != getattr(after, name)):
        remedy = "Make a new project" if project.id else "Set it where the service starts"
        raise ConflictError(f"{moved[0]} cannot change while the model runs. {remedy}.")
    settings = {name: it for name, it in result.settings.items() if name not in fixed}
    kept = {name: it for name, it in project.settings.items() if name in fixed}
    return result.model_copy(update={"settings": settings | kept})


def require_same(project: Project, given: Given, service: Settings) -> None:
    wanted = _with(project, without_nulls(given), service)
    is_same = shown(wanted.settings_in(service)) == shown(project.settings_in(service))
    if not (is_same and wanted.keys == project.keys):
        raise ConflictError(
            f"The project {project.name} exists, with other settings. Change them through its "
            "/settings, or choose another name."
        )


def _inherited(preset: object, service: Settings) -> Given:
    """Under another preset, the service's changes to its own would be out of place."""
    names = OWN if preset == service.preset else set(LimitSettings.model_fields) & OWN
    return service.model_dump(mode="json", include=names, exclude_unset=True)


def _with(project: Project, given: Given, service: Settings) -> Project:
    with _as_bad_input():
        refuse_unknown("The request", given)
        ours = shown(service)
        for name in sorted(given.keys() - OWN - KEYS):
            if name not in ours or given[name] != ours[name]:
                raise InputError(f"{name} belongs to the whole service. Set it where that starts.")
        if given.get("teacher") not in (None, "", service.teacher):
            raise InputError("Projects share the service's teacher. Give its name, or '' for none.")
        own = {name: value for name, value in given.items() if name in OWN}
        keys = {name: _digest(name, given[name], project) for name in KEYS & given.keys()}
        before, project = (
            project.settings_in(service),
            project.with_changes(settings=own, keys=keys),
        )
        settings = project.settings_in(service)
    _refuse_excess(settings, before)
    read = settings.model_dump(mode="json", include=set(without_nulls(own)))
    digests = project.keys
    if "predict_key" in digests and digests.get("api_key") in (None, digests["predict_key"]):
        raise InputError("predict_key needs an api_key that differs from it.")
    return project.with_changes(settings=read)


def _digest(name: str, key: object, project: Project) -> str | None:
    if key is None:
        return None
    if not (isinstance(key, str) and key.strip() and key.strip().isprintable()):
        raise InputError(f"{name} must be text with no control characters, or null for no key.")
    digest = key_digest(key.strip().encode())
    if len(key.strip()) < LEAST_KEY_LENGTH and digest != project.keys.get(name):
        raise InputError(
            f"{name} needs {LEAST_KEY_LENGTH} characters or more, or it is soon guessed."
        )
    return digest


def _refuse_excess(settings: Settings, before: Settings) -> None:
    for name, ceiling in CEILINGS.items():
        if getattr(settings, name) > (most := max(ceiling, getattr(before, name))):
            spelled = "image_size / crop_max" if name == "slow_image_size" else name
            raise InputError(f"{spelled} may be {most} at most, as projects share the learners.")


def _refuse_folder(backbone: object, service: Settings) -> None:
    is_name = isinstance(backbone, str) and HUB_NAME.fullmatch(backbone)
    if backbone != service.backbone and (not is_name or Path(str(backbone)).exists()):
        raise InputError("A project's backbone is the service's, or a name on the model hub.")


@contextlib.contextmanager
def _as_bad_input() -> Iterator[None]:
    try:
        yield
    except SetupError as error:
        raise InputError(str(error)) from error
