"""When a state changes, and which frames are stored."""

import itertools
from datetime import datetime

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from dualnet.images.frames import Thumbnail
from dualnet.schemas import Defect, Prediction
from dualnet_camera.budget import Budget, Look
from dualnet_camera.states import ROUNDING, Hold, State

SEEDS = itertools.count()


def reported(frames, hold=2, every=1):
    """Each letter is a frame's class, at ten frames a second. Gives class, start and report."""
    rule, due, found = Hold(hold), 0, []
    for number, letter in enumerate(frames):
        if (at := number / 10) >= due - ROUNDING:
            if rule.see(State(letter, "class"), at):
                found.append((letter, rule.since, at))
            due = min(at + every, rule.due)
    return found


def answer(label="a", confidence=1, unknown=False, **more):
    fields = {"novelty": None, "top": [], "model_version": "v1"}
    return Prediction(label=label, confidence=confidence, unknown=unknown, **fields, **more)


def look(level, noise=0, **fields):
    levels = np.random.default_rng(next(SEEDS)).normal(level, noise, (64, 64, 3)).clip(0, 255)
    thumbnail = Thumbnail(Image.fromarray(levels.astype(np.uint8)))
    return Look(b"", thumbnail, answer(**fields), datetime.now())


def test_a_state_counts_when_it_has_held_and_not_before():
    assert reported("a" * 30 + "b" * 19 + "a" * 31 + "b" * 30) == [
        ("a", 0, 2),
        ("b", pytest.approx(8.5, abs=0.5), pytest.approx(10.5, abs=0.5)),
    ]
    assert reported("aab", hold=0, every=0.1) == [("a", 0, 0), ("b", 0.2, 0.2)]


@given(st.sets(st.integers(13, 150)), st.sampled_from([0.1, 0.5, 1, 5]))
def test_single_odd_frames_are_no_event(places, every):
    frames = ["b" if at % 2 == 0 and at // 2 in places else "a" for at in range(300)]
    assert [each[0] for each in reported(frames, every=every)] == ["a"]


@pytest.mark.parametrize("odd", range(31, 50))
def test_an_odd_frame_does_not_start_the_hold_again(odd):
    frames = list("a" * 30 + "b" * 40)
    frames[odd] = "a"
    assert reported(frames)[1] == ("b", 3, pytest.approx(5, abs=0.11))


def test_unknown_and_verdicts_are_states_that_no_class_can_pass_for():
    failed = Defect(score=2, verdict="fail", peak=None, box=None)
    assert State.of(answer(unknown=True, defect=failed)) == ("fail", "verdict")
    assert State.of(answer(unknown=True)) == State.of(answer(None)) == ("unknown", "unknown")
    assert State.of(answer("unknown")) == ("unknown", "class")


def test_a_day_of_a_still_scene_stores_one_frame():
    budget, noisy = Budget(120), [look(100, noise=4, confidence=0.5) for _ in range(20)]
    reasons = [budget.spend(noisy[at % 20], 60 * at, False) for at in range(24 * 60)]
    assert list(filter(None, reasons)) == ["doubtful"]


def test_doubt_lowers_the_bar_and_a_change_needs_none():
    budget = Budget(120)
    looks = [look(100), look(106), look(106, confidence=0.5), look(130), look(130)]
    reasons = [budget.spend(each, 0, each is looks[-1]) for each in looks]
    assert reasons == ["new", None, "doubtful", "new", "change"]


def test_a_busy_scene_keeps_to_the_budget_and_leaves_room_for_changes():
    budget, looks = Budget(10), [look(level) for level in range(0, 256, 12)]
    stored = [budget.spend(each, 180 * at, False) for at, each in enumerate(looks[:21])]
    assert 10 <= len(list(filter(None, stored))) <= 10 + 3
    assert [budget.spend(look(0), 3600, True) for _ in range(4)] == ["change"] * 2 + [None] * 2
    assert Budget(0).spend(look(0), 0, True) is None


def test_noise_is_no_change_of_picture_but_a_small_lamp_is():
    def frame(lamp):
        levels = np.random.default_rng(lamp).normal(100, 5, (1080, 1920, 3))
        levels[500:520, 900:920] += 80 * (lamp == 2)
        return Thumbnail(Image.fromarray(levels.astype(np.uint8)))

    assert [frame(0).differs(frame(lamp)) for lamp in (1, 2)] == [False, True]
