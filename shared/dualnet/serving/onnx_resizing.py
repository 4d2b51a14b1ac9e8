"""The start of an ONNX graph, which resizes an image of any size as the service does."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from dualnet.images import Size

BICUBIC: dict[str, Any] = {
    "mode": "cubic",
    "cubic_coeff_a": -0.5,
    "antialias": 1,
    "exclude_outside": 1,
}


class OwnShape(NamedTuple):
    """The area of a square of this side, in whole patches, as `Grid.over` gives it."""

    side: float
    patch: int


def resize_first(model: onnx.ModelProto, sizes: Mapping[str, Size | OwnShape]) -> None:
    """The graph's inputs, by name, come to be made from one input, `image`."""
    graph, nodes = model.graph, list[onnx.NodeProto]()

    def constant(value: Any, kind: type = np.float32) -> str:
        name = f"resizing_constant_{len(graph.initializer)}"
        graph.initializer.append(numpy_helper.from_array(np.array(value, kind), name))
        return name

    def node(kind: str, *inputs: str, name: str = "", **attributes: Any) -> str:
        name = name or f"resizing_{len(nodes)}"
        nodes.append(helper.make_node(kind, inputs, [name], **attributes))
        return name

    def lengths(size: Size | OwnShape) -> list[str]:
        if not isinstance(size, OwnShape):
            return [constant([each], np.int64) for each in size]
        cells, one, patch = (
            constant(it, np.float64) for it in ((size.side / size.patch) ** 2, 1, size.patch)
        )
        width, height = (
            node("Cast", node("Shape", "image", start=it, end=it + 1), to=TensorProto.DOUBLE)
            for it in (2, 1)
        )
        ratios = node("Div", width, height), node("Div", height, width)
        exact = (node("Min", cells, node("Sqrt", node("Mul", cells, it))) for it in ratios)
        counts = (node("Max", one, node("Round", it)) for it in exact)
        return [node("Cast", node("Mul", it, patch), to=TensorProto.INT64) for it in counts]

    def resized(levels: str, axis: int, length: str, name: str = "") -> str:
        """Pillow goes across and then down, with whole levels after each."""
        smooth = node("Resize", levels, "", "", length, axes=[axis], **BICUBIC)
        whole = node("Floor", node("Add", smooth, constant(0.5)))
        return node("Clip", whole, constant(0), constant(255), name=name)

    levels = node("Cast", "image", to=TensorProto.FLOAT)
    for name, size in sizes.items():
        columns, rows = lengths(size)
        resized(resized(levels, 2, columns), 1, rows, name)
    for position, each in enumerate(nodes):
        graph.node.insert(position, each)
    shape: list[str | int] = ["images", "rows", "columns", 3]
    del graph.input[:]
    graph.input.append(helper.make_tensor_value_info("image", TensorProto.UINT8, shape))
