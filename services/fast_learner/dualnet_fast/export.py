"""Reads the model that answers out of a model folder."""

from dualnet.files.checkpoints import Checkpoints
from dualnet.serving.model import ServedModel
from dualnet.serving.model_file import on_cpu
from dualnet.settings import LearnerSettings
from dualnet_fast.upgrade import upgraded


def answering_model(settings: LearnerSettings) -> ServedModel:
    checkpoint = Checkpoints(settings.model_dir / "fast").load()
    assert checkpoint is not None
    index = upgraded(checkpoint["classifier"])["index"]
    answering = index["pin"] or index["current"]
    return on_cpu(settings, settings.side_to_store, settings.backbone_dir, answering)
