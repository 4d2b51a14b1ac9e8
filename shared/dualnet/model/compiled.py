"""A network that no longer learns, compiled by OpenVINO for an x86 processor."""

import functools
import math
import threading
import warnings
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dualnet import telemetry
from dualnet.model.network import DualNet
from dualnet.runtime.hardware import IMAGES_A_THREAD

GROUP = 64
"""So many weights share a scale, and so do so many activations, which are rounded as they come.

Unlike fixed scales for activations, these need no sample images, and suit any later image.
"""


class Compiled:
    """It has a graph for each size of batch, as one for any size is slower."""

    def __init__(self, graph: Any, cores: int, bf16: bool) -> None:
        core, self._requests = telemetry.import_openvino().Core(), threading.local()

        def compiled(images: int, streams: int) -> Any:
            (sized := graph.clone()).reshape([images, *graph.input().partial_shape[1:]])
            options = {"NUM_STREAMS": streams, "INFERENCE_NUM_THREADS": cores}
            options |= {"ENABLE_CPU_PINNING": False, "DYNAMIC_QUANTIZATION_GROUP_SIZE": GROUP}
            precision = {"INFERENCE_PRECISION_HINT": "bf16" if bf16 else "f32"}
            return core.compile_model(sized, "CPU", options | precision)

        self._for_team = compiled(1, streams=1)
        self._for_workers = {size: compiled(size, streams=cores) for size in (1, IMAGES_A_THREAD)}

    def as_team(self, pixels: Tensor) -> Tensor:
        """All cores compute each image. Only one thread may call this."""
        return torch.cat([self._infer(self._for_team, each) for each in pixels.split(1)])

    def as_worker(self, pixels: Tensor) -> Tensor:
        """On one core. One thread for each core may call this."""
        whole, rest = divmod(len(pixels), IMAGES_A_THREAD)
        pieces = pixels.split([IMAGES_A_THREAD] * whole + [1] * rest)
        return torch.cat([self._infer(self._for_workers[len(each)], each) for each in pieces])

    def _infer(self, model: Any, pixels: Tensor) -> Tensor:
        if (name := str(id(model))) not in vars(self._requests):
            setattr(self._requests, name, model.create_infer_request())
        return torch.from_numpy(getattr(self._requests, name).infer([pixels.numpy()])[0])


class _FromPixels(nn.Module):
    def __init__(self, network: DualNet) -> None:
        super().__init__()
        self.network = network

    def forward(self, pixels: Tensor) -> Tensor:
        features: Tensor = self.network(self.network.hardware.images(pixels))
        return features


def graph_of(plain: DualNet, side: int) -> Any:
    """The network must be in fp32, with no packed layer."""
    example = torch.zeros(2, side, side, 3, dtype=torch.uint8)
    with torch.no_grad(), warnings.catch_warnings(action="ignore"):
        convert = telemetry.import_openvino().convert_model
        return convert(_FromPixels(plain).eval(), example_input=example, input=[-1, side, side, 3])


def quantize(graph: Any) -> None:
    """Round the weights of its linear layers to 8 bits."""
    ops = telemetry.import_openvino().opset13
    for product in (each for each in graph.get_ops() if each.get_type_name() == "MatMul"):
        weights = product.input_value(1).get_node()
        if weights.get_type_name() == "Constant" and product.get_attributes()["transpose_b"]:
            outputs, inputs = weights.data.shape
            groups = weights.data.reshape(outputs, -1, math.gcd(inputs, GROUP))
            scales = np.abs(groups).max(axis=2, keepdims=True) / 127 + np.float32(1e-20)
            levels = ops.constant((groups / scales).round().astype(np.int8))
            widened = ops.multiply(ops.convert(levels, "f32"), scales)
            rows = ops.reshape(widened, [outputs, inputs], special_zero=False)
            product.input(1).replace_source_output(rows.output(0))


@functools.cache
def start_threads(cores: int) -> None:
    """OpenVINO's threads keep the priority of whichever thread first needs them."""
    openvino, side = telemetry.import_openvino(), 1024
    matrix = openvino.opset13.parameter([side, side], np.float32)
    graph = openvino.Model(openvino.opset13.matmul(matrix, matrix, False, False), [matrix])
    options = {"NUM_STREAMS": 1, "INFERENCE_NUM_THREADS": cores, "ENABLE_CPU_PINNING": False}
    openvino.Core().compile_model(graph, "CPU", options)([np.zeros((side, side), np.float32)])
