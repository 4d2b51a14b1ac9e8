"""Brings a classifier's state of an earlier format up to today's."""

from typing import Any


def from_format_1(state: dict[str, Any]) -> dict[str, Any]:
    """It knew an image only by its sample's id, and had no history, pin or scores."""
    return state | {
        "ledger": [[id, *entry, id] for id, *entry in state["ledger"]],
        "serving": state["serving"] | {"history": None},
        "pin": None,
        "scorecard": {"scored": [], "stretches": []},
    }


def unrecorded_history(served: str) -> list[dict[str, Any]]:
    return [{"name": served, "promoted_at": None, "scores": None}]
