"""Takes the teacher through the stored images, beside the slow learner's steps."""

import contextvars
import itertools
import logging
import threading
import time
from collections import deque
from collections.abc import Container, Mapping

import torch

from dualnet.errors import SetupError
from dualnet.files.state_file import from_raw
from dualnet.recipe import Recipe
from dualnet.runtime.cpu import release_freed_memory
from dualnet.runtime.hardware import Hardware
from dualnet.runtime.interval import Interval
from dualnet.schemas import TeacherStatus
from dualnet.schemas.messages import Seen
from dualnet.stores.images import ImageStore
from dualnet.stores.samples import SampleStore
from dualnet.stores.teacher import TeacherStore
from dualnet.training.taught import may_distil
from dualnet_slow.distillation import Distillation, Target
from dualnet_slow.teacher import SharedTeacher, Teacher

PLAN_SECONDS, PLAN_SHARE = 2, 0.02
RETRY_SECONDS = 300
STEPS_SHARE = 0.2
"""Of the slow learner's time, while images wait for the teacher."""

log = logging.getLogger(__name__)


class Teaching:
    """One thread plans, and another looks. If they cross, an image is at worst seen twice."""

    def __init__(
        self,
        recipe: Recipe,
        hardware: Hardware,
        samples: SampleStore,
        images: ImageStore,
        store: TeacherStore,
        distillation: Distillation,
        shared: SharedTeacher,
    ) -> None:
        self._recipe, self._hardware, self._samples, self._store = recipe, hardware, samples, store
        self._images, self._distillation, self._shared = images, distillation, shared
        self._teacher: Teacher | None = None
        self._trouble: str | None = None
        self._loader: threading.Thread | None = None
        self._retrying = Interval(RETRY_SECONDS, at_once=True)
        self._is_claimed = False
        self._edition: object = None
        self._first: list[Seen] = []
        self._waiting = deque[Seen]()
        self._seen: set[Seen] = set()
        if not store.teacher().startswith(f"{recipe.teacher} {recipe.teacher_image_size} "):
            store.claim("")

    def plan(self) -> float:
        """With many images it takes a while, and then rests the longer."""
        store, start = self._store, time.monotonic()
        if (edition := store.edition()) == self._edition and store.count() == len(self._seen):
            return PLAN_SECONDS
        first, seen = store.chosen(), store.seen()
        wanted = dict.fromkeys([*first, *store.others(self._recipe.max_table_rows)])
        # A careful answer may have asked for an old labelled sample, which its read-out needs.
        unwanted = seen - wanted.keys()
        store.drop(stale := unwanted - store.still_labeled(unwanted))
        self._first, self._seen, self._edition = first, seen - stale, edition
        self._waiting = deque(each for each in wanted if each not in seen)
        return max(PLAN_SECONDS, (time.monotonic() - start) / PLAN_SHARE)

    def status(self) -> TeacherStatus:
        seen, waiting = len(self._seen), len(self._waiting)
        return TeacherStatus(
            name=self._recipe.teacher, seen=seen, waiting=waiting, trouble=self._trouble
        )

    def to_distil(self, held_out: Container[str]) -> dict[str, Seen]:
        """By id. None of a teacher that the labels have shown to be weak."""
        if not self._recipe.distillation_weight or self._samples.status().fast.guesses.weak_teacher:
            return {}
        return {it.id: it for it in self._first if it in self._seen and may_distil(it.id, held_out)}

    def targets(self, samples: Mapping[int, Seen]) -> dict[int, Target]:
        found = self._store.get(list(samples.values()))
        return {
            at: Target(each.id, from_raw(found[each], torch.half))
            for at, each in samples.items()
            if each in found
        }

    def look(self) -> bool:
        """At a few images. False means that it could not."""
        teacher, waiting = self._loaded() if self._waiting else None, self._waiting
        if not teacher or not (batch := list(itertools.islice(waiting, teacher.batch))):
            return False
        try:
            teacher.look_at([each.id for each in batch], self._store, self._images, self._recipe)
        except RuntimeError as error:  # Such as a full GPU.
            self._teacher, self._is_claimed = None, False
            self._shared.drop()
            self._complain(error)
            return False
        self._seen.update(waiting.popleft() for _ in batch)
        return True

    def _loaded(self) -> Teacher | None:
        """A download can take long, so it has a thread that nothing waits for."""
        if self._teacher and not self._is_claimed:
            if self._store.teacher() != self._teacher.name:  # Its folder may have changed.
                self._distillation.forget()
            self._store.claim(self._teacher.name)
            self._is_claimed, self._edition = True, None
        is_loading = self._loader and self._loader.is_alive()
        if not (self._teacher or is_loading) and self._retrying.due():
            run = contextvars.copy_context().run
            self._loader = threading.Thread(target=run, args=[self._load], daemon=True)
            self._loader.start()
        return self._teacher if self._is_claimed else None

    def _load(self) -> None:
        try:
            self._teacher, self._trouble = self._shared.load(self._recipe, self._hardware), None
        except Exception as error:  # Whatever it is, the service can do without.
            self._complain(error)
        release_freed_memory()

    def _complain(self, error: Exception) -> None:
        self._trouble = str(error) if isinstance(error, SetupError) else repr(error)
        log.warning("The teacher cannot work. %s", self._trouble)
