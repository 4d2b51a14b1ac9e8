"""One seeded run of both learners, whose result a change of structure must leave as it is.

`python -m tests.released.seeded` records it anew, for a change that is meant to alter learning.
"""

import json
import zlib
from pathlib import Path

import torch
from torch import nn

from dualnet.schemas.messages import Query
from dualnet_bench.pictures import pixels, read
from dualnet_bench.quality.simulation import Simulation
from dualnet_cli.commands import demo
from tests.support import CPU, tiny
from tests.unit.support import LEARNS

FILE = Path(__file__).with_name("seeded.json")


def arithmetic():
    """Names this machine's rounding, which training magnifies."""
    torch.manual_seed(0)
    layers = nn.Sequential(nn.Conv2d(8, 16, 3), nn.BatchNorm2d(16), nn.Flatten(), nn.Linear(576, 9))
    layers(torch.randn(32, 8, 8, 8)).softmax(dim=1).square().sum().backward()
    numbers = torch.cat([each.grad.flatten() for each in layers.parameters()])
    return f"torch {torch.__version__}, {zlib.crc32(numbers.numpy().tobytes()):08x}"


def run():
    train, test = (read(each, "digit") for each in demo.digits().at_most(48).train_and_test())
    simulation = Simulation(tiny(**LEARNS | {"promotion_interval": 20}), CPU)
    simulation.store(train)
    for labels in ("01234", "56789"):
        simulation.teach([each for each in train if each.label in labels])
        simulation.run(40)
    simulation.finish()
    fast = simulation.fast
    answers = fast.predict(pixels(test, 32), [Query()] * len(test))
    return {
        "versions": [each.name for each in fast.versions().versions],
        "steps": [simulation.slow.steps, fast.learner.steps],
        "losses": [simulation.slow.loss, fast.learner.loss],
        "labels": "".join(each.label for each in answers),
        "confidence": sum(each.confidence for each in answers),
        "novelty": sum(each.novelty for each in answers),
        "accuracy_before_learning": fast.quality().accuracy,
    }


if __name__ == "__main__":
    torch.set_num_threads(1)
    FILE.write_text(json.dumps({"arithmetic": arithmetic(), "result": run()}, indent=2) + "\n")
