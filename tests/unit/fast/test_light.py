"""The drift flag's eye for the light."""

import random

import pytest
import torch

from dualnet.schemas.messages import Labeled
from dualnet.serving.labels import Entry, Labels
from dualnet_fast.monitoring.light import WINDOW, Light

DAY = {"open": 120, "shut": 60}


def labelled(count, light=1.0, to=Labels()):  # noqa: B008
    names = {f"{it} {level * light:.0f} {n}": it for it, level in DAY.items() for n in range(count)}
    images = {id: Labeled(id, it, stored_at="1.5").image for id, it in names.items()}
    return to.changed({id: Entry(it, None, False, False, images[id]) for id, it in names.items()})


def load(ids):
    """As in the store, only a sample's id finds its image. Anything else is grey."""
    levels = [128 if "\n" in id else int(id.split()[1]) for id in ids]
    return torch.tensor(levels).view(-1, 1, 1, 1)


def judged(labels, lights, label="shut"):
    light, changes = Light(), []
    for each in lights:
        light.see(label, DAY[label] * each / 255)
        light.judge(labels, load)
        changes.append(light.change)
    return changes


@pytest.mark.parametrize("count", [3, 500])
def test_a_slow_fade_is_noticed_by_half_the_light_and_a_flicker_never(count):
    labels, chance = labelled(count), random.Random(0)
    assert judged(labels, [1 - step / 200 for step in range(101)])[-1] == "darker"
    flicker = [0.1 if chance.random() < 0.1 else chance.gauss(1, 0.08) for _ in range(1000)]
    assert set(judged(labels, flicker)) == {None}


def test_each_class_has_a_light_of_its_own():
    assert judged(labelled(20), [0.5] * WINDOW, "open")[-1] == "darker"
    assert judged(labelled(20), [2] * WINDOW, "shut")[-1] == "brighter"


def test_a_few_labels_in_the_new_light_end_it():
    assert judged(labelled(2, 0.5, to=labelled(500)), [0.5] * WINDOW)[-1] is None


def test_the_few_inputs_of_a_still_scene_that_fades_are_enough():
    assert judged(labelled(20), [1 - step / 26 for step in range(14)])[-1] == "darker"
