"""Folders, and keeping up with a stream."""

import os
import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

from dualnet.errors import UnavailableError
from dualnet_camera.config import load_config
from dualnet_camera.feeds import feed_of
from dualnet_camera.feeds.folder import Folder
from dualnet_camera.feeds.stream import MOST_LAG_SECONDS, Pace, Stream
from tests.cameras import colour_of, photo
from tests.support import eventually


def polled(folder):
    folder.poll()
    return colour_of(folder)


@pytest.mark.parametrize("format", ["JPEG", "PNG", "BMP", "TIFF", "WEBP"])
def test_a_file_is_not_read_until_it_is_whole(tmp_path, format):
    (tmp_path / "a.jpg").write_bytes(photo("red"))
    folder, whole = Folder(tmp_path, every=1), photo("blue", format)
    for size in (0, 10, len(whole) // 2):
        (tmp_path / f"b.{format}").write_bytes(whole[:size])
        assert polled(folder) == "red"
    (tmp_path / f"b.{format}").write_bytes(whole)
    assert polled(folder) == "blue"


def test_a_jpeg_whose_size_was_set_first_is_not_whole(tmp_path):
    (tmp_path / "a.jpg").write_bytes(photo("red"))
    whole = photo("blue")
    (tmp_path / "b.jpg").write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))
    assert polled(Folder(tmp_path, every=1)) == "red"


def test_the_newest_file_is_the_last_to_arrive_wherever_it_lies(tmp_path):
    (first := tmp_path / "z.jpg").write_bytes(photo("red"))
    folder = Folder(tmp_path, every=1)
    assert polled(folder) == "red"
    (tmp_path / "2026-01-01").mkdir()
    (copy := tmp_path / "2026-01-01/a.JPG").write_bytes(photo("blue"))
    eventually(lambda: os.utime(copy, (0, 0)) or copy.stat().st_ctime > first.stat().st_ctime)
    for litter in (".b.jpg", "c.jpg.part"):
        (tmp_path / litter).write_bytes(photo("green"))
    assert polled(folder) == "blue"
    copy.unlink()
    assert polled(folder) == "blue"
    tmp_path.rename(tmp_path.with_name(f"{tmp_path.name}-gone"))
    with pytest.raises(UnavailableError, match="cannot be read"):
        polled(folder)


def test_files_that_never_stop_coming_are_still_read(tmp_path):
    folder = Folder(tmp_path, every=1)
    for colour in ("red", "blue", "green"):
        for number in range(9):
            (tmp_path / f"{time.time_ns()}-{number}.jpg").write_bytes(photo(colour))
        assert polled(folder) == colour


@pytest.mark.parametrize("is_restarted", [False, True])
@pytest.mark.parametrize(
    "handle",
    [
        lambda old: old.chmod(0o600),
        lambda old: os.link(old, old.with_name("backup.jpg")),
        lambda old: old.rename(old.parent / "archive/renamed.jpg"),
        lambda old: shutil.copy2(old, old.parent / "archive"),
    ],
)
def test_an_old_picture_that_a_backup_handles_is_not_new(tmp_path, handle, is_restarted):
    (tmp_path / "archive").mkdir()
    (old := tmp_path / "old.jpg").write_bytes(photo("red"))
    os.utime(old, (time.time() - 86400,) * 2)
    assert polled(folder := Folder(tmp_path, every=1)) == "red"
    (tmp_path / "new.jpg").write_bytes(photo("blue"))
    assert polled(folder) == "blue"
    handle(old)
    assert polled(Folder(tmp_path, every=1) if is_restarted else folder) == "blue"


def test_a_picture_that_is_only_touched_is_not_new(tmp_path):
    folder = Folder(tmp_path, every=1)
    for colour in ("red", "blue"):
        (tmp_path / f"{colour}.jpg").write_bytes(photo(colour))
        assert polled(folder) == colour
    (tmp_path / "red.jpg").touch()
    assert polled(folder) == "blue"


def test_one_file_that_is_overwritten_is_a_camera(tmp_path):
    (file := tmp_path / "snapshot.jpg").write_bytes(photo("red"))
    config = load_config(str(file), None, {}).cameras["snapshot"]
    assert not config.is_film
    feed = feed_of(config.source, 1, config.trust)
    for colour in ("red", "blue", "red"):
        file.write_bytes(photo(colour))
        (tmp_path / "other.jpg").write_bytes(photo("green"))
        assert polled(feed) == colour


def frame_at(at):
    return SimpleNamespace(at=at, image=lambda _=None: at)


def test_a_frame_lasts_until_the_next_unless_a_steady_stream_falls_silent():
    def after_silence(*gaps):
        stream, at = Stream(Path("/dev/video0"), 1), time.monotonic() - 8 - sum(gaps)
        for gap in gaps:
            stream.put(frame_at(at := at + gap))
        return stream.take(time.monotonic())[-1].image() == at

    assert after_silence(0)
    assert after_silence(0, 10, *[0.1] * 50)
    with pytest.raises(UnavailableError, match="sends no picture"):
        after_silence(*[0.1] * 50)


@pytest.mark.parametrize(("cost", "key_every"), [(0.01, 50), (0.1, 50), (0.1, 1), (0.3, 250)])
def test_a_slow_decoder_drops_frames_and_does_not_fall_behind(cost, key_every):
    pace, now, lags, last = Pace(), 0, [], -1
    for number in range(2500):
        now = max(now, number / 25)
        if pace.admits(now, number / 25, is_key := number % key_every == 0):
            assert is_key or number == last + 1
            now, last = now + cost, number
            lags.append(now - number / 25)
        pace.done(now)
    assert max(lags) <= MOST_LAG_SECONDS + 2 * cost
    assert len(lags) == 2500 if cost < 1 / 25 else len(lags) >= 2500 / max(key_every, 4)


@pytest.mark.parametrize("arrival", [lambda at: 5 * at, lambda at: 6 if 4 < at < 6 else at])
def test_a_wrong_clock_or_a_stall_of_the_network_costs_no_frame(arrival):
    pace, now = Pace(), 0
    for number in range(250):
        now = max(now, arrival(number / 25))
        assert pace.admits(now, number / 25, is_key=not number)
        pace.done(now := now + 0.01)
