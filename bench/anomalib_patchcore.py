"""Anomalib's PatchCore on the images of `dualnet bench inspection`, at the same input area.

It needs `pip install anomalib`. Usage: python bench/anomalib_patchcore.py TRAIN TEST SHARE
SHARE is that of the patches that its coreset keeps. Anomalib's default is 0.1.
"""

import math
import random
import sys
from pathlib import Path
from statistics import median

import numpy as np
import torch
from anomalib.models.image.patchcore.torch_model import PatchcoreModel
from torch import Tensor

from dualnet.client.defects import auroc
from dualnet.images import decode, within
from dualnet.model.pretrained import IMAGENET
from dualnet.regions import INSPECTED_SIDE, LARGEST_INSPECTED_SIDE
from dualnet.sources import open_source
from dualnet_bench.speed.timing import race

BACKBONE, LAYERS = "wide_resnet50_2", ["layer2", "layer3"]
"""Anomalib's defaults."""


def main(train: Path, test: Path, share: float) -> None:
    good = random.Random(0).sample([it.read() for it in open_source(train).only(["good"])], 100)
    tested = [(item.label, item.read()) for item in open_source(test)]
    pictures = [decode(each, within(LARGEST_INSPECTED_SIDE)).image for each in good]
    aspect = math.sqrt(median(each.width / each.height for each in pictures))
    size = round(INSPECTED_SIDE * aspect), round(INSPECTED_SIDE / aspect)

    def batch(file: bytes) -> Tensor:
        levels = np.array(decode(file, lambda _: size).image) / 255
        normalized = (levels - IMAGENET["mean"]) / IMAGENET["std"]
        return torch.tensor(normalized).float().permute(2, 0, 1)[None]

    torch.manual_seed(0)
    model = PatchcoreModel(LAYERS, BACKBONE).train()
    for file in good:
        model(batch(file))
    model.subsample_embedding(share)
    model.eval()
    scores = [(label, float(model(batch(file)).pred_score)) for label, file in tested]
    area = auroc(
        *([it for label, it in scores if (label == "good") == kind] for kind in (True, False))
    )
    image = batch(tested[0][1])
    [seconds] = race(lambda: model(image), seconds=5)
    print(f"AUROC {area:.3f}, {1000 * seconds:.0f} ms an image")


if __name__ == "__main__":
    with torch.no_grad():
        main(Path(sys.argv[1]), Path(sys.argv[2]), float(sys.argv[3]))
