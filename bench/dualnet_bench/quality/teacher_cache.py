"""The teacher's features, kept in the user's cache, as they take far longer than a run."""

import functools
import itertools
import logging
import os
from collections.abc import Sequence

import platformdirs
import torch
from torch import Tensor

from dualnet.files.state_file import from_raw, to_raw
from dualnet.names import digest_of
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import Hardware
from dualnet.runtime.interval import Interval
from dualnet_bench.pictures import Picture
from dualnet_slow.teacher import Teacher

log = logging.getLogger(__name__)


class TeacherCache:
    def __init__(self, recipe: Recipe, hardware: Hardware) -> None:
        self._recipe, self._hardware = recipe, hardware
        self._announcing = Interval(60, at_once=True)

    @functools.cached_property
    def _teacher(self) -> Teacher:
        return Teacher(self._recipe, self._hardware)

    def by_id(self, pictures: Sequence[Picture]) -> dict[str, Tensor]:
        return dict(zip((each.id for each in pictures), self.features(pictures), strict=True))

    def features(self, pictures: Sequence[Picture]) -> list[Tensor]:
        if not pictures:
            return []
        teacher, name = self._teacher, f"{self._teacher.name} {self._hardware}"
        folder = platformdirs.user_cache_path("dualnet") / "teacher" / digest_of(name.encode())
        folder.mkdir(parents=True, exist_ok=True)
        paths = {each.image: folder / digest_of(each.image) for each in pictures}
        waiting = iter(missing := [image for image, path in paths.items() if not path.exists()])
        if missing and self._announcing.due():
            log.info("The teacher is looking at images that are new to it")
        while batch := list(itertools.islice(waiting, teacher.batch)):
            for image, feature in zip(batch, teacher.embed(batch), strict=True):
                draft = folder / f"{os.getpid()}.draft"  # Runs side by side share the folder.
                draft.write_bytes(to_raw(feature))
                draft.replace(paths[image])
        return [from_raw(paths[each.image].read_bytes(), torch.half) for each in pictures]
