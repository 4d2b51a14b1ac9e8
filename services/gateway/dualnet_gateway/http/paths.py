"""Reads a request's first line, so that an id or a class can be any text, such as `a/image`."""

from collections import Counter
from dataclasses import dataclass
from typing import Annotated
from urllib.parse import parse_qsl, unquote, unquote_to_bytes

from fastapi import Path, Response
from pydantic import AfterValidator
from starlette.types import ASGIApp, Receive, Scope, Send

from dualnet.names import normalize_name
from dualnet_gateway.http.errors import problem

InPath = Annotated[str, Path(), AfterValidator(lambda raw: normalize_name(unquote(raw)))]


@dataclass
class RawPaths:
    """Routes are matched before decoding, so that `%2F` separates nothing. HEAD is as GET."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        refusal = None
        if scope["type"] == "http":
            # uvicorn leaves out the body, going by its own scope.
            method = "GET" if scope["method"] == "HEAD" else scope["method"]
            scope = {**scope, "method": method, "path": scope["raw_path"].decode(errors="replace")}
            refusal = _refusal(scope["raw_path"], scope["query_string"])
        await (refusal or self.app)(scope, receive, send)


def _refusal(path: bytes, query: bytes) -> Response | None:
    """Starlette would replace what it cannot decode, and take the last of two values."""
    try:
        unquote_to_bytes(path).decode()
        pairs = set(parse_qsl(query.decode(), errors="strict"))
    except UnicodeDecodeError:
        return problem(422, "The address is not UTF-8. Percent-encode its text from UTF-8.")
    for name, count in Counter(name for name, _ in pairs).items():
        if count > 1:
            return problem(422, f"The query gives {name[:100]!r} several values. Give it one.")
    return None
