"""Lets an id or a class in a path be any text, such as `a/image`."""

from dataclasses import dataclass
from typing import Annotated
from urllib.parse import unquote

from fastapi import Path
from pydantic import AfterValidator
from starlette.types import ASGIApp, Receive, Scope, Send

from dualnet.schemas import normalize_name

InPath = Annotated[str, Path(), AfterValidator(lambda raw: normalize_name(unquote(raw)))]


@dataclass
class RawPaths:
    """Routes are matched before decoding, so that `%2F` separates nothing."""

    app: ASGIApp

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            scope["path"] = scope["raw_path"].decode(errors="replace")
        await self.app(scope, receive, send)
