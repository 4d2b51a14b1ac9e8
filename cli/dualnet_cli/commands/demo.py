"""`dualnet demo`: teaches a few classes at a time, and scores old and new ones as it goes."""

import contextlib
import io
import math
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from numpy.typing import NDArray
from PIL import Image

from dualnet.client import Client, datasets
from dualnet.sources import Item, Source, open_source
from dualnet_cli.commands.options import ProjectName, connect
from dualnet_cli.display import err, out, show_failures

ROUNDS = 5
NO_TEACHER = {"DUALNET_TEACHER": ""}
"""The demo ends before a teacher could help, so it spares the download."""


def demo(
    path: Annotated[
        Path | None, typer.Argument(metavar="[SOURCE]", help="By default, handwritten digits.")
    ] = None,
    per_class: Annotated[int, typer.Option(min=2, help="Images to use of each class.")] = 60,
    url: Annotated[
        str | None, typer.Option(envvar="DUALNET_URL", help="Teach this service, for good.")
    ] = None,
    project: ProjectName = None,
) -> None:
    """Teach a few classes at a time, and show that the old ones are kept."""
    from dualnet_cli.launch.temporary_service import throwaway_service

    source = open_source(path) if path else digits()
    train, test = source.at_most(per_class).train_and_test()
    with contextlib.ExitStack() as stack:
        if url is None:
            err.print("Starting a service just for the demo. To teach your own, pass --url.")
            client = connect(stack.enter_context(throwaway_service(**NO_TEACHER)).url)
        else:
            client = connect(url, project)
            err.print(f"Teaching {client.url}, which will keep these classes.")
        run(stack.enter_context(client), train, test)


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
        show_failures(datasets.send(client, train.only(new)).failures)
        client.wait()
        scores = [
            f"{datasets.evaluate(client, test.only(group)).accuracy:.0%}" if group else "-"
            for group in (old, new)
        ]
        status = client.status()
        steps = f"{status.slow.steps:>11} {status.fast.steps:>11}"
        out.print(f"{scores[0]:>6} {scores[1]:>6} {steps}  {', '.join(new)}")


def _png(ink: NDArray[np.float64]) -> bytes:
    file = io.BytesIO()
    Image.fromarray((255 * (1 - ink / 16)).astype(np.uint8)).save(file, "PNG")
    return file.getvalue()
