"""The learners' loaders by themselves, which is what a network that costs nothing would leave."""

import random
import time
from collections.abc import Iterator

import torch

from dualnet.names import digest_of
from dualnet.runtime.hardware import Hardware
from dualnet.settings import LearnerSettings
from dualnet.stores import connect
from dualnet.stores.edits import Edits, Incoming
from dualnet.stores.images import ImageStore
from dualnet.stores.layout import Bounds
from dualnet.training.loader import Loader
from dualnet_bench.speed.photos import SIDE, Photos
from dualnet_bench.speed.rows import Row, at_least

GOAL = 1000
IMAGES = 256
PHOTO_SIDE = 420


def measure(settings: LearnerSettings, seconds: float) -> Iterator[Row]:
    """Both learners draw ids and load them in this way. The settings name a new store.

    It counts processor time, so other programs hardly change the result.
    """
    redis = connect(settings.redis_url)
    store, images = Edits(redis, Bounds()), ImageStore(redis, settings)
    hardware = Hardware(torch.device("cpu"), bf16=False, loaders=1)
    loader = Loader(lambda ids: torch.from_numpy(images.pixels(ids, SIDE, True)), hardware)
    for side in (SIDE, PHOTO_SIDE):
        files = {digest_of(each): each for each in Photos().files(IMAGES, side)}
        with images.adding(files, {}):
            store.add([Incoming(it, it, it) for it in files])
        loader.start(ids := list(files))()  # Training comes back to each image many times.
        start, count = time.process_time(), 0
        while time.process_time() < start + seconds:
            count += len(loader.start(random.sample(ids, settings.slow_batch))())
        rate, name = count / (time.process_time() - start), f"JPEGs of {side} px into training"
        yield at_least(1, name, "1/s a core", rate, "The goal", GOAL)
