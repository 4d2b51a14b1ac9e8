"""What is worth a person's look: images to label, and labels to check."""

import itertools
from collections.abc import Iterator, Sequence

from anyio import to_thread

from dualnet.schemas import Audit, Claim, Groups, Neighbour, Neighbours, Review, Suspect
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.claims import Claims
from dualnet_gateway.service.learners import Learners
from dualnet_gateway.service.recency import Recency

CHECKED_AT_ONCE = 200


class Reviewing:
    def __init__(
        self, learners: Learners, recency: Recency, catalogue: Catalogue, claims: Claims
    ) -> None:
        self._learners, self._recency, self._catalogue = learners, recency, catalogue
        self._claims = claims

    def claim(self, holder: str, ids: Sequence[str], limit: int, unlabeled: bool) -> Claim:
        return self._claims.claim(
            holder, self._catalogue.unlabeled(ids) if unlabeled else ids, limit
        )

    async def queue(self, limit: int, wait: float) -> Review:
        review = await self._learners.review(limit, wait, await self._recency.last_event())
        await to_thread.run_sync(self._catalogue.add_names, review.samples)
        return review

    async def audit(self, limit: int) -> Audit:
        audit = await self._learners.audit(limit, await self._recency.last_event())
        await to_thread.run_sync(self._catalogue.add_names, audit.samples)
        return audit

    async def confident(self, limit: int, wait: float, least: float) -> Groups:
        found = await self._learners.confident(limit, wait, least, await self._recency.last_event())
        for group in found.groups:
            group.ids = await to_thread.run_sync(self._catalogue.to_confirm, group.ids)
            group.size = len(group.ids)
        found.groups = sorted((it for it in found.groups if it.ids), key=lambda it: -it.size)
        return found

    async def similar(self, id: str, limit: int, wait: float, unlabeled: bool) -> Neighbours:
        after = await self._recency.last_event()
        found = await self._learners.similar(id, limit, wait, unlabeled, after)
        alike = {each.id: each.similarity for each in found.samples}
        found.samples = [
            Neighbour(similarity=alike[it.id], **it.model_dump(include=set(Neighbour.model_fields)))
            for it in await to_thread.run_sync(self._catalogue.describe, list(alike))
            if not (unlabeled and it.label)
        ]
        return found

    async def suspects(self, limit: int) -> list[Suspect]:
        ranked = await self._learners.suspects(await self._recency.last_event())
        wanted = itertools.islice(self._unconfirmed(ranked), limit)
        return await to_thread.run_sync(lambda: list(wanted))

    def _unconfirmed(self, ranked: list[Suspect]) -> Iterator[Suspect]:
        for start in range(0, len(ranked), CHECKED_AT_ONCE):
            some = {each.id: each for each in ranked[start : start + CHECKED_AT_ONCE]}
            for sample in self._catalogue.describe(list(some)):
                if sample.label == some[sample.id].label and not sample.confirmed:
                    yield some[sample.id].model_copy(
                        update=sample.model_dump(include={"name", "metadata"})
                    )
