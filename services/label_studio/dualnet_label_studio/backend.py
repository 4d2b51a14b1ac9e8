"""The routes that Label Studio calls on an ML backend."""

import logging
import os
import secrets
import socket
import threading
from typing import Annotated, Any

import uvicorn
from fastapi import BackgroundTasks, Depends, FastAPI, HTTPException, Request
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBasic, HTTPBasicCredentials
from pydantic import BaseModel

from dualnet.client import Client
from dualnet.errors import ConflictError, DualnetError
from dualnet_label_studio.mirror import Mirror
from dualnet_label_studio.studio import Studio
from dualnet_label_studio.suggestions import Suggestions

ONE_TASK = {"ANNOTATION_CREATED", "ANNOTATION_UPDATED"}
ANY_TASK = {"ANNOTATIONS_CREATED", "ANNOTATIONS_DELETED", "TASKS_DELETED", "START_TRAINING"}

log = logging.getLogger(__name__)


class Setup(BaseModel):
    project: str
    """Its id, a dot, and when it was made."""


class Task(BaseModel):
    id: int
    data: dict[str, Any] = {}


class Tasks(Setup):
    tasks: list[Task]


class Event(BaseModel):
    action: str
    task: Task | list[Task] | None = None


def create_app(studio: Studio, client: Client, mirror: Mirror, key: str = "") -> FastAPI:
    """With the service's key, only a caller who has that as its password gets an answer of it.

    Label Studio gives a webhook no password. A webhook only makes the backend read Label Studio.
    """
    app, suggestions = FastAPI(openapi_url=None), Suggestions(studio, client)

    def require_key(login: Annotated[HTTPBasicCredentials, Depends(HTTPBasic())]) -> None:
        if not secrets.compare_digest(login.password.encode(), key.encode()):
            raise HTTPException(401, "Give dualnet's API key as the model's password.")

    guards = [Depends(require_key)] if key else []

    def check(asker: Setup) -> None:
        if asker.project.partition(".")[0] != str(studio.project):
            raise ConflictError(f"This backend serves the Label Studio project {studio.project}.")

    @app.exception_handler(DualnetError)
    def refuse(request: Request, error: DualnetError) -> JSONResponse:
        log.warning("%s", error)
        return JSONResponse(
            {"detail": str(error)}, 409 if isinstance(error, ConflictError) else 503
        )

    @app.get("/health")
    async def health() -> dict[str, str]:
        return {"status": "UP"}

    @app.post("/setup", dependencies=guards)
    def setup(asker: Setup) -> dict[str, str]:
        """Label Studio asks again for the tasks whose predictions are of another version."""
        check(asker)
        return {"model_version": client.status().revision or ""}

    @app.post("/predict", dependencies=guards)
    def predict(asked: Tasks, later: BackgroundTasks) -> dict[str, Any]:
        check(asked)
        question = studio.question()
        tasks = [(each.id, each.data.get(question.field)) for each in asked.tasks]
        ready, left = suggestions.in_time(tasks, question)
        if left:
            later.add_task(suggestions.send, left, question)
        return {"results": [[it] if it else [] for it in ready] + [[]] * (len(tasks) - len(ready))}

    @app.post("/webhook")
    async def webhook(event: Event) -> dict[str, str]:
        """Label Studio waits a second at most, so the work comes after the answer."""
        if event.action in ONE_TASK | ANY_TASK:
            is_one = event.action in ONE_TASK
            mirror.notice(event.task.id if is_one and isinstance(event.task, Task) else None)
        return {}

    return app


def serve(studio: Studio, client: Client, listener: socket.socket, key: str) -> None:
    mirror = Mirror(studio, client)

    def follow() -> None:
        try:
            mirror.run()
        except Exception:
            log.exception("The backend stops, as it would predict but never learn.")
            os._exit(1)

    threading.Thread(target=follow, daemon=True).start()
    config = uvicorn.Config(create_app(studio, client, mirror, key), log_level="warning")
    uvicorn.Server(config).run([listener])
