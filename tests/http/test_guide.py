"""Runs the guide's commands as they stand, with colours for materials."""

import itertools
import os
import re
import subprocess
import sys
from pathlib import Path

from tests.support import picture

GUIDE = Path(__file__).parents[2] / "docs" / "guide.md"
LOOKS = {"paper": "yellow", "glass": "green", "metal": "grey"}


def lay_out(root):
    seeds = itertools.count(50_000)

    def write(path, material):
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_bytes(picture(LOOKS[material], next(seeds)))

    for number, material in itertools.product(range(10), LOOKS):
        for folder in ("day", "test"):
            write(f"{folder}/{material}/{number}.jpg", material)
        write(f"belt/{material}{number}.jpg", material)
    for number, (material, other) in itertools.product(
        range(5), itertools.permutations(["paper", "glass"])
    ):
        write(f"first/{material}/{number}.jpg", material)
        write(f"night/{other}/{number}.jpg", material)
    write("bottle.jpg", "glass")
    write("belt/can.jpg", "metal")
    write("day/glass/tin.jpg", "metal")


def test_the_guide_does_what_it_says(service, client, tmp_path):
    lay_out(tmp_path)
    script = "".join(re.findall(r"^```sh\n(.*?)^```", GUIDE.read_text(), re.DOTALL | re.MULTILINE))
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"DUALNET_URL": service.url, "PATH": path}
    run = subprocess.run(
        ["sh", "-ec", script], cwd=tmp_path, env=variables, capture_output=True, text=True
    )
    assert run.returncode == 0, run.stderr

    assert "bottle.jpg: glass" in run.stdout
    assert re.search(r"belt/can.jpg: .*metal", run.stdout)
    assert re.search(r"Suspicion +Name *\n\w+ +glass +metal", run.stdout)
    assert "Took back 10 labels" in run.stdout
    assert run.stdout.splitlines()[-1].startswith("Accuracy 100.0% on 30 images")
    assert "Rolled back to v1-" in run.stdout
    assert client.versions().pinned is None
    assert client.classes() == {"glass": 15, "metal": 12, "paper": 15}
