"""Gets the teacher's features for a careful answer, with no pass for an image that it has seen."""

from collections.abc import Awaitable, Callable, Sequence

from anyio import to_thread

from dualnet.errors import NEVER_CAREFUL, ConflictError, UnseenError
from dualnet.names import digest_of
from dualnet.schemas import Prediction
from dualnet.schemas.messages import Posted
from dualnet.settings import Settings
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.teacher import TeacherStore
from dualnet_gateway.service.admission import Admission
from dualnet_gateway.service.learners import Learners


class Consulting:
    def __init__(
        self, learners: Learners, store: TeacherStore, catalogue: Catalogue, settings: Settings
    ) -> None:
        self._learners, self._store, self._catalogue = learners, store, catalogue
        self._settings, self._admission = settings, Admission()

    async def features(self, images: Sequence[Posted]) -> list[bytes]:
        if not self._settings.can_be_careful:
            raise ConflictError(NEVER_CAREFUL)
        ids = [each.id or digest_of(each.image) for each in images]
        digests = await to_thread.run_sync(self._catalogue.digests, ids)
        stored = {
            at: id
            for at, (id, each, digest) in enumerate(zip(ids, images, digests, strict=True))
            if digest == digest_of(each.image)
        }
        found = await to_thread.run_sync(self._store.of, list(stored.values()))
        if unseen := [id for id in stored.values() if id not in found]:
            await self._consult(unseen, [])
            found = await to_thread.run_sync(self._store.of, list(stored.values()))
        files = [each.image for at, each in enumerate(images) if stored.get(at) not in found]
        new = iter(await self._consult([], files) if files else [])
        return [found.get(stored.get(at, "")) or next(new) for at in range(len(images))]

    async def once_seen(self, ask: Callable[[], Awaitable[list[Prediction]]]) -> list[Prediction]:
        """A few new labels are shown to the teacher at once, even if it is paused."""
        try:
            return await ask()
        except UnseenError as error:
            await self._consult(error.args[1], [])
        return await ask()

    async def _consult(self, ids: list[str], files: list[bytes]) -> list[bytes]:
        with self._admission.admit(len(ids) + len(files)):
            return await self._learners.consult(self._settings.for_learners, ids, files)
