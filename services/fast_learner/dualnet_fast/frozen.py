"""A version with its labels as they were at one moment: what is pinned, or kept for a rollback."""

from typing import Any, Self

from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.serving.versions import AnyVersion, HeadVersion, ReadOutVersion
from dualnet_fast.index.ledger import Ledger


class Frozen:
    def __init__(self, version: AnyVersion, ledger: Ledger) -> None:
        self.version, self.ledger = version, ledger

    def state(self) -> dict[str, Any]:
        return {"version": self.version.state(), "ledger": self.ledger.state()}

    @classmethod
    def restore(cls, state: dict[str, Any], untrained: DualNet, recipe: Recipe) -> Self:
        kind = ReadOutVersion if recipe.serving == "promoted" else HeadVersion
        ledger = Ledger(recipe, hold_out=False)
        ledger.restore(state["ledger"])
        return cls(kind.restore(untrained, state["version"]), ledger)
