"""What was stored opens whole: on another machine, and in a later release."""

import shutil
import zipfile
from collections import Counter
from datetime import datetime

import pytest

from dualnet import Client
from dualnet.errors import DualnetError
from dualnet.files.backup import MANIFEST, Backup
from dualnet.files.formats import FORMAT
from dualnet.schemas import Status
from dualnet_cli.launch.temporary_service import service_in
from tests.service.support import dualnet, names
from tests.stored.make import CORRECTED, HERE, SMALLEST
from tests.support import eventually, picture, pictures


def from_data_folder(stored, home):
    """Returns the classes that came after the stored status."""
    shutil.unpack_archive(stored / "data-folder.zip", home)
    return {"blue": 4}


def from_backup(stored, home):
    assert dualnet("restore", stored / "backup.zip", f"--data-dir={home}").returncode == 0
    return {}


@pytest.mark.parametrize("format", range(1, FORMAT + 1))
@pytest.mark.parametrize("bring", [from_data_folder, from_backup])
def test_every_format_opens_whole(tmp_path, format, bring):
    stored = HERE / f"format-{format}"
    then = Status.model_validate_json((stored / "status.json").read_bytes())
    classes = then.classes | bring(stored, tmp_path)
    with service_in(tmp_path, **SMALLEST) as service, Client(service.url) as client:
        resumed = client.status()
        assert resumed.slow.steps >= then.slow.steps > 0
        assert resumed.fast.steps >= then.fast.steps > 0
        client.wait()
        now = client.status()
        assert (now.classes, now.stream.unlabeled) == (classes, then.stream.unlabeled)
        assert (now.model_version, now.warnings) == (then.model_version, [])
        assert (now.pinned, now.slow.paused) == (then.pinned, then.slow.paused)
        client.unpin()
        assert names(client, *classes) == tuple(classes)
        known, stranger = client.predict([picture("red", 3), picture("yellow")])
        assert known.novelty < 1 < stranger.novelty
        assert names(client, "red", task=CORRECTED.task) == (CORRECTED.label,)
        assert client.learn([CORRECTED._replace(label="red")]).accepted == 0

        assert Counter(each.label for each in client.samples()) == classes | {None: 3}
        assert client.rename_class("red", "rouge") == classes["red"]
        since = datetime.now()
        client.label(CORRECTED.id, "lime")
        assert client.take_back(since, restore=True) == 1
        assert client.sample(CORRECTED.id).label == CORRECTED.label
        client.wait()
        assert names(client, "red") == ("rouge",)


def test_a_live_service_moves_with_backup_and_restore(service, client, tmp_path):
    client.learn(pictures("red", 20) + pictures("blue", 20) + pictures("grey", 9, 70, False))
    client.wait()
    eventually(lambda: client.status().fast.slow_snapshot)
    before, file, home = client.status(), tmp_path / "état.zip", tmp_path / "new home"
    assert dualnet("backup", file, f"--url={service.url}").returncode == 0
    assert list(tmp_path.iterdir()) == [file]

    restored = dualnet("restore", file, f"--data-dir={home}")
    assert f"Restored {before.stream.labeled + before.stream.unlabeled} samples" in restored.stdout
    assert "has a model" in dualnet("restore", file, f"--data-dir={home}").stderr

    flags = [f"--config={home}/restored-settings.toml"]
    with service_in(home, flags) as moved, Client(moved.url) as there:
        after = there.status()
        assert (after.stream, after.classes) == (before.stream, before.classes)
        assert after.slow.steps >= before.slow.steps > 0
        assert after.fast.steps >= before.fast.steps > 0
        assert names(there, "red", "blue") == ("red", "blue")
        assert there.learn(pictures("red", 20) + pictures("green", 3, 7000)).accepted == 3
        there.wait()
        assert there.status().classes["green"] == before.classes.get("green", 0) + 3


@pytest.mark.parametrize(
    ("format", "change", "cause"),
    [
        (FORMAT + 1, bytes, "newer dualnet"),
        (1, lambda data: data[:-30], "not a whole"),
        (1, lambda data: data.replace(b"pixels", b"pixelz"), "page.json is damaged"),
    ],
)
def test_a_backup_that_cannot_be_used_is_explained(tmp_path, format, change, cause):
    file = tmp_path / "backup.zip"
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(MANIFEST, f'{{"format": {format}, "store": {{}}, "settings": {{}}}}')
        archive.writestr("samples/page.json", "pixels")
    file.write_bytes(change(file.read_bytes()))
    with pytest.raises(DualnetError, match=cause):
        Backup(file)
