"""timm's vision transformers: plain ViT, CLIP, SigLIP, DINOv3 and their kin."""

from typing import Any

from timm.models.eva import Eva
from timm.models.vision_transformer import VisionTransformer
from torch import Tensor
from torch.nn import functional as F

from dualnet.errors import SetupError
from dualnet.model.backbone import STAGES, Backbone, Stage

FAMILIES = VisionTransformer, Eva


class TimmTransformer(Backbone):
    """Its stages are the four quarters of its blocks. Its token is what it would classify by."""

    def __init__(self, network: Any, image_size: int) -> None:
        patch, depth = network.patch_embed.patch_size[0], len(network.blocks)
        require_whole_patches(image_size, patch)
        config, width = network.pretrained_cfg, network.embed_dim
        super().__init__([Stage(width, patch)] * STAGES, width, config["mean"], config["std"])
        network.set_input_size(img_size=(image_size, image_size))
        self.network, self._stage_ends = network, stage_ends(depth)

    def forward(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        tokens, maps = self.network.forward_intermediates(images, self._stage_ends, norm=True)
        return maps, self.network.forward_head(tokens, pre_logits=True)

    def _sized(self, images: Tensor) -> Tensor:
        size = self.network.patch_embed.img_size
        return F.interpolate(images, size, mode="bilinear", antialias=True)


def stage_ends(depth: int) -> list[int]:
    if depth < STAGES:
        raise SetupError(f"A transformer needs {STAGES} blocks or more to be a backbone.")
    return [depth * (stage + 1) // STAGES - 1 for stage in range(STAGES)]


def require_whole_patches(image_size: int, patch: int) -> None:
    if image_size % patch:
        raise SetupError(f"With this backbone, the image's size must be a multiple of {patch}.")
