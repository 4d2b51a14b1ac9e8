"""A data set of boxes through the commands, and back out."""

import csv
import json

import pytest

from dualnet import Client, Sample
from dualnet.client import datasets
from dualnet.images import boxes
from dualnet.sources import Hints, open_source
from tests.http.test_boxes import BOXES, ROW, strip
from tests.service.support import dualnet, empty
from tests.support import encode


def write_coco(folder, seeds, repeats=1, more=()):
    folder.mkdir()
    ids = {"red": 7, "blue": 3, "green": 9}
    drawn = [
        ([32 * at, n / 10, 32, 32], ids[it]) for n in range(repeats) for at, it in enumerate(ROW)
    ]
    content = {"images": [], "annotations": []}
    for seed in seeds:
        strip(seed).save(folder / f"{seed}.png")
        content["images"].append({"id": seed, "file_name": f"{seed}.png"})
        content["annotations"] += (
            {"id": 1000 * seed + at, "image_id": seed, "bbox": box, "category_id": category}
            for at, (box, category) in enumerate([*drawn, *more])
        )
    content["categories"] = [{"id": id, "name": name} for name, id in ids.items()]
    (folder / "boxes.json").write_text(json.dumps(content))
    return folder / "boxes.json"


@pytest.fixture
def run(service):
    return lambda *words: dualnet(*words, DUALNET_URL=service.url)


@pytest.fixture
def taught(client, tmp_path):
    empty(client)
    datasets.send(
        client, open_source(write_coco(tmp_path / "train", [0, 10, 20]), Hints(boxes=True))
    )
    client.wait()
    return client


def test_boxes_are_sent_scored_and_written_back(taught, run, tmp_path):
    test = write_coco(tmp_path / "test", [50], more=[([5, 5, 0, 9], 7), ([130, 0, 5, 5], 7)])
    scored = run("evaluate", test, "--boxes", "--json")
    evaluation = json.loads(scored.stdout)
    assert (evaluation["count"], evaluation["accuracy"], scored.returncode) == (4, 1, 1)
    assert "50.png, box 5: The box is empty" in scored.stderr
    assert "50.png, box 6: The box is outside" in scored.stderr

    files = {each: tmp_path / f"{each}.out" for each in ("coco", "megadetector", "csv")}
    flags = [f"--{name}={file}" for name, file in files.items()]
    listed = json.loads(run("predict", test, "--boxes", "--json", *flags).stdout)
    assert [(tuple(it["box"]), it["label"]) for it in listed] == list(zip(BOXES, ROW, strict=True))
    coco, detections = (json.loads(files[each].read_text()) for each in ("coco", "megadetector"))
    assert [each["category_id"] for each in coco["annotations"]] == [7, 3, 7, 9]
    names, [image] = detections["classification_categories"], detections["images"]
    assert [names[each["classifications"][0][0]] for each in image["detections"]] == ROW
    rows = csv.DictReader(files["csv"].read_text().splitlines())
    assert [each["box_left"] for each in rows] == ["0.0", "0.25", "0.5", "0.75"]

    assert "would be lost" in run("predict", test.parent, "--boxes", "--coco", test).stderr
    assert run("send", test, "--boxes").stdout == "4 accepted, 0 duplicate, 2 skipped\n"


def test_an_image_is_decoded_once_for_all_its_boxes(taught, tmp_path, monkeypatch):
    source = open_source(write_coco(tmp_path / "many", [60, 70], repeats=10), Hints(boxes=True))
    calls, whole = [], boxes.whole
    monkeypatch.setattr(boxes, "whole", lambda *given: calls.append(1) or whole(*given))
    assert (datasets.evaluate(taught, source).count, len(calls)) == (80, 2)
    assert (datasets.send(taught, source).accepted, len(calls)) == (80, 4)


def test_boxes_and_whole_images_can_be_asked_about_together(taught):
    file, green = encode(strip(50)), strip(50).crop((96, 0, 128, 32))
    asked = [Sample(file, box=BOXES[1]), green, Sample(file, box=BOXES[0])]
    assert [each.label for each in taught.predict(asked)] == ["blue", "green", "red"]


def test_exported_boxes_come_back_as_boxes(taught, service, run, tmp_path):
    def stored(client):
        return [(it.id, it.label, it.box, client.original(it.id)) for it in client.samples()]

    run("export", "data", file := tmp_path / "all.parquet")
    assert file.stat().st_size < 2 * sum(it.stat().st_size for it in tmp_path.glob("train/*.png"))
    taught.projects.create("copy")
    with Client(service.url, project="copy") as copy:
        datasets.send(copy, open_source(file))
        assert stored(copy) == stored(taught)
    taught.projects.delete("copy")
    run("export", "labels", table := tmp_path / "train" / "labels.csv")
    assert datasets.send(taught, open_source(table)).duplicates == 12
