"""Examples for /docs, by method and path. Each has a JSON `body`, and replies by their status."""

from typing import Any

PNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAIAAACQd1PeAAAADElEQVR4nGM4IScHAAK2AQU0pnWqAAAAAElFTkSuQmCC"
"""One red pixel."""
ID = "9a59d349be1c60269941a8fa64f8d890"
SAMPLES = {"samples": [{"image": PNG, "label": "nut", "metadata": {"line": 3}}]}

EXAMPLES: dict[tuple[str, str], dict[str, Any]] = {
    ("post", "/stream"): {
        "body": SAMPLES,
        "202": {"accepted": 1, "results": [{"id": ID, "status": "accepted"}]},
    },
    ("post", "/predict"): {
        "body": {"image": PNG},
        "200": {
            "label": "nut",
            "confidence": 0.97,
            "unknown": False,
            "novelty": 0.4,
            "top": [
                {"label": "nut", "probability": 0.97},
                {"label": "washer", "probability": 0.03},
            ],
            "model_version": "v2-ae1a52be",
            "revision": "5be1c0d7a4f39e26",
        },
    },
    ("post", "/embed"): {"body": {"images": [PNG]}},
    ("post", "/test-set"): {"body": SAMPLES},
    ("get", "/classes"): {"200": {"classes": {"nut": 120, "washer": 87}}},
    ("patch", "/classes/{name}"): {"body": {"name": "hex nut"}},
    ("put", "/samples/{id}/label"): {"body": {"label": "nut"}},
    ("put", "/labels"): {"body": {"ids": [ID], "label": "nut", "by": "night shift"}},
    ("put", "/projects/{name}"): {"body": {"settings": {"good_classes": "good"}}},
    ("patch", "/settings"): {"body": {"unknown_share": 0.02}},
}
