"""A real Ray cluster of two nodes, in namespaces with no route out. Its GPUs are logical."""

import contextlib
import json
import os
import re
import secrets
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx
import psutil
import pytest

from dualnet import Client
from dualnet.errors import SetupError
from dualnet_cli.launch.processes import child
from dualnet_cli.launch.redis_servers import server_program
from dualnet_cli.launch.temporary_service import service_in
from tests.service.faults import kill
from tests.service.hosts import SUBNET, make_hosts, shell
from tests.service.support import VARIABLES, names, predicting
from tests.support import eventually, pictures

HEAD, WORKER = f"{SUBNET}.1", f"{SUBNET}.2"
JOIN = f"--ray-address={HEAD}:6380"
REDIS = f"--redis-url=redis://:secret@{HEAD}:6379"
FREE_GPUS = f"""
import json, ray
ray.init("{HEAD}:6380", logging_level="error")
free = ray._private.state.available_resources_per_node()
nodes = [node for node in ray.nodes() if node["Alive"]]
print(json.dumps({{it["NodeManagerAddress"]: free[it["NodeID"]].get("GPU", 0) for it in nodes}}))
"""


@contextlib.contextmanager
def node(address, gpus, flags, inside=()):
    command = [*inside, Path(sys.executable).with_name("ray"), "start", "--block", *flags]
    command += [f"--node-ip-address={address}", "--num-cpus=2", f"--num-gpus={gpus}"]
    command += [f"--object-store-memory={100 * 2**20}", "--disable-usage-stats"]
    with tempfile.NamedTemporaryFile("w+") as log, child(command, stdout=log) as process:
        root = psutil.Process(process.pid)
        eventually(lambda: "Ray runtime started" in Path(log.name).read_text())

        def pull_the_plug():
            with contextlib.suppress(psutil.NoSuchProcess):
                kill(*root.children(recursive=True), root)

        try:
            yield pull_the_plug
        finally:
            pull_the_plug()


@pytest.fixture
def quiet_ray(tmp_path):
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}\n")
    variables = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0"}
    variables |= {"RAY_AUTH_MODE": "token", "RAY_AUTH_TOKEN": secrets.token_hex()}
    variables |= {"RAY_GRAFANA_HOST": "DISABLED", "RAY_worker_niceness": "0"}
    variables |= {"RAY_health_check_period_ms": "500", "PYTHONUNBUFFERED": "1"}
    # A downloaded Redis is cached in the real home, and cannot be downloaded again in here.
    variables |= {"PATH": f"{Path(server_program()).parent}{os.pathsep}{os.environ['PATH']}"}
    with tempfile.TemporaryDirectory(dir="/tmp", prefix="dn") as scratch:
        yield variables | {"HOME": str(tmp_path), "RAY_TMPDIR": scratch}


def free_gpus():
    return json.loads(subprocess.check_output([sys.executable, "-c", FREE_GPUS]).splitlines()[-1])


def assert_refused(folder, flags, reason):
    with pytest.raises(SetupError, match=reason), service_in(folder, flags, **VARIABLES):
        pass


@pytest.mark.own_network
def test_two_nodes_three_gateways_and_the_loss_of_the_slow_learners_node(tmp_path, quiet_ray):
    redis = [server_program(), "--bind", HEAD, "--requirepass", "secret", "--appendonly", "yes"]
    os.environ.update(quiet_ray)  # This process ends with the test.
    make_hosts(["worker"], tmp_path)
    shared, unshared = tmp_path / "shared", tmp_path / "unshared"
    shell(f"ip link set lo up; mkdir {shared} {unshared}")
    own_machine = f'hostname worker; mount -t tmpfs none {unshared}; exec "$@"'
    inside = ["ip", "netns", "exec", "worker", "unshare", "--uts", "sh", "-ec", own_machine, "-"]
    flags = [JOIN, REDIS, "--gateways=3", "--host=0.0.0.0", "--allow-keyless"]

    with contextlib.ExitStack() as stack:
        stack.enter_context(child(redis, cwd=tmp_path, stdout=subprocess.DEVNULL))
        stack.enter_context(node(HEAD, 2, ["--head", "--port=6380", "--include-dashboard=false"]))
        lose_worker = stack.enter_context(node(WORKER, 1, [f"--address={HEAD}:6380"], inside))
        assert_refused(unshared, [JOIN, REDIS], f"{WORKER} does not see {unshared}")
        assert_refused(shared, [JOIN], f"{WORKER} cannot reach Redis")

        variables = VARIABLES | {"DUALNET_CHECKPOINT_SECONDS": "1"}
        service = stack.enter_context(service_in(shared, flags, 8000, **variables))
        doors = [f"http://{each}" for each in (f"{HEAD}:8000", f"{WORKER}:8000", f"{HEAD}:8001")]
        first, remote, third = clients = [stack.enter_context(Client(url)) for url in doors]
        assert doors[1] in service.log
        assert len({client.status().gateway_pid for client in clients}) == 3
        assert first.status().fast.node != first.status().slow.node == "worker"
        assert free_gpus() == {HEAD: 1, WORKER: 0}

        remote.learn(pictures("red", 1))
        assert names(third, "red") == ("red",)
        remote.learn(pictures("red", 20) + pictures("blue", 20))
        first.wait()
        eventually(lambda: first.status().slow.fast_snapshot and first.status().fast.slow_snapshot)
        eventually(lambda: re.search(r"Checkpointed step \d+\n", service.log))

        lose_worker()
        assert httpx.get(f"{doors[0]}/readyz", timeout=60).status_code == 503
        third.learn(pictures("green", 20))
        third.wait()
        assert names(first, "red", "green", "blue") == ("red", "green", "blue")
        eventually(lambda: first.status().slow.node == first.status().fast.node)
        moved = first.status()
        assert moved.slow.processes == 2
        eventually(lambda: re.search(r"Slow learner ready.* at step [1-9]", service.log))
        eventually(lambda: first.status().fast.slow_snapshot > moved.slow.snapshot)
        assert free_gpus() == {HEAD: 0}
    assert service.process.returncode == 0


@pytest.mark.long
@pytest.mark.own_network
def test_no_prediction_fails_when_the_fast_learners_node_is_lost(tmp_path, quiet_ray):
    redis = [server_program(), "--bind", HEAD, "--requirepass", "secret", "--appendonly", "yes"]
    os.environ.update(quiet_ray)
    make_hosts(["worker"], tmp_path)
    shell("ip link set lo up")
    inside = ["ip", "netns", "exec", "worker", "unshare", "--uts", "sh", "-ec"]
    inside += ['hostname worker; exec "$@"', "-"]
    joining = WORKER, 2, [f"--address={HEAD}:6380"], inside  # Its GPUs draw both learners.

    with contextlib.ExitStack() as stack:
        stack.enter_context(child(redis, cwd=tmp_path, stdout=subprocess.DEVNULL))
        stack.enter_context(node(HEAD, 0, ["--head", "--port=6380", "--include-dashboard=false"]))
        lose_worker = stack.enter_context(node(*joining))
        flags = [JOIN, REDIS, "--predictors=2"]
        service = stack.enter_context(service_in(tmp_path, flags, 8000, **VARIABLES))
        client = stack.enter_context(Client(service.url))
        client.learn(pictures("red", 20) + pictures("blue", 20))
        client.wait()
        assert names(client, "red", "blue") == ("red", "blue")
        near, far = eventually(lambda: (it := client.status().predictors)[0].images and it)
        assert client.status().fast.node == far.node == "worker" != near.node
        assert (near.images, far.images) == (2, 0)

        with predicting(service.url) as answers:
            lose_worker()
            assert httpx.get(f"{service.url}/readyz", timeout=60).status_code == 503
            client.learn(pictures("green", 20))
            stack.enter_context(node(*joining))
            eventually(lambda: client.status().fast.processes == 2)
            client.wait()
            assert names(client, "red", "green", "blue") == ("red", "green", "blue")
        assert {each.json()["label"] for each in answers} == {"red"}
