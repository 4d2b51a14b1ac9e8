"""Watching a video file, and the history that it leaves."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest

from dualnet import Client, Sample
from dualnet.errors import ServiceError
from tests.films import LEFT, save_film, save_sparse_film, scene
from tests.http.camera.support import watch_once, webhook
from tests.support import picture, pictures


def film_of(path, *stretches):
    return save_film(path, [scene(colour) for colour, frames in stretches for _ in range(frames)])


def predicted(http):
    counts = re.findall(r"^dualnet_predictions_total\S* (\S+)", http.get("/metrics").text, re.M)
    return sum(map(float, counts))


def test_each_change_is_reported_once_and_nothing_else_is(service, client, http, tmp_path):
    odd = ("blue", 1), ("red", 9)
    stretches = ("red", 30), *odd * 3, ("blue", 15), ("red", 19), ("blue", 16), ("red", 1)
    film = film_of(tmp_path / "gate.mp4", *stretches, ("blue", 29), ("green", 35))
    with webhook([503, 429]) as (address, posts):
        run = watch_once(service.url, film, "--region", LEFT, "--json", "--webhook", address)
    assert run.returncode == 0, run.stderr
    changes = list(map(json.loads, run.stdout.splitlines()))
    assert [(each["label"], each["previous"], each["at"]) for each in changes] == [
        ("red", None, 0),
        ("blue", "red", pytest.approx(9.5, abs=0.11)),
        ("unknown", "blue", pytest.approx(14.1, abs=0.11)),
    ]
    assert posts == [changes[0]] * 2 + changes
    assert "hunter2" not in run.stderr

    kept = list(client.history.list(source="gate"))
    assert [it.label for it in kept if it.reason == "change"][1:] == ["blue", "red"]
    assert {each.revision for each in kept} == {client.status().revision}
    sample = client.sample(kept[0].id)
    assert (sample.label, sample.metadata["source"]) == (None, "gate")


@pytest.mark.parametrize(("odd", "colour"), [(36, "green"), (40, "green"), (40, "red")])
def test_an_odd_frame_before_or_at_the_first_look_does_not_delay_a_change(
    service, tmp_path, odd, colour
):
    film = film_of(
        tmp_path / "gate.mp4", ("red", 32), ("blue", odd - 32), (colour, 1), ("blue", 30)
    )
    run = watch_once(service.url, film, "--region", LEFT, "--json")
    changes = [(each["label"], each["at"]) for each in map(json.loads, run.stdout.splitlines())]
    assert changes == [("red", 0), ("blue", pytest.approx(3.3, abs=0.11))]


def test_a_still_picture_is_predicted_once_and_a_short_film_has_a_state(service, http, tmp_path):
    before, film = predicted(http), film_of(tmp_path / "still.mp4", ("red", 15))
    run = watch_once(service.url, film, "--region", LEFT, "--every=0.1")
    assert re.fullmatch(r"0:00.0 still: red \(\d+%\)\n", run.stdout)
    assert predicted(http) == before + 1


def test_each_region_asks_its_own_project(service, client, tmp_path):
    client.projects.create("lamps")
    with Client(service.url, project="lamps") as lamps:
        lamps.learn(picture("yellow"), "on")
        lamps.wait()
        save_film(tmp_path / "hall.mp4", [scene("blue", "yellow")] * 30)
        (tmp_path / "cameras.toml").write_text(
            '[cameras.hall]\nsource = "hall.mp4"\nregions.door.box = [0, 0, 0.5, 1]\n'
            'regions.lamp = { box = [0.5, 0, 1, 1], project = "lamps" }'
        )
        run = watch_once(service.url, tmp_path / "cameras.toml")
        assert re.findall(r"(\S+): (\w+)", run.stdout) == [
            ("hall/door", "blue"),
            ("hall/lamp", "on"),
        ]
        assert [each.source for each in lamps.history.list()] == ["hall/lamp"]
        assert [(it.name, it.label) for it in lamps.cameras.list()[0].regions] == [("lamp", "on")]


def test_a_stored_prediction_keeps_its_answer(client):
    start, images = datetime.now(UTC), [each.image for each in pictures("red", 3, start=900)]
    answers = client.predict(images, store=True, source="phone")
    client.label(answers[0].id, "red")
    kept = {each.id: each for each in client.history.list(start, label="red", source="phone")}
    assert [(kept[it.id].confidence, kept[it.id].given_label) for it in answers] == [
        (it.confidence, "red" if it is answers[0] else None) for it in answers
    ]
    assert not list(client.history.list(until=start, source="phone"))
    with pytest.raises(ServiceError, match="only with store"):
        client.predict(images[0], source="phone")
    with pytest.raises(ServiceError, match="clock"):
        client.history.keep(images[0], answers[0], start + timedelta(days=2))


def changes_in(service, *arguments):
    run = watch_once(service.url, *arguments, "--json")
    assert run.returncode == 0, run.stderr
    return list(map(json.loads, run.stdout.splitlines()))


def test_a_frame_lasts_until_the_next(service, tmp_path):
    colours = {
        0: "red",
        10: "blue",
        10.1: "red",
        20.5: "blue",
        5000: "red",
        5000.1: "blue",
        5009: "red",
    }
    film = save_sparse_film(tmp_path / "gate.mp4", colours)
    assert [(it["best"], it["at"]) for it in changes_in(service, film, "--region", LEFT)] == [
        ("red", 0),
        ("blue", 20.5),
        ("red", 5009),
    ]


def test_a_broken_video_or_a_missing_project_stops_no_other_camera(service, tmp_path):
    film_of(tmp_path / "good.mp4", ("red", 30))
    (tmp_path / "broken.mp4").write_text("no video")
    (file := tmp_path / "cameras.toml").write_text(
        'cameras.broken.source = "broken.mp4"\n'
        'cameras.lost = { source = "good.mp4", project = "absent" }\n'
        'cameras.good = { source = "good.mp4", region = [0, 0, 0.5, 1] }'
    )
    run = watch_once(service.url, file)
    assert (run.returncode, "good: red" in run.stdout) == (1, True)
    assert ("broken.mp4" in run.stderr, "absent" in run.stderr) == (True, True)


def test_tags_are_a_state_and_each_is_counted(service, client, tmp_path):
    client.projects.create("tagged", multi_label=True, target_error=0.02)
    tags = {"red": ["lit", "warm"], "blue": ["lit"], "grey": []}
    with Client(service.url, project="tagged") as tagged:
        tagged.learn([Sample(picture(it, at), labels=tags[it]) for it in tags for at in range(20)])
        tagged.wait()
    film = film_of(tmp_path / "lamp.mp4", *((colour, 30) for colour in tags))
    changes = changes_in(service, film, "--region", LEFT, "--project=tagged")
    assert [(it["label"], it["tags"], it["counts"], it["accepted"]) for it in changes] == [
        ("lit, warm", ["lit", "warm"], {"lit": 1, "warm": 1}, False),
        ("lit", ["lit"], {"lit": 1, "warm": 0}, False),
        ("none", [], {"lit": 0, "warm": 0}, False),
    ]


def test_a_failed_part_is_not_good_and_keeps_its_score_and_map(service, client, tmp_path):
    client.projects.create("line", good_classes=["good"])
    with Client(service.url, project="line") as line:
        line.learn([each.image for each in pictures("red", 30)], "good")
        line.wait()
        film = film_of(tmp_path / "belt.mp4", ("blue", 5))
        [change] = changes_in(service, film, "--region", LEFT, "--project=line")
        [kept] = line.history.list(heatmap=True)
    assert (change["label"], change["best"]) == (kept.verdict, kept.label) == ("fail", "defect")
    assert (kept.score, bool(kept.heatmap)) == (pytest.approx(change["score"], rel=0.01), True)
