"""The cluster's nodes, and whether the service can run on them. Import this once Ray is running."""

import secrets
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


def alive() -> list[Node]:
    """This one comes first."""
    here, nodes = ray.get_runtime_context().get_node_id(), []
    for each in filter(lambda node: node["Alive"], ray.nodes()):
        cpus, gpus = (each["Resources"].get(kind, 0) for kind in ("CPU", "GPU"))
        nodes.append(Node(each["NodeID"], each["NodeManagerAddress"], cpus, gpus))
    return sorted(nodes, key=lambda node: (node.id != here, node.address))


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
