from collections import Counter

import pytest

from dualnet.recipe import Recipe
from dualnet_fast.training.replay import BalancedMemory, Example, Memory, TaskMemory


def examples(label, count, repeat=False, task=None):
    return [Example(f"{label}-{repeat}-{number}", label, task, repeat) for number in range(count)]


def filled(kind, stream, per_class=500, **settings):
    memory = kind(Recipe(memory_per_class=per_class, **settings))
    for example in stream:
        memory.offer(example)
    return memory


def drawn(memory):
    return [example for _ in range(200) for example in memory.draw(10)]


def test_the_papers_reservoir_mirrors_the_stream():
    memory = filled(Memory, examples("late", 1) + examples("early", 1000), per_class=200)
    for example in examples("late", 3001)[1:]:
        memory.offer(example)
    kept = memory.draw(1000)
    assert len({example.id for example in kept}) == 400
    assert sum(example.label == "early" for example in kept) == pytest.approx(100, abs=25)


def test_a_rare_class_is_kept_and_replayed_as_often_as_a_common_one():
    memory = filled(BalancedMemory, examples("rare", 5) + examples("common", 500), per_class=50)
    assert len(memory) == 55
    assert Counter(each.label for each in drawn(memory))["rare"] == pytest.approx(1000, abs=80)


def test_a_flood_of_repeats_neither_evicts_nor_drowns_distinct_samples():
    distinct = examples("a", 20)
    replayed = drawn(filled(BalancedMemory, distinct + examples("a", 5000, True), per_class=100))
    assert set(distinct) <= set(replayed)
    # 100 repeats weigh as much as 5 samples, against 20.
    assert sum(each.repeat for each in replayed) == pytest.approx(400, abs=60)


def test_a_rare_class_does_not_queue_behind_a_common_one():
    picked = BalancedMemory(Recipe()).pick(examples("common", 1000) + examples("rare", 10), 16)
    assert len(set(picked)) == 16
    assert sum(each.label == "rare" for each in picked) >= 4


def test_a_ring_keeps_the_latest_and_replays_only_other_tasks():
    old, new = examples("a", 9, task="old"), examples("b", 9, task="new")
    memory = filled(TaskMemory, old + new, memory_per_task=3)
    assert list(memory) == old[-3:] + new[-3:]
    assert set(memory.draw(9, beside=new[:1])) == set(old[-3:])
    assert len(memory.draw(9)) == 6


@pytest.mark.parametrize("kind", [Memory, BalancedMemory])
@pytest.mark.parametrize("size", [0, 2, 30])
def test_the_bound_on_all_classes_holds(kind, size):
    stream = [example for label in "abc" for example in examples(label, 100)]
    memory = filled(kind, stream, max_memory=size)
    assert len(memory) == size
    if kind is BalancedMemory and size == 30:
        assert Counter(each.label for each in memory) == dict.fromkeys("abc", 10)


@pytest.mark.parametrize("kind", [Memory, BalancedMemory, TaskMemory])
def test_a_restored_memory_holds_the_same(kind):
    stream = examples("a", 30) + examples("b", 3) + examples("a", 30, True)
    original, restored = filled(kind, stream, per_class=10), filled(kind, [], per_class=10)
    restored.restore(original.state())
    for part in ("offered", "examples", "chance"):
        assert restored.state()[part] == original.state()[part]


@pytest.mark.parametrize("size", [30, 8])
def test_uneven_classes_are_restored_whole_unless_the_bound_has_shrunk(size):
    stream = examples("a", 40) + examples("b", 40) + examples("c", 3) + examples("d", 3)
    restored = filled(BalancedMemory, [], max_memory=size)
    restored.restore(filled(BalancedMemory, stream, max_memory=30).state())
    assert len(restored) == size
