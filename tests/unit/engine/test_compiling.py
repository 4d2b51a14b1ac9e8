import sys

import pytest
import torch
from torch.nn import functional as F

from dualnet.engine.compiling import compiling
from dualnet.engine.engine import Engine
from dualnet.model import compiled
from dualnet.runtime.hardware import Hardware
from dualnet.serving.model import ServedModel
from tests.support import CPU, ids_of, load_pictures, save_timm, tiny
from tests.unit.model.test_backbones import save_dinov2
from tests.unit.support import finish

pytestmark = pytest.mark.skipif(not CPU.is_x86, reason="Only there are networks compiled.")

PIXELS = load_pictures(ids_of("red", "blue"))[:11, :28, :28]


def served(folder, precision="auto"):
    """With weights that training has changed, and so are not in the backbone's file."""
    recipe = tiny(backbone=str(folder), image_size=28, precision=precision)
    engine = Engine(Hardware.detect(precision, device="cpu"))
    first = ServedModel.first(engine.untrained.get(recipe, folder), recipe, 28)
    state = first.state()
    weights = first.encoder.network.feature_weights().items()
    state["version"]["weights"] = {name: it + 0.1 * torch.randn_like(it) for name, it in weights}
    model = first.restored(state)
    [job] = compiling(engine, lambda: [model], folder)
    finish(job.work())
    return engine, model.encoder


@pytest.mark.parametrize(
    ("precision", "cosine"), [("int8", 0.995), ("auto", 0.995), ("fp32", 0.99999)]
)
@pytest.mark.parametrize("kind", ["dinov2", "test_resnet"])
def test_the_compiled_network_gives_torchs_features(tmp_path, kind, precision, cosine, monkeypatch):
    save_dinov2(tmp_path) if kind == "dinov2" else save_timm(tmp_path, kind)
    engine, encoder = served(tmp_path, precision)
    expected = encoder.embed(PIXELS)
    monkeypatch.setattr(encoder.inference, "packed", None)
    for count in (1, 3, len(PIXELS)):
        features = engine.run(encoder.embed, PIXELS[:count])
        assert F.cosine_similarity(features, expected[:count]).min() > cosine
    assert sys.modules["openvino_telemetry"] is None


def test_a_network_that_compiles_wrongly_stays_with_torch(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(compiled.Compiled, "as_team", lambda *_: torch.zeros(1, 1))
    save_dinov2(tmp_path)
    engine, encoder = served(tmp_path)
    assert "stays with torch" in caplog.text
    assert engine.run(encoder.embed, PIXELS[:1]).norm() == pytest.approx(1)
