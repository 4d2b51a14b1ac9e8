"""`dualnet bench speed` runs from end to end. Its figures are not the tests' business."""

import contextlib
import json
import os
import sys
from subprocess import PIPE

import psutil
import pytest

from dualnet_cli.launch.processes import child
from tests.service.support import VARIABLES, off_loopback
from tests.support import eventually


def rows_of(*flags):
    command = [sys.executable, "-m", "dualnet_cli", "bench", "speed", "--seconds=1", "--json"]
    with child([*command, *flags], env=os.environ | VARIABLES, stdout=PIPE) as bench:

        def has_ended():
            with contextlib.suppress(psutil.NoSuchProcess):
                assert off_loopback(bench, least=0) == []
            return bench.poll() is not None

        eventually(has_ended, seconds=900, pause=1)
        assert bench.returncode == 0
        rows = json.load(bench.stdout)["rows"]
    for row in rows:
        assert row["ratio"] == row["ours"] / row["baseline"] >= 0 < row["target"]
    return rows


def test_the_rows_that_need_no_service():
    assert len(rows_of("--only=training", "--only=jpeg", "--only=loaders")) == 5


@pytest.mark.long
def test_every_row_has_its_baseline_and_the_rivals_stay_on_loopback():
    rows = rows_of()
    assert len(rows) == 32
    assert {"FastAPI", "Ray Serve", "ONNX Runtime", "OpenVINO"} < {row["against"] for row in rows}


@pytest.mark.long
def test_the_rows_about_projects():
    assert len(rows_of("--only=projects")) == 4
