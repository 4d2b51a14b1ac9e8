"""Reads a source's labels as its project takes them: one for each image, or tags."""

import contextlib
from pathlib import Path

from PIL import Image

from dualnet.errors import DualnetError, ServiceError, SeveralLabelsError, UnavailableError
from dualnet.sources import Hints, Source, open_source
from dualnet_cli.commands.options import connect

FORBIDDEN = 403


def open_for(path: Path, hints: Hints, url: str, project: str | None) -> Source:
    if hints.unlabeled or hints.multi_label:
        return open_source(path, hints)
    try:
        multi_label = _has_tags(url, project)
    except DualnetError:
        with contextlib.suppress(SeveralLabelsError):  # A fault of the source is told first.
            open_source(path, hints)
        raise
    return open_source(path, hints._replace(multi_label=multi_label))


def open_for_dry_run(path: Path, hints: Hints, url: str, project: str | None) -> Source:
    """The service is asked only if the source makes no sense without tags."""
    try:
        return open_source(path, hints)
    except SeveralLabelsError:
        with contextlib.suppress(ServiceError, UnavailableError):
            if _has_tags(url, project, patience=2):
                return open_source(path, hints._replace(multi_label=True))
        raise


def _has_tags(url: str, project: str | None, **options: float) -> bool:
    with connect(url, project, **options) as client:
        try:
            return bool(client.settings()["multi_label"])
        except ServiceError as error:
            if error.status != FORBIDDEN:
                raise
        # A key that only predicts has no other way to ask.
        return client.predict(Image.new("RGB", (1, 1))).tags is not None
