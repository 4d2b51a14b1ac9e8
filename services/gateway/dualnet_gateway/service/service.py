"""Puts the use cases together. Routes only translate to and from these."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

from dualnet.project import Project
from dualnet.settings import Settings
from dualnet.stores.cameras import CameraStore
from dualnet.stores.catalogue import Catalogue
from dualnet.stores.claims import Claims
from dualnet.stores.edits import Edits
from dualnet.stores.fixed_tests import FixedTests
from dualnet.stores.history import History
from dualnet.stores.images import ImageStore
from dualnet.stores.layout import Bounds, ProjectRedis
from dualnet.stores.samples import SampleStore
from dualnet.stores.teacher import TeacherStore
from dualnet_gateway.metrics import Metrics
from dualnet_gateway.service.accepting import Accepting
from dualnet_gateway.service.admin import Admin
from dualnet_gateway.service.cameras import Cameras
from dualnet_gateway.service.careful import Consulting
from dualnet_gateway.service.decoder import Decoder
from dualnet_gateway.service.health import Health
from dualnet_gateway.service.ingest import Ingest
from dualnet_gateway.service.learners import Learners
from dualnet_gateway.service.predictions import Predictions
from dualnet_gateway.service.recency import Recency
from dualnet_gateway.service.recorder import Recorder
from dualnet_gateway.service.replicas import Predictors, ReplicaHandle
from dualnet_gateway.service.review import Reviewing
from dualnet_gateway.service.samples import Samples


class Parts(NamedTuple):
    """What a gateway has once, for all projects."""

    settings: Settings
    learners: Learners
    replicas: Sequence[ReplicaHandle]
    durable: ProjectRedis
    volatile: ProjectRedis
    decoder: Decoder


class Service:
    """One project's."""

    def __init__(self, parts: Parts, project: Project, metrics: Metrics) -> None:
        self.project, self.metrics = project, metrics
        self.settings = settings = project.settings_in(parts.settings)
        self.learners = learners = replace(parts.learners, project=project.id)
        replicas = [ReplicaHandle(each.actor, each.is_near, project.id) for each in parts.replicas]
        durable, volatile = parts.durable.within(project.id), parts.volatile
        store, catalogue, images = (
            SampleStore(durable),
            Catalogue(durable),
            ImageStore(durable, settings),
        )
        self.recency = recency = Recency(store, settings.gateways)
        edits = Edits(durable, bounds_of(settings), images.originals.changing, recency.note)
        decoder, self.tests = parts.decoder, FixedTests(durable)
        self.predictors = predictors = Predictors(learners, replicas)

        self.ingest = Ingest(
            store, images, catalogue, edits, self.tests, decoder, metrics, settings
        )
        self.history = History(
            durable,
            settings.max_predictions,
            settings.history_days,
            images.collect,
            settings.good_classes,
        )
        self.recorder = Recorder(self.history, self.ingest, decoder, metrics)
        self.predictions = Predictions(
            *(predictors, recency, decoder, self.ingest, self.recorder, catalogue),
            *(Consulting(learners, TeacherStore(durable), catalogue, settings), Accepting(store)),
            *(metrics, settings),
        )
        cameras = CameraStore(durable, volatile.within(project.id))
        self.cameras = Cameras(cameras, store, self.history, settings)
        self.samples = Samples(images, catalogue, edits, self.tests, self.ingest)
        self.review = Reviewing(learners, recency, catalogue, Claims(volatile.within(project.id)))
        self.admin = Admin(learners, recency, durable, images, settings)
        self.health = Health(
            learners, predictors, durable, volatile, metrics, settings, project.name
        )


def bounds_of(settings: Settings) -> Bounds:
    return Bounds(
        labeled=settings.max_labeled or math.inf,
        unlabeled=settings.max_unlabeled or math.inf,
        classes=settings.max_classes,
        task_aware=settings.task_aware,
        samples=settings.max_samples,
        frames=settings.most_frames,
    )
