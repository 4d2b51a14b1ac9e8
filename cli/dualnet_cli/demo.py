"""`dualnet demo`: teaches a few classes at a time, and scores old and new ones as it goes."""

import io
import math
from functools import partial

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dualnet import bulk
from dualnet.client import Client
from dualnet.sources import Item, Source
from dualnet_cli.display import out, show_failures

ROUNDS = 5


def digits() -> Source:
    """Handwritten digits by E. Alpaydin and C. Kaynak (UCI), as scikit-learn ships them."""
    from sklearn.datasets import load_digits  # Slow to import, and only needed here.

    data = load_digits()
    return Source.of(
        [
            Item(f"digit {index}", str(label), partial(_png, ink))
            for index, (ink, label) in enumerate(zip(data.images, data.target, strict=True))
        ]
    )


def run(client: Client, train: Source, test: Source) -> None:
    classes = train.classes
    step = max(2, math.ceil(len(classes) / ROUNDS))
    out.print("Accuracy on images that the service never learns from:\n")
    out.print(f"{'old':>6} {'new':>6} {'slow steps':>11} {'fast steps':>11}  classes just taught")
    for start in range(0, len(classes), step):
        old, new = classes[:start], classes[start : start + step]
        show_failures(bulk.send(client, train.only(new)).failures)
        client.wait()
        scores = [
            f"{bulk.evaluate(client, test.only(group)).accuracy:.0%}" if group else "-"
            for group in (old, new)
        ]
        status = client.status()
        steps = f"{status.slow.steps:>11} {status.fast.steps:>11}"
        out.print(f"{scores[0]:>6} {scores[1]:>6} {steps}  {', '.join(new)}")


def _png(ink: NDArray[np.float64]) -> bytes:
    file = io.BytesIO()
    Image.fromarray((255 * (1 - ink / 16)).astype(np.uint8)).save(file, "PNG")
    return file.getvalue()
