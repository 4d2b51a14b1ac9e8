"""What the routes work with."""

import contextlib

from anyio import CapacityLimiter, move_on_after, to_thread
from redis import RedisError

from dualnet.settings import Settings
from dualnet.stores import connect
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.edits import Edits
from dualnet.stores.layout import Bounds
from dualnet.stores.samples import SampleStore
from dualnet_gateway.metrics import Metrics
from dualnet_gateway.service.ingest import Ingest
from dualnet_gateway.service.learners import Learners

EVENT_SECONDS = 0.25
ASKING_THREADS = 8


class Service:
    def __init__(self, settings: Settings, learners: Learners) -> None:
        self.settings, self.learners, self.metrics = settings, learners, Metrics()
        self.durable = connect(settings.redis_url)
        self.volatile = connect(settings.volatile_redis_url)
        bounds = Bounds(
            settings.max_labeled, settings.max_unlabeled, settings.max_classes, settings.task_aware
        )
        self.store, self.catalogue = SampleStore(self.durable), Catalogue(self.durable)
        self._asking = CapacityLimiter(ASKING_THREADS)
        self.edits = Edits(self.durable, bounds)
        self.ingest = Ingest(self.store, self.catalogue, self.edits, settings)

    async def last_event(self) -> int:
        """The newest change that a caller may have made, and so expects an answer to reflect."""
        if self.settings.gateways > 1:
            # It may have gone through another gateway. Predictions go on while Redis is down.
            with move_on_after(EVENT_SECONDS), contextlib.suppress(RedisError):
                ask = self.store.last_event
                return await to_thread.run_sync(ask, abandon_on_cancel=True, limiter=self._asking)
        return self.edits.last_event
