"""`dualnet up`: runs Redis, Ray, both learners and the gateway, and stops them in reverse."""

import contextlib
import logging
import signal
from collections.abc import Sequence

from filelock import FileLock
from redis import RedisError

from dualnet.errors import SetupError
from dualnet.files import model_folder
from dualnet.project import Project
from dualnet.runtime import ports
from dualnet.settings import Settings
from dualnet.stores import connect
from dualnet.stores.projects import ProjectStore
from dualnet_cli.launch import backbone_check, stores
from dualnet_cli.launch.data_folder import sole_use
from dualnet_cli.launch.placement import (
    Node,
    Place,
    place_gateways,
    place_learners,
    place_predictors,
    share_gpus,
)
from dualnet_cli.launch.processes import STOP_SIGNALS
from dualnet_cli.launch.ray_cluster import ray_cluster, token_path
from dualnet_cli.launch.redis_servers import redis_servers
from dualnet_gateway.lock import gateway_lock

READY = "dualnet is ready"
ORPHAN_SECONDS = 60

log = logging.getLogger(__name__)


def run(settings: Settings) -> None:
    with contextlib.suppress(KeyboardInterrupt), contextlib.ExitStack() as stack:
        _interrupt_on_signals()
        _refuse_open_door(settings)
        stack.enter_context(sole_use(settings.data_dir))
        _outwait_orphans(settings)
        settings = _with_free_ports(settings)
        settings = model_folder.prepare(settings)
        backbone_check.check(settings)
        settings = stack.enter_context(redis_servers(settings))
        stores.prepare(settings)
        _check_changed_settings(settings)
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
        replicas = place_predictors(cluster, settings.predictors, fast.node)
        nodes.check([slow.node, fast.node, *replicas, *(node for node, _ in doors)], settings)
        places = [Place(node, 0) for node in replicas]
        if settings.fill_gpu:
            slow, fast, *places = share_gpus(slow, fast, replicas)
        free = {it: nodes.gpu_gigabytes(it) for it in {it.node for it in (slow, fast) if it.gpus}}
        if free.get(fast.node):
            fasts, slows = (it.gpus * free.get(it.node, 0) for it in (fast, slow))
            settings = settings.for_gpu(fasts, slows, larger_batches=settings.fill_gpu)
        served = model_folder.as_made(settings)
        log.info("Loading %s, for images of %d px", served.backbone, served.image_size)
        stack.enter_context(actors.learners(settings, slow, fast))
        stack.callback(log.info, "Checkpointing and stopping")
        stack.enter_context(actors.predictors(settings, places))
        gateways = stack.enter_context(actors.gateways(settings, doors, replicas))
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
    """Under Compose, the gateway itself lets in only Docker's host."""
    if not (
        ports.is_loopback(settings.host)
        or settings.api_key
        or settings.allow_keyless
        or settings.compose_url
    ):
        raise SetupError(
            f"On {settings.host!r}, anyone who reaches the port could teach the model and read its "
            "images. Set DUALNET_API_KEY, or pass --allow-keyless."
        )


def _outwait_orphans(settings: Settings) -> None:
    """The actors of a service that was killed may still hold a port, or be swapping the model."""
    gateways = (gateway_lock(settings, each) for each in range(settings.gateways))
    with contextlib.suppress(TimeoutError):
        for lock in (*gateways, FileLock(settings.lock_of("fast"))):
            lock.acquire(ORPHAN_SECONDS).lock.release()


def _check_changed_settings(settings: Settings) -> None:
    default = Project()
    with contextlib.suppress(RedisError):  # The learners wait for it, and say so.
        default = ProjectStore(connect(settings.redis_url)).all()[""]
    for name, value in default.settings.items():
        log.info("%s is %r, as it was set while the service ran", name, value)
    try:
        default.settings_in(settings)
    except SetupError as error:
        raise SetupError(
            f"{error}. A setting that was changed while the service ran overrides yours. Start as "
            "before, and remove it with `dualnet project settings default --unset KEY`."
        ) from error


def _with_free_ports(settings: Settings) -> Settings:
    """Fail before the slow parts of the start if a port is taken."""
    with ports.listen(settings.host, settings.port or ports.free_port(settings.host)) as api:
        chosen = {"port": api.getsockname()[1]}
        if settings.runs_dashboard:
            dashboard = settings.dashboard_host, settings.dashboard_port
            chosen["dashboard_port"] = ports.free_port(*dashboard, flag="--dashboard-port")
    return settings.model_copy(update=chosen)


def _announce(settings: Settings, doors: Sequence[tuple[Node, int]]) -> None:
    api = settings.compose_url or ports.url_of(settings.host, settings.port)
    lines = [READY, f"  Console, API   {api}", f"  API docs       {api}/docs"]
    for node, port in () if settings.compose_url else doors[1:]:  # It publishes only one port.
        host = settings.host if node == doors[0][0] else node.address
        lines.append(f"  Also at        {ports.url_of(host, port)}")
    if settings.runs_dashboard:
        own = ports.url_of(settings.dashboard_host, settings.dashboard_port)
        cat = "docker compose exec dualnet cat" if settings.compose_url else "cat"
        lines += [
            f"  Ray dashboard  {settings.dashboard_url or own}",
            f"  Its token      {cat} {token_path(settings)}",
        ]
    print("\n".join(lines), flush=True)
