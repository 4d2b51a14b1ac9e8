"""Compiles served weights in the background. Until that is done, torch computes with them."""

import logging
from collections.abc import Callable, Iterable
from pathlib import Path

import torch
from torch import Tensor
from torch.nn import functional as F

from dualnet.engine.engine import Engine
from dualnet.engine.scheduler import UNTIL_WOKEN, Job, Lane, Steps
from dualnet.model import compiled
from dualnet.model.graphs import Graphs
from dualnet.model.inference import Inference
from dualnet.model.loading import plain_network
from dualnet.recipe import Recipe
from dualnet.serving.model import ServedModel

LEAST_COSINE = 0.99
"""Between the compiled network's features of a test pattern, and torch's."""
SHARE_OF_TIME = 0.25

log = logging.getLogger(__name__)


def compiling(
    engine: Engine, served: Callable[[], Iterable[ServedModel]], folder: Path
) -> list[Job]:
    """Wake the job, if there is one, when the models change. `folder` has their backbone."""

    def work() -> Steps[float]:
        for model in served():
            if model.scorer.table and model.encoder.network.backbone.pretrained:
                yield from _compile_once(engine, model, folder)
        return UNTIL_WOKEN

    if engine.hardware.fills:
        return [Job(Lane.TRAINING, work, SHARE_OF_TIME)]
    return [Job(Lane.JOBS, work, SHARE_OF_TIME)] if engine.hardware.is_x86 else []


def _compile_once(engine: Engine, model: ServedModel, folder: Path) -> Steps[None]:
    if (inference := model.encoder.inference).was_tried:
        return
    inference.was_tried = True
    try:
        yield from compile_for(engine, inference, model.recipe, folder)
    except GeneratorExit:  # Its project has been closed, and another may have these weights.
        inference.was_tried = False
        raise
    except Exception as error:  # timm has a thousand networks, and not all can be converted.
        log.warning("%s stays with torch, which is slower. %r", model.version, error)
    else:
        log.info("Compiled %s", model.version)


def compile_for(engine: Engine, inference: Inference, recipe: Recipe, folder: Path) -> Steps[None]:
    if engine.hardware.fills:
        return _capture_graphs(inference, recipe.image_size)
    return _compile_with_openvino(engine, inference, recipe, folder)


def _capture_graphs(inference: Inference, side: int) -> Steps[None]:
    graphs, pattern = Graphs(inference.network, side), _pattern(side)
    yield from graphs.capture()
    _require_alike(graphs.embed(pattern), inference.network.embed(pattern).cpu())
    inference.graphs = graphs


def _compile_with_openvino(
    engine: Engine, inference: Inference, recipe: Recipe, folder: Path
) -> Steps[None]:
    side, plain = recipe.image_size, plain_network(recipe, folder)
    plain.load_learned(inference.network.feature_weights())
    yield None
    engine.team.submit(compiled.start_threads, engine.cores).result()
    graph = compiled.graph_of(plain, side)
    yield None
    if recipe.precision == "int8":
        compiled.quantize(graph)
    # The threads that this starts would take the jobs lane's low priority.
    result = engine.workers.submit(
        compiled.Compiled, graph, engine.cores, engine.hardware.bf16
    ).result()
    yield None
    pattern = _pattern(side)
    _require_alike(engine.team.submit(result.as_team, pattern).result(), plain.embed(pattern))
    inference.compiled = result


def _pattern(side: int) -> Tensor:
    waves = (torch.arange(side * side * 3.0) ** 1.1 / 500).sin().view(1, side, side, 3)
    return (127 + 127 * waves).byte()


def _require_alike(features: Tensor, torchs: Tensor) -> None:
    if not (cosine := float(F.cosine_similarity(features, torchs))) >= LEAST_COSINE:
        raise ArithmeticError(f"Compiled, its features have a cosine of {cosine:.3f} with torch's.")
