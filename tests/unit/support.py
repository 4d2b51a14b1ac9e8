"""A tiny classifier, and handwritten digits for it to learn."""

import torch
from sklearn.datasets import load_digits
from torch.nn import functional as F

from dualnet.model.loading import load_backbone
from dualnet.schemas import Labeled
from dualnet_fast.classifier import Classifier
from tests.support import CPU, load_pictures, tiny

DIGITS = load_digits()
PIXELS = F.interpolate(torch.tensor(DIGITS.images[:, None] * 15), size=32, mode="bilinear")
PIXELS = PIXELS.byte().permute(0, 2, 3, 1).expand(-1, -1, -1, 3)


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
