import pytest
import torch

from tests.unit.support import LEARNS, digits, load_digit_pixels, make, settle


@pytest.fixture(scope="package")
def good_weights():
    torch.manual_seed(0)
    teacher = make(load_digit_pixels, serving="latest", **LEARNS)
    teacher.record(digits(range(500, 1000)))
    settle(teacher)
    return teacher.learner.average.feature_weights()
