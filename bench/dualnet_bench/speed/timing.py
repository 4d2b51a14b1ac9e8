"""Clocks for work that may be queued on a GPU."""

import time
from collections.abc import Callable
from statistics import median

import torch

LEAST_LAPS = 3

Job = Callable[[], object]


def lap(job: Job) -> float:
    start = time.perf_counter()
    job()
    if torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def race(*jobs: Job, seconds: float, warm_ups: int = 1) -> list[float]:
    """Each one's median seconds. They take turns, so a busy moment slows all alike."""
    for job in warm_ups * jobs:
        lap(job)
    rounds, end = list[list[float]](), time.monotonic() + seconds
    while len(rounds) < LEAST_LAPS or time.monotonic() < end:
        rounds.append([lap(job) for job in jobs])
    return [median(laps) for laps in zip(*rounds, strict=True)]
