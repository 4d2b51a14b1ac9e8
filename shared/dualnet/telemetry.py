"""Keeps libraries from reporting their use to their makers."""

import os
import sys
from typing import Any

OPT_OUTS = "HF_HUB_DISABLE_TELEMETRY", "ORT_DISABLE_TELEMETRY"


def opt_out() -> None:
    """Call this before the hub's client or ONNX Runtime is imported, as they ask only then."""
    for name in OPT_OUTS:
        os.environ.setdefault(name, "1")


def import_openvino() -> Any:
    """It has no variable for this, and reports even its import if it finds the module to do so."""
    sys.modules.setdefault("openvino_telemetry", None)  # type: ignore[arg-type]
    import openvino

    return openvino
