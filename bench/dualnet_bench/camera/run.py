"""The measurements: whether and when changes are reported, and what watching costs."""

import contextlib
import json
import logging
import random
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from urllib.parse import quote

import psutil
from pydantic import BaseModel

from dualnet.client import Client
from dualnet.client.inputs import Sample
from dualnet.errors import InputError, SetupError
from dualnet.images.frames import cut
from dualnet.runtime.ports import LOOPBACK
from dualnet_bench.camera.film import REGION, Film, Performance
from dualnet_bench.camera.peers import FFMPEG, PASSWORD, TO_RTSP, Listener, Peer, filming
from dualnet_bench.pictures import Picture

HOLD_SECONDS, SHOWN_SECONDS = 2, (4, 7)
FILM_SIZE, FILM_RATE, SURE = (640, 360), 10, 0.9
CAMERAS, FULL_HD, FULL_RATE, LOOP_SECONDS = 4, (1920, 1080), 25, 10
WARM_UP_SECONDS, TURN_SECONDS, TURNS, LABELS = 15, 20, 3, 16
STATE = "dualnet/film/state"
DECODE = """
import sys, threading, av
def decode(url):
    for _ in av.open(url, options={"rtsp_transport": "tcp"}).decode(video=0):
        pass
for url in sys.argv[1:]:
    threading.Thread(target=decode, args=[url]).start()
"""

log = logging.getLogger(__name__)

Process = subprocess.Popen[bytes]


class Changes(BaseModel):
    changes: int
    odd_frames: int
    messages: int
    are_the_changes: bool
    """The messages name the changes, each once and in order, and nothing else."""
    median_seconds_past_hold: float | None
    worst_seconds_past_hold: float | None


class Cost(BaseModel):
    cores_decoding: float
    cores_watching: float
    ratio: float
    slow_steps_a_minute: float
    fast_steps_a_minute: float


class Memory(BaseModel):
    megabytes: list[int]
    """The watcher's resident memory, at the end of each twelfth of the time."""


def teach(client: Client, train: Sequence[Picture], test: Sequence[Picture]) -> list[Picture]:
    """Returns the photos to film. The model is sure of each, so that a wrong message is ours."""
    film = Film([*train, *test], FILM_SIZE)
    client.learn(Sample(cut(film.frame(each), REGION), each.label) for each in train)
    client.wait()
    answers = client.predict(cut(film.frame(each), REGION) for each in test)
    photos = [
        each
        for each, answer in zip(test, answers, strict=True)
        if answer.label == each.label and answer.confidence > SURE and (answer.novelty or 0) < SURE
    ]
    if len({each.label for each in photos}) < 2:
        raise InputError("The model is sure of too few of these photos to make a film of them.")
    return photos


def changes(url: str, photos: Sequence[Picture], rtsp: Peer, broker: Peer, count: int) -> Changes:
    show = Performance(Film(photos, FILM_SIZE), SHOWN_SECONDS)
    flags = "--name=film", f"--region={','.join(map(str, REGION))}", f"--hold={HOLD_SECONDS}"
    with filming(rtsp, "/film", show, FILM_RATE), Listener(broker) as listener:
        time.sleep(WARM_UP_SECONDS / 3)
        with _watching(
            url, rtsp.url("rtsp", "/film"), *flags, f"--mqtt={broker.url('mqtt')}"
        ) as it:
            _until(lambda: listener.last(STATE), it)
            show.start(count)
            _until(lambda: show.is_over, it)
            heard = listener.on(STATE)[1:]
    is_right = [each.payload for each in heard] == [each.label for each in show.cuts]
    delays = [one.at - its.at - HOLD_SECONDS for one, its in zip(heard, show.cuts, strict=False)]
    return Changes(
        changes=len(show.cuts),
        odd_frames=show.odd_frames,
        messages=len(heard),
        are_the_changes=is_right,
        median_seconds_past_hold=statistics.median(delays) if is_right else None,
        worst_seconds_past_hold=max(delays) if is_right else None,
    )


def cost(client: Client, photos: Sequence[Picture], rtsp: Peer, folder: Path) -> Cost:
    """Decoding alone and watching take turns. A few labels give the fast learner work."""
    film, decoding, watching, steps = Film(photos, FILM_SIZE), [], [], []
    with _cameras(photos, rtsp, folder) as (urls, config):
        for _ in range(TURNS):
            with _running([sys.executable, "-c", DECODE, *urls]) as process:
                time.sleep(WARM_UP_SECONDS / 3)
                decoding.append(_cores(process))
            with _watching(client.url, str(config)) as process:
                time.sleep(WARM_UP_SECONDS)
                before = client.status()
                client.learn(
                    Sample(cut(film.frame(it), REGION), it.label) for it in photos[:LABELS]
                )
                watching.append(_cores(process))
                after = client.status()
            steps.append(
                (after.slow.steps - before.slow.steps, after.fast.steps - before.fast.steps)
            )
            log.info("Decoding takes %.2f cores, and watching %.2f", decoding[-1], watching[-1])
    slow, fast = (60 * statistics.mean(each) / TURN_SECONDS for each in zip(*steps, strict=True))
    return Cost(
        cores_decoding=statistics.mean(decoding),
        cores_watching=statistics.mean(watching),
        ratio=sum(watching) / sum(decoding),
        slow_steps_a_minute=slow,
        fast_steps_a_minute=fast,
    )


def memory(url: str, photos: Sequence[Picture], rtsp: Peer, folder: Path, minutes: float) -> Memory:
    found = Memory(megabytes=[])
    with _cameras(photos, rtsp, folder) as (_, config), _watching(url, str(config)) as process:
        for _twelfth in range(12):
            time.sleep(5 * minutes)
            _until(lambda: True, process)
            found.megabytes.append(psutil.Process(process.pid).memory_info().rss // 10**6)
            log.info("The watcher holds %d MB", found.megabytes[-1])
    return found


@contextlib.contextmanager
def _cameras(
    photos: Sequence[Picture], rtsp: Peer, folder: Path
) -> Iterator[tuple[list[str], Path]]:
    """Each plays one recording in a loop, as encoding four streams would take both cores."""
    if not (recording := folder / "loop.mp4").exists():
        _record(photos, recording)
    paths, config = [f"/camera{number}" for number in range(CAMERAS)], folder / "cameras.toml"
    urls = [rtsp.url("rtsp", path, quote(PASSWORD)) for path in paths]
    tables = (
        f"[cameras.{path[1:]}]\nsource = {json.dumps(url)}\nregion = {list(REGION)}\n"
        for path, url in zip(paths, urls, strict=True)
    )
    config.write_text("".join(tables))
    play = *FFMPEG, "-re", "-stream_loop", "-1", "-i", str(recording), "-c", "copy", *TO_RTSP
    with contextlib.ExitStack() as stack:
        for path in paths:
            stack.enter_context(_running([*play, f"rtsp://{LOOPBACK}:{rtsp.port}{path}"]))
            time.sleep(LOOP_SECONDS / 2 / CAMERAS)
        yield urls, config


def _record(photos: Sequence[Picture], file: Path) -> None:
    """As a camera's main stream usually is: H.264 at 4 Mbit/s, with a key frame every 2 s."""
    film, shown = Film(photos, FILM_SIZE), random.Random(0).sample(photos, 2)
    command = [*FFMPEG, "-f", "rawvideo", "-pix_fmt", "rgb24", "-s", "{}x{}".format(*FILM_SIZE)]
    command += ["-r", str(FULL_RATE), "-i", "-", "-s", "{}x{}".format(*FULL_HD)]
    command += ["-pix_fmt", "yuv420p", "-c:v", "libx264", "-preset", "veryfast", "-bf", "0"]
    command += ["-b:v", "4M", "-g", str(2 * FULL_RATE), str(file)]
    frames = (film.frame(each) for each in shown for _ in range(LOOP_SECONDS * FULL_RATE // 2))
    subprocess.run(command, input=b"".join(each.tobytes() for each in frames), check=True)


def _watching(url: str, *arguments: str) -> contextlib.AbstractContextManager[Process]:
    return _running([sys.executable, "-m", "dualnet_cli", "watch", *arguments, f"--url={url}"])


@contextlib.contextmanager
def _running(command: Sequence[str]) -> Iterator[Process]:
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            yield process
        finally:
            process.terminate()


def _cores(process: Process) -> float:
    (measured := psutil.Process(process.pid)).cpu_percent()
    time.sleep(TURN_SECONDS)
    _until(lambda: True, process)
    return measured.cpu_percent() / 100


def _until(condition: Callable[[], object], process: Process) -> None:
    while process.poll() is None:
        if condition():
            return
        time.sleep(0.1)
    raise SetupError("A process of the benchmark has ended early.")
