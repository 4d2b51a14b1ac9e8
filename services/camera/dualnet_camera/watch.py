"""Gives each camera, project and output its thread, and runs until all videos have ended."""

import contextlib
import queue
import threading
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

from dualnet.errors import InputError, UnavailableError
from dualnet.images.video import read_video
from dualnet_camera.address import Address
from dualnet_camera.camera import Camera, Output
from dualnet_camera.config import Config
from dualnet_camera.feeds.feed import Feed, Recent
from dualnet_camera.feeds.folder import Folder
from dualnet_camera.feeds.stream import Stream
from dualnet_camera.feeds.web import WebCamera
from dualnet_camera.link import Connect
from dualnet_camera.outputs.lines import Lines
from dualnet_camera.outputs.mqtt import Mqtt
from dualnet_camera.outputs.webhook import Webhook
from dualnet_camera.states import ROUNDING

OFFLINE_LOOK_SECONDS = 0.2
FLUSH_SECONDS, STOPPING_FLUSH_SECONDS = 30, 3

Job = Callable[[], None]


def watch(config: Config, connect: Connect, as_json: bool, must_open: bool) -> None:
    """The service and the broker must answer at the start, and with `must_open` so must cameras."""
    lines = Lines(as_json, films={name for name, it in config.cameras.items() if it.is_film})
    webhook = Webhook(config.webhook) if config.webhook else None
    jobs: list[Job] = [webhook.run] if webhook else []
    with contextlib.ExitStack() as stack:
        for name, settings in config.cameras.items():
            outputs: list[Output] = [webhook] if webhook else []
            if config.mqtt:
                outputs.append(stack.enter_context(Mqtt(config.mqtt, name)))
            jobs += _jobs_of(Camera(name, settings, connect, [*outputs, lines]), must_open)
        patience = STOPPING_FLUSH_SECONDS
        with contextlib.suppress(KeyboardInterrupt):
            _run(jobs, until_ended=len(config.cameras))
            patience = FLUSH_SECONDS
    if webhook:
        webhook.flush(patience)


def _jobs_of(camera: Camera, must_open: bool) -> list[Job]:
    source, every = camera.config.source, camera.config.every
    for link in camera.links.values():
        link.sync()
    if isinstance(source, Path) and camera.config.is_film:
        return [partial(_play, camera, source)]
    feed: Feed
    if isinstance(source, Path) and source.is_dir():
        feed, must_open = Folder(source, every), False
    elif isinstance(source, Address) and source.scheme.startswith("http"):
        feed = WebCamera(source, every)
    else:
        feed = Stream(source, every)
    return [
        feed.run,
        partial(_follow, camera, feed, must_open),
        *(it.run for it in camera.links.values()),
    ]


def _play(camera: Camera, film: Path) -> None:
    """In one thread, so that the video waits for the service and no frame is dropped."""
    recent = Recent(camera.config.every)
    for frame in read_video(film):
        recent.add(frame)
        if frame.at >= camera.due - ROUNDING:
            camera.look(recent.take())
            for link in camera.links.values():
                link.sync()
    camera.finish()


def _follow(camera: Camera, feed: Feed, must_open: bool) -> None:
    while True:
        try:
            frames = feed.take(camera.due)
        except UnavailableError as error:
            if must_open:
                raise InputError(str(error)) from None
            missed_at = min(max(feed.last_heard, camera.due), time.monotonic())
            camera.miss(str(error), missed_at)
            time.sleep(OFFLINE_LOOK_SECONDS)
        else:
            must_open = False
            camera.look(frames)


def _run(jobs: list[Job], until_ended: int) -> None:
    """Only a video's job ends. One that fails ends the process, for a supervisor to restart."""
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
    for _ in range(until_ended):
        if error := outcomes.get():
            raise error
