"""DINOv2 from its Hugging Face files, run by timm's vision transformer.

timm fuses the attention projections, and lets the positions be resized once instead of in
every pass.
"""

import math
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from timm.layers import Mlp, PatchDropout, SwiGLUPacked
from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn
from torch.nn import functional as F

from dualnet.model.backbone import STAGES, Backbone, Stage
from dualnet.model.packed import PackedBlock, PackedPatches, pack_layers
from dualnet.model.pretrained import WEIGHTS, normalization
from dualnet.model.transformers import require_whole_patches, stage_ends
from dualnet.runtime.hardware import Hardware

FEW_PATCHES = 256
"""Up to here, a CPU's two plain bf16 products beat its fused attention, and fit its caches."""
RENAMES = {
    "embeddings.patch_embeddings.projection": "patch_embed.proj",
    "embeddings.register_tokens": "reg_token",
    "encoder.layer": "blocks",
    "attention.output.dense": "attn.proj",
    "layer_scale1.lambda1": "ls1.gamma",
    "layer_scale2.lambda1": "ls2.gamma",
    "weights_in": "fc1",
    "weights_out": "fc2",
    "layernorm": "norm",
}


class Dinov2(Backbone):
    """Its stages are the four quarters of its blocks."""

    exports_any_shape = True

    def __init__(self, folder: Path, config: dict[str, Any], image_size: int, smooth: bool) -> None:
        width, depth = config["hidden_size"], config["num_hidden_layers"]
        patch, registers = config["patch_size"], config.get("num_register_tokens", 0)
        require_whole_patches(image_size, patch)
        super().__init__([Stage(width, patch)] * STAGES, width, **normalization(folder))
        self.stage_ends, self.patch_side, self._antialias = stage_ends(depth), patch, registers > 0

        weights = _rename(load_file(folder / WEIGHTS), depth)
        positions = weights["embeddings.position_embeddings"]
        grid = positions[:, 1:].mT.unflatten(2, (math.isqrt(positions.shape[1] - 1), -1))
        self.positions = nn.Parameter(grid, requires_grad=False)
        weights["cls_token"] = weights["embeddings.cls_token"] + positions[:, :1]
        # Sampling 8 of 37 positions with no filter costs points of accuracy. At 16 it is harmless.
        weights["pos_embed"] = self._positions(image_size // patch, image_size // patch, smooth)
        swiglu: dict[str, Any] = {"mlp_layer": SwiGLUPacked, "act_layer": nn.SiLU}
        self.network: Any = VisionTransformer(
            img_size=image_size,
            patch_size=patch,
            embed_dim=width,
            depth=depth,
            num_heads=config["num_attention_heads"],
            mlp_ratio=len(weights["blocks.0.mlp.fc1.bias"]) / width,
            reg_tokens=registers,
            no_embed_class=True,
            init_values=1.0,
            num_classes=0,
            weight_init="skip",
            **(swiglu if config.get("use_swiglu_ffn") else {}),
        )
        self.network.load_state_dict({name: weights[name] for name in self.network.state_dict()})

    def forward(self, images: Tensor) -> tuple[list[Tensor], Tensor]:
        network, tokens, stages = self.network, self._tokens(images), []
        for depth, block in enumerate(network.blocks):
            tokens = block(tokens)
            if depth in self.stage_ends:
                stages.append(network.norm(tokens))
        patches = [each[:, network.num_prefix_tokens :] for each in stages]
        grid = network.patch_embed.grid_size
        return [each.unflatten(1, grid).permute(0, 3, 1, 2) for each in patches], stages[-1][:, 0]

    def features(self, images: Tensor, patch_dropout: float = 0) -> Tensor:
        # Frozen blocks cannot get used to missing patches, so they see them all.
        network, prefix = self.network, self.network.num_prefix_tokens
        frozen = self._frozen_blocks()
        tokens = network.blocks[:frozen](self._tokens(self.normalize(images)))
        tokens = PatchDropout(patch_dropout, prefix)(tokens)
        tokens = network.norm(network.blocks[frozen:](tokens)).float()
        return torch.cat([tokens[:, 0], tokens[:, prefix:].mean(dim=1)], dim=1)

    def patch_features(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """The middle third of the blocks sees fine cracks, and the last block sees what is what."""
        network, prefix, depth = (
            self.network,
            self.network.num_prefix_tokens,
            len(self.network.blocks),
        )
        cells = network.patch_embed.proj(self.normalize(images))
        grid = cells.shape[2], cells.shape[3]
        leading = [each for each in (network.cls_token, network.reg_token) if each is not None]
        parts = [each.expand(cells.shape[0], -1, -1) for each in leading]
        tokens, middle = torch.cat([*parts, cells.flatten(2).mT + self._positions(*grid)], 1), []
        for at, block in enumerate(network.blocks):
            tokens = block(tokens)
            if depth // 3 <= at < 2 * depth // 3:
                middle.append(network.norm(tokens.float()))
        last = network.norm(tokens.float())
        both = F.normalize(last, dim=2) + F.normalize(torch.stack(middle).sum(dim=0), dim=2)
        whole = [F.normalize(last[:, 0]), F.normalize(last[:, prefix:].mean(dim=1))]
        return both[:, prefix:].unflatten(1, grid), torch.cat(whole, dim=1)

    def tune_for(self, hardware: Hardware) -> None:
        if hardware.packs:
            blocks, patches = self.network.blocks, self.network.patch_embed.num_patches
            for block in blocks:
                if isinstance(block, Block):  # Learners that share a backbone each tune it.
                    attention: Any = block.attn  # Releases of timm declare it differently.
                    attention.fused_attn = not hardware.bf16 or patches > FEW_PATCHES
            self._pack_blocks(self._frozen_blocks(), hardware.dtype)

    def pack(self, dtype: torch.dtype) -> None:
        self._pack_blocks(len(self.network.blocks), dtype)
        self.network.patch_embed.proj = PackedPatches(self.network.patch_embed.proj, dtype)

    def _pack_blocks(self, count: int, dtype: torch.dtype) -> None:
        for depth, block in enumerate(self.network.blocks[:count]):
            if isinstance(block, Block) and isinstance(block.mlp, Mlp):
                self.network.blocks[depth] = PackedBlock(block, dtype)
            else:
                pack_layers(block, dtype)

    def _frozen_blocks(self) -> int:
        learning = [any(it.requires_grad for it in b.parameters()) for b in self.network.blocks]
        return learning.count(False)

    def _positions(self, rows: int, columns: int, smooth: bool = False) -> Tensor:
        size, antialias = (rows, columns), smooth or self._antialias
        return (
            F.interpolate(self.positions, size, mode="bicubic", antialias=antialias).flatten(2).mT
        )

    def _tokens(self, images: Tensor) -> Tensor:
        tokens: Tensor = self.network._pos_embed(self.network.patch_embed(images))
        return tokens


def _rename(published: dict[str, Tensor], depth: int) -> dict[str, Tensor]:
    weights = {}
    for name, value in published.items():
        for theirs, ours in RENAMES.items():
            name = name.replace(theirs, ours)
        # A fine-tuned classifier keeps the backbone's weights under the model's type.
        weights[name.removeprefix("dinov2_with_registers.").removeprefix("dinov2.")] = value.float()
    for block in range(depth):
        for kind in ("weight", "bias"):
            weights[f"blocks.{block}.attn.qkv.{kind}"] = torch.cat(
                [
                    weights.pop(f"blocks.{block}.attention.attention.{part}.{kind}")
                    for part in ("query", "key", "value")
                ]
            )
    return weights
