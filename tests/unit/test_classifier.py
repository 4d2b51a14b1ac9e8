import pytest
import torch
from sklearn.datasets import load_digits
from torch.nn import functional as F

from dualnet.checkpoints import Checkpoints
from dualnet.hardware import Hardware
from dualnet.model.loading import load_backbone
from dualnet.schemas import Labeled, Query
from dualnet_fast.classifier import Classifier
from dualnet_fast.versions import ReadOutVersion
from tests.support import CPU, load_pictures, tiny

DIGITS = load_digits()
PIXELS = F.interpolate(torch.tensor(DIGITS.images[:, None] * 15), size=32, mode="bilinear")
PIXELS = PIXELS.byte().permute(0, 2, 3, 1).expand(-1, -1, -1, 3)
LEARNS = {"fast_backbone_rate": 3e-3, "fast_rate": 3e-3, "average_decay": 0.8, "flip": 0}
LEARNS |= {"crop_min": 0.9, "promotion_share": 1, "promotion_interval": 60}


def load_digit_pixels(ids):
    return PIXELS[[int(id) for id in ids]]


def digits(numbers):
    return [Labeled(str(number), str(DIGITS.target[number])) for number in numbers]


def make(load=load_pictures, hardware=CPU, **changes):
    recipe = tiny(**changes)
    return Classifier(load_backbone(recipe), recipe, hardware, load)


def settle(classifier):
    while classifier.work():
        pass


def colours(colour, count, task=None):
    return [Labeled(f"{colour}-{seed}", colour, task) for seed in range(count)]


def name(classifier, id, task=None):
    return classifier.predict(load_pictures([id]), [Query(task=task)])[0].label


def digit_accuracy(classifier):
    predictions = classifier.predict(PIXELS[-300:], [Query()] * 300)
    labels = map(str, DIGITS.target[-300:])
    return sum(each.label == label for each, label in zip(predictions, labels, strict=True)) / 300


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
    classifier.work()
    assert (classifier.serving.classes, classifier.serving.lag) == ({"red": 10}, 3)


def test_a_task_narrows_the_classes():
    classifier = make()
    classifier.record(colours("red", 3, "warm") + colours("blue", 3, "cold"))
    assert name(classifier, "red-99", "cold") == "blue"
    assert name(classifier, "red-99") == "red"


def test_a_better_candidate_is_promoted_with_the_labels_that_came_meanwhile():
    classifier = make(load_digit_pixels, **LEARNS)
    classifier.record(digits(range(600)))
    classifier.work()
    first, before = classifier.serving.version, digit_accuracy(classifier)
    for number in range(600, 900):
        classifier.record(digits([number]))
        classifier.work()
        if classifier.serving.promotions:
            break
    served = classifier.serving.version
    assert served.name.split("-")[1] != first.name.split("-")[1]
    assert served.table.rows.keys() == {str(id) for id in range(number + 1)}
    assert digit_accuracy(classifier) > before


def ruin(learner):
    for network in (learner.network, learner.average):
        network.backbone.stem[1].bias.data.fill_(-100)


def test_a_ruined_candidate_is_not_promoted(caplog):
    caplog.set_level("INFO")
    classifier = make(load_digit_pixels, promotion_interval=1, promotion_share=1)
    classifier.record(digits(range(300)))
    classifier.work()
    before = digit_accuracy(classifier)
    ruin(classifier.learner)
    for _ in range(30):
        classifier.work()
    assert "did not win" in caplog.text
    assert classifier.serving.promotions == 0
    assert digit_accuracy(classifier) == before


def test_the_untrained_network_wins_back_from_a_worse_version():
    classifier = make(load_digit_pixels, promotion_interval=1, promotion_share=1)
    untrained = classifier.serving.version.name
    ruin(classifier.learner)
    classifier.serving.version = ReadOutVersion(classifier.learner.average.copy(), number=2)
    classifier.record(digits(range(300)))
    while classifier.serving.promotions == 1:
        assert classifier.work()
    assert classifier.serving.version.name == untrained.replace("v1", "v3")


def test_too_few_rows_hold_no_trial(caplog):
    caplog.set_level("INFO")
    classifier = make(load_digit_pixels, **LEARNS | {"promotion_interval": 1})
    classifier.record(digits(range(20)))
    settle(classifier)
    assert classifier.learner.steps
    assert "Candidate" not in caplog.text


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_restored_classifier_goes_on_exactly_as_the_original(tmp_path, preset):
    original, restored = (
        make(load_digit_pixels, preset=preset),
        make(load_digit_pixels, preset=preset),
    )
    original.record(digits(range(150)), event=150)
    original.work()
    original.work()
    Checkpoints(tmp_path).save(original.state())
    restored.restore(Checkpoints(tmp_path).load())
    assert (restored.event, restored.serving.classes) == (150, original.serving.classes)
    versions = (each.serving.version for each in (original, restored))
    torch.testing.assert_close(*(each.score(each.embed(PIXELS[:9])).logits for each in versions))

    for classifier in (original, restored):
        classifier.learner.memory._random.seed(0)
        torch.manual_seed(0)
        classifier.work()
    assert restored.learner.loss == original.learner.loss
    for part in ("network", "average"):
        weights = (getattr(each.learner, part).learned() for each in (original, restored))
        torch.testing.assert_close(*weights)
