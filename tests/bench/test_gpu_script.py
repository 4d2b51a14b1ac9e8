"""`bench/gpu.sh`, rehearsed with no GPU."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import COLOURS, picture


def rehearse(root, folder, minutes):
    command = [root / "bench/gpu.sh", folder, str(minutes), folder / "out"]
    variables = os.environ | {"REHEARSE": "1", "PYTHON": sys.executable}
    return subprocess.run(command, env=variables, capture_output=True, text=True)


def test_with_no_time_left_each_part_says_so_but_those_that_are_done(pytestconfig, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/tests.done").touch()
    run = rehearse(pytestconfig.rootpath, tmp_path, minutes=0)
    assert run.returncode == 1
    assert "tests: done earlier" in run.stdout
    assert run.stdout.count("ran out of time") == 7


@pytest.mark.long
def test_every_part_leaves_its_result(pytestconfig, tmp_path):
    for name, classes, count in [("trashnet", 3, 12), ("mini-imagenet", 85, 1)]:
        for split, first in [("train", 0), ("test", 5000)]:
            for number in range(classes * count):
                file = tmp_path / name / split / f"class {number % classes}" / f"{number}.png"
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(picture(list(COLOURS)[number % 3], first + number))
    run, out = rehearse(pytestconfig.rootpath, tmp_path, minutes=60), tmp_path / "out"
    assert run.returncode == 0, run.stdout

    def result(name):
        return json.loads((out / f"{name}.out").read_text())

    assert result("service")["consolidated"]["accuracy"] == 1
    assert result("service-filled")["consolidated"]["accuracy"] == 1
    assert {"FastAPI", "The goal"} < {
        row["against"] for row in result("predictions-filled")["rows"]
    }
    assert result("training")["rows"]
    assert len(list(out.glob("runs/*.json"))) == 6
    assert (out / "table1-paper.md").exists()
