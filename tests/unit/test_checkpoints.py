import json

import pytest
import torch

from dualnet.checkpoints import Checkpoints
from dualnet.errors import SetupError


def save(checkpoints, *numbers):
    for number in numbers:
        checkpoints.save({"number": number, "deep": [{"weights": torch.full([3], number)}]})


def test_the_newest_is_loaded_and_two_are_kept(tmp_path):
    assert Checkpoints(tmp_path).load() is None
    save(Checkpoints(tmp_path), 1, 2, 3)
    assert Checkpoints(tmp_path).load()["deep"][0]["weights"].tolist() == [3, 3, 3]
    assert len(list(tmp_path.iterdir())) == 2


@pytest.mark.parametrize("file", ["tensors.safetensors", "manifest.json"])
def test_a_damaged_one_is_passed_over_and_never_the_fallback(tmp_path, caplog, file):
    save(Checkpoints(tmp_path), 1, 2)
    damaged = tmp_path / "00000002" / file
    damaged.write_bytes(damaged.read_bytes()[:-1])
    checkpoints = Checkpoints(tmp_path)
    assert checkpoints.load()["number"] == 1
    assert "damaged" in caplog.text
    save(checkpoints, 3)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["00000001", "00000003"]


def test_a_newer_format_is_refused(tmp_path):
    save(Checkpoints(tmp_path), 1)
    (tmp_path / "00000001" / "manifest.json").write_text(json.dumps({"format": 2}))
    with pytest.raises(SetupError, match="newer dualnet"):
        Checkpoints(tmp_path).load()
