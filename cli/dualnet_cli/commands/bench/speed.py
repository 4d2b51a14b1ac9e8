"""`dualnet bench speed`."""

import contextlib
import importlib.util
import logging
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Collection, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from dualnet.client import Client
from dualnet.model import pretrained
from dualnet.presets import UNTRAINED
from dualnet.recipe import Recipe
from dualnet.settings import Settings, load_settings
from dualnet_bench.speed.rows import APART, HEADINGS, Report, Row, Work, at_most
from dualnet_cli import display
from dualnet_cli.commands.options import AsJson

READY_SECONDS = 15

log = logging.getLogger(__name__)


def speed(
    only: Annotated[
        list[Work] | None, typer.Option(help="Repeatable. By default, all but projects and peak.")
    ] = None,
    seconds: Annotated[float, typer.Option(min=1, help="About how long to time each row.")] = 20,
    as_json: AsJson = False,
) -> None:
    """Time training, serving and ingest, each beside a baseline. It needs a quiet machine."""
    recipe = load_settings().recipe
    from dualnet.runtime.cpu import count_cores, keep_freed_memory, use_cores
    from dualnet.runtime.hardware import Hardware

    use_cores(count_cores())
    keep_freed_memory()
    hardware = Hardware.detect(recipe.precision)
    report = Report(machine=hardware.describe(), rows=[])
    # The rows on projects take a quarter of an hour, and the peak's goal is for a GPU.
    work = only or set(Work) - {Work.projects, Work.peak}
    for row in _measure(work, recipe, hardware.device.type == "cuda", seconds):
        log.info("%s: %s beside %s, ratio %s, target %s", *row.cells()[:5])
        report.rows.append(row)
    if as_json:
        print(report.model_dump_json())
    else:
        display.show_rows(HEADINGS, map(Row.cells, report.rows))
        display.out.print(f"On {report.machine}")


def _measure(work: Collection[Work], recipe: Recipe, on_gpu: bool, seconds: float) -> Iterator[Row]:
    from dualnet_bench.speed import decoding, loaders, path, projects, training
    from dualnet_cli.launch.redis_servers import redis_servers
    from dualnet_cli.launch.temporary_service import RestartableService, throwaway_service

    fills = load_settings().fill_gpu
    settings = Settings(**(recipe.for_gpu() if on_gpu else recipe).model_dump(), fill_gpu=fills)
    if Work.training in work:
        changes = recipe.model_dump(exclude_unset=True)
        yield from training.measure(Recipe.of(changes | {"preset": "paper"}), seconds)
    if Work.jpeg in work:
        yield decoding.measure(settings, seconds / 5)
    if Work.loaders in work:
        with (
            tempfile.TemporaryDirectory(prefix="dualnet-") as folder,
            redis_servers(settings.replace(data_dir=folder)) as with_store,
        ):
            yield from loaders.measure(with_store, seconds / 5)
    if set(work) - APART:
        yield from _measure_service(work, settings, seconds)
    if Work.path in work:
        with throwaway_service(**path.VARIABLES) as up:
            yield from path.measure(up.url, seconds)
    if Work.peak in work:
        count = path.count_gateways()
        spread = {"DUALNET_GATEWAYS": str(count), "DUALNET_PREDICTORS": str(count * fills)}
        with throwaway_service(**spread) as up:
            yield path.peak(up.url, seconds)
    if Work.small_projects in work:
        with (
            tempfile.TemporaryDirectory(prefix="dualnet-") as folder,
            contextlib.ExitStack() as stack,
        ):
            stack.callback((service := RestartableService(Path(folder))).stop)
            yield from projects.measure_small(service, Path(folder))
    if Work.projects in work:
        with throwaway_service() as up:
            yield from projects.measure(up.url, up.process.pid, seconds)


def _measure_service(work: Collection[Work], settings: Settings, seconds: float) -> Iterator[Row]:
    from dualnet_bench.speed.live import Live
    from dualnet_bench.speed.rivals import Rival
    from dualnet_cli.commands.bench import rival
    from dualnet_cli.launch.temporary_service import throwaway_service

    rivals = {each: partial(rival.started, each, settings.recipe) for each in Rival}
    if Work.throughput in work and not importlib.util.find_spec("watchfiles"):  # Serve needs it.
        log.warning("Ray Serve is left out. For it: pip install '.[bench]'")
        del rivals[Rival.ray_serve]
    if Work.engines in work and not importlib.util.find_spec("nncf"):
        log.warning("ONNX Runtime and OpenVINO are left out. For them: pip install '.[bench]'")
        work = set(work) - {Work.engines}
    if settings.backbone not in UNTRAINED:
        pretrained.locate(settings.backbone)  # A download is no part of the start.
    if settings.has_teacher:
        pretrained.locate(settings.teacher)
    start = time.monotonic()
    with throwaway_service() as up, Client(up.url) as client:
        yield at_most(1, "The start", "s", time.monotonic() - start, "The limit", READY_SECONDS)
        live = Live(client, up.url, up.process.pid, settings, seconds)

        def engines() -> Iterator[Row]:
            client.wait()
            command = ["export", "model", str(file := up.folder / "model.onnx"), f"--url={up.url}"]
            subprocess.run(
                [sys.executable, "-m", "dualnet_cli", *command], stdout=sys.stderr, check=True
            )
            return live.engines(partial(rival.with_export, file))

        # In this order, the work that a row leaves the learners is least in the way of the next.
        measures: dict[Work, Callable[[], Iterator[Row]]] = {
            Work.throughput: partial(live.throughput, rivals),
            Work.engines: engines,
            Work.slow_steps: live.slow_steps,
            Work.latency: live.latency,
            Work.boxes: live.boxes,
            Work.training_share: live.training_share,
            Work.labels: live.labels,
            Work.memory: live.memory,
            Work.ingest: live.ingest,
        }
        for each in filter(work.__contains__, measures):
            yield from measures[each]()
