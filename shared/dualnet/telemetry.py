"""Keeps libraries from reporting their use to their makers."""

import os

OPT_OUTS = "HF_HUB_DISABLE_TELEMETRY", "ORT_DISABLE_TELEMETRY"


def opt_out() -> None:
    """Call this before the hub's client or ONNX Runtime is imported, as they ask only then."""
    for name in OPT_OUTS:
        os.environ.setdefault(name, "1")
