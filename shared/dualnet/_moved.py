"""Keeps modules importable at the paths that they had in earlier releases."""

import sys
from importlib import import_module
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from types import ModuleType

MODULES = {
    "dualnet.augment": "dualnet.training.augment",
    "dualnet.backup": "dualnet.files.backup",
    "dualnet.bare_png": "dualnet.images.bare_png",
    "dualnet.bulk": "dualnet.client.datasets",
    "dualnet.checkpoints": "dualnet.files.checkpoints",
    "dualnet.connection": "dualnet.client.http",
    "dualnet.deep_images": "dualnet.images.high_depth",
    "dualnet.disk": "dualnet.files.atomic",
    "dualnet.errands": "dualnet.runtime.idle",
    "dualnet.every": "dualnet.runtime.interval",
    "dualnet.exchange": "dualnet.training.exchange",
    "dualnet.finite": "dualnet.training.finite_guard",
    "dualnet.formats": "dualnet.files.formats",
    "dualnet.hardware": "dualnet.runtime.hardware",
    "dualnet.inputs": "dualnet.client.inputs",
    "dualnet.learner_actor": "dualnet.runtime.actor",
    "dualnet.memory": "dualnet_fast.training.replay",
    "dualnet.model_folder": "dualnet.files.model_folder",
    "dualnet.optimizers": "dualnet.training.optimizers",
    "dualnet.ports": "dualnet.runtime.ports",
    "dualnet.pretrained": "dualnet.model.pretrained",
    "dualnet.processor": "dualnet.runtime.cpu",
    "dualnet.progress": "dualnet.runtime.progress",
    "dualnet.runner": "dualnet.runtime.runner",
    "dualnet.saver": "dualnet.runtime.saver",
    "dualnet.state_file": "dualnet.files.state_file",
    "dualnet_cli.actors": "dualnet_cli.launch.actors",
    "dualnet_cli.background": "dualnet_cli.launch.temporary_service",
    "dualnet_cli.bench": "dualnet_cli.commands.bench.app",
    "dualnet_cli.conda_forge": "dualnet_cli.launch.conda_forge",
    "dualnet_cli.continual": "dualnet_cli.commands.bench.continual",
    "dualnet_cli.correcting": "dualnet_cli.commands.labels",
    "dualnet_cli.data_folder": "dualnet_cli.launch.data_folder",
    "dualnet_cli.demo": "dualnet_cli.commands.demo",
    "dualnet_cli.exporting": "dualnet_cli.commands.export",
    "dualnet_cli.files": "dualnet_cli.commands.output",
    "dualnet_cli.launcher": "dualnet_cli.launch.up",
    "dualnet_cli.meta": "dualnet_cli.commands.bench.meta",
    "dualnet_cli.moving": "dualnet_cli.commands.backup",
    "dualnet_cli.nodes": "dualnet_cli.launch.nodes",
    "dualnet_cli.options": "dualnet_cli.commands.options",
    "dualnet_cli.placement": "dualnet_cli.launch.placement",
    "dualnet_cli.processes": "dualnet_cli.launch.processes",
    "dualnet_cli.ray_cluster": "dualnet_cli.launch.ray_cluster",
    "dualnet_cli.redis_servers": "dualnet_cli.launch.redis_servers",
    "dualnet_cli.rival": "dualnet_cli.commands.bench.rival",
    "dualnet_cli.speed": "dualnet_cli.commands.bench.speed",
    "dualnet_cli.steering": "dualnet_cli.commands.versions",
    "dualnet_fast.answers": "dualnet.serving.model",
    "dualnet_fast.calibration": "dualnet.serving.calibration",
    "dualnet_fast.contender": "dualnet_fast.index.candidate",
    "dualnet_fast.drift": "dualnet_fast.monitoring.drift",
    "dualnet_fast.frozen": "dualnet.serving.model",
    "dualnet_fast.history": "dualnet_fast.index.archive",
    "dualnet_fast.keeper": "dualnet_fast.training.task_rules",
    "dualnet_fast.latest": "dualnet_fast.promotion.latest",
    "dualnet_fast.learner": "dualnet_fast.training.learner",
    "dualnet_fast.ledger": "dualnet_fast.index.ledger",
    "dualnet_fast.lookout": "dualnet_fast.monitoring.sampler",
    "dualnet_fast.losses": "dualnet_fast.training.losses",
    "dualnet_fast.onnx_file": "dualnet.serving.onnx",
    "dualnet_fast.predictor": "dualnet.serving.batcher",
    "dualnet_fast.readout": "dualnet.serving.readout",
    "dualnet_fast.review": "dualnet_fast.monitoring.review",
    "dualnet_fast.scorecard": "dualnet_fast.monitoring.accuracy",
    "dualnet_fast.suspects": "dualnet_fast.monitoring.suspects",
    "dualnet_fast.table": "dualnet.serving.table",
    "dualnet_fast.tasks": "dualnet_fast.training.open_task",
    "dualnet_fast.trial": "dualnet_fast.promotion.trial",
    "dualnet_fast.twins": "dualnet.serving.near_duplicates",
    "dualnet_fast.versions": "dualnet.serving.model",
    "dualnet_gateway.access": "dualnet_gateway.http.auth",
    "dualnet_gateway.bodies": "dualnet_gateway.http.bodies",
    "dualnet_gateway.cautions": "dualnet_gateway.service.warnings",
    "dualnet_gateway.fields": "dualnet_gateway.http.fields",
    "dualnet_gateway.ingest": "dualnet_gateway.service.ingest",
    "dualnet_gateway.intake": "dualnet_gateway.http.body_limits",
    "dualnet_gateway.learners": "dualnet_gateway.service.learners",
    "dualnet_gateway.openapi": "dualnet_gateway.http.openapi",
    "dualnet_gateway.parts": "dualnet_gateway.service.service",
    "dualnet_gateway.paths": "dualnet_gateway.http.paths",
    "dualnet_gateway.problems": "dualnet_gateway.http.errors",
    "dualnet_gateway.routes.curating": "dualnet_gateway.routes.samples",
    "dualnet_gateway.routes.steering": "dualnet_gateway.routes.versions",
    "dualnet_gateway.routes.teaching": "dualnet_gateway.routes.predict",
    "dualnet_gateway.routes.watching": "dualnet_gateway.routes.status",
}
NAMES = {
    "Contender": "Candidate",
    "Every": "Interval",
    "Frozen": "ServedModel",
    "History": "Archive",
    "Intake": "BodyLimits",
    "Keeper": "TaskRules",
    "Lookout": "DriftSampler",
    "Parts": "Service",
    "Predictor": "Batcher",
    "Rush": "Executor",
}


class _Aliases(MetaPathFinder, Loader):
    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in MODULES else None

    def exec_module(self, alias: ModuleType) -> None:
        module = import_module(MODULES[alias.__name__])
        names = {name: value for name, value in vars(module).items() if not name.startswith("__")}
        renamed = {old: names[new] for old, new in NAMES.items() if new in names}
        vars(alias).update(names | renamed, __doc__=f"Now {module.__name__}.")


sys.meta_path.append(_Aliases())
