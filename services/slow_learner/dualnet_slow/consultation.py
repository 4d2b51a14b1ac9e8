"""Asks the teacher about images that somebody waits for, whichever project has the turn."""

from collections.abc import Sequence

from dualnet.engine.scheduler import Steps
from dualnet.files.state_file import to_raw
from dualnet.runtime import cpu
from dualnet.settings import LearnerSettings
from dualnet.stores.images import ImageStore
from dualnet.stores.layout import ProjectRedis
from dualnet.stores.teacher import TeacherStore
from dualnet_slow.teacher import Teacher


def consult(
    teacher: Teacher,
    redis: ProjectRedis,
    settings: LearnerSettings,
    ids: Sequence[str],
    files: Sequence[bytes],
) -> Steps[list[bytes]]:
    """Store its features of those samples, and return those of the files."""
    store, images, features = TeacherStore(redis), ImageStore(redis, settings), list[bytes]()
    store.claim(teacher.name)
    cpu.use_cores(cpu.count_cores())  # Its lane gives way to predictions.
    for start in range(0, len(ids), teacher.batch):
        teacher.look_at(ids[start : start + teacher.batch], store, images, settings)
        yield None
    for start in range(0, len(files), teacher.batch):
        some = teacher.embed(files[start : start + teacher.batch], settings.pixel_range)
        features += map(to_raw, some)
        yield None
    return features
