import base64
import io
from dataclasses import replace

import numpy as np
import onnxruntime
import pytest
import torch
from PIL import Image

from dualnet import Sample, load_model
from dualnet.files import state_file
from dualnet.images import open_stored, small_copy, to_pixels, within
from dualnet.schemas.messages import Changes, EvaluationSet, Labeled, Picture, Query
from dualnet.serving import changes, onnx
from dualnet_fast.index import bank_keeper
from dualnet_fast.monitoring import inspection
from dualnet_fast.monitoring.examiner import Examiner
from dualnet_fast.monitoring.review import ReviewQueue
from dualnet_fast.promotion.evaluator import Evaluator
from tests.gpu.pretend import pretend_gpu
from tests.parts import AT, flawed_parts, good_parts, part
from tests.support import CPU, save_timm
from tests.unit.model.test_backbones import save_dinov2
from tests.unit.support import make


class Line:
    """A classifier that inspects, and the images that it has been given."""

    def __init__(self, samples=(), hardware=CPU, **settings):
        self.stored = {}
        settings = {"good_classes": "good"} | settings
        self.classifier = make(self._load, hardware, images=self._images, **settings)
        self.teach(samples)

    @property
    def model(self):
        return self.classifier.model

    def teach(self, samples, removed=()):
        for each in samples:
            self.stored.setdefault(each.id, each.image)
        self.classifier.apply(
            Changes([Labeled(each.id, each.label) for each in samples], removed), 1
        )
        while (keeper := self.classifier.bank_keeper) and keeper.step():
            pass

    def ask(self, image, model=None, **query):
        return (model or self.model).predict([Picture(None, image)], [Query(**query)])[0].prediction

    def fork(self, **settings):
        other = Line(**settings)
        other.stored = dict(self.stored)
        other.classifier.restore(
            state_file.from_bytes(state_file.to_bytes(self.classifier.state()))
        )
        return other

    def _images(self, ids):
        return [self.stored[id] for id in ids]

    def _load(self, ids):
        return torch.from_numpy(to_pixels(self._images(ids), self.model.recipe.image_size))


@pytest.fixture(scope="module")
def taught():
    return Line(good_parts(20))


@pytest.fixture
def line(taught):
    return taught.fork()


def test_good_images_alone_find_a_flaw_and_its_place(line):
    assert [line.ask(part(seed)).defect.verdict for seed in range(100, 104)] == ["pass"] * 4
    defect = line.ask(part(100, "rust"), heatmap=True).defect
    assert (defect.verdict, defect.peak) == ("fail", pytest.approx(AT, abs=0.05))
    left, top, right, bottom = defect.box
    assert (left < AT[0] < right < left + 0.3, top < AT[1] < bottom < top + 0.3) == (True, True)
    heat = np.array(Image.open(io.BytesIO(base64.b64decode(defect.heatmap))))
    assert heat[round(AT[1] * len(heat)), round(AT[0] * len(heat))] > 128 > heat[200, 50]


def test_with_too_few_good_images_nothing_passes():
    line = Line()
    assert line.ask(part(100)).defect.verdict == "not_ready"
    line.teach(good_parts(5))
    assert line.ask(part(0)).defect.verdict == "not_ready"
    line.teach(good_parts(8))
    assert line.ask(part(0)).defect.verdict == "pass"
    line.teach([], removed=[f"good-{seed}" for seed in range(8)])
    assert line.ask(part(0)).defect.verdict == "not_ready"


def test_a_false_alarm_ends_with_its_label_and_returns_without_it(line):
    alarm = Sample(part(100, "rust"), "good", "alarm")
    line.teach([alarm])
    assert line.ask(alarm.image).defect.verdict == "pass"
    assert inspection.suspects(line.model, [])[0].id == "alarm"
    line.teach([], removed=["alarm"])
    assert line.ask(alarm.image).defect.verdict == "fail"
    line.teach([alarm])
    line.teach([alarm._replace(label="rust")])
    assert line.ask(alarm.image).defect.verdict == "fail"


def test_the_worst_place_names_the_type_under_its_newest_name(line):
    line.teach(flawed_parts("rust", 3) + flawed_parts("paint", 3))
    assert [line.ask(part(100, each)).label for each in ("rust", "paint", None)] == [
        *("rust", "paint", "good")
    ]
    line.teach([each._replace(label="stain") for each in flawed_parts("paint", 3)])
    assert [each.label for each in line.ask(part(100, "paint")).top] == ["stain", "rust"]


def test_a_region_leaves_the_rest_out_and_places_are_of_the_whole_image():
    line = Line(good_parts(8), region="0.5,0,1,0.5")
    assert line.ask(part(100, "rust", at=(0.2, 0.8))).defect.score < 1.1
    defect = line.ask(part(100, "rust")).defect
    assert (defect.verdict, defect.peak) == ("fail", pytest.approx(AT, abs=0.03))


def test_a_large_frame_is_tiled_and_its_smallest_flaw_is_found():
    size = 1000, 700
    line = Line(good_parts(6, size=size), smallest_defect=8)
    framed = line.model.inspector.view.frame(line.stored["good-0"], 16)
    assert len(framed.tiles) == 4
    defect = line.ask(part(100, "rust", size=size, flaw_side=8)).defect
    assert (defect.verdict, defect.peak) == ("fail", pytest.approx(AT, abs=0.03))


def test_images_are_inspected_in_no_more_detail_than_the_good_ones_have():
    line = Line()
    line.stored = {each.id: small_copy(each.image, 256) for each in good_parts(12)}
    line.teach(good_parts(12))
    assert line.model.inspector.view.size == (256, 256)
    assert [line.ask(part(seed)).defect.verdict for seed in range(100, 104)].count("fail") <= 1


def test_the_bank_and_the_scored_images_are_bounded(monkeypatch):
    monkeypatch.setattr(bank_keeper, "NEWEST_GOOD", 10)
    monkeypatch.setattr(bank_keeper, "OLDER_GOOD", 3)
    alarm = Sample(part(100, "paint"), "good", "alarm")
    line = Line([alarm, *good_parts(12)])
    line.teach(good_parts(12, start=12))
    inspector, newest = line.model.inspector, {f"good-{seed}" for seed in range(14, 24)}
    assert (len(inspector.bank.good), {*inspector.fit.usual} <= newest) == (13, True)
    assert [line.ask(part(100, it)).defect.verdict for it in ("rust", "paint")] == ["fail", "pass"]


def test_no_answer_calls_a_failed_part_good(line):
    answer = line.ask(part(100, "rust"))
    assert [(each.label, each.probability) for each in answer.top] == [("defect", 1)]


def test_quality_the_test_set_and_review_judge_the_inspector(line):
    line.teach(flawed_parts("rust", 2))
    quality = line.classifier.quality()
    assert (quality.inspection.recall, quality.per_class["rust"].recall, quality.count) == (
        1,
        1,
        22,
    )

    line.stored |= {"fine": part(100), "flawed": part(101, "paint"), "missed": part(102)}
    embedder = line.classifier.index.embedder
    examiner = Examiner(line._images, embedder.cache)
    tests = EvaluationSet(
        1, {"fine": ("good", None), "flawed": ("dent", None), "missed": ("rust", None)}
    )
    assert Evaluator(lambda: tests, embedder, examiner).misses(line.model, tests).tolist() == [
        0,
        0,
        1,
    ]

    queue = ReviewQueue(line.classifier.index, lambda ids: {id: id for id in ids}, examiner)
    first, second = queue.review({1: "flawed", 2: "fine"}, 2, 60).samples
    assert (first.id, first.prediction.defect.verdict, second.id) == ("flawed", "fail", "fine")
    exact = line.ask(line.stored["flawed"]).defect
    assert first.prediction.defect.score == pytest.approx(exact.score, rel=0.05)


def test_it_says_what_the_photos_cannot_support(line):
    described = inspection.describe(line.model)
    assert f"down to one in {described.parts + 1}" in described.advice[0]
    assert "cannot tell how many defects pass" in described.advice[1]


def test_parts_that_keep_failing_are_drift_until_the_bank_changes(line):
    drift, failed = line.classifier.index.monitor.drift, line.ask(part(100, "rust"))
    for _ in range(20):
        assert not line.classifier.quality().drift
        drift.see_part(line.model, failed)
    assert line.classifier.quality().drift
    line.teach(good_parts(1, start=30))
    assert not line.classifier.quality().drift


def test_a_new_aim_needs_no_new_look_and_a_pin_keeps_the_old_one(line):
    before = line.ask(part(100))
    line.classifier.pin("current")
    stricter = line.fork(false_alarm_rate=0.5)
    assert not stricter.classifier.bank_keeper.has_work()
    after = stricter.ask(part(100))
    assert (after.defect.score > before.defect.score, after.revision != before.revision) == (
        True,
        True,
    )
    assert stricter.ask(part(100), stricter.classifier.index.published.pinned) == before
    assert line.fork(good_classes="").ask(part(100)).defect is None
    assert line.fork(good_classes="other").ask(part(100)).defect.verdict == "not_ready"


def test_a_replica_follows_the_bank(line):
    old = line.model
    line.teach(flawed_parts("rust", 2))
    change = state_file.from_bytes(state_file.to_bytes(changes.between(old, line.model)))
    assert line.ask(part(100, "rust"), changes.applied(old, [change])) == line.ask(
        part(100, "rust")
    )
    assert changes.between(old, replace(old, inspector=None)) is None


@pytest.mark.parametrize("backbone", ["dinov2", "test_vit"])
def test_transformers_inspect_images_of_any_shape(tmp_path, backbone):
    save_dinov2(tmp_path, "Dinov2WithRegisters") if backbone == "dinov2" else save_timm(
        tmp_path, backbone
    )
    line = Line(good_parts(6, size=(500, 300)), backbone=str(tmp_path), image_size=112)
    for size in [(500, 300), (1, 900), (3, 2)]:
        assert line.ask(part(100, size=size), heatmap=True).defect.score >= 0


def test_it_mixes_no_devices():
    with pretend_gpu() as gpu:
        line = Line(good_parts(6) + flawed_parts("rust", 1), gpu)
        assert line.ask(part(100, "rust")).defect.verdict == "fail"


def test_the_export_gives_the_services_score_verdict_and_type(tmp_path):
    line = Line(good_parts(8) + flawed_parts("rust", 2), region="0.5,0,1,1", stored_side=392)
    onnx.write(line.model, tmp_path / "model.onnx")
    images = [part(100), part(100, "rust")]
    pixels = np.stack([open_stored(each, within(392)) for each in images])
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    labels, scores, verdicts, maps = session.run(
        ["label", "score", "verdict", "heatmap"], {"image": pixels}
    )
    assert (list(labels), list(verdicts)) == (["good", "rust"], ["pass", "fail"])
    assert scores == pytest.approx([line.ask(each).defect.score for each in images], rel=0.03)
    row, column = np.unravel_index(maps[1].argmax(), maps[1].shape)
    assert (column / maps.shape[2], row / maps.shape[1]) == pytest.approx((0.4, AT[1]), abs=0.1)

    local = load_model(tmp_path / "model.onnx")
    for image in images:
        ours, theirs = local.predict(image, heatmap=True), line.ask(image, heatmap=True)
        assert [each.label for each in ours.top] == [each.label for each in theirs.top]
        assert (ours.defect.verdict, ours.warning) == (theirs.defect.verdict, None)
        assert ours.defect.score == pytest.approx(theirs.defect.score, rel=0.03)
        assert ours.defect.heatmap
    assert ours.defect.box == pytest.approx(theirs.defect.box, abs=0.05)
    for size in [(200, 500), (900, 300)]:
        image = part(100, "rust", size=size)
        assert local.predict(image).defect.score == pytest.approx(
            line.ask(image).defect.score, rel=0.03
        )


def test_an_image_keeps_its_shape_in_the_service_and_in_the_export(tmp_path):
    save_dinov2(tmp_path)
    line = Line(good_parts(8), backbone=str(tmp_path), image_size=28)
    onnx.write(line.model, tmp_path / "model.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "model.onnx")
    for size, cells in {(200, 200): (28, 28), (100, 400): (56, 14), (450, 50): (9, 84)}.items():
        image = part(100, "rust", size=size)
        pixels = np.asarray(open_stored(image, lambda own: own))[None]
        [score], [heat] = session.run(["score", "heatmap"], {"image": pixels})
        assert heat.shape == cells
        assert score == pytest.approx(line.ask(image).defect.score, rel=0.03)
