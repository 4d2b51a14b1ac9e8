"""Each method, as changes to a recipe. All that it does not change, it shares with the others."""

import functools
import math
from typing import Any, NamedTuple

import torch

from dualnet.errors import InputError
from dualnet.model.loading import load_backbone
from dualnet.model.network import DualNet
from dualnet.presets import SCRATCH
from dualnet.recipe import Recipe
from dualnet.runtime.hardware import Hardware
from dualnet_bench.continual.baselines import Baseline, ClsEr, DerPlusPlus
from dualnet_bench.continual.flops import FlopCounter
from dualnet_bench.continual.plan import Method, Plan, Schedule, Stream
from dualnet_bench.continual.rivals.ctn import SEMANTIC_SHARE, Ctn
from dualnet_bench.continual.rivals.hat import Hat
from dualnet_bench.continual.setups import memory_of

OFFLINE_EPOCHS = 5
CLS_ER_DECAY = 0.99


class Special(NamedTuple):
    learner: type[Baseline]
    strength: float


SPECIAL = {
    Method.derpp: Special(DerPlusPlus, 0.1),
    Method.derpp_aug: Special(DerPlusPlus, 0.1),
    Method.cls_er: Special(ClsEr, 0.15),
    Method.ctn: Special(Ctn, 0.1),
    Method.cassle: Special(Baseline, 1),
    Method.hat: Special(Hat, 0.75),
}
TASK_AWARE = {Method.independent, Method.ctn, Method.hat}
IMPORTANCE_DECAY = {Method.ewc: 1, Method.online_ewc: 0.9}
JOINT = {Method.offline, Method.offline_dualnet}


def make_plan(
    stream: Stream,
    method: Method,
    recipe: Recipe,
    schedule: Schedule,
    strength: float | None = None,
) -> Plan:
    if not math.isfinite(strength or 0):
        raise InputError("--strength must be a finite number.")
    if method in SPECIAL:
        strength = SPECIAL[method].strength if strength is None else strength
    elif strength is not None:
        if method not in IMPORTANCE_DECAY:
            raise InputError(f"--strength is only for {', '.join([*SPECIAL, *IMPORTANCE_DECAY])}.")
        recipe, strength = recipe.replace(ewc_strength=strength), None
    if method in TASK_AWARE and not recipe.task_aware:
        raise InputError(f"The method {method} needs to be told the task. Add --task-aware.")
    if method is Method.hat and recipe.backbone != SCRATCH:
        raise InputError(f"The method hat needs the backbone {SCRATCH}, and not {recipe.backbone}.")
    if method is Method.ctn and recipe.memory_per_task * SEMANTIC_SHARE < 1:
        raise InputError(
            f"The method ctn needs {1 / SEMANTIC_SHARE:g} samples a task. Raise --memory."
        )
    if method is Method.cassle and not (recipe.slow_learning and schedule.rounds):
        raise InputError("The method cassle needs the slow learner, and --rounds of 1 or more.")
    recipe = recipe.replace(**_changes(method, recipe, schedule.rounds / stream.labeled))
    if not (recipe.slow_learning and schedule.rounds):
        recipe, schedule = recipe.replace(slow_learning=False), Schedule(rounds=0)
    return Plan(stream=stream, method=method, strength=strength, schedule=schedule, recipe=recipe)


def _changes(method: Method, recipe: Recipe, rounds: float) -> dict[str, Any]:
    """`rounds` are the slow learner's, for each batch that has labels."""
    plain = {"gates": "none", "slow_learning": False, "soft_label_weight": 0}
    er = plain | {"mask_absent_classes": False}
    no_replay = {"replay_batch": 0, "soft_label_weight": 0, "mask_absent_classes": False}
    no_replay |= memory_of(0) | {"memory_per_task": 0}
    joint = no_replay | {"epochs": recipe.epochs if recipe.epochs > 1 else OFFLINE_EPOCHS}
    augmented = {"augment_labeled": "shift"} if recipe.augment_labeled == "none" else {}
    derpp = plain | {"replay_batch": 2 * recipe.replay_batch}  # It has a batch for each term.
    match method:
        case Method.finetune | Method.independent:
            return plain | no_replay
        case Method.ewc | Method.online_ewc:
            rule = {"update_rule": "ewc", "importance_decay": IMPORTANCE_DECAY[method]}
            return plain | no_replay | rule
        case Method.offline:
            return plain | joint
        case Method.offline_dualnet:
            return joint | {"gate_dropout": 0, "slow_newest": recipe.slow_batch}
        case Method.er:
            return er
        case Method.er_aug:
            return er | augmented
        case Method.er_matched:
            return er | augmented | {"updates_per_batch": _matching_updates(recipe, rounds)}
        case Method.er_ace:
            return er | {"mask_absent_classes": True}
        case Method.derpp:
            return derpp
        case Method.derpp_aug:
            return derpp | augmented
        case Method.cls_er:
            return plain | {"average_decay": max(recipe.average_decay, CLS_ER_DECAY)}
        case Method.ctn:
            sizes = recipe.model_dump(include={"memory_per_task", *memory_of(0)}).items()
            episodic = {name: round((1 - SEMANTIC_SHARE) * size) for name, size in sizes}
            return episodic | {"gates": "none", "slow_learning": False}
        case Method.cassle:
            return no_replay | {"gates": "none", "objective": "barlow-twins"}
        case Method.hat:
            return plain | no_replay | {"average_decay": 0}
        case Method.slow_net:
            return {"gates": "none"}
        case Method.dualnet:
            return {"gate_dropout": 0}
        case Method.dualnet_plus:
            return {}


def _matching_updates(recipe: Recipe, rounds: float) -> int:
    """Enough updates of the bare backbone to cost what DualNet spends on a batch."""
    steps = 1 + 2 * recipe.rehearsals  # A batch and a slow update each earn rehearsals.
    views = rounds * recipe.lookahead_steps * 2 * recipe.slow_batch
    gated = _gates_factor(recipe.replace(seed=0)) * recipe.updates_per_batch
    return math.ceil(gated + views / (steps * recipe.step_images))


@functools.cache
def _gates_factor(recipe: Recipe) -> float:
    def flops(recipe: Recipe) -> int:
        network = DualNet(load_backbone(recipe), recipe, Hardware(torch.device("cpu"), bf16=False))
        with FlopCounter() as counter:
            network(torch.zeros(2, 3, recipe.image_size, recipe.image_size))
        return counter.flops

    return flops(recipe) / flops(recipe.replace(gates="none"))
