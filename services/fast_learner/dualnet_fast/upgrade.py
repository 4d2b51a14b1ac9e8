"""Brings a classifier's state of an earlier format up to today's."""

import math
from typing import Any

from dualnet.serving.encoder import version_name
from dualnet.serving.scorers import table_in


def upgraded(state: dict[str, Any]) -> dict[str, Any]:
    if "index" in state:
        return state
    return from_format_2(state if "scorecard" in state else from_format_1(state))


def from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """It knew an image only by its sample's id, and had no history, pin or scores."""
    version = _with_scaled_limit(state["serving"]["version"])
    return state | {
        "ledger": [[id, *entry, id] for id, *entry in state["ledger"]],
        "serving": state["serving"] | {"history": None, "version": version},
        "pin": None,
        "scorecard": {"scored": [], "stretches": []},
    }


def from_format_2(state: dict[str, Any]) -> dict[str, Any]:
    """Its index and its training were saved at one moment, so it has no unread instructions."""
    serving, archive = state["serving"], None
    version = serving["version"]
    if "number" in version:
        name = version_name(version["number"], version["weights"])
        unrecorded = [{"name": name, "promoted_at": None, "scores": None}]
        archive = {"current": name, "versions": serving["history"] or unrecorded}
    index = {
        "current": {"version": version, "ledger": state["ledger"], "event": state["event"]},
        "pin": state["pin"],
        "lessons": [0, []],
        "unfitted": serving.get("changes_since_fit", []),
        "archive": archive,
        "scorecard": state["scorecard"],
    }
    policy = {"defeats": serving.get("defeats", 0)}
    return {"index": index, "training": {"read": 0, "learner": state["learner"], "serving": policy}}


def _with_scaled_limit(version: dict[str, Any]) -> dict[str, Any]:
    """Its leverage was of weights that were not scaled to a mean of 1."""
    if (limit := version.get("calibration", {}).get("strangeness_limit")) is None:
        return version
    limit += math.log(table_in(version).summary().mean_weight)
    return version | {"calibration": version["calibration"] | {"strangeness_limit": limit}}
