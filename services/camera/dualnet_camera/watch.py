"""Gives each camera, project and output its thread, and runs until all videos have ended."""

import contextlib
import logging
import queue
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from dualnet.errors import DualnetError, InputError, ServiceError
from dualnet.images.video import read_video
from dualnet_camera.camera import Camera
from dualnet_camera.config import Config
from dualnet_camera.feeds import feed_of
from dualnet_camera.feeds.feed import REPEAT_SECONDS, Feed, OutageError, Recent, Repeat, cause_of
from dualnet_camera.feeds.folder import Folder
from dualnet_camera.link import Connect
from dualnet_camera.outputs import Output
from dualnet_camera.outputs.lines import Lines
from dualnet_camera.outputs.mqtt import Mqtt
from dualnet_camera.outputs.webhook import Webhook
from dualnet_camera.states import ROUNDING

OFFLINE_LOOK_SECONDS, EXPIRY_SECONDS, RESTART_SECONDS = 0.2, 0.2, 5
FLUSH_SECONDS, STOPPING_FLUSH_SECONDS = 30, 3

log = logging.getLogger(__name__)

Job = Callable[[], None]


def watch(config: Config, connect: Connect, as_json: bool, must_open: bool) -> None:
    """The service and the broker must answer at the start, and with `must_open` so must cameras."""
    lines = Lines(as_json, films={name for name, it in config.cameras.items() if it.is_film})
    webhook = Webhook(config.webhook, config.ca_file) if config.webhook else None
    jobs: list[Job] = [webhook.run] if webhook else []
    cameras = []
    with contextlib.ExitStack() as stack:
        for name, settings in config.cameras.items():
            outputs: list[Output] = [webhook] if webhook else []
            if config.mqtt:
                outputs.append(stack.enter_context(Mqtt(config.mqtt, name, config.ca_file)))
            cameras.append(camera := Camera(name, settings, connect, [*outputs, lines]))
            jobs += _jobs_of(camera, must_open)
        _greet(cameras)
        patience, failures = STOPPING_FLUSH_SECONDS, []
        with contextlib.suppress(KeyboardInterrupt):
            failures, patience = _run(jobs, cameras), FLUSH_SECONDS
    if webhook:
        webhook.flush(patience)
    if failures:
        raise failures[0]


def _greet(cameras: list[Camera]) -> None:
    """One project that is missing leaves only its own regions offline."""
    links, refusals = [link for each in cameras for link in each.links.values()], []
    for link in links:
        try:
            link.sync()
        except ServiceError as error:
            refusals.append(error)
    if len(refusals) == len(links):
        raise refusals[0]


def _jobs_of(camera: Camera, must_open: bool) -> list[Job]:
    config = camera.config
    if isinstance(config.source, Path) and config.is_film:
        return [partial(_play, camera, config.source)]
    feed = feed_of(config.source, config.every, config.trust)
    return [
        partial(_restarting, feed.run, feed.fail),
        partial(_follow, camera, feed, must_open and not isinstance(feed, Folder)),
        *(partial(_restarting, each.run, log.warning) for each in camera.links.values()),
    ]


def _play(camera: Camera, film: Path) -> None:
    """In one thread, so that the video waits for the service and no frame is dropped."""
    recent = Recent(camera.config.every)

    def look() -> None:
        camera.look(recent.take())
        for link in camera.links.values():
            link.sync()

    for frame in read_video(film):
        recent.add(frame)
        if frame.at >= camera.due - ROUNDING:
            look()
        while recent.newest or camera.is_in_doubt:
            if (at := max(camera.due, frame.at + REPEAT_SECONDS)) >= frame.until - ROUNDING:
                break
            recent.add(Repeat(at, frame))
            look()
    camera.finish()


def _follow(camera: Camera, feed: Feed, must_open: bool) -> None:
    while True:
        try:
            frames, must_open = feed.take(camera.due), False
            camera.look(frames)
        except OutageError as outage:
            if must_open:
                raise InputError(str(outage)) from None
            camera.miss(str(outage), outage.since)
            time.sleep(OFFLINE_LOOK_SECONDS)
        except BrokenPipeError:
            raise  # Nobody reads the lines any more.
        except Exception as error:
            camera.miss(cause_of(error), time.monotonic())
            time.sleep(OFFLINE_LOOK_SECONDS)


def _restarting(job: Job, complain: Callable[[str], None]) -> None:
    """So that a fault that nobody foresaw stops no other camera."""
    while True:
        try:
            job()
        except Exception as error:
            complain(cause_of(error))
            time.sleep(RESTART_SECONDS)


def _run(jobs: list[Job], cameras: list[Camera]) -> list[DualnetError]:
    """Only a camera's own job ends: with its video, or at the start. Returns why any failed."""
    outcomes: queue.SimpleQueue[Exception | None] = queue.SimpleQueue()

    def attempt(job: Job) -> None:
        try:
            job()
        except Exception as error:
            outcomes.put(error)
        else:
            outcomes.put(None)

    for job in jobs:
        threading.Thread(target=attempt, args=[job], daemon=True).start()
    running, failures = len(cameras), []
    while running:
        try:
            error = outcomes.get(timeout=EXPIRY_SECONDS)
        except queue.Empty:
            for camera in cameras:
                camera.expire()
            continue
        running -= 1
        if isinstance(error, DualnetError):
            failures.append(error)
            if len(cameras) > 1:
                log.warning("%s", error)
        elif error:
            raise error
    return failures
