"""Describes the bodies for /docs. FastAPI cannot infer them, as the routes read their own."""

from typing import Any

from dualnet_gateway.http.errors import MEDIA_TYPE, Problem
from dualnet_gateway.http.fields import Fields, JsonImages, JsonSample, SampleFields

FILE = {"type": "string", "format": "binary"}

Responses = dict[int | str, dict[str, Any]]


def json_body(kind: type[Fields], required: bool = True) -> dict[str, Any]:
    schema = kind.model_json_schema()
    content = {"application/json": {"schema": _inlined(schema, schema.pop("$defs", {}))}}
    return {"requestBody": {"required": required, "content": content}}


def _inlined(part: Any, models: dict[str, Any]) -> Any:
    """Within the API's whole description, a schema's references to its own parts lead nowhere."""
    if not isinstance(part, dict):
        return part
    part = models[part["$ref"].rpartition("/")[2]] if "$ref" in part else part
    return {key: _inlined(value, models) for key, value in part.items()}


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
ZIP: Responses = {200: {"content": {"application/zip": {"schema": FILE}}}}
IMAGE: Responses = {
    200: {"content": {"image/png": {"schema": FILE}, "image/jpeg": {"schema": FILE}}}
}
PROBLEMS: Responses = {
    status: {
        "description": meaning,
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    for status, meaning in {"4XX": "`detail` says what to change", "503": "Try again"}.items()
}
