import json
import math
from types import SimpleNamespace

import pytest
import torch
from typer.testing import CliRunner

from dualnet.errors import InputError, SetupError
from dualnet_bench.pictures import Picture
from dualnet_bench.quality import trusting
from dualnet_bench.quality.drift import MISHAPS
from dualnet_bench.quality.metrics import auroc, calibration_error
from dualnet_bench.quality.report import labels_needed
from dualnet_bench.quality.results import Case
from dualnet_bench.quality.simulation import SLOW_STEP_SECONDS, TEACHER_SECONDS, Simulation
from dualnet_bench.series import Series
from dualnet_cli.main import app
from dualnet_slow.teaching import STEPS_SHARE
from tests.support import COLOURS, CPU, TINY, picture, save_timm, tiny


def test_metrics_by_hand():
    # One bin is 40 points too sure, and the other 30 points too shy.
    assert calibration_error([0.9, 0.9, 0.7], [True, False, True]) == pytest.approx(1.1 / 3)
    assert auroc(known=[1, 3], strangers=[2, 4]) == 0.75
    assert f"{Series([1, 2, 3]):.1f}, {Series([5]):.1f}" == "2.0 ± 1.0, 5.0"


@pytest.mark.parametrize(("accuracy", "labels"), [(25, 10), (60, 30), (70, 40), (71, math.inf)])
def test_labels_needed_is_the_first_crossing(accuracy, labels):
    assert labels_needed({20: 50, 40: 70, 60: 55, 80: 70}, accuracy) == labels


@pytest.fixture
def bench(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, value in TINY.items():
        monkeypatch.setenv(f"DUALNET_{name.upper()}", str(value))
    for colour in COLOURS:
        folder = tmp_path / ("other" if colour == "grey" else "colours") / colour
        folder.mkdir(parents=True)
        for seed in range(16):
            (folder / f"{seed}.png").write_bytes(picture(colour, seed))

    def run(*flags):
        arguments = ["bench", "quality", "colours", "--steps=4", "--few=4", *flags]
        return CliRunner().invoke(app, arguments, catch_exceptions=False).stdout

    return run


def test_a_run_prints_writes_and_resumes(bench, tmp_path):
    file = tmp_path / "dualnet-quality" / "quality.json"
    apart = (Case.guesses, Case.careful, Case.compiled, Case.estimate, Case.accepting)
    table = bench("--other=other", *(f"--case={case}" for case in Case if case not in apart))
    comparisons, _, scores = table.partition("Test images")
    assert comparisons.count("100.0") == 22
    assert "suspects, after training (%): 100.0" in scores
    assert "a group, by the served model's features (%): 100.0" in scores
    assert scores.count("Drift, ") == 2 * len(MISHAPS)
    assert "AUROC for other: 1.000" in table
    assert file.with_suffix(".png").read_bytes().startswith(b"\x89PNG")

    first = json.loads(file.read_text())["figures"]
    resumed = json.loads(bench("--other=other", "--case=backbone", "--seeds=2", "--json"))[
        "figures"
    ]
    assert resumed["backbone"].pop("1")["accuracy"] == 100
    assert resumed == first
    with pytest.raises(SetupError, match="other data or settings"):
        bench("--per-class=5")


def test_the_cases_with_audits_say_how_many_images_they_need(bench, monkeypatch):
    for case, least in {Case.estimate: 550, Case.accepting: 700}.items():
        with pytest.raises(InputError, match=f"needs {least} training images"):
            bench(f"--case={case}")
    for name, value in {"LABELS": 12, "AUDITS": 12, "ROUND": 6, "INPUTS": 6}.items():
        monkeypatch.setattr(trusting, name, value)
    monkeypatch.setattr(trusting, "AFTER_CHANGE", 2)
    figures = json.loads(bench("--case=estimate", "--case=accepting", "--json"))["figures"]
    assert figures["estimate"]["0"]["random labels: holds the truth"] == 100
    # Twelve audits cannot vouch for so low an error, although every answer is right.
    assert figures["accepting"]["0"]["at 2%: accepted"] == 0
    assert figures["accepting"]["0"]["at 2%: accepted in hindsight"] == 100


def test_the_teacher_looks_once_for_all_runs(bench, tmp_path, monkeypatch, caplog):
    caplog.set_level("INFO")
    for case in (Case.guesses, Case.careful):
        with pytest.raises(SetupError, match=f"`{case}` needs a teacher"):
            bench(f"--case={case}")
    save_timm(tmp_path / "teacher", "test_resnet")
    for name, value in {"TEACHER": "teacher", "TEACHER_IMAGE_SIZE": "32"}.items():
        monkeypatch.setenv(f"DUALNET_{name}", value)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    assert bench("--case=guesses", "--out=first").count("Guesses, ") == 4
    assert "The teacher is looking" in caplog.text
    caplog.clear()
    figures = json.loads(bench("--case=few-labels", "--out=second", "--json"))["figures"]
    assert figures["few-labels"]["0"]["slow_on"] == 100
    assert "The teacher is looking" not in caplog.text
    figures = json.loads(bench("--case=careful", "--out=third", "--json"))["figures"]
    assert figures["careful"]["0"]["all labels, careful: accuracy"] == 100


def test_a_run_that_compares_nothing_draws_nothing(bench, tmp_path):
    assert "Test images: 16" in bench("--case=backbone")  # A quarter of 4 classes of 16.
    assert [file.name for file in (tmp_path / "dualnet-quality").iterdir()] == ["quality.json"]


def test_a_test_set_of_other_classes_is_refused(bench):
    with pytest.raises(InputError, match="the class 'blue'"):
        bench("other")


def test_the_simulated_teacher_takes_its_time():
    photos = [Picture(str(at), "red", picture("red", at)) for at in range(100)]
    teacher = SimpleNamespace(features=lambda some: [torch.ones(4) for _ in some])
    simulation = Simulation(tiny(), CPU, teacher=teacher)
    simulation.store(photos)
    simulation.run(3)
    looks_for_a_step = SLOW_STEP_SECONDS / TEACHER_SECONDS * (1 - STEPS_SHARE) / STEPS_SHARE
    assert len(simulation._seen) == pytest.approx(2 * looks_for_a_step, abs=3)
