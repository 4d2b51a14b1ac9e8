"""The inspector's arithmetic, with no network."""

import numpy as np
import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch.nn import functional as F

from dualnet.client.defects import auroc
from dualnet.errors import SetupError
from dualnet.inspection.bank import Bank
from dualnet.inspection.distances import edge_weights
from dualnet.inspection.fit import Scale, fit
from dualnet.inspection.patches import Look
from dualnet.inspection.thresholds import Aim, for_false_alarms
from dualnet.inspection.view import Grid
from dualnet.settings import load_settings
from tests.support import CPU

WIDTH = 64
NORMAL, FLAW = torch.eye(WIDTH)[:2]


def look(is_flawed=False):
    patches = NORMAL + 0.05 * torch.randn(8, 8, WIDTH)
    patches[3, 2:6] += 2 * is_flawed * FLAW + is_flawed * 0.1 * torch.randn(4, WIDTH)
    return Look(F.normalize(patches, dim=2), F.normalize(NORMAL + 0.05 * torch.randn(WIDTH), dim=0))


def bank_of(looks):
    bank = Bank(CPU)
    for at, each in 2 * list(enumerate(looks)):
        bank = bank.changed({str(at): bank.examined(str(at), str(at), "good", True, each)})
    return bank


def test_a_flawed_image_among_the_good_hides_no_flaw_and_sets_no_threshold():
    flaws = look(True).patches[3, 2:6]
    clean, spoiled = (bank_of([look(at < count) for at in range(40)]) for count in (0, 1))
    assert spoiled.rows.distances(flaws).amin(dim=1).max() < 0.3
    before, after = (it.rows.vote(it.rows.distances(flaws)) for it in (clean, spoiled))
    assert after.min() > 0.9 * before.min()
    assert (fit(clean).odd, fit(spoiled).odd, len(fit(spoiled).usual)) == ([], ["0"], 39)


def test_shots_of_one_part_count_once_even_if_their_whole_images_differ():
    parts = [look() for _ in range(6)]
    shots = [
        Look(F.normalize(it.patches + 0.02 * torch.randn(8, 8, WIDTH), dim=2), look().whole)
        for it in parts
        for _ in range(5)
    ]
    once, often = fit(bank_of(parts)), fit(bank_of(shots))
    assert len(often.usual) == 6
    assert np.median([*often.good.values()]) > 0.95 * np.median([*once.good.values()])


def test_photos_that_only_may_show_one_part_raise_the_threshold_and_not_the_limit_of_a_pass():
    def shot(part, noise):
        patches = F.normalize(part.patches + noise * torch.randn(8, 8, WIDTH), dim=2)
        return Look(patches, F.normalize(part.whole + 0.025 * torch.randn(WIDTH), dim=0))

    parts, noises = [look() for _ in range(6)], [0.02, 0.02, 0.02, 0.02, 0.07]
    fitted = fit(bank_of([shot(part, noise) for part in parts for noise in noises]))
    assert len(fitted.usual) == 6 < len(fitted.familiar)
    assert min(fitted.good[id] for id in fitted.usual) > np.median(fitted.familiar)


def test_a_whole_edge_counts_for_less_and_a_flaw_at_the_edge_does_not():
    apart = torch.ones(2, 12, 12)
    apart[0, 0], apart[1, 0, :2] = 3, 3
    assert (apart * edge_weights(apart)).amax(dim=(1, 2)).tolist() == [1, 3]


def test_a_flaw_counts_fully_on_a_rim_that_is_a_little_more_distant_than_the_face():
    apart = torch.ones(1, 12, 12)
    apart[0, 0] = 1.25
    apart[0, 0, 5] = 2
    assert (apart * edge_weights(apart)).max() == 2


def test_the_whole_image_counts_only_where_good_parts_look_alike():
    fitted = fit(bank_of([look() for _ in range(8)]))._replace(patch=Scale(0.1, 0.01))

    def severity(usual):
        among = fitted._replace(whole=Scale(usual, 0.1 * usual))
        return among.severity(torch.full((1, 64), 0.1), torch.tensor(1.3 * usual)).item()

    assert severity(0.1) > 0.12
    assert severity(0.5) == pytest.approx(0.1)


def test_near_duplicates_do_not_vouch_for_each_other():
    looks = [look() for _ in range(20)]
    once, thrice = (np.median([*fit(bank_of(times * looks)).good.values()]) for times in (1, 3))
    assert thrice == pytest.approx(once, rel=0.1)


@pytest.mark.parametrize(("count", "rate"), [(100, 0.05), (100, 0.002), (10, 0.2), (10, 0.03)])
def test_the_share_of_false_alarms_is_near_the_aim(count, rate):
    draws = np.random.default_rng(0).lognormal(0, 0.25, (400, count + 500))
    found = np.mean([each[count:] > for_false_alarms(each[:count], rate) for each in draws])
    assert 0.5 * rate < found < 2 * rate


def test_recall_and_costs_set_the_threshold_once_there_are_examples():
    good, defective = np.linspace(1, 2, 99).tolist(), np.linspace(1.5, 3.5, 19).tolist()
    for_recall, cautious, lenient = (
        Aim(0.05, *it, 0) for it in [(0.9, None), (None, 9), (None, 0.1)]
    )
    assert for_recall.threshold(good, defective[:4]) == (
        pytest.approx(good[-5]),
        "false_alarm_rate",
    )
    assert for_recall.threshold(good, defective) == (
        pytest.approx(defective[1], rel=0.01),
        "target_recall",
    )
    assert cautious.threshold(good, defective)[0] < 1.5 < 2 < lenient.threshold(good, defective)[0]


def test_a_given_band_around_the_threshold_is_for_review():
    band = Aim(0.05, None, None, 0.1).band([0.5])
    assert list(map(band.verdict, [0.89, 0.91, 1.09, 1.11])) == ["pass", "review", "review", "fail"]


def test_by_default_only_what_looks_like_most_good_parts_passes():
    band = Aim(0.02, None, None, None).band(np.linspace(0.01, 0.99, 99).tolist())
    assert list(map(band.verdict, [0.84, 0.86, 1, 1.01])) == ["pass", "review", "review", "fail"]


def test_tiles_join_again_and_keep_the_aspect_ratio():
    grid = Grid.over(4000, 3000, 14, 1212)
    assert (grid.down, grid.across, grid.size(14)) == (3, 4, (1400, 1050))
    images = torch.rand(2, 6, 8, 1)
    assert torch.equal(grid.join(grid.cut(images)), images)
    assert torch.equal(grid.cut(images)[1], images[0, :2, 2:4])


def test_auroc_is_scikit_learns():
    scores = np.random.default_rng(0).integers(0, 9, 60).tolist()
    expected = roc_auc_score([0] * 40 + [1] * 20, scores)
    assert auroc(scores[:40], scores[40:]) == pytest.approx(expected)


@pytest.mark.parametrize(
    ("text", "names"),
    [
        ("good", ("good",)),
        (" ok , fine,ok,", ("ok", "fine")),
        ("true", ("true",)),
        ("01,1.50", ("01", "1.50")),
        ('["a, b", "cafe\u0301"]', ("a, b", "café")),
        ("[]", ()),
        ("[ok]", ("[ok]",)),
    ],
)
def test_good_classes_are_read_as_labels_are(monkeypatch, text, names):
    monkeypatch.setenv("DUALNET_GOOD_CLASSES", text)
    assert load_settings().good_classes == names


@pytest.mark.parametrize(
    "given",
    [
        {"region": "100,50,400,300"},
        {"region": "0.6,0,0.4,1"},
        {"region": "0,0,1"},
        {"false_alarm_rate": 5},
        {"target_recall": 0.9, "cost_ratio": 2},
        {"good_classes": "good", "preset": "paper"},
    ],
)
def test_a_setting_that_cannot_work_is_named(given):
    with pytest.raises(SetupError, match=next(iter(given))):
        load_settings(**given)
