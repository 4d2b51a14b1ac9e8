"""A served model as one ONNX graph, from an image's pixels to its class's name."""

import json
import logging
import warnings
from collections.abc import Container, Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import TensorProto, helper, numpy_helper
from torch import Tensor, nn
from torch.nn import functional as F

from dualnet.errors import ConflictError
from dualnet.images import Size
from dualnet.inspection.detail import Detail
from dualnet.inspection.graph import VERDICTS, InspectorGraph
from dualnet.regions import INSPECTED_SIDE
from dualnet.serving.local_torch import decoding_of
from dualnet.serving.model import ServedModel
from dualnet.serving.onnx_resizing import OwnShape, resize_first
from dualnet.serving.readout import Evidence, ReadOut, gaps
from dualnet.serving.scorers import HeadScorer
from dualnet.serving.tag_readout import TagReadOut

OPSET = 18
"""The first whose Resize can antialias."""
MOST_BYTES = 2**31 - 2**24
"""Of weights. Protobuf's limit is 2 GiB, and the graph needs some of that."""
LARGE = 4096
"""Numbers in a tensor that is worth shrinking."""
DELICATE = "whitening", "coefficients", "offsets"
"""The read-out's solutions, whose large numbers cancel each other."""
Outputs = tuple[Tensor, Tensor, Tensor]
"""Probabilities, novelty and embeddings."""


def write(model: ServedModel, path: Path, small: bool = False) -> None:
    """The model must be on the CPU, in fp32, and not packed."""
    side = model.recipe.image_size
    if not (classes := model.classes):
        raise ConflictError("The service has no classes yet, so there is no model to export.")
    if model.tags:
        scorer: nn.Module = _TagScorer(model.tags)
    elif isinstance(model.scorer, HeadScorer):
        scorer = _HeadScorer(model.scorer, classes)
    else:
        assert model.read_out.readout is not None
        scorer = _ReadOutScorer(model.read_out.readout)
    classifier = nn.Sequential(_Pixels(), model.encoder.network, scorer)
    facts = {"classes": classes, "image_size": side, "decoding": decoding_of(model)._asdict()}
    sizes, outputs = {"resized": (side, side)}, ["probabilities", "novelty", "embedding"]
    inspector, shaped = None, {}
    if model.tags:
        facts["thresholds"] = model.tags.thresholds.tolist()
    if model.inspector:
        inspector, view = InspectorGraph(model.inspector, classes), model.inspector.view
        sizes.update(zip(["detail", "overview"], inspector.sizes, strict=False))
        if not view.stretches:
            patch = model.inspector.encoder.patch_side
            shaped["detail"] = OwnShape(max(INSPECTED_SIDE, view.side), patch)
        outputs += ["score", "heatmap", "verdict_number"]
        facts |= {"region": view.region, "detail": Detail(view.size, view.is_lossy)._asdict()}
        facts |= {"good_classes": model.inspector.good_classes, "classes": inspector.classes}
        classes = inspector.classes
    graph = _trace(_Whole(classifier, inspector).eval(), sizes, shaped, outputs)
    if small:
        _shrink(graph)
    _refuse_oversize(graph, small)
    resize_first(graph, {**sizes, **shaped})
    _name_the_best(graph, classes)
    if inspector:
        _name_the_verdict(graph)
    texts = {name: json.dumps(each) for name, each in facts.items()}
    helper.set_model_props(
        graph, texts | {"model_version": model.version, "revision": model.revision}
    )
    onnx.checker.check_model(graph)
    path.write_bytes(graph.SerializeToString())


class _Whole(nn.Module):
    def __init__(self, classifier: nn.Module, inspector: InspectorGraph | None) -> None:
        super().__init__()
        self.classifier, self.inspector = classifier, inspector

    def forward(self, resized: list[Tensor]) -> tuple[Tensor, ...]:
        probabilities, novelty, embedding = self.classifier(resized[0])
        found: list[Tensor] = []
        if self.inspector:
            probabilities, *found = self.inspector(probabilities, *resized[1:])
        return probabilities, novelty, embedding, *found


class _Pixels(nn.Module):
    def forward(self, levels: Tensor) -> Tensor:
        return levels.permute(0, 3, 1, 2) / 255


class _ReadOutScorer(nn.Module):
    """`ReadOut.score` in fp32, with no loop over classes and no triangular solve."""

    def __init__(self, readout: ReadOut) -> None:
        super().__init__()
        sizes = torch.tensor([len(rows) for rows in readout.members])
        self.calibration = readout.calibration
        self.rows = nn.Buffer(torch.cat(readout.members))
        self.owners = nn.Buffer(torch.repeat_interleave(sizes))
        self.coefficients = nn.Buffer(readout.coefficients.float().contiguous())
        self.offsets = None if readout.offsets is None else nn.Buffer(readout.offsets)
        self.whitening = nn.Buffer(readout.cholesky.inverse().T.float().contiguous())

    def forward(self, features: Tensor) -> Outputs:
        features = F.normalize(features)
        evidence = self._evidence(features)
        logits, novelty = evidence.score(self.calibration)
        novelty = torch.zeros_like(evidence.leverage) if novelty is None else novelty
        return self._probabilities(logits, evidence, features), novelty, features

    def _probabilities(self, logits: Tensor, evidence: Evidence, features: Tensor) -> Tensor:
        return logits.softmax(dim=1)

    def _evidence(self, features: Tensor) -> Evidence:
        ridge, apart = features @ self.coefficients, gaps(features, self.rows)
        nearest = torch.full_like(ridge, 2).scatter_reduce(
            1, self.owners.expand_as(apart), apart, "amin"
        )
        leverage = (features @ self.whitening).square().sum(dim=1)
        guessed = None if self.offsets is None else features @ self.offsets
        return Evidence(ridge, nearest, leverage, guessed)


class _TagScorer(_ReadOutScorer):
    def __init__(self, tags: TagReadOut) -> None:
        super().__init__(tags.readout)
        numbers = {name: getattr(tags, name).float() for name in ("offsets", "slopes", "biases")}
        self._tags = tags._replace(**numbers)

    def _probabilities(self, logits: Tensor, evidence: Evidence, features: Tensor) -> Tensor:
        return self._tags.given(evidence, features)


class _HeadScorer(nn.Module):
    """A label that is in several tasks' heads gets its best score."""

    def __init__(self, scorer: HeadScorer, classes: Sequence[str]) -> None:
        super().__init__()
        self.head = scorer.head
        others = [[name.label != label for name in scorer.names] for label in classes]
        self.others = nn.Buffer(torch.tensor(others))

    def forward(self, features: Tensor) -> Outputs:
        logits = self.head(features)[:, None].masked_fill(self.others, -torch.inf).amax(dim=2)
        return logits.softmax(dim=1), torch.zeros_like(logits[:, 0]), F.normalize(features)


def _trace(
    module: nn.Module, sizes: Mapping[str, Size], shaped: Container[str], outputs: list[str]
) -> onnx.ModelProto:
    free = {1: "detail_rows", 2: "detail_columns"}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            module.to(memory_format=torch.contiguous_format),
            ([torch.zeros(2, rows, columns, 3) for columns, rows in sizes.values()],),
            input_names=list(sizes),
            output_names=outputs,
            dynamic_shapes=[[{0: "images"} | (free if it in shaped else {}) for it in sizes]],
            opset_version=OPSET,
            dynamo=True,
            verbose=False,
        )
    assert program is not None
    graph: onnx.ModelProto = program.model_proto
    for node in graph.graph.node:
        del node.metadata_props[:]  # Stack traces, with this machine's paths.
    return graph


def _shrink(model: onnx.ModelProto) -> None:
    """Store large tensors in 8 bits, which a runtime widens again as it loads them.

    Each row and each column has a scale, as a transformer's outliers lie along both.
    """
    graph = model.graph
    for tensor in [each for each in graph.initializer if each.data_type == TensorProto.FLOAT]:
        values, name = numpy_helper.to_array(tensor), tensor.name
        if values.size < LARGE or values.ndim < 2 or len(values) == 1 or name.endswith(DELICATE):
            continue
        others = tuple(range(1, values.ndim))
        rows = np.sqrt(np.square(values).mean(axis=others, keepdims=True)) + 1e-20
        columns = np.abs(values / rows).max(axis=0, keepdims=True) / 127 + 1e-20
        parts = {"bytes": (values / rows / columns).round().astype(np.int8), "rows": rows}
        graph.initializer.remove(tensor)
        for part, array in (parts | {"columns": columns}).items():
            graph.initializer.append(numpy_helper.from_array(array, f"{name}_{part}"))
        widening = [
            helper.make_node("Cast", [f"{name}_bytes"], [f"{name}_wide"], to=TensorProto.FLOAT),
            helper.make_node("Mul", [f"{name}_wide", f"{name}_columns"], [f"{name}_scaled"]),
            helper.make_node("Mul", [f"{name}_scaled", f"{name}_rows"], [name]),
        ]
        for position, node in enumerate(widening):
            graph.node.insert(position, node)


def _refuse_oversize(model: onnx.ModelProto, small: bool) -> None:
    if (size := sum(len(each.raw_data) for each in model.graph.initializer)) > MOST_BYTES:
        raise ConflictError(
            f"The model's weights take {size / 2**30:.1f} GiB, and an ONNX file holds under 2. "
            f"{'Export' if small else 'Add --small, or export'} to a .safetensors file."
        )


def _name_the_best(model: onnx.ModelProto, classes: Sequence[str]) -> None:
    graph = model.graph
    graph.initializer.append(numpy_helper.from_array(np.array(classes, dtype=object), "classes"))
    graph.node.append(helper.make_node("ArgMax", ["probabilities"], ["best"], axis=1, keepdims=0))
    graph.node.append(helper.make_node("Gather", ["classes", "best"], ["label"]))
    label = helper.make_tensor_value_info("label", TensorProto.STRING, ["images"])
    graph.output.insert(2, label)


def _name_the_verdict(model: onnx.ModelProto) -> None:
    graph = model.graph
    graph.initializer.append(numpy_helper.from_array(np.array(VERDICTS, dtype=object), "verdicts"))
    graph.node.append(helper.make_node("Gather", ["verdicts", "verdict_number"], ["verdict"]))
    graph.output[-1].CopyFrom(
        helper.make_tensor_value_info("verdict", TensorProto.STRING, ["images"])
    )
