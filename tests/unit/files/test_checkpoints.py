import errno
import json
import os
import shutil

import pytest
import torch

from dualnet.errors import DivergedError, SetupError
from dualnet.files import checkpoints as module
from dualnet.files.checkpoints import Checkpoints
from dualnet.files.formats import FORMAT


def save(checkpoints, *numbers):
    for number in numbers:
        checkpoints.save({"number": number, "deep": [{"weights": torch.full([3], number)}]})


def test_the_newest_is_loaded_and_two_are_kept(tmp_path):
    assert Checkpoints(tmp_path).load() is None
    save(Checkpoints(tmp_path), 1, 2, 3)
    assert Checkpoints(tmp_path).load()["deep"][0]["weights"].tolist() == [3, 3, 3]
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize(
    ("file", "damage"),
    [
        ("tensors.safetensors", lambda data: data[:-1]),
        ("tensors.safetensors", lambda data: data[:-1] + b"?"),
        ("manifest.json", lambda data: data[:-1]),
        ("manifest.json", lambda data: data.replace(b'"number": 2', b'"number": 3')),
        ("manifest.json", lambda data: bytes(len(data))),
        ("manifest.json", lambda data: b"[]"),
    ],
)
def test_a_damaged_one_is_passed_over_and_never_the_fallback(tmp_path, caplog, file, damage):
    save(Checkpoints(tmp_path), 1, 2)
    damaged = tmp_path / "00000002" / file
    damaged.write_bytes(damage(damaged.read_bytes()))
    checkpoints = Checkpoints(tmp_path)
    assert checkpoints.load()["number"] == 1
    assert "damaged" in caplog.text
    save(checkpoints, 3)
    kept = sorted(path.name for path in tmp_path.iterdir())
    assert kept == ["00000001", "00000002.damaged", "00000003"]
    assert "00000002.damaged" in checkpoints.trouble
    shutil.rmtree(tmp_path / kept[1])
    assert checkpoints.trouble is None


@pytest.mark.parametrize("number", [torch.nan, torch.inf, -torch.inf])
def test_what_is_not_finite_is_never_saved(tmp_path, number):
    save(Checkpoints(tmp_path), 1)
    with pytest.raises(DivergedError):
        Checkpoints(tmp_path).save({"weights": torch.tensor([0, number])})
    assert [path.name for path in tmp_path.iterdir()] == ["00000001"]


def test_a_newer_format_is_refused(tmp_path):
    save(Checkpoints(tmp_path), 1)
    (tmp_path / "00000001" / "manifest.json").write_text(json.dumps({"format": FORMAT + 1}))
    with pytest.raises(SetupError, match="newer dualnet"):
        Checkpoints(tmp_path).load()


@pytest.mark.parametrize("code", [errno.EIO, errno.EMFILE, errno.EACCES])
def test_one_that_cannot_be_read_is_not_taken_for_damaged(tmp_path, monkeypatch, code):
    def read(path, whole=module._read):
        if path.name == "00000002":
            raise OSError(code, "No luck")
        return whole(path)

    save(Checkpoints(tmp_path), 1, 2)
    with monkeypatch.context() as patch:
        patch.setattr(module, "_read", read)
        if code == errno.EIO:
            assert Checkpoints(tmp_path).load()["number"] == 1
        else:
            with pytest.raises(SetupError, match="00000002: No luck"):
                Checkpoints(tmp_path).load()
    assert Checkpoints(tmp_path).load()["number"] == 2


def test_asking_for_trouble_during_a_reset_finds_none(tmp_path, monkeypatch):
    (folder := tmp_path / "fast").mkdir()
    scandir = os.scandir
    with monkeypatch.context() as patch:
        patch.setattr(os, "scandir", lambda path: folder.rmdir() or scandir(path))
        assert Checkpoints(folder).trouble is None
