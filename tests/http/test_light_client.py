"""dualnet-client, installed as users would, with nothing of the service's beside it."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from uv import find_uv_bin

from dualnet_cli.contents import ENTRIES
from tests.films import save_film, scene
from tests.http.test_commands import write_folder
from tests.service.support import dualnet
from tests.support import encode

ROOT = Path(__file__).parents[2]
PREDICT = """
import sys, dualnet
print(dualnet.load_model(sys.argv[1]).predict(sys.argv[2]).model_dump_json())
"""


class Environment:
    def __init__(self, folder, extras=""):
        self._bin, uv = folder / "bin", find_uv_bin()
        subprocess.run([uv, "venv", "-q", "--python", sys.executable, folder], check=True)
        install = [uv, "pip", "install", "-q", "--python", folder, f"{ROOT}/client{extras}"]
        subprocess.run([*install, "--reinstall-package", "dualnet-client"], check=True)
        files = (each for each in folder.rglob("*") if each.is_file() and not each.is_symlink())
        self.megabytes = sum(each.stat().st_size for each in files) / 1e6

    def run(self, program, *arguments, status=0):
        command = [self._bin / program, *map(str, arguments)]
        done = subprocess.run(command, env={}, capture_output=True, text=True, timeout=300)
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout


@pytest.fixture(scope="module")
def bare(tmp_path_factory):
    return Environment(tmp_path_factory.mktemp("bare"))


def test_its_ranges_are_those_that_the_whole_is_tested_with():
    whole, light = (
        tomllib.loads((folder / "pyproject.toml").read_text())["project"]
        for folder in (ROOT, ROOT / "client")
    )
    extras = (each for extra in light["optional-dependencies"].values() for each in extra)
    assert {*light["dependencies"], *extras} <= {*whole["dependencies"]}


def test_with_no_extras_it_sends_predicts_and_backs_up(bare, service, tmp_path):
    assert bare.megabytes < 150
    photos, url = write_folder(tmp_path / "photos", range(10)), f"--url={service.url}"
    (photos / "red/from a phone").write_bytes(encode(scene("red", "red"), "HEIF"))
    assert "21 accepted" in bare.run("dualnet", "send", photos, "--wait", url)
    assert "0.png: red" in bare.run("dualnet", "predict", photos / "red/0.png", url)
    assert "Wrote" in bare.run("dualnet", "backup", tmp_path / "backup.zip", url)
    for command in ENTRIES.keys() - {"bench", "meta-train"}:
        assert f"Usage: dualnet {command}" in bare.run("dualnet", command, "-h")


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("up", "pip install ."),
        ("demo", "pip install ."),
        ("bench speed", "pip install ."),
        ("export model", "pip install ."),
        ("restore {}/a.zip", "pip install ."),
        ("watch {}/a.mkv", "'./client[camera]'"),
        ("send {}/a.mkv --label open", "'./client[camera]'"),
        ("send {}/a.parquet", "'./client[parquet]'"),
        ("label-studio http://127.0.0.1:9/projects/1", "'./client[label-studio]'"),
    ],
)
def test_a_command_that_needs_more_says_what_to_install(bare, tmp_path, arguments, advice):
    (tmp_path / "a.mkv").touch()
    (tmp_path / "a.parquet").touch()
    said = bare.run("dualnet", *(it.format(tmp_path) for it in arguments.split()), status=1)
    assert (said.startswith("Error: This needs"), said.endswith(f"{advice}\n")) == (True, True)


def test_with_its_extras_it_watches_a_video_and_runs_an_export(bare, service, client, tmp_path):
    light = Environment(tmp_path / "light", "[camera,onnx]")
    assert light.megabytes < 350
    photos, url = write_folder(tmp_path / "photos", range(10)), f"--url={service.url}"
    light.run("dualnet", "send", photos, "--wait", url)
    model = tmp_path / "line.onnx"
    assert dualnet("export", "model", model, url).returncode == 0
    answer = json.loads(light.run("python", "-c", PREDICT, model, photos / "blue/0.png"))
    assert answer["label"] == "blue"
    assert "'./client[onnx]'" in bare.run("python", "-c", PREDICT, model, "a.png", status=1)

    film = save_film(tmp_path / "gate.mkv", [scene("red")] * 30 + [scene("blue")] * 30)
    lines = light.run("dualnet", "watch", film, "--region=0,0,0.5,1", "--hold=0", "--json", url)
    assert list(dict.fromkeys(json.loads(it)["best"] for it in lines.splitlines())) == [
        "red",
        "blue",
    ]
