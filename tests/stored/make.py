"""`python -m tests.stored.make` adds a data folder and a backup in today's format.

Run it once for each new format. Those of earlier formats stay as they are.
"""

import contextlib
import shutil
import tempfile
from datetime import datetime
from pathlib import Path

import httpx
import psutil

from dualnet import Client, Sample
from dualnet.files.formats import FORMAT
from dualnet_cli.launch.temporary_service import service_in
from tests.parts import good_parts, part
from tests.service.faults import kill
from tests.service.support import VARIABLES, family
from tests.support import eventually, picture, pictures, save_timm

HERE = Path(__file__).resolve().parent
SMALLEST = VARIABLES | {"DUALNET_WIDTH": "2", "DUALNET_PROMOTION_INTERVAL": "1000000"}
TAUGHT = SMALLEST | {"DUALNET_TEACHER": "./teacher", "DUALNET_TEACHER_IMAGE_SIZE": "32"}
CORRECTED = Sample(picture("green", 100), "green", "corrected", "näher", "a/ü.png", {"lot": 7})
PROJECT, PROJECT_KEY = "line-2", "its own key"
TEST = Sample(picture("red", 200), "red")
CLEARED = Sample(picture("red", 500), "red", "cleared")
LINE, PART_SIZE, CAMERA, BOX = "line-3", (140, 140), "yard", (0, 0, 0.5, 1)
TAGGED, PART, SCENE = (
    "scenes",
    "part 7",
    Sample(picture("red", 600), id="box", box=BOX, labels=["sky"]),
)


def add_project(client):
    client.projects.create(PROJECT, max_classes=7, api_key=PROJECT_KEY, slow_learning=False)
    with Client(client.url, PROJECT_KEY, project=PROJECT) as other:
        other.learn(pictures("yellow", 5) + pictures("grey", 5))
        other.wait()
        other.pin()


def add_line(client):
    """It inspects, keeps no originals, and has more labels than its table holds."""
    limits = {"max_table_rows": 6, "max_held_out": 1, "keep_originals": False}
    client.projects.create(LINE, good_classes="good", slow_learning=False, teacher="", **limits)
    with Client(client.url, project=LINE) as line:
        line.learn(good_parts(8, size=PART_SIZE))
        line.wait()
        line.pin()
        line.predict(part(99, "rust", size=PART_SIZE), store=True, id=PART)


def add_tags(client):
    client.projects.create(TAGGED, multi_label=True, slow_learning=False)
    with Client(client.url, project=TAGGED) as tagged:
        tagged.learn(
            [
                SCENE,
                Sample(picture("green"), labels=["sea", "sky"]),
                Sample(picture("grey"), labels=[]),
            ]
        )
        tagged.wait()


def add_traces(client):
    """What cameras and corrections leave."""
    frame = picture("grey", 400)
    client.history.keep(frame, client.predict(frame), datetime.now(), CAMERA)
    client.cameras.report(CAMERA, [])
    client.cameras.draw(CAMERA, BOX, "gate")
    client.learn(CLEARED)
    client.label(CLEARED.id, None)
    client.label(CORRECTED.id, CORRECTED.label)
    client.wait()
    client.label(client.audit(1).samples[0].id, "red")
    httpx.put(f"{client.url}/review/declined", json={"ids": [CLEARED.id]}).raise_for_status()


def main():
    target = HERE / f"format-{FORMAT}"
    target.mkdir()
    with tempfile.TemporaryDirectory() as name, contextlib.chdir(name):
        folder = Path(name) / "data"
        folder.mkdir()
        save_timm(TAUGHT["DUALNET_TEACHER"], "test_resnet")
        with service_in(folder, **TAUGHT) as service, Client(service.url) as client:
            client.learn(pictures("red", 15) + pictures("green", 15))
            client.learn([*pictures("grey", 3, labeled=False), CORRECTED._replace(label="red")])
            client.learn([CORRECTED])
            client.delete(client.learn(picture("yellow"), "yellow").results[0].id)
            client.learn(pictures("red", 9, start=300, labeled=False))
            client.add_tests(TEST)
            add_traces(client)
            client.wait()
            eventually(lambda: client.status().fast.slow_snapshot and client.status().fast.steps)
            eventually(lambda: client.status().slow.teacher.seen == 45)
            eventually(lambda: client.status().fast.guesses.followed)
            add_project(client)
            add_line(client)
            add_tags(client)
            client.pin()
            client.pause()
            (target / "status.json").write_text(client.status().model_dump_json(indent=2) + "\n")
            with (target / "backup.zip").open("wb") as file:
                client.backup(file)
            # These are in no checkpoint when the service dies.
            kill(psutil.Process(client.status().fast.pid))
            client.learn(pictures("blue", 4))
            kill(*family(service.process))
        shutil.rmtree(folder / "ray")
        for log in folder.rglob("*.log"):
            log.unlink()
        shutil.make_archive(target / "data-folder", "zip", folder)


if __name__ == "__main__":
    main()
