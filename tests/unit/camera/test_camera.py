"""When a camera announces a state, and how far back it dates it."""

import io
import time
from types import SimpleNamespace

from PIL import Image

from dualnet.schemas import Defect, Prediction
from dualnet_camera import camera
from dualnet_camera.config import load_config
from dualnet_camera.feeds.feed import Recent
from dualnet_camera.states import ROUNDING

COLOURS = {"r": "red", "b": "blue", "d": "#0000d0"}
TWO_REGIONS = """
[cameras.yard]
source = "yard.mp4"
budget = 0
regions.gate.box = [0, 0, 0.5, 1]
regions.bins = { box = [0.5, 0, 1, 1], hold = 30 }
"""


class Service:
    """In place of the link. It names an image's colour, unless its revision is `confused`."""

    project, classes, is_counted = "default", None, False

    def __init__(self):
        self.briefing = SimpleNamespace(pixel_range=None, side=None, revision="", drawn={})

    def predict(self, images):
        self.meanwhile()
        revision, fields = self.briefing.revision, {"novelty": None, "top": [], "model_version": ""}
        for image in images:
            pixels = Image.open(io.BytesIO(image)).convert("RGB")
            red, _, blue = pixels.getpixel((0, 0))
            label = "r" if red > blue and revision != "confused" else "b"
            if revision == "inspecting":
                verdict = "pass" if len(pixels.getcolors()) == 1 else "fail"
                fields["defect"] = Defect(score=1, verdict=verdict, peak=None, box=None)
            yield Prediction(label=label, confidence=1, unknown=False, revision=revision, **fields)

    def meanwhile(self):
        pass

    def note(self, *arguments):
        pass


def gate_states(tmp_path, monkeypatch, letters, confused_at=None, rate=1):
    """Each letter is a frame's colour, at `rate` frames a second."""
    (tmp_path / "yard.mp4").touch()
    (file := tmp_path / "cameras.toml").write_text(TWO_REGIONS)
    service, changes, recent = Service(), [], Recent(every=1)
    monkeypatch.setattr(camera, "Link", lambda *_: service)
    config = load_config(str(file), None, {}, project="default").cameras["yard"]
    output = SimpleNamespace(announce=changes.append, sum_up=lambda *_: None)
    watched = camera.Camera("yard", config, None, [output])
    for at, letter in enumerate(letters):
        service.briefing.revision = "confused" if at == confused_at else ""
        image = Image.new("RGB", (64, 32), COLOURS[letter])
        recent.add(SimpleNamespace(at=at / rate, image=lambda _, image=image: image))
        if at / rate >= watched.due - ROUNDING:
            watched.look(recent.take())
    return [(each.label, each.at) for each in changes if each.region == "gate"]


def test_a_lamp_that_blinks_before_a_slow_camera_is_no_change(tmp_path, monkeypatch):
    letters = "rrrrr" + "br" * 6 + "bbb"
    assert gate_states(tmp_path, monkeypatch, letters) == [("r", 0), ("b", 17)]


def test_a_new_answer_to_a_still_picture_has_to_hold_too(tmp_path, monkeypatch):
    assert gate_states(tmp_path, monkeypatch, "r" * 15, confused_at=8) == [("r", 0)]


def test_a_change_is_dated_from_its_first_rough_frame(tmp_path, monkeypatch):
    letters = "r" * 17 + "ddd" + "b" * 12
    assert gate_states(tmp_path, monkeypatch, letters, rate=4) == [("r", 0), ("b", 4.25)]


def live_camera(tmp_path, monkeypatch, **flags):
    service, changes = Service(), []
    monkeypatch.setattr(camera, "Link", lambda *_: service)
    config = load_config(str(tmp_path), "yard", {}, budget=0, **flags).cameras["yard"]
    output = SimpleNamespace(announce=lambda it: changes.append(it.label), sum_up=lambda *_: None)
    watched = camera.Camera("yard", config, None, [output])
    return service, watched, changes


def show(watched, image):
    watched.look([SimpleNamespace(at=time.monotonic(), image=lambda _: image)])


def test_states_go_offline_while_an_answer_is_late_and_that_answer_is_not_told(
    tmp_path, monkeypatch
):
    def busy():
        assert (watched.expire(), changes) == (False, ["r"])
        monkeypatch.setattr(camera, "time", SimpleNamespace(monotonic=lambda: time.monotonic() + 4))
        assert (watched.expire(), changes) == (True, ["r", "offline"])

    service, watched, changes = live_camera(tmp_path, monkeypatch, hold=0)
    show(watched, red := Image.new("RGB", (64, 32), "red"))
    service.meanwhile = busy
    show(watched, Image.new("RGB", (64, 32), "blue"))
    del service.meanwhile
    show(watched, red)
    assert changes == ["r", "offline", "r"]


def test_a_fine_flaw_fails_at_once_whatever_the_part_before_got(tmp_path, monkeypatch):
    service, watched, changes = live_camera(tmp_path, monkeypatch, hold=60)
    service.briefing.revision = "inspecting"
    show(watched, part := Image.new("RGB", (64, 64), (200, 0, 0)))
    part.putpixel((9, 9), (150, 0, 0))
    show(watched, part)
    assert changes == ["fail"]
