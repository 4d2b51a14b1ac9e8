import random
from collections import Counter

from dualnet.recipe import Recipe
from dualnet.schemas.messages import Labeled
from dualnet.serving.calibration import scorable
from dualnet_fast.index.ledger import Ledger


def held_out(ledger):
    return {id: entry.label for id, entry in ledger.entries.items() if entry.held_out}


def samples(label, count):
    return [Labeled(f"{label}{number}", label) for number in range(count)]


def test_most_of_a_few_labels_are_held_out_and_a_fifth_of_many():
    ledger = Ledger(Recipe(), hold_out=True)
    for label in "abcdefghij":
        ledger.record(samples(label, 8))
    assert len(held_out(ledger)) == 60
    changes = ledger.record(samples("many", 1000))
    assert 750 < len(changes.to_train) < 850
    assert not changes.to_train.keys() & held_out(ledger).keys()


def test_recording_again_changes_nothing():
    ledger = Ledger(Recipe(), hold_out=True)
    ledger.record(samples("a", 30))
    assert ledger.record(samples("a", 30)) == ({}, {}, {})


def test_a_trained_sample_is_never_held_out():
    ledger = Ledger(Recipe(max_held_out=5, max_table_rows=40), hold_out=True)
    trained = ledger.record(samples("a", 100)).to_train
    assert len(trained) == 95
    ledger.record([Labeled(id, "b", relabeled=True) for id in trained])
    assert len(held_out(ledger)) == 5
    assert not trained.keys() & held_out(ledger).keys()


def test_with_more_classes_than_places_some_still_hold_out_a_pair():
    ledger = Ledger(Recipe(max_held_out=20), hold_out=True)
    chance = random.Random(0)
    for number in range(500):
        ledger.record([Labeled(str(number), str(chance.randrange(30)))])
    assert len(scorable(held_out(ledger))) == 20


def test_twins_are_held_out_together_or_not_at_all():
    ledger = Ledger(Recipe(), hold_out=True)
    ledger.record(samples("a", 200), originals={f"a{at + 100}": f"a{at}" for at in range(100)})
    sides = [entry.held_out for entry in ledger.entries.values()]
    assert sides[:100] == sides[100:]
    assert 10 < sum(sides[:100]) < 50


def test_the_largest_class_loses_its_oldest():
    ledger = Ledger(Recipe(max_held_out=5, max_table_rows=20), hold_out=False)
    changes = ledger.record(samples("rare", 3) + samples("common", 19))
    assert Counter(each.label for each in ledger.entries.values()) == {"common": 17, "rare": 3}
    assert [id for id, entry in changes.entries.items() if entry is None] == ["common0", "common1"]


def test_repeats_leave_before_older_samples():
    ledger = Ledger(Recipe(max_held_out=5, max_table_rows=20), hold_out=False)
    ledger.record(samples("a", 50), repeats={f"a{number}" for number in range(15, 50)})
    assert all(f"a{number}" in ledger.entries for number in range(15))
