"""Reports every error as RFC 9457 problem details."""

import logging
from collections.abc import Mapping
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from pydantic import BaseModel, ValidationError
from redis import RedisError
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from dualnet.errors import (
    BacklogError,
    ConflictError,
    DualnetError,
    InputError,
    NotFoundError,
    explain,
)

MEDIA_TYPE = "application/problem+json"
RETRY_SOON = {"Retry-After": "2"}

log = logging.getLogger(__name__)


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str


def problem(
    status: int, detail: str, headers: Mapping[str, str] | None = None, **extra: Any
) -> JSONResponse:
    body = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail)
    return JSONResponse(body.model_dump() | extra, status, headers, MEDIA_TYPE)


def store_is_down() -> JSONResponse:
    return problem(503, "The sample store is not answering. Try again.", RETRY_SOON)


def handle_errors(app: FastAPI) -> None:
    expected = DualnetError, HTTPException, RequestValidationError, ValidationError, RedisError
    for kind in (*expected, ClientDisconnect, Exception):
        app.add_exception_handler(kind, _describe)


async def _describe(request: Request, error: Exception) -> JSONResponse:
    match error:
        case InputError():
            return problem(422, str(error))
        case ValidationError() | RequestValidationError():
            return problem(422, explain(error.errors()))
        case NotFoundError():
            return problem(404, str(error))
        case ConflictError():
            return problem(409, str(error))
        case BacklogError():
            return problem(429, str(error), RETRY_SOON)
        case HTTPException():
            return problem(error.status_code, error.detail, error.headers)
        case ClientDisconnect():
            return problem(400, "The connection closed before the request was answered.")
        case DualnetError():
            return problem(503, str(error), RETRY_SOON)
        case RedisError():
            log.warning("Redis failed: %s", error)
            return store_is_down()
    return problem(500, "The gateway failed. The service's log has the cause.")
