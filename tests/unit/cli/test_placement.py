import pytest

from dualnet.errors import SetupError
from dualnet_cli.launch.placement import (
    Node,
    place_gateways,
    place_learners,
    place_predictors,
    share_gpus,
)


def cluster(*sizes):
    return [Node(name, name, *size) for name, size in zip("abc", sizes, strict=False)]


@pytest.mark.parametrize(
    ("sizes", "slow", "fast"),
    [
        ([(2, 0)], ("a", 0), ("a", 0)),
        ([(2, 1)], ("a", 0.5), ("a", 0.5)),
        ([(2, 2)], ("a", 1), ("a", 1)),
        ([(64, 8)], ("a", 1), ("a", 1)),
        ([(8, 0), (8, 0)], ("b", 0), ("a", 0)),
        ([(0, 0), (1, 0), (1, 0)], ("c", 0), ("b", 0)),
        ([(8, 2), (8, 1)], ("b", 1), ("a", 1)),
        ([(8, 0), (8, 1)], ("b", 0.5), ("b", 0.5)),
        ([(8, 0), (1, 1)], ("a", 0), ("b", 1)),
        ([(8, 0), (8, 1), (8, 1)], ("c", 1), ("b", 1)),
    ],
)
def test_learners_get_gpus_first_and_then_nodes_of_their_own(sizes, slow, fast):
    assert [(each.node.id, each.gpus) for each in place_learners(cluster(*sizes))] == [slow, fast]


def test_a_cluster_with_no_room_is_refused():
    with pytest.raises(SetupError, match="a CPU for each"):
        place_learners(cluster((0, 1), (1.5, 0)))


@pytest.mark.parametrize(
    ("host", "expected"),
    [("0.0.0.0", "a80 b80 a81"), ("::", "a80 b80 a81"), ("localhost", "a80 a81 a82")],
)
def test_gateways_go_round_the_nodes_that_can_listen(host, expected):
    places = place_gateways(cluster((2,), (2,)), 3, host, 80)
    assert " ".join(f"{node.id}{port}" for node, port in places) == expected


def test_replicas_are_spread_and_the_first_is_not_beside_the_fast_learner():
    head, other, idle = Node("head", "", 2), Node("other", "", 2), Node("no cores", "", 0)
    assert place_predictors([head, idle, other], 3, fast=head) == [other, head, other]


@pytest.mark.parametrize(
    ("cards", "count", "expected"),
    [
        (0, 1, [0, 0, 0]),
        (1, 0, [0.5, 0.5]),
        (1, 3, [0.3, 0.3, 0.133, 0.133, 0.133]),
        (2, 3, [0.6, 0.6, 0.2, 0.2, 0.2]),
        (4, 3, [1, 1, 0.5, 0.5, 0.5]),
    ],
)
def test_replicas_take_the_free_gpus_or_else_share_the_learners(cards, count, expected):
    nodes = cluster((8, cards))
    assert [each.gpus for each in share_gpus(*place_learners(nodes), count * nodes)] == expected
