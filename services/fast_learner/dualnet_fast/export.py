"""Reads the model that answers out of a model folder."""

import torch

from dualnet.files.checkpoints import Checkpoints
from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet.runtime.hardware import Hardware
from dualnet.serving.model import ServedModel
from dualnet.settings import LearnerSettings
from dualnet_fast.migration import migrated


def answering_model(settings: LearnerSettings) -> ServedModel:
    """On the CPU and in fp32, whatever it was served with."""
    checkpoint = Checkpoints(settings.model_dir / "fast").load()
    assert checkpoint is not None
    index, backbone = (
        migrated(checkpoint["classifier"])["index"],
        load_backbone(settings, settings.backbone_dir),
    )
    untrained = DualNet(backbone, settings, Hardware(torch.device("cpu"), bf16=False)).eval()
    first = ServedModel.first(untrained, settings, settings.side_to_store)
    return first.restored(index["pin"] or index["current"])
