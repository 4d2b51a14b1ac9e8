"""Removes what deleted projects and samples have left behind."""

import logging

from dualnet.engine.scheduler import Job, Lane, Steps
from dualnet.errors import UnavailableError
from dualnet.files import project_folder
from dualnet.project import folder_of
from dualnet.settings import LearnerSettings
from dualnet.stores import connect
from dualnet.stores.projects import ProjectStore
from dualnet.stores.sweep import rewrite_log, sweep

ERASE_SECONDS = 600
"""A request that began before its project was deleted may still store something."""
SWEEP_SECONDS = 3600
REWRITE_SECONDS = 24 * 3600
STEP_REST = 0.01

log = logging.getLogger(__name__)


def housekeeping(service: LearnerSettings, projects: ProjectStore) -> list[Job]:
    redis = connect(service.redis_url)

    def erase_deleted() -> float:
        for id in projects.deleted(ERASE_SECONDS):
            project_folder.erase(id, service)
            projects.forget(id)
        return ERASE_SECONDS / 10

    def sweep_all() -> Steps[float]:
        for id, project in projects.all().items():
            settings = service.model_copy(update={"data_dir": folder_of(id, service)})
            try:
                yield from (STEP_REST for _ in sweep(redis.within(id), settings))
            except (OSError, UnavailableError) as error:
                log.warning("Cannot sweep the files of %s: %s", project.name, error)
        return SWEEP_SECONDS

    def rewrite() -> Steps[float]:
        yield SWEEP_SECONDS  # A start has enough to do.
        rewrite_log(redis)
        return REWRITE_SECONDS - SWEEP_SECONDS

    return [Job(Lane.JOBS, each) for each in (erase_deleted, sweep_all, rewrite)]
