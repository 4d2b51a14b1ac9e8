import pytest
import torch

from dualnet.files.checkpoints import Checkpoints
from dualnet.runtime.hardware import Hardware
from dualnet.schemas.messages import Labeled, Query
from tests.support import CPU, load_pictures
from tests.unit.support import PIXELS, colours, digits, load_digit_pixels, make, settle, work


def name(classifier, id, task=None):
    return classifier.predict(load_pictures([id]), [Query(task=task)])[0].label


@pytest.mark.parametrize("bf16", [False, True])
@pytest.mark.parametrize("preset", ["default", "paper"])
def test_one_label_is_enough_and_old_classes_stay(preset, bf16):
    classifier = make(preset=preset, hardware=Hardware(CPU.device, bf16))
    assert name(classifier, "red-99") is None
    classifier.record(colours("red", 1))
    settle(classifier)
    assert name(classifier, "red-99") == "red"
    for colour in ("red", "green", "blue"):
        classifier.record(colours(colour, 60))
        settle(classifier)
    assert [name(classifier, f"{c}-99") for c in ("red", "green", "blue")] == [
        "red",
        "green",
        "blue",
    ]


def test_the_trained_head_reflects_a_label_only_after_its_step():
    classifier = make(preset="paper")
    classifier.record(colours("red", 10) + colours("blue", 3))
    work(classifier)
    now = classifier.index.published
    assert (now.classes, len(now.untaught)) == ({"red": 10}, 3)


def test_a_correction_during_a_step_is_not_lost():
    def load(ids):
        if corrections and classifier.learner.backlog:
            classifier.record([corrections.pop()])
        return load_pictures(ids)

    classifier, corrections = make(load), [Labeled("red-0", "blue")]
    classifier.record(colours("red", 1))
    settle(classifier)
    assert [example.label for example in classifier.learner.memory] == ["blue"]


def test_a_task_narrows_the_classes():
    classifier = make()
    classifier.record(colours("red", 3, "warm") + colours("blue", 3, "cold"))
    assert name(classifier, "red-99", "cold") == "blue"
    assert name(classifier, "red-99") == "red"


def test_each_task_has_a_head_so_two_may_disagree():
    classifier = make(preset="paper", task_aware=True)
    for task, names, start in [("one", "ab", 0), ("two", "ba", 100)]:
        classifier.record(
            [
                Labeled(f"{colour}-{seed}", label, task)
                for seed in range(start, start + 80)
                for colour, label in zip(("red", "blue"), names, strict=True)
            ]
        )
        settle(classifier)
    answers = [name(classifier, f"{c}-999", t) for t in ("one", "two") for c in ("red", "blue")]
    assert answers == ["a", "b", "b", "a"]
    [anywhere] = classifier.predict(load_pictures(["red-999"]), [Query()])
    assert sorted(each.label for each in anywhere.top) == ["a", "b"]


def test_a_single_class_tells_its_own_from_strangers():
    classifier = make()
    classifier.record(colours("red", 30))
    work(classifier)
    own, stranger = classifier.predict(load_pictures(["red-99", "blue-99"]), [Query()] * 2)
    assert (own.label, own.unknown, stranger.label, stranger.unknown) == ("red", False, "red", True)
    assert own.novelty < 1 < stranger.novelty


def test_a_flood_of_frames_counts_for_little():
    classifier = make(
        lambda ids: PIXELS[[int(id.partition("/")[0]) for id in ids]], repeat_distance=0.01
    )
    classifier.record(digits(range(100)))
    for frame in range(50):
        classifier.record([Labeled(f"0/{frame}", "0")])
    rows = classifier.model.read_out.table.rows
    repeats = {id for id, row in rows.items() if row.repeat}
    assert {f"0/{at}" for at in range(9, 50)} <= repeats <= {f"0/{at}" for at in range(50)}


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_restored_classifier_goes_on_exactly_as_the_original(tmp_path, preset):
    original, restored = (
        make(load_digit_pixels, preset=preset),
        make(load_digit_pixels, preset=preset),
    )
    original.record(digits(range(150)), event=150)
    work(original)
    work(original)
    Checkpoints(tmp_path).save(original.state())
    restored.restore(Checkpoints(tmp_path).load())
    assert (restored.event, restored.index.published.classes) == (
        150,
        original.index.published.classes,
    )
    assert restored.model.revision == original.model.revision
    models = (each.model for each in (original, restored))
    torch.testing.assert_close(
        *(each.score(each.encoder.embed(PIXELS[:9])).logits for each in models)
    )

    for classifier in (original, restored):
        torch.manual_seed(0)
        work(classifier)
    assert restored.learner.loss == original.learner.loss
    for part in ("network", "average"):
        weights = (getattr(each.learner, part).learned() for each in (original, restored))
        torch.testing.assert_close(*weights)
