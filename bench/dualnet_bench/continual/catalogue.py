"""From a stream's description to its tasks."""

import functools
from pathlib import Path

from dualnet.errors import InputError
from dualnet.recipe import Recipe
from dualnet_bench.continual import ctrl, streams
from dualnet_bench.continual.datasets import STANDARD
from dualnet_bench.continual.plan import Stream
from dualnet_bench.continual.streams import Task


class Catalogue:
    """Keeps the images that it read last, as the next run often needs the same."""

    def __init__(self, root: Path | None) -> None:
        self._ctrl = functools.lru_cache(1)(functools.partial(ctrl.tasks, root=root))
        self._whole = functools.lru_cache(1)(functools.partial(streams.read_whole, root=root))

    def tasks(self, stream: Stream, seed: int, recipe: Recipe | None = None) -> list[Task]:
        stream = stream.model_copy(update={"labeled": 1})
        if stream.data in ctrl.STREAMS:
            tasks = self._ctrl(stream)
        else:
            recipe = recipe or Recipe()
            whole = self._whole(stream, storing=(recipe.ample_side, recipe.pixel_range))
            tasks = streams.split(whole, stream, seed)
        return [task.named(f"task {number}") for number, task in enumerate(tasks, 1)]


def identify(data: str) -> str:
    """What is on disk comes before a standard stream of the same name."""
    names, path = [*STANDARD, *ctrl.STREAMS], Path(data).expanduser()
    if path.exists():
        return str(path.resolve())
    if data not in names:
        raise InputError(f"{data} is neither a path nor one of: {', '.join(names)}")
    return data


def count_tasks(stream: Stream) -> int:
    if stream.data in ctrl.STREAMS:
        return len(ctrl.STREAMS[stream.data])
    return stream.tasks or 1
