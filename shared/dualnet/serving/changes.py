"""What differs between two served models, so that a copy can follow the original cheaply."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, TypeVar

from dualnet.inspection.inspector import Inspector
from dualnet.serving.labels import Entry
from dualnet.serving.model import ServedModel
from dualnet.serving.readout import Calibration, Guidance
from dualnet.serving.row import Row
from dualnet.serving.scorers import ReadOutScorer

Change = dict[str, Any]
"""JSON values and tensors."""
Value = TypeVar("Value")


def between(old: ServedModel, new: ServedModel) -> Change | None:
    """None if their weights differ, as all else then does too."""
    if old.encoder is not new.encoder or new.scorer.table is None:
        return None
    if bool(old.inspector) != bool(new.inspector):
        return None
    before, after = old.read_out, new.read_out
    rows = _replaced(before.table.rows, after.table.rows)
    change = {
        "event": new.event,
        "entries": list(_replaced(old.labels.entries, new.labels.entries).items()),
        "gone": [id for id, row in rows.items() if not row],
        "rows": [(id, row.label, row.repeat) for id, row in rows.items() if row],
        "features": after.table.features(id for id, row in rows.items() if row),
        "overflow": after.table.overflow.state(known=before.table.overflow),
        "calibration": after.calibration,
    }
    if before.guidance is not after.guidance:
        change["guidance"] = after.guidance and after.guidance.state()
    if new.inspector and new.inspector is not old.inspector:
        change["inspector"] = new.inspector.state()
    return change


def applied(model: ServedModel, changes: Sequence[Change]) -> ServedModel:
    """However many they are, the read-out is solved once."""
    entries: dict[str, Entry | None] = {}
    rows: dict[str, Row | None] = {}
    guidance, overflow = model.read_out.guidance, model.read_out.table.overflow
    for change in changes:
        overflow = overflow.restored(change["overflow"])
        entries.update((id, fields and Entry(*fields)) for id, fields in change["entries"])
        rows.update(dict.fromkeys(change["gone"]))
        for (id, label, repeat), feature in zip(change["rows"], change["features"], strict=True):
            rows[id] = Row(label, feature.clone(), repeat)
        if "guidance" in change:
            guidance = change["guidance"] and Guidance.restore(change["guidance"])
    if inspectors := [change["inspector"] for change in changes if "inspector" in change]:
        model = replace(model, inspector=Inspector.restore(model.encoder.untrained, inspectors[-1]))
    table, last = model.read_out.table.changed(rows, overflow), changes[-1]
    scorer = ReadOutScorer(table, Calibration(*last["calibration"]), guidance)
    return replace(model, scorer=scorer, labels=model.labels.changed(entries), event=last["event"])


def _replaced(old: Mapping[str, Value], new: Mapping[str, Value]) -> dict[str, Value | None]:
    gone: dict[str, Value | None] = dict.fromkeys(old.keys() - new.keys())
    return gone | {id: value for id, value in new.items() if old.get(id) is not value}
