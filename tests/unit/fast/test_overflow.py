"""Labels beyond the read-out's table still count in its sums."""

import pytest
import torch
from torch.nn import functional as F

from dualnet.files import state_file
from dualnet.schemas.messages import Changes, Query
from dualnet.serving import changes
from dualnet.stores.edits import Edits
from dualnet.stores.layout import Bounds
from dualnet.stores.samples import SampleStore
from dualnet_fast.index.recount import recount_some
from tests.unit.stores.support import incoming
from tests.unit.support import DIGITS, digits, load_digit_pixels, make

TAUGHT, UNSEEN, ROWS = range(1200), range(1200, 1797), 100
SETTINGS = {"repeat_distance": 0, "max_held_out": 20}


@pytest.fixture
def edits(redis):
    edits = Edits(redis, Bounds())
    edits.add([incoming(each.id, each.label) for each in digits(TAUGHT)])
    return edits


def following(redis, classifier=None, rows=ROWS):
    if not classifier:
        torch.manual_seed(0)
        classifier = make(load_digit_pixels, max_table_rows=rows, **SETTINGS)
    store = SampleStore(redis)
    while classifier.event < store.last_event():
        classifier.apply(*store.follow(classifier.event, 128))
    while recount_some(classifier.index, store):
        pass
    return classifier


def accuracy(classifier):
    classifier.refit()
    answers = classifier.predict(load_digit_pixels(UNSEEN), [Query()] * len(UNSEEN))
    labels = [each.top[0].label for each in answers]
    return sum(
        label == str(DIGITS.target[at]) for label, at in zip(labels, UNSEEN, strict=True)
    ) / len(UNSEEN)


def means(model):
    """Of each class, from the table and beyond it."""
    table = model.read_out.table.summary()
    return dict(zip(table.classes, F.normalize(table.sums.T), strict=True))


def test_a_small_table_is_nearly_as_accurate_as_one_that_holds_every_label(redis, edits):
    small, whole = following(redis), following(redis, rows=len(TAUGHT))
    few = make(load_digit_pixels, **SETTINGS)
    few.restore(whole.state())
    few.apply(Changes([], [str(at) for at in TAUGHT[ROWS:]]), 10**6)
    assert len(small.model.read_out.table.rows) == ROWS
    assert small.index.published.classes == whole.index.published.classes
    assert accuracy(few) + 0.05 < accuracy(small) > accuracy(whole) - 0.02


def test_corrections_deletions_and_merges_reach_the_sums(redis, edits):
    classifier = following(redis)
    edits.label_all([str(at) for at in range(40)], "3")
    for at in range(40, 60):
        edits.delete(str(at))
    edits.rename("8", "9")
    edits.rename("1", "one")
    edits.delete_class("0", keep_images=True)
    following(redis, classifier)
    whole = following(redis, rows=len(TAUGHT))
    assert classifier.index.published.classes == whole.index.published.classes
    torch.testing.assert_close(means(classifier.model), means(whole.model), atol=2e-3, rtol=0)


def test_a_checkpoint_and_a_replica_have_the_sums_too(redis, edits):
    def stored(state):
        return state_file.from_bytes(state_file.to_bytes(state))

    old = (classifier := following(redis)).model
    edits.add([incoming(each.id, each.label) for each in digits(range(1200, 1300))])
    new = following(redis, classifier).model
    (resumed := make(load_digit_pixels, max_table_rows=ROWS, **SETTINGS)).restore(
        stored(classifier.state())
    )
    for copy in (resumed.model, changes.applied(old, [stored(changes.between(old, new))])):
        assert copy.revision == new.revision != old.revision
        torch.testing.assert_close(means(copy), means(new))
