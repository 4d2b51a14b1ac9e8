"""Label Studio's full JSON export, as the rows that its JSON-MIN would have."""

from collections.abc import Iterator
from typing import Any

from dualnet.errors import InputError


def is_export(content: list[Any]) -> bool:
    first = content[0] if content else None
    return isinstance(first, dict) and {"annotations", "data"} <= first.keys()


def rows_of(tasks: list[Any], where: str) -> list[dict[str, Any]]:
    """One for each annotation that was not skipped, and one for a task that has none."""
    try:
        rows = [row for task in tasks for row in _rows(task)]
    except (AttributeError, KeyError, TypeError) as error:
        raise InputError(f"{where} is not a whole export of Label Studio: {error!r}") from error
    if not any(isinstance(it, dict) and "choices" in it for row in rows for it in row.values()):
        raise InputError(
            f"{where} is an export of Label Studio with no choices. For boxes, export as COCO. "
            "For any other labels, export as JSON-MIN or CSV."
        )
    return rows


def _rows(task: dict[str, Any]) -> Iterator[dict[str, Any]]:
    kept = [each for each in task["annotations"] if not each.get("was_cancelled")]
    for annotation in kept:
        yield {**task["data"], "annotation_id": annotation.get("id", 0)} | {
            each["from_name"]: {"choices": each["value"]["choices"]}
            for each in annotation["result"]
            if "choices" in each.get("value", ())
        }
    if not kept:
        yield dict(task["data"])
