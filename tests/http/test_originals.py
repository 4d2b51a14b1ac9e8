"""What people send is kept as it came, until they delete it."""

import io
import stat

import numpy as np
import pytest
from PIL import Image

from dualnet import Client, Sample
from dualnet.errors import ServiceError
from dualnet.files.originals import Room
from dualnet_cli.launch.data_folder import sole_use
from tests.http.support import client_here
from tests.parts import good_parts, part
from tests.support import encode, eventually, picture


def photo(seed, note="a secret place"):
    exif = Image.Exif()
    exif[0x010E] = f"{note} {seed}"
    pixels = np.random.default_rng(seed).integers(0, 256, (300, 400, 3), np.uint8)
    return encode(pixels, "JPEG", exif=exif)


def holds(folder, content):
    def has_it(path):
        try:
            return path.is_file() and content in path.read_bytes()
        except FileNotFoundError:
            return False

    return any(map(has_it, folder.rglob("*")))


def test_the_original_comes_back_whole_and_its_small_copy_has_no_metadata(client, http):
    client.learn(Sample(file := photo(0), id="a/original"))
    assert client.original("a/original") == file
    assert http.get("/samples/a%2Foriginal/original").headers["content-type"] == "image/jpeg"
    assert b"secret" not in (small := client.image("a/original"))
    assert Image.open(io.BytesIO(small)).width < 400
    assert client.sample("a/original").id == "a/original"


def test_deleting_a_sample_a_class_the_tests_or_a_project_removes_the_bytes(service, client):
    folder, files = service.settings.data_dir, [photo(seed) for seed in range(1, 5)]
    client.learn([Sample(files[0], "kept", "lone"), Sample(files[1], "doomed")])
    client.add_tests(files[2], "kept")
    client.projects.create("doomed")
    with Client(service.url, project="doomed") as other:
        other.learn(files[3], "any")
        other.wait()
    client.wait()
    shown = client.image("lone")
    deletions = [
        lambda: client.delete("lone"),
        lambda: client.delete_class("doomed"),
        client.clear_tests,
        lambda: client.projects.delete("doomed"),
    ]
    for file, delete in zip(files, deletions, strict=True):
        assert holds(folder, file[-500:])
        delete()
        eventually(lambda file=file: not holds(folder, file[-500:]))
    assert not holds(folder, shown[-500:])


def test_without_originals_only_a_small_copy_reaches_the_disk(tmp_path):
    with client_here(tmp_path, keep_originals=False) as client:
        [result] = client.learn(photo(0), "noise").results
        client.wait()
        assert client.original(result.id) == client.image(result.id)
        assert client.learn(photo(0), "noise").accepted == 0
        assert not holds(tmp_path, b"secret place")


def test_inspection_that_is_turned_on_later_sees_the_full_detail(service, client):
    size, on = (1000, 700), {"good_classes": "good", "smallest_defect": 8}
    client.projects.create("line")
    with Client(service.url, project="line") as line:
        for each in good_parts(6, size=size):
            line.learn(each)
        line.wait()
        line.change_settings(**on)
        line.wait()
        flawed = line.predict(part(100, "rust", size=size, flaw_side=8))
        assert (flawed.defect.verdict, line.status().inspection.side > 600) == ("fail", True)
    client.projects.delete("line")


def test_near_the_end_of_the_disk_it_warns_and_at_it_refuses(http, client, monkeypatch):
    monkeypatch.setattr(Room, "at", lambda folder: Room(free=4 * 10**9, reserve=2 * 10**9))
    assert client.learn(picture("grey", 1)).accepted == 1
    assert "no image is stored below 2000 MB" in str(client.status().warnings)
    monkeypatch.setattr(Room, "at", lambda folder: Room(free=2 * 10**9, reserve=2 * 10**9))
    refusal = http.post("/stream", content=picture("grey", 2))
    assert (refusal.status_code, "Make room" in refusal.text) == (503, True)


def test_at_the_bound_a_sample_is_refused_and_a_set_bound_says_what_it_dropped(service, client):
    client.projects.create("small", max_samples=3, max_unlabeled=2)
    with Client(service.url, project="small") as small:
        assert small.learn([picture("grey", seed) for seed in range(3)]).dropped == 1
        small.learn(picture("red"), "red")
        assert "rejects new ones at 3. Raise max_samples" in str(small.status().warnings)
        with pytest.raises(ServiceError, match="raise max_samples"):
            small.learn(picture("blue"), "blue")
    client.projects.delete("small")


def test_the_data_folder_and_all_that_is_written_in_it_are_private(tmp_path):
    tmp_path.chmod(0o755)
    with sole_use(tmp_path):
        (tmp_path / "log").touch()
    modes = [stat.S_IMODE(each.stat().st_mode) for each in (tmp_path, tmp_path / "log")]
    assert modes == [0o700, 0o600]
