import sys
from types import SimpleNamespace
from unittest.mock import Mock

import psutil
import pytest

from dualnet.errors import SetupError
from dualnet.settings import Settings
from dualnet_cli.launch import ray_cluster

TIMEOUT = Exception("The current node timed out during startup. This could happen\nbecause")


def start(monkeypatch, *outcomes):
    """Of a stand-in, as the real one takes 30 s to time out."""
    ray = SimpleNamespace(init=Mock(side_effect=outcomes), shutdown=Mock())
    monkeypatch.setitem(sys.modules, "ray", ray)
    ray_cluster._start_patiently(Settings(), set(psutil.Process().children(recursive=True)))
    return ray


def test_a_start_that_times_out_is_cleared_away_and_tried_again(monkeypatch):
    ray = start(monkeypatch, TIMEOUT, TIMEOUT, None)
    assert (ray.init.call_count, ray.shutdown.call_count) == (3, 2)


def test_the_last_timeout_is_one_line(monkeypatch):
    with pytest.raises(SetupError, match=r"^[^\n]*4 tries \(.* timed out during startup\)[^\n]*$"):
        start(monkeypatch, *[TIMEOUT] * 4)
