"""Puts the use cases together. Routes only translate to and from these."""

from collections.abc import Sequence

from dualnet.settings import Settings
from dualnet.stores import connect
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.edits import Edits
from dualnet.stores.fixed_tests import FixedTests
from dualnet.stores.layout import Bounds
from dualnet.stores.samples import SampleStore
from dualnet_gateway.metrics import Metrics
from dualnet_gateway.service.admin import Admin
from dualnet_gateway.service.decoder import Decoder
from dualnet_gateway.service.health import Health
from dualnet_gateway.service.ingest import Ingest
from dualnet_gateway.service.learners import Learners
from dualnet_gateway.service.predictions import Predictions
from dualnet_gateway.service.recency import Recency
from dualnet_gateway.service.replicas import Predictors, ReplicaHandle
from dualnet_gateway.service.review import Reviewing
from dualnet_gateway.service.samples import Samples


class Service:
    def __init__(
        self, settings: Settings, learners: Learners, replicas: Sequence[ReplicaHandle] = ()
    ) -> None:
        self.settings, self.learners, self.metrics = settings, learners, Metrics()
        durable, volatile = connect(settings.redis_url), connect(settings.volatile_redis_url)
        bounds = Bounds(
            settings.max_labeled, settings.max_unlabeled, settings.max_classes, settings.task_aware
        )
        store, catalogue, edits = SampleStore(durable), Catalogue(durable), Edits(durable, bounds)
        decoder, recency = Decoder(), Recency(store, edits, settings.gateways)
        predictors = Predictors(learners, replicas)

        self.tests = FixedTests(durable)
        self.ingest = Ingest(store, catalogue, edits, self.tests, decoder, self.metrics, settings)
        self.predictions = Predictions(
            predictors, recency, decoder, self.ingest, catalogue, self.metrics
        )
        self.samples = Samples(store, catalogue, edits, self.ingest)
        self.review = Reviewing(learners, recency, catalogue)
        self.admin = Admin(learners, recency, durable, settings)
        self.health = Health(learners, predictors, durable, volatile, self.metrics, settings)
