"""What the routes work with."""

from dualnet.settings import Settings
from dualnet.stores import connect
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.edits import Edits
from dualnet.stores.layout import Bounds
from dualnet.stores.samples import SampleStore
from dualnet_gateway.ingest import Ingest
from dualnet_gateway.learners import Learners
from dualnet_gateway.metrics import Metrics


class Parts:
    def __init__(self, settings: Settings, learners: Learners) -> None:
        self.settings, self.learners, self.metrics = settings, learners, Metrics()
        self.durable = connect(settings.redis_url)
        self.volatile = connect(settings.volatile_redis_url)
        bounds = Bounds(
            settings.max_labeled, settings.max_unlabeled, settings.max_classes, settings.task_aware
        )
        self.store, self.catalogue = SampleStore(self.durable), Catalogue(self.durable)
        self.edits = Edits(self.durable, bounds)
        self.ingest = Ingest(self.store, self.catalogue, self.edits, settings)
