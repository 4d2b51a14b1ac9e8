"""Describes for /docs what FastAPI cannot infer: bodies, keys, and the projects' routes."""

from typing import Any

from fastapi import FastAPI

from dualnet.names import PROJECT_NAME
from dualnet_gateway.http.errors import MEDIA_TYPE, Problem
from dualnet_gateway.http.examples import EXAMPLES
from dualnet_gateway.http.fields import Fields, JsonImages, JsonSample, SampleFields
from dualnet_gateway.http.projects import WHOLE_SERVICE

FILE = {"type": "string", "format": "binary"}

Responses = dict[int | str, dict[str, Any]]


PROJECT = {
    "name": "project",
    "in": "path",
    "required": True,
    "schema": {"type": "string", "pattern": f"^{PROJECT_NAME.pattern}$"},
    "example": "default",
}


class DescribedApi(FastAPI):
    def openapi(self) -> dict[str, Any]:
        if self.openapi_schema:
            return self.openapi_schema
        api = super().openapi()
        for (method, path), example in EXAMPLES.items():
            operation = api["paths"][path][method]
            parts = {"body": operation.get("requestBody")} | operation["responses"]
            for part, value in example.items():
                parts[part]["content"]["application/json"]["example"] = value
        api["paths"] |= {
            f"/projects/{{project}}{path}": {it: _in_project(methods[it]) for it in methods}
            for path, methods in api["paths"].items()
            if not WHOLE_SERVICE.fullmatch(path)
        }
        api["components"]["securitySchemes"] = {"key": {"type": "http", "scheme": "bearer"}}
        api["security"] = [{}, {"key": []}]
        return api


def _in_project(operation: dict[str, Any]) -> dict[str, Any]:
    return operation | {
        "operationId": f"project_{operation['operationId']}",
        "parameters": [PROJECT, *operation.get("parameters", [])],
        "tags": ["The same in a named project"],
    }


def json_body(kind: type[Fields], required: bool = True) -> dict[str, Any]:
    content = {"application/json": {"schema": _schema_of(kind)}}
    return {"requestBody": {"required": required, "content": content}}


def query_of(kind: type[Fields]) -> dict[str, Any]:
    """For a route that reads its query itself."""
    fields = kind.model_json_schema()["properties"].items()
    return {
        "parameters": [
            {"name": name, "in": "query", "schema": it, "description": it["description"]}
            for name, it in fields
        ]
    }


def _schema_of(kind: type[Fields]) -> dict[str, Any]:
    schema = kind.model_json_schema()
    return dict(_inlined(schema, schema.pop("$defs", {})))


def _inlined(part: Any, models: dict[str, Any]) -> Any:
    """Within the API's whole description, a schema's references to its own parts lead nowhere."""
    if isinstance(part, list):
        return [_inlined(each, models) for each in part]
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
PREDICT_BODY = _body(form=_object("image", image=FILE), json=_schema_of(JsonImages))
ZIP: Responses = {200: {"content": {"application/zip": {"schema": FILE}}}}
IMAGE: Responses = {
    200: {"content": {"image/png": {"schema": FILE}, "image/jpeg": {"schema": FILE}}}
}
ORIGINAL: Responses = {200: {"content": {"image/*": {"schema": FILE}}}}
PROBLEMS: Responses = {
    status: {
        "description": meaning,
        "content": {MEDIA_TYPE: {"schema": Problem.model_json_schema()}},
    }
    for status, meaning in {"4XX": "`detail` says what to change", "503": "Try again"}.items()
}
