"""A video as a data set."""

import io
import subprocess

import av
import numpy as np
import pytest
from PIL import Image

from dualnet.errors import InputError
from dualnet.sources import Hints, open_source, video
from dualnet_bench.camera.peers import FFMPEG
from tests.films import needs_ffmpeg, save_film, save_sparse_film, scene
from tests.support import COLOURS


@pytest.fixture
def film(tmp_path):
    colours = ["red"] * 20 + ["blue"] * 10 + ["red"] * 10 + ["green"] * 10
    return save_film(tmp_path / "yard: 1.mp4", list(map(scene, colours)), g="10")


def colours_in(source):
    images = (Image.open(io.BytesIO(item.read())) for item in source)
    means = [np.asarray(each).mean(axis=(0, 1)) for each in images]
    return [min(COLOURS, key=lambda name: np.abs(mean - COLOURS[name]).max()) for mean in means]


def test_only_frames_that_differ_in_the_region_are_taken(film):
    source = open_source(film, Hints(region=(0, 0, 0.5, 1), label="gate"))
    assert (colours_in(source), source.labels) == (["red", "blue", "green"], ["gate"] * 3)
    assert [item.metadata["seconds"] for item in source] == [0, 2, 4]
    assert len(open_source(film)) > 3


def test_a_long_video_is_thinned_over_all_its_length(tmp_path, monkeypatch):
    monkeypatch.setattr(video, "MOST_FRAMES", 8)
    frames = [Image.new("RGB", (32, 32), (at * 37 % 256, at * 91 % 256, at)) for at in range(250)]
    seconds = [it.metadata["seconds"] for it in open_source(save_film(tmp_path / "a.mkv", frames))]
    assert 4 <= len(seconds) <= 8
    assert (seconds[0], max(np.diff([*seconds, 25])) < 8) == (0, True)


@pytest.mark.parametrize(
    ("name", "flags", "region"),
    [
        ("camera.ts", ["-c", "copy", "-output_ts_offset", "5000"], (0, 0, 0.5, 1)),
        ("raw.h264", ["-c", "copy", "-bsf:v", "h264_mp4toannexb"], (0, 0, 0.5, 1)),
        ("recorder.264", ["-pix_fmt", "yuv420p", "-f", "h264"], (0, 0, 0.5, 1)),
        ("old.AVI", ["-c:v", "mjpeg", "-q:v", "2", "-metadata", b"title=T\xfcr"], (0, 0, 0.5, 1)),
        ("phone.mov", ["-c", "copy", "-metadata:s:v", "rotate=90"], (0, 0.5, 1, 1)),
    ],
)
@needs_ffmpeg
def test_videos_as_people_save_them_give_the_same_frames(film, name, flags, region):
    subprocess.run([*FFMPEG, "-i", film, *flags, film.with_name(name)], check=True)
    source = open_source(film.with_name(name), Hints(region=region))
    assert colours_in(source) == ["red", "blue", "green"]
    assert [item.metadata["seconds"] for item in source] == pytest.approx([0, 2, 4])


def first_frame(path):
    return np.asarray(Image.open(io.BytesIO(next(iter(open_source(path))).read())), int)


def patches():
    colours = [[(190, 60, 40), (120, 170, 230)], [(50, 130, 50), (128, 128, 128)]]
    return Image.fromarray(np.uint8(colours)).resize((96, 64), Image.Resampling.NEAREST)


@needs_ffmpeg
@pytest.mark.parametrize("degrees", [0, 90, 180, 270])
@pytest.mark.parametrize("flip", ["hflip", "vflip"])
def test_a_mirrored_video_is_shown_as_a_player_shows_it(tmp_path, degrees, flip):
    with av.open(path := tmp_path / "selfie.mov", "w") as file:
        stream = file.add_stream("libx264", rate=10, width=96, height=64)
        stream.set_display_rotation(degrees, **{flip: True})
        file.mux([*stream.encode(av.VideoFrame.from_image(patches())), *stream.encode()])
    subprocess.run([*FFMPEG, "-i", path, shown := tmp_path / "shown.png"], check=True)
    assert np.abs(first_frame(path) - Image.open(shown)).mean() < 5


@needs_ffmpeg
@pytest.mark.parametrize("curve", ["arib-std-b67", "smpte2084"])
def test_an_hdr_video_has_the_colours_of_its_scene(tmp_path, curve):
    patches().save(still := tmp_path / "still.png")
    scale = f"tin=iec61966-2-1:pin=bt709:min=gbr:rin=full:t={curve}:p=bt2020:m=bt2020nc:npl=203"
    flags = ["-vf", f"format=gbrp,zscale={scale}:r=limited,format=yuv420p10le", "-color_trc", curve]
    flags += ["-color_primaries", "bt2020", "-colorspace", "bt2020nc", "-c:v", "libx264"]
    subprocess.run([*FFMPEG, "-i", still, *flags, path := tmp_path / "hdr.mov"], check=True)
    assert np.abs(first_frame(path) - patches())[16::32, 24::48].max() <= 12


def test_a_frame_that_lasts_is_taken_however_soon_it_came(tmp_path):
    film = save_sparse_film(tmp_path / "a.mp4", {0: "red", 0.1: "blue", 9: "red", 9.1: "green"})
    assert colours_in(open_source(film, Hints(region=(0, 0, 0.5, 1)))) == ["red", "blue", "green"]


def test_what_cannot_be_read_says_why(film):
    film.with_name("cut.mp4").write_bytes(film.read_bytes()[:2000])
    with pytest.raises(InputError, match=r"Cannot read .*cut\.mp4 as a video"):
        open_source(film.with_name("cut.mp4"))
    with pytest.raises(InputError, match="takes only --label and --region"):
        open_source(film, Hints(split="train"))
    with pytest.raises(InputError, match="are for a video"):
        open_source(film.parent, Hints(label="gate"))
