"""What to label next, which labels are wrong, and why an image got its answer."""

import random

import pytest
import torch
from torch.nn import functional as F

from dualnet.errors import ConflictError
from dualnet.schemas.messages import Query
from dualnet_fast.monitoring.review import ReviewQueue, choose
from dualnet_fast.monitoring.suspects import rank_suspects
from tests.support import load_pictures
from tests.unit.support import colours, digits, load_digit_pixels, make, work


def unlabelled(**counts):
    ids = (f"{colour}-{1000 + seed}" for colour, count in counts.items() for seed in range(count))
    return dict(enumerate(ids))


def review(classifier, pool, limit, wait=60):
    return ReviewQueue(classifier.index, lambda ids: {id: id for id in ids}).review(
        pool, limit, wait
    )


def colours_in(queue):
    return sorted(each.id.partition("-")[0] for each in queue.samples)


def test_with_no_labels_the_picks_are_varied():
    queue = review(make(), unlabelled(red=60, green=6, blue=6), limit=3)
    assert colours_in(queue) == ["blue", "green", "red"]


def test_unknown_kinds_come_before_known_ones():
    classifier = make()
    classifier.record(colours("red", 30) + colours("blue", 30))
    work(classifier)
    queue = review(classifier, unlabelled(red=40, blue=40, green=20, grey=3), limit=2)
    assert colours_in(queue) == ["green", "grey"]
    assert all(each.prediction.unknown for each in queue.samples)
    assert (queue.considered, queue.waiting) == (103, 0)


def test_near_duplicates_of_a_pick_come_last():
    distinct = F.normalize(torch.randn(10, 16))
    frames = F.normalize(distinct[0] + 1e-3 * torch.randn(100, 16))
    picks = choose(torch.cat([distinct[1:], frames]), None, count=12, repeat_distance=0.05)
    assert set(range(9)) < set(picks[:10])
    assert len(set(picks)) == 12


def test_a_large_pool_is_bounded_and_a_hasty_answer_says_what_it_lacks():
    queue = review(make(review_pool=100), unlabelled(red=300), limit=5, wait=0)
    assert queue.considered + queue.waiting == 100
    assert min(queue.considered, queue.waiting) > 0


def test_flipped_labels_head_the_suspects():
    samples, chance = digits(range(600)), random.Random(0)
    wrong = {
        each.id: each._replace(label=str((int(each.label) + chance.randrange(1, 10)) % 10))
        for each in chance.sample(samples, 30)
    }
    classifier = make(load_digit_pixels)
    classifier.record([wrong.get(each.id, each) for each in samples])
    work(classifier)
    found = [each for each in rank_suspects(classifier.model)[:60] if each.id in wrong]
    assert len(found) >= 24
    assert sum(each.suggested == samples[int(each.id)].label for each in found) >= 20


def test_an_explanation_names_the_most_similar_samples():
    classifier = make()
    classifier.record(colours("red", 3) + colours("blue", 3))
    explained, plain = classifier.predict(load_pictures(["red-1"] * 2), [Query(similar=4), Query()])
    assert [each.label for each in explained.similar] == ["red", "red", "red", "blue"]
    assert explained.similar[0].id == "red-1"
    assert explained.similar[0].similarity == pytest.approx(1, abs=1e-3)
    assert plain.similar is None


def test_without_a_read_out_the_refusal_names_the_setting():
    with pytest.raises(ConflictError, match="serving = latest"):
        rank_suspects(make(preset="paper").model)
