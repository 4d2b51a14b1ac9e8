"""Describes the bodies for /docs. FastAPI cannot infer them, as each route takes three kinds."""

from typing import Any

from dualnet_gateway.fields import JsonImages, JsonSample, SampleFields
from dualnet_gateway.problems import MEDIA_TYPE, Problem

FILE = {"type": "string", "format": "binary"}


def _object(required: str, **properties: Any) -> dict[str, Any]:
    return {"type": "object", "required": [required], "properties": properties}


def _body(form: dict[str, Any], json: dict[str, Any]) -> dict[str, Any]:
    content = {
        "multipart/form-data": {"schema": form},
        "application/json": {"schema": json},
        "application/octet-stream": {"schema": FILE},
    }
    return {"requestBody": {"required": True, "content": content}}


STREAM_BODY = _body(
    form=_object(
        "image",
        image={"type": "array", "items": FILE},
        **{name: {"type": "string", "default": ""} for name in SampleFields.model_fields},
    ),
    json=_object("samples", samples={"type": "array", "items": JsonSample.model_json_schema()}),
)
PREDICT_BODY = _body(form=_object("image", image=FILE), json=JsonImages.model_json_schema())
BACKUP: dict[int | str, dict[str, Any]] = {200: {"content": {"application/zip": {"schema": FILE}}}}
PROBLEMS: dict[int | str, dict[str, Any]] = {
    status: {
        "description": meaning,
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    for status, meaning in {"4XX": "`detail` says what to change", "503": "Try again"}.items()
}
