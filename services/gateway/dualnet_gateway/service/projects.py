"""Finds the project that a request is for, and makes, changes and deletes projects."""

import contextlib
from collections.abc import Sequence

from anyio import to_thread
from redis import RedisError

from dualnet.errors import (
    ConflictError,
    DualnetError,
    InputError,
    NotFoundError,
    SetupError,
    UnavailableError,
)
from dualnet.files import model_folder, project_folder
from dualnet.images.decoding import range_for
from dualnet.names import checked_project_name
from dualnet.project import DEFAULT, Project
from dualnet.schemas import ProjectSummary
from dualnet.settings import Settings
from dualnet.stores import connect
from dualnet.stores.projects import ProjectStore
from dualnet.stores.samples import SampleStore
from dualnet.stores.timed_read import TimedRead
from dualnet_gateway.metrics import Metrics
from dualnet_gateway.service import project_settings
from dualnet_gateway.service.decoder import Decoder
from dualnet_gateway.service.learners import Learners
from dualnet_gateway.service.project_settings import Given
from dualnet_gateway.service.replicas import ReplicaHandle
from dualnet_gateway.service.service import Parts, Service


class Directory:
    def __init__(
        self, settings: Settings, learners: Learners, replicas: Sequence[ReplicaHandle] = ()
    ) -> None:
        durable, volatile = connect(settings.redis_url), connect(settings.volatile_redis_url)
        self._parts = Parts(settings, learners, replicas, durable, volatile, Decoder())
        self.settings, self._store = settings, ProjectStore(durable)
        self._listing = TimedRead(self._store.all)
        self._listed: dict[str, Project] | None = None
        self._projects = {DEFAULT: Project()}
        self._services: dict[str, Service] = {}

    @property
    def default(self) -> Service:
        return self._service(self._projects[DEFAULT])

    async def find(self, name: str) -> Service | None:
        """While Redis is down, projects are as they last were, so that predictions go on."""
        knows_all = name == DEFAULT and self.settings.gateways == 1 and self._listed
        if (
            not knows_all
            and not self._note(await self._listing.read())
            and name not in self._projects
        ):
            await self._read()
        return self._service(self._projects[name]) if name in self._projects else None

    async def summaries(self) -> list[ProjectSummary]:
        projects = sorted((await self._read()).values(), key=lambda it: (bool(it.id), it.name))
        return await to_thread.run_sync(lambda: list(map(self._summary, projects)))

    async def summary(self, name: str) -> ProjectSummary:
        return await to_thread.run_sync(self._summary, await self._named(name))

    async def create(self, name: str, given: Given) -> bool:
        """False means that it was there, with these settings."""
        if not (project := (await self._read()).get(checked_project_name(name))):
            new = project_settings.new_project(name, given, self._inheritable())
            if (project := await self._add(new)) is new:
                return True
        project_settings.require_same(project, given, self.settings)
        return False

    async def change(self, service: Service, given: Given) -> Service:
        def change(project: Project) -> Project:
            return project_settings.changed(project, given, self.settings)

        try:
            project = await to_thread.run_sync(self._store.change, service.project, change)
            if given.keys() - project_settings.KEYS:
                await service.predictors.refresh()
        finally:
            self._listed = None
        return self._service(project)

    async def with_scale(self, service: Service, files: Sequence[bytes]) -> Service:
        """The first deep images that a project stores fix its `pixel_range` for all others."""
        if service.settings.pixel_range or not (
            found := await to_thread.run_sync(range_for, files)
        ):
            return service
        # Another request may have been first, and samples are stored while a learner is away.
        with contextlib.suppress(ConflictError, UnavailableError):
            await self.change(service, {"pixel_range": found})
        return self._service(await self._named(service.project.name))

    async def delete(self, name: str) -> int:
        """Returns the samples that it had."""
        if not (project := await self._named(name)).id:
            raise ConflictError("The default project cannot be deleted.")
        summary = await to_thread.run_sync(self._summary, project)
        await to_thread.run_sync(self._store.remove, project)
        await self._service(project).predictors.refresh()
        await to_thread.run_sync(project_folder.erase, project.id, self.settings)
        return summary.labeled + summary.unlabeled

    def _inheritable(self) -> Settings:
        """The data folder remembers the default project's scale, which is no other's."""
        if "pixel_range" not in self._projects[DEFAULT].settings:
            return self.settings
        return self.settings.model_copy(update={"pixel_range": None})

    async def _add(self, new: Project) -> Project:
        """It is listed only once it is known to work."""
        own = new.settings_in(self.settings)
        try:
            await to_thread.run_sync(project_folder.furnish, new, self.settings)
            if own.architecture() != model_folder.as_made(self.settings).architecture():
                await self._parts.learners.try_out(own.for_learners)
            listed = await to_thread.run_sync(self._store.add, new)
        except DualnetError as error:
            await self._discard(new)
            raise InputError(str(error)) if isinstance(error, SetupError) else error from None
        if listed is not new:
            await self._discard(new)
        return listed

    async def _discard(self, project: Project) -> None:
        with contextlib.suppress(RedisError):
            await to_thread.run_sync(project_folder.erase, project.id, self.settings)

    async def _named(self, name: str) -> Project:
        if not (project := (await self._read()).get(name)):
            raise NotFoundError(no_such_project(name))
        return project

    async def _read(self) -> dict[str, Project]:
        self._note(await to_thread.run_sync(self._store.all))
        return self._projects

    def _note(self, listed: dict[str, Project] | None) -> bool:
        if listed and listed is not self._listed:
            self._listed, self._projects = listed, {each.name: each for each in listed.values()}
            self._services = {id: each for id, each in self._services.items() if id in listed}
        return listed is not None

    def _service(self, project: Project) -> Service:
        known = self._services.get(project.id)
        if not known or (known.project is not project and known.project != project):
            known = Service(self._parts, project, known.metrics if known else Metrics())
        known.project, self._services[project.id] = project, known
        return known

    def _summary(self, project: Project) -> ProjectSummary:
        stream = SampleStore(self._parts.durable.within(project.id)).status().stream
        counts = stream.model_dump(include={"labeled", "unlabeled"})
        return ProjectSummary(name=project.name, has_key=bool(project.keys), **counts)


def no_such_project(name: str) -> str:
    return f"No project has the name {name[:100]!r}. Make it with `dualnet project create`."
