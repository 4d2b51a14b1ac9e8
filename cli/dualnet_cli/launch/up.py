"""`dualnet up`: runs Redis, Ray, both learners and the gateway, and stops them in reverse."""

import contextlib
import logging
import signal
from collections.abc import Sequence

from dualnet.errors import SetupError
from dualnet.files import model_folder
from dualnet.runtime import ports
from dualnet.settings import Settings
from dualnet_cli.launch import backbone_check
from dualnet_cli.launch.data_folder import sole_use
from dualnet_cli.launch.placement import Node, place_gateways, place_learners
from dualnet_cli.launch.processes import STOP_SIGNALS
from dualnet_cli.launch.ray_cluster import ray_cluster, token_path
from dualnet_cli.launch.redis_servers import redis_servers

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
        backbone_check.check(settings)
        settings = stack.enter_context(redis_servers(settings))
        log.info("Starting, with the data folder %s", settings.data_dir)
        stack.enter_context(ray_cluster(settings))
        _interrupt_on_signals()  # Ray has put in a handler of its own.

        # They import Ray, which waited for its settings.
        from dualnet_cli.launch import actors, nodes

        cluster = nodes.alive()
        if settings.device == "cpu":
            cluster = [node._replace(gpus=0) for node in cluster]
        slow, fast = place_learners(cluster)
        doors = place_gateways(cluster, settings.gateways, settings.host, settings.port)
        nodes.check([slow.node, fast.node, *(node for node, _ in doors)], settings)
        with_gpus = {place.node for place in (slow, fast) if place.gpus}
        working = set(filter(nodes.gpu_works, with_gpus))
        if fast.node in working:
            kept = {} if slow.node in working else {"teacher": settings.teacher}
            settings = settings.for_gpu().model_copy(update=kept)
        served = model_folder.as_made(settings)
        log.info("Loading %s, for images of %d px", served.backbone, served.image_size)
        stack.enter_context(actors.learners(settings, slow, fast))
        stack.callback(log.info, "Checkpointing and stopping")
        gateways = stack.enter_context(actors.gateways(settings, doors))
        _announce(settings, doors)
        actors.watch(gateways[0])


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
        for number in range(settings.gateways):
            ports.gateway_lock(settings.data_dir, number).acquire(ORPHAN_SECONDS).lock.release()
    with ports.listen(settings.host, settings.port) as api:
        chosen = {"port": api.getsockname()[1]}
        if settings.runs_dashboard:
            dashboard = settings.dashboard_host, settings.dashboard_port
            chosen["dashboard_port"] = ports.free_port(*dashboard, flag="--dashboard-port")
    return settings.model_copy(update=chosen)


def _announce(settings: Settings, doors: Sequence[tuple[Node, int]]) -> None:
    api = ports.url_of(settings.host, settings.port)
    lines = [READY, f"  Console, API   {api}", f"  API docs       {api}/docs"]
    for node, port in doors[1:]:
        host = settings.host if node == doors[0][0] else node.address
        lines.append(f"  Also at        {ports.url_of(host, port)}")
    if settings.runs_dashboard:
        lines += [
            f"  Ray dashboard  {ports.url_of(settings.dashboard_host, settings.dashboard_port)}",
            f"  Its token      cat {token_path(settings)}",
        ]
    print("\n".join(lines), flush=True)
