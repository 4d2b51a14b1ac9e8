"""The web console's files."""

from pathlib import Path

from fastapi import APIRouter, HTTPException, Response

FOLDER = Path(__file__).parents[1] / "console"
KINDS = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}
HEADERS = {
    # Whatever a label holds, the page runs only these files and reaches only this service.
    "Content-Security-Policy": "default-src 'self'; img-src 'self' blob:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-cache",
}

router = APIRouter(include_in_schema=False)
FILES = {path.name: path for path in FOLDER.iterdir() if path.suffix in KINDS}


@router.get("/console/{name}")
async def file(name: str) -> Response:
    if (path := FILES.get(name)) is None:
        raise HTTPException(404)
    return Response(path.read_bytes(), headers=HEADERS, media_type=KINDS[path.suffix])


@router.get("/")
async def page() -> Response:
    return await file("index.html")
