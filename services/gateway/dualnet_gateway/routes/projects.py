"""Projects, and their settings."""

from typing import Any

from fastapi import APIRouter, HTTPException, Request, Response

from dualnet.project import DEFAULT
from dualnet.schemas import Changed, Projects, ProjectSummary
from dualnet_gateway.http import openapi
from dualnet_gateway.http.auth import ONLY_PROJECT, only_project
from dualnet_gateway.http.bodies import read_json
from dualnet_gateway.http.fields import NewProject, SettingChanges
from dualnet_gateway.http.projects import ProjectService
from dualnet_gateway.service.project_settings import HARMLESS, shown
from dualnet_gateway.service.projects import Directory


def routes(directory: Directory) -> APIRouter:
    """A name is neither decoded nor trimmed, so it is the one whose keys were checked."""
    router = APIRouter(tags=["Projects"])

    @router.get("/projects")
    async def list_projects() -> Projects:
        """Each project has all the other routes under `/projects/NAME`."""
        return Projects(projects=await directory.summaries())

    @router.put(
        "/projects/{name}",
        responses={201: {"model": ProjectSummary}},
        openapi_extra=openapi.json_body(NewProject, required=False),
    )
    async def create_project(name: str, request: Request, response: Response) -> ProjectSummary:
        """Make a project. Repeating this is harmless."""
        wanted = await read_json(request, NewProject) if await request.body() else NewProject()
        response.status_code = 201 if await directory.create(name, wanted.settings) else 200
        return await directory.summary(name)

    @router.get("/projects/{name}")
    async def get_project(name: str) -> ProjectSummary:
        """Count a project's samples."""
        return await directory.summary(name)

    @router.delete("/projects/{name}")
    async def delete_project(name: str) -> Changed:
        """Delete a project, with its samples and its model."""
        return Changed(changed=await directory.delete(name))

    @router.get("/settings")
    async def get_settings(service: ProjectService) -> dict[str, Any]:
        """The project's settings, without keys."""
        return shown(service.settings)

    @router.patch("/settings", openapi_extra=openapi.json_body(SettingChanges))
    async def change_settings(service: ProjectService, request: Request) -> dict[str, Any]:
        """Change some of the project's settings for good. Its model is loaded again."""
        given = (await read_json(request, SettingChanges)).model_dump()
        if only_project(request) and given.keys() - HARMLESS:
            allowed = ", ".join(sorted(HARMLESS))
            raise HTTPException(403, f"{ONLY_PROJECT} This one may change only {allowed}.")
        return shown((await directory.change(service, given)).settings)

    @router.get("/metrics/projects", tags=["Watch"])
    async def discover_projects(request: Request) -> list[dict[str, Any]]:
        """Tell Prometheus, through `http_sd_configs`, where the other projects' metrics are."""
        address = request.url.netloc
        return [
            {"targets": [address], "labels": _labels(address, each.name)}
            for each in await directory.summaries()
            if each.name != DEFAULT
        ]

    return router


def _labels(address: str, name: str) -> dict[str, str]:
    path = f"/projects/{name}"
    return {"project": name, "instance": address + path, "__metrics_path__": f"{path}/metrics"}
