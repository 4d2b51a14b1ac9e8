"""The cluster's nodes, and whether the service can run on them. Import this once Ray is running."""

import logging
import secrets
import sys
from collections.abc import Iterable
from pathlib import Path

import ray
from ray.exceptions import RayError
from redis import RedisError

from dualnet.errors import SetupError
from dualnet.settings import Settings, StorageSettings
from dualnet.stores import connect
from dualnet_cli.launch.placement import Node

PROBE_SECONDS = 60

log = logging.getLogger(__name__)


def alive() -> list[Node]:
    """This one comes first."""
    here, nodes = ray.get_runtime_context().get_node_id(), []
    for each in filter(lambda node: node["Alive"], ray.nodes()):
        cpus, gpus = (each["Resources"].get(kind, 0) for kind in ("CPU", "GPU"))
        nodes.append(Node(each["NodeID"], each["NodeManagerAddress"], cpus, gpus))
    return sorted(nodes, key=lambda node: (node.id != here, node.address))


def gpu_gigabytes(node: Node) -> float:
    """A card's free memory, or 0. Ray counts cards that torch cannot use, and Apple's too."""
    # After its one call, the process ends, and so frees the card's memory.
    task = ray.remote(num_cpus=0, num_gpus=0.01, max_calls=1)(_try_gpu)
    probe = task.options(label_selector={"ray.io/node-id": node.id}).remote()
    try:
        found: float | str = ray.get(probe, timeout=PROBE_SECONDS)
    except RayError as error:
        ray.cancel(probe)
        found = f"A test of it did not end, so it may be in use. {error}"
    if isinstance(found, str):
        log.warning("The GPU of %s cannot be used. %s", node.address, found)
        return 0
    return found


def _try_gpu() -> float | str:
    if sys.platform == "darwin":
        return "Only the slow learner can take Apple's GPU, with mps = true."
    from dualnet.runtime.hardware import cuda_trouble, free_gigabytes

    return cuda_trouble() or free_gigabytes()


def check(nodes: Iterable[Node], settings: Settings) -> None:
    """An actor on a node that lacks the data folder or Redis would only wait, and not say why."""
    here = ray.get_runtime_context().get_node_id()
    for node in {node for node in nodes if node.id != here}:
        mark = settings.data_dir / f"probe-{secrets.token_hex(8)}"
        probe = ray.remote(_lack).options(num_cpus=0, label_selector={"ray.io/node-id": node.id})
        mark.touch()
        try:
            lack = ray.get(probe.remote(settings.for_learners, mark), timeout=PROBE_SECONDS)
        except RayError as error:
            lack = f"cannot run dualnet. Install the same version there. {error}"
        finally:
            mark.unlink()
        if lack:
            raise SetupError(f"The Ray node {node.address} {lack}")


def _lack(settings: StorageSettings, mark: Path) -> str | None:
    if not mark.exists():
        return f"does not see {mark.parent}. Give a --data-dir that all nodes share."
    try:
        for url in (settings.redis_url, settings.volatile_redis_url):
            connect(url).ping()
    except RedisError as error:
        return f"cannot reach Redis. Give a --redis-url that all nodes reach. {error}"
    return None
