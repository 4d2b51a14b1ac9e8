import torch
from sklearn.linear_model import RidgeClassifier
from torch.nn import functional as F

from dualnet.model.loading import load_backbone
from dualnet_slow import distillation
from dualnet_slow.distillation import Distillation, Target
from dualnet_slow.learner import SlowLearner
from tests.support import CPU, tiny
from tests.unit.support import DIGITS, PIXELS

TEACHER = F.one_hot(torch.tensor(DIGITS.target)).half()


def targets(numbers):
    return {at: Target(str(number), TEACHER[number]) for at, number in enumerate(numbers)}


def test_the_loss_is_low_only_for_features_that_tell_the_teachers():
    def loss(features):
        pull = Distillation()
        assert pull.loss(features[:200].repeat(2, 1), targets(range(200))) is None
        return pull.loss(features[100:140].repeat(2, 1), targets(range(100, 140)))

    assert loss(TEACHER.float() @ torch.randn(10, 300)) < 0.05
    assert loss(torch.randn(200, 300)) > 0.8  # Though a fit to these very images would be exact.


def test_it_keeps_the_latest_images_and_outlives_an_overflow(monkeypatch):
    monkeypatch.setattr(distillation, "MOST_IMAGES", 50)
    pull = Distillation()
    pull.loss(torch.full((120, 8), torch.inf), targets(range(60)))
    assert list(pull._pairs) == list(map(str, range(10, 60)))
    assert pull.loss(torch.randn(4, 8), targets([60, 61])).isfinite()


def test_what_the_teacher_sees_reaches_images_that_it_has_not_seen():
    def accuracy(is_taught):
        recipe = tiny(slow_rate=3e-3, flip=0, crop_min=0.9, neighbour_weight=0)
        learner = SlowLearner(load_backbone(recipe), recipe, CPU)
        for _ in range(60):
            drawn = torch.randperm(500)[:32].tolist()
            learner.step(PIXELS[drawn], targets=targets(drawn) if is_taught else {})
        with torch.no_grad():
            features = F.normalize(learner.backbone.eval().features(CPU.images(PIXELS[500:900])))
        readout = RidgeClassifier(0.1).fit(features[:50], DIGITS.target[500:550])
        return readout.score(features[50:], DIGITS.target[550:900])

    assert accuracy(is_taught=True) > accuracy(is_taught=False) + 0.05
