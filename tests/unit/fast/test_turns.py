from collections import Counter
from itertools import groupby

import pytest

from dualnet_fast.turns import SHORTEST_SECONDS, Turns


class Clocked:
    def __init__(self):
        self.now = 0
        self.turns = Turns(longest=300, clock=lambda: self.now)

    def holders(self, wanting, seconds, is_idle=True):
        """Who had the turn in each second."""
        found = []
        for _ in range(seconds):
            self.now += 1
            self.turns.advance(wanting, is_idle)
            found.append(self.turns.holder)
        return found


def test_projects_get_equal_time_in_turns_that_grow_to_a_bound():
    holders = Clocked().holders(["", "a", "b"], 36_000)
    assert list(Counter(holders).values()) == pytest.approx(3 * [12_000], abs=300)
    turns = [len(list(seconds)) for _, seconds in groupby(holders)]
    assert (turns[0] <= SHORTEST_SECONDS, max(turns)) == (True, 300)


def test_a_newcomer_waits_no_longer_than_the_shortest_turn():
    clocked = Clocked()
    clocked.holders(["a", "b", "c"], 5000)
    assert "new" in clocked.holders(["a", "b", "c", "new"], SHORTEST_SECONDS)


def test_a_lone_project_keeps_the_turn_until_its_work_is_done():
    clocked = Clocked()
    assert set(clocked.holders(["a"], 1000) + clocked.holders([], 9, is_idle=False)) == {"a"}
    assert clocked.holders([], 1) == [""]
