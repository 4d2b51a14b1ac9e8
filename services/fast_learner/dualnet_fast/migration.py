"""Brings a classifier's state of an earlier format up to today's."""

import math
from typing import Any

from dualnet.serving.table import Row, Table


def from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """It knew an image only by its sample's id, and had no history, pin or scores."""
    version = _with_scaled_limit(state["serving"]["version"])
    return state | {
        "ledger": [[id, *entry, id] for id, *entry in state["ledger"]],
        "serving": state["serving"] | {"history": None, "version": version},
        "pin": None,
        "scorecard": {"scored": [], "stretches": []},
    }


def _with_scaled_limit(version: dict[str, Any]) -> dict[str, Any]:
    """Its leverage was of weights that were not scaled to a mean of 1."""
    if (limit := version.get("calibration", {}).get("strangeness_limit")) is None:
        return version
    table = Table(version["features"].shape[1])
    rows = zip(version["rows"], version["features"], strict=True)
    table.update({id: Row(label, feature, repeat) for (id, label, repeat), feature in rows})
    limit += math.log(table.summary().mean_weight)
    return version | {"calibration": version["calibration"] | {"strangeness_limit": limit}}


def unrecorded_history(served: str) -> list[dict[str, Any]]:
    return [{"name": served, "promoted_at": None, "scores": None}]
