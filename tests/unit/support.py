"""A tiny classifier, and handwritten digits for it to learn."""

import torch
from sklearn.datasets import load_digits
from torch.nn import functional as F

from dualnet.engine.scheduler import Lane, Scheduler
from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.schemas import TrialScores
from dualnet.schemas.messages import Labeled
from dualnet_fast.classifier import Classifier, embedder_for
from tests.support import CPU, load_pictures, tiny

DIGITS = load_digits()
PIXELS = F.interpolate(torch.tensor(DIGITS.images[:, None] * 15), size=32, mode="bilinear")
PIXELS = PIXELS.byte().permute(0, 2, 3, 1).expand(-1, -1, -1, 3)
LEARNS = {"fast_backbone_rate": 3e-3, "fast_rate": 3e-3, "average_decay": 0.8, "flip": 0}
LEARNS |= {"crop_min": 0.9, "promotion_share": 1, "promotion_interval": 60}
SCORES = TrialScores(samples=0, accuracy=0, loss=0, previous_accuracy=0, previous_loss=0)


def load_digit_pixels(ids):
    return PIXELS[[int(id) for id in ids]]


def digits(numbers):
    return [Labeled(str(number), str(DIGITS.target[number])) for number in numbers]


def colours(colour, count, task=None):
    return [Labeled(f"{colour}-{seed}", colour, task) for seed in range(count)]


def make(load=load_pictures, hardware=CPU, **changes):
    """The changes are to the recipe, or name the classifier's other parts."""
    recipe = tiny(**{name: it for name, it in changes.items() if name in Recipe.model_fields})
    parts = {name: it for name, it in changes.items() if name not in Recipe.model_fields}
    network = DualNet(load_backbone(recipe), recipe, hardware)
    classifier = Classifier(network, recipe, embedder_for(recipe, load), **parts)
    Scheduler().add(*classifier.jobs)
    return classifier


def work(classifier):
    """Run the jobs that are due, and then one step of training. False means that it was idle."""
    scheduler = classifier.jobs[0].scheduler
    while scheduler.step(Lane.JOBS) or scheduler.step(Lane.TRAINING):
        pass
    return not classifier.train()


def settle(classifier):
    while work(classifier):
        pass


def finish(steps):
    for _ in steps:
        pass


def hold_trial(classifier):
    classifier.trainer.start_trial()
    while classifier.trainer.in_trial:
        work(classifier)
