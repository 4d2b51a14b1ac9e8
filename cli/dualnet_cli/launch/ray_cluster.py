"""Starts a Ray that stays on this machine, or joins the user's cluster.

Left to itself, Ray binds the LAN interface and asks three clouds' metadata addresses, even
with usage statistics off. It reads its settings on import, so it is imported only after them.
"""

import contextlib
import functools
import logging
import os
import signal
import site
import socket
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

import psutil
from huggingface_hub.constants import HF_HOME

from dualnet.errors import SetupError
from dualnet.runtime.ports import free_port, is_loopback
from dualnet.settings import PREFIX, Settings
from dualnet_cli.launch.processes import STOP_SIGNALS

QUIET = {
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_ENABLE_UV_RUN_RUNTIME_ENV": "0",
    "RAY_DEDUP_LOGS": "0",
}
LOOPBACK_ONLY = {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}  # It has that effect on Linux too.
PRIVATE = LOOPBACK_ONLY | {
    "RAY_AUTH_MODE": "token",
    "RAY_max_direct_call_object_size": str(2**20),  # The object store adds 6 ms to a call.
    "RAY_worker_niceness": "0",  # Each of the learners' threads sets its own.
    # A busy machine takes longer than Ray allows by default.
    "RAY_worker_register_timeout_seconds": "300",
    "RAY_DASHBOARD_STARTUP_TIMEOUT_S": "180",
}
# glibc's small-block caches and per-thread arenas keep freed tensors from being reused.
THRIFTY_MALLOC = "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0:glibc.malloc.arena_max=1"
OBJECT_STORE_BYTES = 100 * 2**20
CONNECT_SECONDS = 10
EXIT_SECONDS = 10
STARTS = 4
"""Ray gives its node 30 s to start, and no setting changes that."""

log = logging.getLogger(__name__)


def token_path(settings: Settings) -> Path:
    return _home(settings) / ".ray" / "auth_token"


def ray_cluster(settings: Settings) -> contextlib.AbstractContextManager[None]:
    assert "ray" not in sys.modules, "Ray was imported before its settings were made."
    os.environ.update(QUIET)
    for key in ("API_KEY", "PREDICT_KEY"):  # Ray's workers would inherit them, learners included.
        os.environ.pop(PREFIX + key, None)
    return _joined(settings.ray_address) if settings.ray_address else _private(settings)


@contextlib.contextmanager
def _joined(address: str) -> Iterator[None]:
    host, _, port = address.rpartition(":")
    try:
        # Ray itself would keep trying for minutes.
        with socket.create_connection((host.strip("[]"), int(port)), CONNECT_SECONDS) as probe:
            if is_loopback(probe.getpeername()[0]):
                os.environ.update(LOOPBACK_ONLY)
    except (OSError, OverflowError, ValueError) as error:
        raise SetupError(
            f"No Ray cluster answers at {address}. Give its head node as HOST:PORT."
        ) from error
    import ray

    try:
        ray.init(address=address, logging_level=logging.ERROR)
    except Exception as error:
        raise SetupError(f"Cannot join the Ray cluster at {address}: {error}") from error
    try:
        yield
    finally:
        ray.shutdown()


@contextlib.contextmanager
def _private(settings: Settings) -> Iterator[None]:
    others = set(psutil.Process().children(recursive=True))
    # Ray's sockets go in here, and a socket's path must be short.
    with tempfile.TemporaryDirectory(
        dir="/tmp", prefix="dn", ignore_cleanup_errors=True
    ) as scratch:
        _confine(_home(settings), scratch)
        _free_the_agents_port()
        try:
            _start_patiently(settings, others)
            yield
        finally:
            _stop(others)


def _start_patiently(settings: Settings, others: set[psutil.Process]) -> None:
    import ray

    for start in range(1, STARTS + 1):
        try:
            with _signals_held():
                ray.init(
                    address="local",
                    num_cpus=2,  # One for each learner. Any more would start idle workers.
                    object_store_memory=OBJECT_STORE_BYTES,
                    include_dashboard=settings.dashboard,
                    dashboard_host=settings.dashboard_host,
                    dashboard_port=settings.dashboard_port,
                    logging_level=logging.CRITICAL,
                )
            return
        except Exception as error:  # Ray's timeouts have no type of their own.
            cause = str(error).strip().partition("\n")[0].partition(". ")[0].rstrip(".")
            if start == STARTS:
                raise SetupError(
                    f"Ray did not start in {STARTS} tries ({cause}). "
                    "If the machine is very busy, try again when it is less so."
                ) from error
            log.warning("Ray did not start (%s). Trying again", cause)
            _stop(others)


def _stop(others: set[psutil.Process]) -> None:
    import ray

    started = set(psutil.Process().children(recursive=True)) - others
    ray.shutdown()
    # Ray's agents take a while to notice that it has gone.
    for process in started:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    psutil.wait_procs(started, timeout=EXIT_SECONDS)


@contextlib.contextmanager
def _signals_held() -> Iterator[None]:
    """Processes started in here stay deaf to these signals for good.

    A signal to the whole process group would otherwise end Ray before the last checkpoint.
    """
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, STOP_SIGNALS)
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)


def _confine(home: Path, scratch: str) -> None:
    home.mkdir(mode=0o700, parents=True, exist_ok=True)
    # Ray asks the metadata addresses unless it finds this file in the home folder.
    (home / "ray_bootstrap_config.yaml").write_text("{}\n")
    os.environ.setdefault("GLIBC_TUNABLES", THRIFTY_MALLOC)
    os.environ.setdefault("RAY_GRAFANA_HOST", "DISABLED")
    os.environ.setdefault("HF_HOME", HF_HOME)
    os.environ.setdefault("TORCH_HOME", str(Path.home() / ".cache" / "torch"))
    os.environ.setdefault("PYTHONUSERBASE", site.getuserbase())
    os.environ.update(
        PRIVATE,
        HOME=str(home),
        RAY_TMPDIR=scratch,
        # These are fixed by default, and two services side by side would clash.
        DASHBOARD_METRIC_PORT=str(free_port()),
        AUTOSCALER_METRIC_PORT=str(free_port()),
    )


def _free_the_agents_port() -> None:
    """`ray.init` cannot move it, and where it is taken the dashboard shows no logs."""
    from ray._private.parameter import RayParams

    any_port = functools.partialmethod(RayParams.__init__, dashboard_agent_listen_port=0)
    RayParams.__init__ = any_port  # type: ignore[assignment, method-assign]


def _home(settings: Settings) -> Path:
    return settings.data_dir / "ray"
