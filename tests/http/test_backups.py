"""A backup restores, or fails. A restore that fails leaves nothing behind."""

import contextlib
import gc
import io
import os
import re
import shutil
import zipfile
from concurrent.futures import ThreadPoolExecutor

import httpx
import psutil
import pytest

from dualnet import Client
from dualnet.errors import DualnetError, InputError
from dualnet.files import backup
from dualnet.files.formats import FORMAT
from dualnet.settings import Settings, load_settings
from dualnet.stores.moment import Moment
from dualnet_cli.launch.restore import restore_backup
from dualnet_gateway import server
from tests.http.support import Gate, client_here, service_here
from tests.service.support import dualnet, names
from tests.stored.make import HERE
from tests.support import eventually, pictures

STORED = HERE / f"format-{FORMAT}" / "backup.zip"


def test_a_live_service_moves_with_backup_and_restore(service, client, tmp_path):
    client.learn(pictures("red", 20) + pictures("blue", 20) + pictures("grey", 9, 70, False))
    client.wait()
    eventually(lambda: (it := client.status()).fast.slow_snapshot and it.slow.steps)
    before, file, home = client.status(), tmp_path / "état.zip", tmp_path / "new home"
    assert dualnet("backup", file, f"--url={service.url}").returncode == 0
    assert list(tmp_path.iterdir()) == [file]

    restored = dualnet("restore", file, f"--data-dir={home}")
    assert f"Restored {before.stream.labeled + before.stream.unlabeled} samples" in restored.stdout
    assert "has a model" in dualnet("restore", file, f"--data-dir={home}").stderr

    with client_here(home, **load_settings(home / "restored-settings.toml").portable()) as there:
        after = there.status()
        assert (after.stream, after.classes) == (before.stream, before.classes)
        assert after.slow.steps >= before.slow.steps > 0
        assert after.fast.steps >= before.fast.steps > 0
        assert names(there, "red", "blue") == ("red", "blue")
        assert there.learn(pictures("red", 20) + pictures("green", 3, 7000)).accepted == 3
        there.wait()
        assert there.status().classes["green"] == before.classes.get("green", 0) + 3


def test_a_backup_that_a_reset_overtakes_fails_and_the_next_one_restores(http, client, tmp_path):
    client.learn(pictures("red", 20) + pictures("blue", 20))
    with ThreadPoolExecutor() as pool, Gate(backup, "_opened") as gate:
        asked = pool.submit(http.post, "/backup")
        eventually(lambda: gate.calls)
        client.reset()
    assert (asked.result().status_code, "Retry-After" in asked.result().headers) == (503, True)

    with (tmp_path / "backup.zip").open("wb") as file:
        client.backup(file)
    count, _ = restore_backup(tmp_path / "backup.zip", Settings(data_dir=tmp_path / "new"))
    assert count == len(list(client.samples()))


def test_a_backup_is_of_one_moment_though_classes_change_meanwhile(service, client, tmp_path):
    client.projects.create("moving")
    with Client(service.url, project="moving") as moving, ThreadPoolExecutor() as pool:
        moving.learn(pictures("red", 20) + pictures("blue", 20))
        with (tmp_path / "backup.zip").open("wb") as file, Gate(Moment, "pages") as gate:
            asked = pool.submit(moving.backup, file)
            eventually(lambda: gate.calls)
            moving.rename_class("red", "rouge")
            moving.delete_class("blue")
            gate.open()
            asked.result()
    client.projects.delete("moving")
    restore_backup(tmp_path / "backup.zip", Settings(data_dir=tmp_path / "new"))
    with client_here(tmp_path / "new") as there:
        assert there.classes() == {"blue": 20, "red": 20}
        assert {there.original(it.id) for it in there.samples("blue")} == {
            each.image for each in pictures("blue", 20)
        }


def test_a_backup_of_a_project_that_is_deleted_meanwhile_leaves_the_old_file(
    service, client, tmp_path
):
    client.projects.create("doomed")
    with Client(service.url, project="doomed") as doomed:
        doomed.learn(pictures("red", 20))
    (file := tmp_path / "backup.zip").write_bytes(b"the good one")
    with ThreadPoolExecutor() as pool, Gate(Moment, "pages") as gate:
        asked = pool.submit(dualnet, "backup", file, f"--url={service.url}", "--project=doomed")
        eventually(lambda: gate.calls)
        client.projects.delete("doomed")
        eventually(lambda: not list(service.settings.data_dir.glob("projects/*/originals/??/*")))
    assert (asked.result().returncode, file.read_bytes()) == (1, b"the good one")


def rewritten(pattern, change):
    """The stored backup, with the members that match changed. None leaves one out."""
    file = io.BytesIO()
    with zipfile.ZipFile(STORED) as old, zipfile.ZipFile(file, "w") as new:
        for name in old.namelist():
            data = change(old.read(name)) if re.search(pattern, name) else old.read(name)
            if data is not None:
                new.writestr(name, data)
    return file.getvalue()


def newer(manifest):
    return manifest.replace(b'"format": %d' % FORMAT, b'"format": %d' % (FORMAT + 1))


UNUSABLE = {
    "newer dualnet": lambda: rewritten(backup.MANIFEST, newer),
    "not a whole": lambda: STORED.read_bytes()[:-30],
    "0.json is damaged": lambda: rewritten("", bytes).replace(b'"records"', b'"recordz"'),
    "is damaged": lambda: rewritten("originals/", lambda data: data.replace(b"IDAT", b"idat")),
    "it has no model": lambda: rewritten("model/fast", lambda _: None),
    "checksum": lambda: rewritten("fast/.*safetensors", lambda data: data[:-1]),
    "0.json in .* is damaged": lambda: rewritten("samples/", lambda data: data[:-2]),
}


@pytest.mark.parametrize("cause", UNUSABLE)
def test_a_backup_that_cannot_be_used_is_explained_and_leaves_nothing(tmp_path, cause):
    file = tmp_path / "backup.zip"
    file.write_bytes(UNUSABLE[cause]())
    with pytest.raises(DualnetError, match=cause):
        restore_backup(file, Settings(data_dir=tmp_path / "new" / "home"))
    assert list(tmp_path.iterdir()) == [file]


def test_a_failed_restore_spares_what_was_there_and_empties_a_given_redis(
    tmp_path, redis, redis_url
):
    file, settings = tmp_path / "backup.zip", Settings(data_dir=tmp_path, redis_url=redis_url)
    file.write_bytes(rewritten("samples/", lambda data: data[:-2]))
    redis.set("another program's", 1)
    with pytest.raises(InputError, match="damaged"):
        restore_backup(file, settings)
    assert (list(tmp_path.iterdir()), redis.keys()) == ([file], [b"another program's"])
    shutil.copy(STORED, file)
    assert restore_backup(file, settings)[0] > 30


@pytest.mark.parametrize("hangs_up", [False, True])
def test_a_stop_after_an_interrupted_backup_is_quiet(tmp_path, monkeypatch, capfd, hangs_up):
    monkeypatch.setattr(server, "DRAIN_SECONDS", 1)
    monkeypatch.setattr(backup, "_versions", lambda settings: [settings.model_dir / "large"])
    with contextlib.ExitStack() as outer:
        with service_here(tmp_path) as service, contextlib.ExitStack() as inner:
            (tmp_path / "model" / "large").write_bytes(os.urandom(30 * 2**20))
            asking = httpx.stream("POST", f"{service.url}/backup", timeout=60)
            assert (inner if hangs_up else outer).enter_context(asking).is_success
        gc.collect()
        assert "Traceback" not in capfd.readouterr().err
    opened = [each.path for each in psutil.Process().open_files()]
    assert str(tmp_path / "model" / "large") not in opened
