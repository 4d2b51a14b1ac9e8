"""The rows that need a running service. It must be new, and is left with made-up classes."""

import base64
import functools
import io
import json
import logging
import math
import os
import random
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager
from functools import partial
from statistics import median

import numpy as np
import psutil
from PIL import Image

from dualnet.client import Client
from dualnet.client.batches import BATCH_IMAGES
from dualnet.client.inputs import Sample
from dualnet.engine import engine as own_engine
from dualnet.engine.compiling import compile_for
from dualnet.model.inference import Inference
from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet.model.pretrained import locate
from dualnet.runtime.cpu import count_cores, use_cores
from dualnet.runtime.hardware import Hardware
from dualnet.schemas import SlowStatus, Status
from dualnet.settings import Settings
from dualnet_bench import pictures
from dualnet_bench.memory import PeakMemory
from dualnet_bench.speed import load
from dualnet_bench.speed.engines import Engine
from dualnet_bench.speed.photos import Photos
from dualnet_bench.speed.rivals import CLIENTS, Rival
from dualnet_bench.speed.rows import Row, at_least, at_most
from dualnet_bench.speed.timing import LEAST_LAPS, lap, race
from dualnet_slow.learner import SlowLearner

FIRST_LABELS = 160
LABELS_A_SECOND_OF_RUN = 32
THINK_SECONDS = 0.05
"""Between two timed predictions. With none, the learners would never get to disturb one."""
LABEL_PAUSE_SECONDS = 0.25
TO_MANY = f"Predictions to {CLIENTS} clients"
IDLE_PERCENT = 5
POLL_SECONDS = 0.1
SMALL_SIDE = 32
BOXES, FRAME = 100, (1280, 720)
INGEST_BATCH = 200
INGEST_CLIENTS = 2
SLACK_MILLISECONDS = 10
GIGABYTES = 3
TRAINING_SHARE = 0.1

log = logging.getLogger(__name__)

Rivals = Mapping[Rival, Callable[[], AbstractContextManager[str]]]
"""Each runs a server, and gives its URL."""


class Live:
    def __init__(self, client: Client, url: str, pid: int, settings: Settings, seconds: float):
        self._client, self._url, self._pid = client, url, pid
        self._settings, self._seconds = settings, seconds
        self._hardware, self._photos = Hardware.of(settings), Photos()
        self._asked, self._stored = self._photos.files(100), self._photos.pictures(FIRST_LABELS)
        client.pause()
        client.learn([each.image for each in self._stored], [each.label for each in self._stored])

    def latency(self) -> Iterator[Row]:
        network = self._network(Hardware(self._hardware.device, bf16=False))
        pixels = pictures.pixels(self._stored[:1], self._settings.image_size)
        self._rest()
        paused, bare = map(median, self._milliseconds(partial(network.embed, pixels)))
        target = 1 if self._hardware.bf16 else 1 + SLACK_MILLISECONDS / bare
        name = "A prediction, learners paused, median"
        yield at_most(target, name, "ms", paused, "A bare fp32 forward pass", bare)

        self._keep_busy()
        self._await_teacher()
        before, [busy], after = self._client.status(), self._milliseconds(), self._client.status()
        steps = after.slow.steps - before.slow.steps, after.fast.steps - before.fast.steps
        looks = after.slow.teacher.seen - before.slow.teacher.seen
        log.info(
            "%d predictions beside %d slow steps, %d fast ones, and %d images seen by the teacher",
            *(len(busy), *steps, looks),
        )
        for share, kind, target in [(50, "median", 1.11), (99, "99th percentile", 1.75)]:
            name, ours = f"A prediction, learners busy, {kind}", float(np.percentile(busy, share))
            yield at_most(target, name, "ms", ours, "The median when paused", paused)

    def throughput(self, rivals: Rivals) -> Iterator[Row]:
        self._rest()
        plain_route = 1.5 if self._hardware.device.type == "cpu" else 3
        for rival, started in rivals.items():
            with started() as url:
                yield self._race_to_many(
                    {Rival.fastapi: plain_route, Rival.ray_serve: 1.1}[rival], rival, url
                )
        bare = self._bare_images_a_second
        ours = self._predictions_a_second(self._url, self._seconds / 2)
        yield at_least(0.8, TO_MANY, "1/s", ours, "A bare batched forward pass", bare)

    def engines(
        self, started: Callable[[Engine, bool], AbstractContextManager[str]]
    ) -> Iterator[Row]:
        """`started` runs a server, for a lone client or not, and gives its URL."""
        self._rest()
        for engine in Engine:
            with started(engine, True) as url, load.poster(f"{url}/predict") as post:
                laps = self._milliseconds(lambda: post(random.choice(self._asked)))
            yield at_most(1, "A lone prediction", "ms", median(laps[0]), engine, median(laps[1]))
            with started(engine, False) as url:
                yield self._race_to_many(1 if engine is Engine.openvino_int8 else 1.5, engine, url)

    def boxes(self) -> Iterator[Row]:
        self._rest()
        bare, frame = 1000 * BOXES / self._bare_images_a_second, self._photos.from_camera(FRAME)
        corners = ((at % 10 / 10, at // 10 / 10) for at in range(BOXES))
        boxes = [(x, y, x + 0.03, y + 0.06) for x, y in corners]
        self._keep_busy()
        self._await_teacher()
        laps, end = list[float](), time.monotonic() + self._seconds
        while len(laps) < LEAST_LAPS or time.monotonic() < end:
            laps.append(lap(lambda: self._client.predict_boxes(frame, boxes)))
            time.sleep(laps[-1])
        name = f"A frame of {BOXES} boxes, learners busy"
        yield at_most(1.2, name, "ms", 1000 * median(laps), "A bare batched forward pass", bare)

    def training_share(self) -> Iterator[Row]:
        self._keep_busy()
        self._await_teacher()
        status = self._client.status()
        learners = psutil.Process(status.slow.pid), psutil.Process(status.fast.pid)
        before, start = sum(map(_idle_seconds, learners)), time.monotonic()
        self._predictions_a_second(self._url, self._seconds)
        cores = (sum(map(_idle_seconds, learners)) - before) / (time.monotonic() - start)
        name = f"Training beside {CLIENTS} clients"
        yield at_least(TRAINING_SHARE, name, "cores", cores, "The machine", count_cores())

    def slow_steps(self) -> Iterator[Row]:
        settings, client = self._settings, self._client
        self._rest()
        bare_steps = self._bare_slow_learner()
        first = bare_steps()
        client.resume()
        while _is_warming_up(client.status().slow, settings):
            time.sleep(self._seconds / 20)
        before, start = self._at_next_slow_step(), time.monotonic()
        time.sleep(2 * self._seconds)
        after, seconds = self._at_next_slow_step(), time.monotonic() - start
        rate = (after.slow.steps - before.slow.steps) / seconds
        self._rest()
        bare = (first + bare_steps()) / 2
        yield at_least(0.9, "Slow steps in the service", "1/s", rate, "The bare learner", bare)
        for name in ("slow", "fast"):
            spent = getattr(after, name).exchange_seconds - getattr(before, name).exchange_seconds
            yield at_most(0.05, f"The {name} learner's exchanges", "s", spent, "All", seconds)

    def labels(self) -> Iterator[Row]:
        self._rest()
        bare, ours = self._bare_images_a_second, self._keep_busy()
        yield at_least(
            0.8, "Labels into the served model", "1/s", ours, "A bare batched forward pass", bare
        )

        [lone], laps = self._milliseconds(), []
        for sample in self._photos.samples(math.ceil(2 * self._seconds)):
            time.sleep(LABEL_PAUSE_SECONDS)
            laps.append(1000 * lap(partial(self._learn_and_predict, sample)))
        name = "A label and the prediction that reflects it, learners busy"
        yield at_most(3, name, "ms", median(laps), "A prediction alone", median(lone))

    def memory(self) -> Iterator[Row]:
        """While labels, training and predictions all go on."""
        with PeakMemory(self._pid) as peak:
            self._keep_busy()
            self._predictions_a_second(self._url, self._seconds / 2)
            time.sleep(self._seconds)
        yield at_most(1, "Peak memory, as PSS", "GB", peak.gigabytes, "The limit", GIGABYTES)

    def ingest(self) -> Iterator[Row]:
        rates = []
        for _ in range(3):
            count = INGEST_BATCH * math.ceil(3 * self._seconds)
            files = self._photos.files(count, SMALL_SIDE, "PNG")
            bodies = [_body(files[at : at + INGEST_BATCH]) for at in range(0, count, INGEST_BATCH)]
            decoded = count / lap(partial(_decode, files))
            batches = load.bodies_a_second(f"{self._url}/stream", bodies, INGEST_CLIENTS)
            rates.append((INGEST_BATCH * batches, decoded))
        ours, bare = map(median, zip(*rates, strict=True))
        yield at_least(0.5, "Durable ingest of small PNGs", "1/s", ours, "Decoding them", bare)

    def _network(self, hardware: Hardware) -> DualNet:
        return DualNet(load_backbone(self._settings), self._settings, hardware).eval()

    @functools.cached_property
    def _bare_images_a_second(self) -> float:
        """With the service's own engine, and pixels that are already decoded."""
        settings, engine = self._settings, own_engine.Engine(self._hardware)
        inference = Inference.of(self._network(self._hardware))
        if (
            self._hardware.is_x86 or self._hardware.fills
        ) and inference.network.backbone.pretrained:
            list(compile_for(engine, inference, settings, locate(settings.backbone)))
        pixels = pictures.pixels(
            self._stored[: max(BATCH_IMAGES, engine.batch)], settings.image_size
        )
        [seconds] = race(partial(engine.run, inference.embed, pixels), seconds=self._seconds / 2)
        return len(pixels) / seconds

    def _race_to_many(self, target: float, rival: str, url: str) -> Row:
        self._predictions_a_second(url, self._seconds / 10)
        turns = [
            [self._predictions_a_second(it, self._seconds / 6) for it in (self._url, url)]
            for _ in range(3)
        ]
        ours, theirs = map(median, zip(*turns, strict=True))
        return at_least(target, TO_MANY, "1/s", ours, rival, theirs)

    def _learn_and_predict(self, sample: Sample) -> None:
        self._client.learn([sample])
        self._client.predict(sample.image)

    def _rest(self) -> None:
        """Pause the slow learner, and wait until the fast one has nothing left to do."""
        self._client.pause()
        self._client.wait()
        fast_learner = psutil.Process(self._client.status().fast.pid)
        while fast_learner.cpu_percent(interval=1) > IDLE_PERCENT:
            pass

    def _keep_busy(self) -> float:
        """Give both learners work. Returns the labels a second that reached the served model."""
        samples = self._photos.samples(math.ceil(LABELS_A_SECOND_OF_RUN * self._seconds))
        self._client.resume()
        start = time.monotonic()
        self._client.learn(samples)
        while self._client.status().stream.pending:
            time.sleep(POLL_SECONDS)
        return len(samples) / (time.monotonic() - start)

    def _await_teacher(self) -> None:
        """Until it is loaded and at work, if there is one."""
        seen = self._client.status().slow.teacher.seen
        while (now := self._client.status().slow.teacher).seen == seen:
            if not now.waiting or now.trouble:
                return
            time.sleep(POLL_SECONDS)

    def _milliseconds(self, *others: Callable[[], object]) -> list[list[float]]:
        """Of single predictions, and of other jobs that take turns with them."""
        with load.poster(f"{self._url}/predict") as post:
            jobs = [lambda: post(random.choice(self._asked)), *others]
            laps, end = [list[float]() for _ in jobs], time.monotonic() + self._seconds
            for job in jobs:
                job()
            while time.monotonic() < end:
                for job, its in zip(jobs, laps, strict=True):
                    time.sleep(THINK_SECONDS)
                    its.append(1000 * lap(job))
        return laps

    def _predictions_a_second(self, url: str, seconds: float) -> float:
        return load.requests_a_second(f"{url}/predict", self._asked, CLIENTS, seconds)

    def _bare_slow_learner(self) -> Callable[[], float]:
        """Gives a function that times its steps a second, on the service's share of the cores."""
        settings, budget = self._settings, self._settings.slow_cpu_share * count_cores()
        learner = SlowLearner(load_backbone(settings), settings, self._hardware)
        pixels = pictures.pixels(self._stored, settings.slow_image_size)
        awake = budget / math.ceil(budget) if self._hardware.device.type == "cpu" else 1

        def step() -> None:
            learner.step(pixels[random.sample(range(len(pixels)), settings.slow_batch)])

        def steps_a_second() -> float:
            use_cores(math.ceil(budget))
            [seconds] = race(step, seconds=self._seconds / 2)
            use_cores(count_cores())
            return awake / seconds

        for _ in range(settings.projector_warmup):
            step()
        return steps_a_second

    def _at_next_slow_step(self) -> Status:
        steps = self._client.status().slow.steps
        while (status := self._client.status()).slow.steps == steps:
            time.sleep(POLL_SECONDS)
        return status


def _idle_seconds(process: psutil.Process) -> float:
    """The processor time of its training threads, which only Linux tells from the others."""
    threads = (it for it in process.threads() if os.sched_getscheduler(it.id) == os.SCHED_IDLE)
    return sum(each.user_time + each.system_time for each in threads)


def _is_warming_up(slow: SlowStatus, settings: Settings) -> bool:
    is_teaching = slow.teacher.waiting > 0 and not slow.teacher.trouble
    return is_teaching or slow.steps <= settings.projector_warmup + 1


def _body(files: list[bytes]) -> bytes:
    samples = [{"image": base64.b64encode(each).decode()} for each in files]
    return json.dumps({"samples": samples}).encode()


def _decode(files: list[bytes]) -> None:
    for file in files:
        Image.open(io.BytesIO(file)).load()
