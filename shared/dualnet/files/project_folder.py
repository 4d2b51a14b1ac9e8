"""Gives a new project its folder, and leaves nothing of a deleted one."""

import shutil

from dualnet.files import model_folder
from dualnet.model import pretrained
from dualnet.presets import UNTRAINED
from dualnet.project import Project, folder_of
from dualnet.settings import LearnerSettings
from dualnet.stores import connect
from dualnet.stores.layout import Keys, unlink_all


def furnish(project: Project, service: LearnerSettings) -> None:
    """The model itself is made when the project is first used, so an empty one takes no room."""
    settings = project.settings_in(service)
    if settings.backbone in UNTRAINED:
        return
    if settings.backbone == model_folder.as_made(service).backbone:
        model_folder.copy_backbone(service.backbone_dir, settings, link=True)
    else:
        model_folder.copy_backbone(pretrained.locate(settings.backbone), settings)


def erase(id: str, service: LearnerSettings) -> None:
    assert id, "The default project's folder holds the others."
    shutil.rmtree(folder_of(id, service), ignore_errors=True)
    for url in (service.redis_url, service.volatile_redis_url):
        with connect(url) as redis:
            unlink_all(redis, Keys(id).prefix)
