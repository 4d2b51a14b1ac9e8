"""Where changes of state go."""

from collections.abc import Collection, Mapping

from dualnet_camera.counts import Tally
from dualnet_camera.states import Change


class Output:
    """No call may wait for the network."""

    def announce(self, change: Change) -> None:
        raise NotImplementedError

    def sum_up(self, sources: Collection[str], tallies: Mapping[str, Tally]) -> None:
        """After each look: all the camera's regions, and the counts by project."""
