"""How far back a new state is dated."""

import io
from types import SimpleNamespace

from PIL import Image

from dualnet.schemas import Prediction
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

    project = "default"

    def __init__(self):
        self.briefing = SimpleNamespace(pixel_range=None, side=None, revision="", drawn={})

    def predict(self, images):
        revision, fields = self.briefing.revision, {"novelty": None, "top": [], "model_version": ""}
        for image in images:
            red, _, blue = Image.open(io.BytesIO(image)).convert("RGB").getpixel((0, 0))
            label = "r" if red > blue and revision != "confused" else "b"
            yield Prediction(label=label, confidence=1, unknown=False, revision=revision, **fields)

    def note(self, *arguments):
        pass


def gate_states(tmp_path, monkeypatch, letters, confused_at=None, rate=1):
    """Each letter is a frame's colour, at `rate` frames a second."""
    (tmp_path / "yard.mp4").touch()
    (file := tmp_path / "cameras.toml").write_text(TWO_REGIONS)
    service, changes, recent = Service(), [], Recent(every=1)
    monkeypatch.setattr(camera, "Link", lambda *_: service)
    config = load_config(str(file), None, {}, project="default").cameras["yard"]
    watched = camera.Camera("yard", config, None, [SimpleNamespace(announce=changes.append)])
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
