import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
import transformers
from PIL import Image

from dualnet.errors import SetupError
from dualnet.files import model_folder
from dualnet.model.backbone import inference_copy
from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import Hardware
from dualnet.settings import Settings
from dualnet_cli.launch import backbone_check
from tests.support import CPU, save_timm, tiny

SMALL = {"hidden_size": 32, "num_hidden_layers": 12, "num_attention_heads": 2, "patch_size": 14}


def save_dinov2(folder, kind="Dinov2", **options):
    config = getattr(transformers, f"{kind}Config")(**SMALL, image_size=98, **options)
    model = getattr(transformers, f"{kind}Model")(config).eval()
    for parameter in model.parameters():
        parameter.data += 0.1 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    return model


@pytest.mark.parametrize(
    ("kind", "options"),
    [("Dinov2", {}), ("Dinov2", {"use_swiglu_ffn": True}), ("Dinov2WithRegisters", {})],
)
def test_dinov2_agrees_with_its_reference(tmp_path, kind, options):
    reference = save_dinov2(tmp_path, kind, **options)
    backbone = load_backbone(Recipe(backbone=str(tmp_path), image_size=56, smooth_positions=False))
    images = torch.rand(2, 3, 56, 56)
    tokens = reference(backbone.normalize(images)).last_hidden_state
    expected = torch.cat([tokens[:, 0], tokens[:, -16:].mean(1)], dim=1)
    torch.testing.assert_close(backbone.features(images), expected, atol=1e-4, rtol=1e-4)
    # The benchmark's frozen peer takes its features from these columns.
    served = DualNet(backbone, Recipe(), CPU).eval()(images)
    torch.testing.assert_close(served[:, :64], expected, atol=1e-4, rtol=1e-4)


def test_dinov2s_positions_shrink_as_a_picture_does(tmp_path):
    planes = save_dinov2(tmp_path).embeddings.position_embeddings[0, 1:].T.detach().numpy()
    small = [Image.fromarray(each.reshape(7, 7)).resize((2, 2)) for each in planes]
    backbone = load_backbone(Recipe(backbone=str(tmp_path), image_size=28))
    expected = torch.tensor(np.stack(small)).flatten(1).T
    torch.testing.assert_close(backbone.network.pos_embed[0], expected)


def test_only_trainable_blocks_miss_dropped_patches(tmp_path):
    save_dinov2(tmp_path)
    backbone, lengths = load_backbone(Recipe(backbone=str(tmp_path), image_size=56)).train(), []
    for block in backbone.network.blocks:
        block.register_forward_pre_hook(lambda _, tokens: lengths.append(tokens[0].shape[1]))
    backbone.features(torch.rand(2, 3, 56, 56), patch_dropout=0.5)
    assert lengths == [1 + 16] * 8 + [1 + 8] * 4


def test_only_the_top_third_learns(tmp_path):
    save_dinov2(tmp_path)
    names = load_backbone(Recipe(backbone=str(tmp_path))).trainable()
    assert {int(name.split(".")[2]) for name in names if "blocks" in name} == {8, 9, 10, 11}
    assert not any("embed" in name or "token" in name for name in names)


@pytest.mark.parametrize("architecture", ["resnet18", "convnext_atto", "mobilenetv3_small_050"])
@pytest.mark.parametrize("gates", ["identity", "paper"])
def test_timm_networks_fit_the_gates_at_an_odd_size(tmp_path, architecture, gates):
    save_timm(tmp_path, architecture)
    recipe = Recipe(backbone=str(tmp_path), image_size=75, gates=gates)
    network = DualNet(load_backbone(recipe), recipe, CPU).eval()
    images = torch.rand(2, 3, 75, 75)
    features = network(images)
    assert features.shape == (2, network.feature_width)
    last_stage = features[:, : network.backbone.feature_width]
    assert torch.equal(last_stage, network.backbone.features(images)) == (gates == "identity")


@pytest.mark.parametrize(
    "architecture",
    [
        "vit_tiny_patch16_224",
        "vit_base_patch16_clip_224",
        "vit_base_patch16_siglip_224",
        "vit_small_patch16_dinov3",
        "vit_small_patch16_dinov3_qkvb",
        "eva02_base_patch16_clip_224",
    ],
)
def test_timm_transformers_agree_with_timm_and_train_at_another_size(tmp_path, architecture):
    small = {"embed_dim": 48, "depth": 4, "num_heads": 2, "img_size": 64}
    reference, images = save_timm(tmp_path, architecture, **small), torch.rand(2, 3, 64, 64)
    backbone = load_backbone(Recipe(backbone=str(tmp_path), image_size=64))
    tokens = reference.forward_features(backbone.normalize(images))
    expected = reference.forward_head(tokens, pre_logits=True)
    torch.testing.assert_close(backbone.features(images)[:, :48], expected)

    recipe = Recipe(backbone=str(tmp_path), image_size=48)
    network = DualNet(load_backbone(recipe), recipe, Hardware.detect("fp32"))
    pixels = torch.randint(256, (2, 48, 48, 3), dtype=torch.uint8)
    served = network.copy()
    torch.testing.assert_close(
        served.packed().embed(pixels), served.embed(pixels), atol=1e-4, rtol=0
    )
    network(network.hardware.images(pixels)).square().sum().backward()
    assert all(each.grad is not None for each in network.backbone.trainable().values())


def test_another_dinov2_normalises_as_its_own_preprocessor_does(tmp_path):
    reference = save_dinov2(folder := tmp_path / "rad-dino")
    processor = transformers.BitImageProcessor(
        do_resize=False, do_center_crop=False, image_mean=[0.5307] * 3, image_std=[0.2583] * 3
    )
    processor.save_pretrained(folder)
    pixels = torch.randint(256, (2, 3, 56, 56), dtype=torch.uint8)
    expected = reference(**processor(pixels, return_tensors="pt")).last_hidden_state[:, 0]

    settings = Settings(
        backbone=str(folder), image_size=56, smooth_positions=False, data_dir=tmp_path / "data"
    )
    backbone = load_backbone(settings, model_folder.prepare(settings).backbone_dir)
    torch.testing.assert_close(
        backbone.features(pixels / 255)[:, :32], expected, atol=1e-4, rtol=1e-4
    )


def test_a_backbone_that_cannot_work_is_refused_by_the_launcher(tmp_path):
    save_dinov2(tmp_path / "dino")
    settings = Settings(backbone=str(tmp_path / "dino"), image_size=100, data_dir=tmp_path / "data")
    with pytest.raises(SetupError, match="multiple of 14"):
        backbone_check.check(model_folder.prepare(settings))


def test_a_network_with_hooks_can_be_in_two_passes_at_once(tmp_path):
    save_timm(tmp_path, "legacy_xception")
    backbone = inference_copy(load_backbone(Recipe(backbone=str(tmp_path))))
    images, both = torch.rand(2, 1, 3, 64, 64), threading.Barrier(2, timeout=60)
    expected = [backbone(each)[0] for each in images]

    def meet(*_):
        both.wait()

    backbone.network.body.conv4.register_forward_hook(meet)
    with ThreadPoolExecutor() as pool:
        torch.testing.assert_close([maps for maps, _ in pool.map(backbone, images)], expected)


def test_pretrained_weights_load_and_their_statistics_stay(tmp_path):
    reference = save_timm(tmp_path, "resnet18")
    backbone = load_backbone(Recipe(backbone=str(tmp_path), seed=1)).train()
    images = torch.rand(2, 3, 64, 64)
    expected = reference.forward_features(backbone.normalize(images)).mean((2, 3))
    torch.testing.assert_close(backbone.features(images), expected)
    assert not backbone.network.bn1.running_mean.any()


@pytest.mark.parametrize(("width", "parameters"), [(64, 11_168_832), (20, 1_093_140)])
def test_resnet18_at_any_width(width, parameters):
    backbone = load_backbone(Recipe(preset="paper", width=width))
    maps, _ = backbone(torch.rand(1, 3, 84, 84))
    assert [each.shape[1:3] for each in maps] == [
        (width, 42),
        (2 * width, 21),
        (4 * width, 11),
        (8 * width, 6),
    ]
    assert sum(each.numel() for each in backbone.trainable().values()) == parameters


def test_unusable_backbones_are_explained(tmp_path):
    recipe = Recipe(backbone=str(tmp_path), image_size=100)
    with pytest.raises(SetupError, match=r"lacks config\.json"):
        load_backbone(recipe)
    save_dinov2(tmp_path)
    with pytest.raises(SetupError, match="multiple of 14"):
        load_backbone(recipe)
    save_timm(tmp_path, "swin_tiny_patch4_window7_224", embed_dim=24, depths=(1, 1, 1, 1))
    with pytest.raises(SetupError, match="or a plain vision transformer"):
        load_backbone(recipe)
    (tmp_path / "config.json").write_text('{"model_type": "bert"}')
    with pytest.raises(SetupError, match="neither a DINOv2 nor a timm model"):
        load_backbone(recipe)


@pytest.mark.parametrize("side", [32, 42])
def test_an_earlier_stages_features_are_its_means_over_quarters(side):
    backbone, images = load_backbone(tiny(image_size=side)).eval(), torch.rand(2, 3, side, side)
    maps, _ = backbone(backbone.normalize(images))
    quarters = [torch.nn.functional.adaptive_avg_pool2d(each, 2).flatten(1) for each in maps[:-1]]
    expected = [*quarters, backbone.features(images)]
    torch.testing.assert_close(backbone.stage_features(images), expected)
