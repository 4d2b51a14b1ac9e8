"""Every setting, as the Markdown tables that the docs have."""

from collections.abc import Iterable

from dualnet.presets import PRESETS
from dualnet.recipe import InspectionSettings, Recipe
from dualnet.settings import Settings

ORDINARY = {
    *("preset", "precision", "backbone", "image_size", "pixel_range", "teacher", "slow_learning"),
    *("unknown_share", "kept_versions", *InspectionSettings.model_fields),
}
ADVANCED = (Recipe.model_fields.keys() - ORDINARY) | {"exchange_seconds", "compose_url"}
ABOUT_ADVANCED = (
    "These tune the method, and are for research. The defaults are tested together, "
    "and a service should need no others."
)


def settings_table() -> str:
    ordinary = [name for name in Settings.model_fields if name not in ADVANCED]
    advanced = [name for name in Settings.model_fields if name in ADVANCED]
    parts = "## Settings", _table(ordinary), "## Advanced settings", ABOUT_ADVANCED
    return "\n\n".join([*parts, _table(advanced)])


def _table(names: Iterable[str]) -> str:
    fields, paper, scratch = Settings.model_fields, PRESETS["paper"], PRESETS["scratch"]
    rows = [
        f"| `{name}` | {_cell(fields[name].default)} | {_cell(paper.get(name))} "
        f"| {_cell(scratch.get(name))} | {fields[name].description} |"
        for name in names
    ]
    heading = "| Setting | Default | In `paper` | In `scratch` | Meaning |"
    return "\n".join([heading, "|---" * 5 + "|", *rows])


def _cell(value: object) -> str:
    if value in (None, "", ()):
        return "" if value is None else "Empty"
    return f"`{value:g}`" if isinstance(value, float) else f"`{str(value).lower()}`"
