"""`dualnet up`: runs Redis, Ray, both learners and the gateway, and stops them in reverse."""

import contextlib
import logging
import signal
from collections.abc import Iterator
from pathlib import Path

import uvicorn
from filelock import FileLock, Timeout

from dualnet import model_folder
from dualnet.errors import SetupError
from dualnet.settings import Settings
from dualnet_cli import ports
from dualnet_cli.processes import STOP_SIGNALS
from dualnet_cli.ray_cluster import ray_cluster, token_path
from dualnet_cli.redis_servers import redis_servers

DRAIN_SECONDS = 10
READY = "dualnet is ready"

log = logging.getLogger(__name__)


def run(settings: Settings) -> None:
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        _interrupt_on_signals()
        settings = _with_free_ports(settings)
        stack.enter_context(_sole_use(settings.data_dir))
        settings = model_folder.prepare(settings)
        settings = stack.enter_context(redis_servers(settings))
        log.info("Starting, with the data folder %s", settings.data_dir)
        stack.enter_context(ray_cluster(settings))
        _interrupt_on_signals()  # Ray has put in a handler of its own.

        # These import Ray, which had to wait for its settings.
        from dualnet_cli.actors import count_gpus, learners
        from dualnet_gateway.app import create_app

        if count_gpus():
            settings = settings.for_gpu()
        log.info("Loading %s, for images of %d px", settings.backbone, settings.image_size)
        app = create_app(settings, stack.enter_context(learners(settings)))
        stack.callback(log.info, "Checkpointing and stopping")
        listener = stack.enter_context(ports.listen(settings.host, settings.port))
        _announce(settings)
        config = uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=DRAIN_SECONDS)
        uvicorn.Server(config).run([listener])


def _interrupt_on_signals() -> None:
    def interrupt(*_: object) -> None:
        # A terminal, make and a supervisor may each pass on the same request.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, interrupt)


def _with_free_ports(settings: Settings) -> Settings:
    """Fail before the slow parts of the start if a port is taken."""
    with ports.listen(settings.host, settings.port) as api:
        chosen = {"port": api.getsockname()[1]}
        if not settings.ray_address:
            dashboard = settings.dashboard_host, settings.dashboard_port
            chosen["dashboard_port"] = ports.free_port(*dashboard, flag="--dashboard-port")
    return settings.model_copy(update=chosen)


@contextlib.contextmanager
def _sole_use(data_dir: Path) -> Iterator[None]:
    lock = FileLock(data_dir / "lock", timeout=0)
    try:
        data_dir.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout as error:
        raise SetupError(
            f"Another dualnet is using {data_dir}. Give this one its own --data-dir."
        ) from error
    except OSError as error:
        raise SetupError(f"Cannot use the data folder {data_dir}: {error.strerror}") from error
    try:
        yield
    finally:
        lock.release()


def _announce(settings: Settings) -> None:
    api = ports.url_of(settings.host, settings.port)
    lines = [READY, f"  API            {api}", f"  API docs       {api}/docs"]
    if not settings.ray_address:
        lines += [
            f"  Ray dashboard  {ports.url_of(settings.dashboard_host, settings.dashboard_port)}",
            f"  Its token      cat {token_path(settings)}",
        ]
    print("\n".join(lines), flush=True)
