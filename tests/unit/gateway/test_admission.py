"""A simulated server, which answers one image after another."""

import contextlib
from collections import deque

import pytest

from dualnet.errors import UnavailableError
from dualnet_gateway.service.admission import BURST, OVERLOAD, Admission

CAPACITY = 50
"""Images a second."""


class Simulation:
    def __init__(self):
        self.now, self.waiting = 0.0, deque()
        self.admission = Admission(lambda: self.now)

    def offer(self, load, seconds):
        """Returns how long each answer took, and the number of refusals."""
        waits, refused, due = [], 0, 0
        for _ in range(seconds * CAPACITY):
            due += load
            while due >= 1:
                due -= 1
                try:
                    stack = contextlib.ExitStack()
                    stack.enter_context(self.admission.admit(1))
                    self.waiting.append((self.now, stack))
                except UnavailableError:
                    refused += 1
            self.now += 1 / CAPACITY
            if self.waiting:
                asked, stack = self.waiting.popleft()
                stack.close()
                waits.append(self.now - asked)
        return waits, refused


def test_an_overload_keeps_the_server_busy_and_its_queue_short_and_then_ends():
    simulation = Simulation()
    assert simulation.offer(0.9, 10)[1] == 0
    waits, _ = simulation.offer(3, 30)
    assert len(waits) == 30 * CAPACITY
    assert max(waits) < 1.1 * BURST.seconds
    assert max(waits[5 * CAPACITY :]) < 1.1 * OVERLOAD.seconds
    simulation.offer(0.5, 2)
    assert simulation.offer(0.5, 2) == (pytest.approx([1 / CAPACITY] * CAPACITY), 0)


def test_four_large_requests_leave_room_for_a_smaller_one_and_not_for_a_fifth():
    admission = Admission()
    with contextlib.ExitStack() as stack:
        for images in (1000, 1000, 1000, 1000, 8):
            stack.enter_context(admission.admit(images))
        with pytest.raises(UnavailableError):
            stack.enter_context(admission.admit(1000))
