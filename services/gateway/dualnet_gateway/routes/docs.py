"""The API's interactive docs, which load nothing from another host."""

from pathlib import Path
from typing import Literal

import fastapi_offline
from fastapi import APIRouter
from fastapi.openapi.docs import get_swagger_ui_html
from fastapi.responses import FileResponse, HTMLResponse

SWAGGER_UI = Path(fastapi_offline.__file__).with_name("static")

router = APIRouter(include_in_schema=False)


@router.get("/docs")
async def page() -> HTMLResponse:
    """Its addresses are relative, as a proxy may put the service under any path."""
    return get_swagger_ui_html(
        openapi_url="openapi.json",
        title="dualnet",
        swagger_js_url="docs/swagger-ui-bundle.js",
        swagger_css_url="docs/swagger-ui.css",
        swagger_favicon_url="console/icon.svg",
    )


@router.get("/docs/{name}")
async def file(name: Literal["swagger-ui-bundle.js", "swagger-ui.css"]) -> FileResponse:
    return FileResponse(SWAGGER_UI / name)
