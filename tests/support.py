"""Pictures to learn from, a model small enough for tests, and a way to wait."""

import io
import struct
import time
import zlib

import numpy as np
import timm
import torch
from PIL import Image
from timm.models._hub import save_for_hf

from dualnet import Sample
from dualnet.images import to_pixels
from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import Hardware
from dualnet_fast.training.learner import FastLearner

CPU = Hardware(torch.device("cpu"), bf16=False)
TINY = {"backbone": "scratch", "width": 8, "image_size": 32, "projector_warmup": 2}
TINY |= {"projector_hidden": 32, "projector_output": 16, "slow_batch": 8}
COLOURS = {
    "red": (220, 30, 30),
    "green": (30, 200, 30),
    "blue": (30, 30, 220),
    "yellow": (230, 220, 30),
    "grey": (128, 128, 128),
}


def tiny(**changes):
    return Recipe(**TINY | changes)


def save_timm(folder, architecture, **options):
    """With random weights."""
    model = timm.create_model(architecture, **options).eval()
    save_for_hf(model, folder, model_args=options, safe_serialization=True)
    return model


def encode(array, format="PNG", **options):
    file = io.BytesIO()
    image = array if isinstance(array, Image.Image) else Image.fromarray(array)
    image.save(file, format, **options)
    return file.getvalue()


def png(width, height, scanlines, bits=8, kind=2, interlaced=False):
    """For the kinds that Pillow cannot write, and for headers that lie."""
    header = struct.pack(">2I5B", width, height, bits, kind, 0, 0, interlaced)
    chunks = b"IHDR" + header, b"IDAT" + zlib.compress(scanlines), b"IEND"
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        (len(chunk) - 4).to_bytes(4) + chunk + zlib.crc32(chunk).to_bytes(4) for chunk in chunks
    )


def picture(colour, seed=0):
    noise = np.random.default_rng(seed).normal(0, 25, (32, 32, 3))
    return encode((noise + COLOURS[colour]).clip(0, 255).astype(np.uint8))


def pictures(colour, count, start=0, labeled=True):
    label = colour if labeled else None
    return [Sample(picture(colour, seed), label) for seed in range(start, start + count)]


def load_pictures(ids):
    """A pixel loader for ids such as "red-3"."""
    parts = (id.split("-") for id in ids)
    return torch.from_numpy(to_pixels([picture(colour, int(seed)) for colour, seed in parts], 32))


def ids_of(*colours):
    return [f"{colour}-{seed}" for seed in range(8) for colour in colours]


def taught_learner(recipe, hardware):
    """A fast learner with three classes in its head and its memory."""
    learner = FastLearner(DualNet(load_backbone(recipe), recipe, hardware), recipe, load_pictures)
    for id in ids_of("green", "red", "blue"):
        learner.learn(id, id.partition("-")[0])
    while learner.backlog:
        learner.step()
    return learner


def eventually(condition, seconds=120, pause=0.05):
    """Return the condition's first true value."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, f"Still false after {seconds} s"
        time.sleep(pause)
    return value
