"""The exported model under other inference engines, each set up as its makers advise."""

import enum
import io
import queue
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from dualnet import telemetry
from dualnet.images import to_pixels
from dualnet.runtime.cpu import count_cores
from dualnet_bench.speed.photos import Photos

CALIBRATION_IMAGES = 64

Infer = Callable[[NDArray[np.float32]], NDArray[np.float32]]
"""From resized images to probabilities."""


class Engine(enum.StrEnum):
    onnxruntime = "ONNX Runtime"
    openvino = "OpenVINO"
    openvino_int8 = "OpenVINO in int8"


class ExportedModel:
    """For a lone client, all cores compute one image. For many, each core takes its own."""

    def __init__(self, engine: Engine, file: Path, is_alone: bool) -> None:
        import onnx.utils

        whole = onnx.load(file)
        side = int({each.key: each.value for each in whole.metadata_props}["image_size"])
        # Pillow resizes faster than the graph does.
        shape: list[str | int] = ["images", side, side, 3]
        whole.graph.value_info.append(
            onnx.helper.make_tensor_value_info("resized", onnx.TensorProto.FLOAT, shape)
        )
        graph = onnx.utils.Extractor(whole).extract_model(["resized"], ["probabilities", "novelty"])
        is_int8 = engine is Engine.openvino_int8
        load = _onnxruntime if engine is Engine.onnxruntime else partial(_openvino, int8=is_int8)
        self._size, self._idle = (side, side), queue.SimpleQueue[Infer]()
        for infer in load(graph.SerializeToString(), side, is_alone):
            self._idle.put(infer)

    def predict(self, files: Sequence[bytes]) -> list[dict[str, int]]:
        images = [Image.open(io.BytesIO(each)).convert("RGB").resize(self._size) for each in files]
        levels, infer = np.array(images, np.float32), self._idle.get()
        try:
            return [{"label": best} for best in infer(levels).argmax(axis=1).tolist()]
        finally:
            self._idle.put(infer)


def _onnxruntime(graph: bytes, side: int, is_alone: bool) -> list[Infer]:
    telemetry.opt_out()
    import onnxruntime

    options, cores = onnxruntime.SessionOptions(), count_cores()
    options.intra_op_num_threads = cores if is_alone else 1
    options.add_free_dimension_override_by_name("images", 1)
    session = onnxruntime.InferenceSession(graph, options)
    return [lambda levels: session.run(None, {"resized": levels})[0]] * (1 if is_alone else cores)


def _openvino(graph: bytes, side: int, is_alone: bool, int8: bool) -> list[Infer]:
    core = telemetry.import_openvino().Core()
    model = core.read_model(graph, b"")
    model.reshape([1, side, side, 3])
    if int8:
        import nncf

        samples = to_pixels(Photos().files(CALIBRATION_IMAGES), side).astype(np.float32)[:, None]
        model = nncf.quantize(model, nncf.Dataset(samples), model_type=nncf.ModelType.TRANSFORMER)
    streams = 1 if is_alone else count_cores()
    hints = {"PERFORMANCE_HINT": "LATENCY" if is_alone else "THROUGHPUT", "NUM_STREAMS": streams}
    compiled = core.compile_model(model, "CPU", hints)

    def through(request: Any) -> Infer:
        return lambda levels: request.infer([levels])[0]

    return [through(compiled.create_infer_request()) for _ in range(streams)]
