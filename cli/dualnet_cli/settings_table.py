"""Every setting, as the Markdown table that the docs have."""

from dualnet.presets import PRESETS
from dualnet.settings import Settings


def settings_table() -> str:
    def cell(value: object) -> str:
        if value in (None, "", ()):
            return "" if value is None else "Empty"
        return f"`{value:g}`" if isinstance(value, float) else f"`{str(value).lower()}`"

    rows = [
        f"| `{name}` | {cell(field.default)} | {cell(PRESETS['paper'].get(name))} "
        f"| {cell(PRESETS['scratch'].get(name))} | {field.description} |"
        for name, field in Settings.model_fields.items()
    ]
    heading = "| Setting | Default | In `paper` | In `scratch` | Meaning |"
    return "\n".join([heading, "|---" * 5 + "|", *rows])
