"""Runs the guide's commands as they stand, with colours for materials."""

import itertools
import re

from tests.http.support import run_guide
from tests.support import picture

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
    printed = run_guide("guide.md", service, tmp_path)

    assert "bottle.jpg: glass" in printed
    assert re.search(r"belt/can.jpg: .*metal", printed)
    assert re.search(r"Suspicion +Name *\n\w+ +glass +metal", printed)
    assert "Took back 10 labels" in printed
    assert printed.splitlines()[-1].startswith("Accuracy 100.0% on 30 images")
    assert "Rolled back to v1-" in printed
    assert client.versions().pinned is None
    assert client.classes() == {"glass": 15, "metal": 12, "paper": 15}
