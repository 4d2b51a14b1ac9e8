"""The files that `dualnet predict` writes."""

import itertools
import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from dualnet.names import printable
from dualnet.schemas import Prediction
from dualnet.sources import Item

ANSWER = "label", "confidence", "unknown", "novelty", "model_version", "revision"
DEFECT = "verdict", "score", "peak_x", "peak_y", "left", "top", "right", "bottom"
BOX = "box_left", "box_top", "box_right", "box_bottom"
COLUMNS = "name", *ANSWER, "error"

Answered = Sequence[tuple[Item, Prediction | str]]
Row = dict[str, Any]


def name_of(item: Item) -> str:
    return printable(item.file or item.name)


def table_of(answered: Answered, one_hot: bool) -> tuple[list[str], list[Row]]:
    """The source's own columns come back too, so that its ids can match the rows."""
    rows = [_row(item, answer) for item, answer in answered]
    ours = {*COLUMNS, "accepted", *itertools.chain(*rows)}
    for row, (_, answer) in zip(rows, answered, strict=True):
        if one_hot and isinstance(answer, Prediction):
            given = row.get("tags", [answer.label])
            for label in sorted(each.label for each in answer.top):
                row[f"class_{label}" if label in ours else label] = int(label in given)
    ours.update(*rows)
    for row, (item, _) in zip(rows, answered, strict=True):
        own = (item.metadata or {}) | ({"dualnet_id": item.id} if item.id else {})
        row |= {f"source_{key}" if key in ours else key: value for key, value in own.items()}
    return list(dict.fromkeys(itertools.chain(COLUMNS, *rows))), rows


def write_json(path: Path, content: object) -> None:
    path.write_text(json.dumps(content))


def _row(item: Item, answer: Prediction | str) -> Row:
    row: Row = {"name": name_of(item)} | dict(zip(BOX, item.box or (), strict=False))
    if isinstance(answer, str):
        return row | {"error": answer}
    row |= answer.model_dump(include={*ANSWER, "accepted"})
    if answer.tags is not None:
        row["tags"] = [each.label for each in answer.tags]
    if defect := answer.defect:
        places = *(defect.peak or [None] * 2), *(defect.box or [None] * 4)
        row |= dict(zip(DEFECT, (defect.verdict, defect.score, *places), strict=True))
    return row
