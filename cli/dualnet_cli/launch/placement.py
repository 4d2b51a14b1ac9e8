"""Which of a cluster's nodes runs which actor."""

import ipaddress
import math
from collections.abc import Sequence
from typing import NamedTuple

from dualnet.errors import SetupError

LEARNERS_SHARE = 0.6
"""Of cards that replicas use too. It is over half, so that two learners take two cards."""


class Node(NamedTuple):
    id: str
    address: str
    cpus: float
    gpus: float = 0


class Place(NamedTuple):
    node: Node
    gpus: float


def place_learners(nodes: Sequence[Node]) -> tuple[Place, Place]:
    """The slow one's and the fast one's. The fast one takes the first node, of those with GPUs.

    They are on different nodes unless that would cost the slow one a GPU.
    """
    if sum(min(node.cpus // 1, 2) for node in nodes) < 2:
        raise SetupError("The Ray cluster needs a CPU for each of the two learners.")
    fast, *others = sorted((node for node in nodes if node.cpus >= 1), key=lambda n: not n.gpus)
    if others and (others[0].gpus or not fast.gpus or fast.cpus < 2):
        return Place(others[0], min(others[0].gpus // 1, 1)), Place(fast, min(fast.gpus // 1, 1))
    # Half a GPU would wait for ever where there is none, and crowd the first of two.
    shared = Place(fast, min(fast.gpus // 1, 2) / 2)
    return shared, shared


def place_gateways(
    nodes: Sequence[Node], count: int, host: str, port: int
) -> list[tuple[Node, int]]:
    """Each one's node and port. They stay on the first node unless `host` means any address."""
    nodes = nodes if _means_any(host) else nodes[:1]
    return [(nodes[number % len(nodes)], port + number // len(nodes)) for number in range(count)]


def place_predictors(nodes: Sequence[Node], count: int, fast: Node) -> list[Node]:
    """The fast learner's node comes last, so that even one replica outlives its loss."""
    nodes = sorted((node for node in nodes if node.cpus >= 1), key=lambda n: n.id == fast.id)
    return [nodes[number % len(nodes)] for number in range(count)]


def share_gpus(slow: Place, fast: Place, replicas: Sequence[Node]) -> list[Place]:
    """The slow learner's, the fast learner's and the replicas' places.

    A node's replicas take the cards that the learners leave. With none left, they share theirs.
    """
    learners, shares = [slow, fast], {}
    for node in dict.fromkeys(replicas):
        cards, room = node.gpus // 1 - sum(it.gpus for it in learners if it.node == node), 1.0
        if not cards:
            cards, room = node.gpus // 1, 1 - LEARNERS_SHARE
            learners = [
                Place(node, LEARNERS_SHARE * it.gpus) if it.node == node else it for it in learners
            ]
        share = cards and room / math.ceil(replicas.count(node) / cards)
        shares[node] = math.floor(1000 * share) / 1000  # Rounded up, the last would never start.
    return [*learners, *(Place(node, shares[node]) for node in replicas)]


def _means_any(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_unspecified
    except ValueError:
        return False
