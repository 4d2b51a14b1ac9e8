"""`dualnet up`: runs Redis, Ray, both learners and the gateway, and stops them in reverse."""

import contextlib
import logging
import signal

from dualnet import model_folder, ports
from dualnet.errors import SetupError
from dualnet.settings import Settings
from dualnet_cli.data_folder import sole_use
from dualnet_cli.processes import STOP_SIGNALS
from dualnet_cli.ray_cluster import ray_cluster, token_path
from dualnet_cli.redis_servers import redis_servers

READY = "dualnet is ready"
ORPHAN_SECONDS = 60

log = logging.getLogger(__name__)


def run(settings: Settings) -> None:
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        _interrupt_on_signals()
        _refuse_open_door(settings)
        stack.enter_context(sole_use(settings.data_dir))
        settings = _with_free_ports(settings)
        settings = model_folder.prepare(settings)
        settings = stack.enter_context(redis_servers(settings))
        log.info("Starting, with the data folder %s", settings.data_dir)
        stack.enter_context(ray_cluster(settings))
        _interrupt_on_signals()  # Ray has put in a handler of its own.

        from dualnet_cli import actors  # It imports Ray, which had to wait for its settings.

        if actors.count_gpus():
            settings = settings.for_gpu()
        log.info("Loading %s, for images of %d px", settings.backbone, settings.image_size)
        stack.enter_context(actors.learners(settings))
        stack.callback(log.info, "Checkpointing and stopping")
        gateway = stack.enter_context(actors.gateway(settings))
        _announce(settings)
        actors.watch(gateway)


def _interrupt_on_signals() -> None:
    def interrupt(*_: object) -> None:
        # A terminal, make and a supervisor may each pass on the same request.
        for number in STOP_SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        raise KeyboardInterrupt

    for number in STOP_SIGNALS:
        if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
            signal.signal(number, interrupt)


def _refuse_open_door(settings: Settings) -> None:
    if not (ports.is_loopback(settings.host) or settings.api_key or settings.allow_keyless):
        raise SetupError(
            f"On {settings.host!r}, anyone who reaches the port could teach the model and read its "
            "images. Set DUALNET_API_KEY, or pass --allow-keyless."
        )


def _with_free_ports(settings: Settings) -> Settings:
    """Fail before the slow parts of the start if a port is taken."""
    with contextlib.suppress(TimeoutError):
        ports.gateway_lock(settings.data_dir).acquire(ORPHAN_SECONDS).lock.release()
    with ports.listen(settings.host, settings.port) as api:
        chosen = {"port": api.getsockname()[1]}
        if not settings.ray_address:
            dashboard = settings.dashboard_host, settings.dashboard_port
            chosen["dashboard_port"] = ports.free_port(*dashboard, flag="--dashboard-port")
    return settings.model_copy(update=chosen)


def _announce(settings: Settings) -> None:
    api = ports.url_of(settings.host, settings.port)
    lines = [READY, f"  Console, API   {api}", f"  API docs       {api}/docs"]
    if not settings.ray_address:
        lines += [
            f"  Ray dashboard  {ports.url_of(settings.dashboard_host, settings.dashboard_port)}",
            f"  Its token      cat {token_path(settings)}",
        ]
    print("\n".join(lines), flush=True)
