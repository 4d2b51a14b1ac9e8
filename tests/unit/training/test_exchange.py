import torch
from hypothesis import given
from hypothesis import strategies as st

from dualnet.stores.snapshots import Link, SnapshotBoard
from dualnet.training.exchange import SharedWeights, Snapshot, Stamp

BASE = Snapshot(Stamp(1, 0, 0), {"w": torch.tensor([1.0, -2.0])})


class Writer:
    def __init__(self, base=BASE):
        self.weight = torch.empty_like(base.weights["w"])
        self.shared = SharedWeights({"w": self.weight}, base)
        self.total = torch.zeros_like(self.weight)
        self.published = []

    def learn(self, amount):
        """A step that depends on the current weights, as weight decay does."""
        update = amount - 0.1 * self.weight
        self.weight += update
        self.total += update

    def publish(self):
        stamp = Stamp(1, 1, len(self.published) + 1)
        self.published.append(Snapshot(stamp, self.shared.own_sum()))


@given(
    st.lists(
        st.tuples(
            st.booleans(), st.sampled_from(["learn", "publish", "apply"]), st.integers(-9, 9)
        ),
        min_size=10,
        max_size=60,
    ),
    st.randoms(),
)
def test_any_delivery_ends_at_the_sum_of_all_updates(actions, random):
    writers = Writer(), Writer()
    for side, action, number in actions:
        writer, other = writers[side], writers[not side]
        if action == "learn":
            writer.learn(number)
        elif action == "publish":
            writer.publish()
        elif other.published:
            writer.shared.receive(other.published[number % len(other.published)])
    for writer in writers:
        writer.publish()
    for writer, other in (writers, writers[::-1]):
        deliveries = [other.published[-1], *random.choices(other.published, k=4)]
        random.shuffle(deliveries)
        for snapshot in deliveries:
            writer.shared.receive(snapshot)
        expected = BASE.weights["w"] + writer.total + other.total
        torch.testing.assert_close(writer.weight, expected, atol=1e-3, rtol=0)


def test_a_restarted_writer_is_heard_and_another_epoch_is_not():
    reader = Writer()

    def hears(stamp, value):
        return reader.shared.receive(Snapshot(stamp, {"w": torch.full([2], value)}))

    assert hears(Stamp(1, 1, 50), 5.0)
    assert hears(Stamp(1, 2, 41), 4.0)
    assert not hears(Stamp(1, 1, 51), 6.0)
    assert not hears(Stamp(2, 3, 1), 7.0)
    assert reader.weight.tolist() == [5, 2]


def test_links_exchange_in_chunks_and_publish_again_what_redis_lost(redis):
    base = Snapshot(Stamp(1, 0, 0), {"w": torch.arange(700_000.0)})
    board, slow, fast = SnapshotBoard(redis, "store"), Writer(base), Writer(base)
    slow_link, fast_link = Link(board, slow.shared, "slow", 1), Link(board, fast.shared, "fast", 2)
    slow.weight += 1
    fast.weight += 10
    assert not slow_link.exchange(steps=1)
    assert fast_link.exchange(steps=1)
    assert slow_link.exchange(steps=1)
    assert slow_link.counter == 1

    redis.flushall()
    assert not fast_link.exchange(steps=1)
    slow_link.exchange(steps=1)
    for writer in (slow, fast):
        assert torch.equal(writer.weight, base.weights["w"] + 11)
    assert torch.equal(board.fetch("base").weights["w"], base.weights["w"])
    assert board.fetch("slow").weights["w"].unique().tolist() == [1]
    assert board.fetch("fast").weights["w"].unique().tolist() == [10]


def test_a_snapshot_that_lacks_a_chunk_is_absent(redis):
    board = SnapshotBoard(redis, "store")
    board.publish("base", BASE)
    [key] = redis.keys()
    redis.hdel(key, 0)
    assert board.stamp("base") is None
    assert board.fetch("base") is None


def test_each_served_version_is_fetched_once(redis):
    board = SnapshotBoard(redis, "store")
    slow, fast = Link(board, Writer().shared, "slow", 1), Link(board, Writer().shared, "fast", 2)
    assert slow.fetch_served() is None
    for version in (1, 2):
        fast.publish_served(version, {"w": torch.full([2], version)})
        assert slow.fetch_served()["w"].tolist() == [version, version]
        redis.flushall()
        fast.publish_served(version, {"w": torch.full([2], version)})
        assert board.stamp("served").counter == version
        assert slow.fetch_served() is None
