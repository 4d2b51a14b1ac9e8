"""torch and timm may drop or change a private operator in any release. Each one is tried here."""

import re
from pathlib import Path

import pytest
import torch
from timm.models.vision_transformer import VisionTransformer
from torch.nn import functional as F

from dualnet.runtime.hardware import Hardware

ROOT = Path(__file__).parents[3]
TRIED = {
    "_foreach_copy_",
    "_foreach_lerp_",
    "_is_avx512_bf16_supported",
    "_linear_pointwise",
    "_reorder_linear_weight",
}


def test_the_source_calls_no_other_private_operator():
    folders = (ROOT / each for each in ("bench", "cli", "services", "shared"))
    source = "".join(path.read_text() for folder in folders for path in folder.rglob("*.py"))
    assert set(re.findall(r"\btorch\.(?:\w+\.)*?(_[A-Za-z]\w*)", source)) == TRIED


def test_torch_still_tells_whether_the_processor_has_bf16():
    assert torch.cpu._is_avx512_bf16_supported() in (True, False)


def test_foreach_copy_still_copies():
    copies = [torch.zeros(2), torch.zeros(1)]
    torch._foreach_copy_(copies, [torch.ones(2), torch.full((1,), 2.0)])
    assert torch.cat(copies).tolist() == [1, 1, 2]


def test_foreach_lerp_still_moves_an_average():
    averages = [torch.zeros(2), torch.ones(1)]
    torch._foreach_lerp_(averages, [torch.ones(2), torch.zeros(1)], 0.25)
    assert torch.cat(averages).tolist() == [0.25, 0.25, 0.75]


@pytest.mark.skipif(
    not Hardware.detect("fp32", device="cpu").packs, reason="Layers are packed only on x86."
)
def test_onednn_still_multiplies_by_reordered_weights():
    inputs, weight, bias, added = map(torch.randn, [(3, 8), (4, 8), (4,), (3, 4)])
    packed, plain = torch.ops.mkldnn._reorder_linear_weight(weight), F.linear(inputs, weight, bias)
    linear = torch.ops.mkldnn._linear_pointwise
    torch.testing.assert_close(linear.default(inputs, packed, bias, "none", [], ""), plain)
    torch.testing.assert_close(
        linear.default(inputs, packed, bias, "gelu", [], "none"), F.gelu(plain)
    )
    torch.testing.assert_close(linear.binary(inputs, added, packed, bias, "add"), plain + added)


def test_timm_still_adds_the_positions_and_the_class_token():
    network = VisionTransformer(28, 14, embed_dim=8, depth=1, num_heads=1, no_embed_class=True)
    tokens = network._pos_embed(torch.zeros(1, 4, 8))
    torch.testing.assert_close(tokens, torch.cat([network.cls_token, network.pos_embed], dim=1))
