"""Inspection through the routes and the commands."""

import csv

import httpx
import pytest

import dualnet
from dualnet import Client
from dualnet.errors import ServiceError
from tests.http.support import client_here, run_guide, service_here
from tests.parts import AT, flawed_parts, good_parts, part
from tests.service.support import dualnet as command
from tests.support import eventually

STILL = {"slow_learning": False, "promotion_interval": 10**6}


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with service_here(tmp_path_factory.mktemp("inspection"), **STILL) as running:
        yield running


def test_the_guide_does_what_it_says(service, tmp_path):
    files = {f"photos/good/{seed}.jpg": part(seed) for seed in range(12)}
    files |= {f"test/good/{seed}.jpg": part(seed) for seed in range(50, 54)}
    files |= {f"test/rust/{seed}.jpg": part(seed, "rust") for seed in range(60, 62)}
    files |= {f"defects/rust/{it.id}.jpg": it.image for it in flawed_parts("rust", 5)}
    files |= {"new-part.jpg": part(70, "rust"), "false-alarms/good/a.jpg": part(71, "paint")}
    files |= {"part.png": part(72, "rust")}
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    record = f"{service.url}/projects/tiles/predictions?id=A-1042"
    revision = f"""$(curl -s '{record}' | grep -o '"revision":"[^"]*' | cut -d '"' -f 4)"""
    printed = run_guide("using/inspection.md", service, tmp_path, [("9c1e44d07b3a52f8", revision)])

    assert (tmp_path / "A-1042.png").read_bytes() == files["part.png"]
    assert (tmp_path / "then.onnx").exists()
    assert "new-part.jpg: fail, score" in printed
    assert [each.name for each in (tmp_path / "maps").iterdir()] == ["fail-new-part.jpg"]
    assert "AUROC 1.000, recall 100.0%" in printed
    with Client(service.url, project="tiles") as client:
        assert client.suspects(1)[0].name == "good/a.jpg"
        assert client.inspection().set_by == "target_recall"
        assert client.predict(part(71, "paint")).defect.verdict == "pass"
        pinned = client.predict(part(70, "rust"))
        client.change_settings(target_recall=None, false_alarm_rate=0.4)
        assert client.predict(part(70, "rust")) == pinned
        client.change_settings(region="0,0,0.5,1")
        assert client.predict(part(70, "rust")).defect == pinned.defect

    variables = {"DUALNET_URL": service.url, "DUALNET_PROJECT": "tiles"}
    command("predict", tmp_path / "new-part.jpg", "--csv", tmp_path / "out.csv", **variables)
    [row] = csv.DictReader((tmp_path / "out.csv").read_text().splitlines())
    assert (row["verdict"], row["label"]) == (pinned.defect.verdict, pinned.label)
    assert row["verdict"] != "pass"
    assert (float(row["peak_x"]), float(row["peak_y"])) == pytest.approx(AT, abs=0.05)
    command("export", "model", tmp_path / "model.safetensors", **variables)
    local = dualnet.load_model(tmp_path / "model.safetensors").predict(part(70, "rust"))
    assert local.defect.score == pytest.approx(pinned.defect.score, rel=0.1)


def test_replicas_inspect_and_a_restart_keeps_the_bank(tmp_path):
    with client_here(tmp_path, good_classes="good", predictors=1, **STILL) as client:
        assert client.predict(part(50)).defect.verdict == "not_ready"
        client.learn(good_parts(8))
        client.wait()
        before = client.predict(part(50, "rust"))
        assert (before.defect.verdict, before.defect.heatmap) == ("fail", None)
        assert eventually(lambda: client.status().predictors[0].images == 2)
        assert (
            'dualnet_verdicts_total{verdict="fail"} 1.0' in httpx.get(f"{client.url}/metrics").text
        )
    with client_here(tmp_path, good_classes="good", **STILL) as client:
        assert client.predict(part(50, "rust")).defect == before.defect
        client.rename_class("good", "Good")
        client.wait()
        assert client.predict(part(50)).defect.verdict == "not_ready"
        assert "Did you mean 'Good'?" in str(client.status().warnings)


def test_with_inspection_off_answers_say_nothing_of_it(service, client):
    assert "defect" not in httpx.post(f"{service.url}/predict?heatmap=true", content=part(0)).json()
    with pytest.raises(ServiceError, match="Set good_classes"):
        client.inspection()
