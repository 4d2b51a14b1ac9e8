"""The named experiments. Each is a grid of setups, with a column for each stream."""

from collections.abc import Callable
from typing import Any, NamedTuple

from dualnet_bench.continual import setups
from dualnet_bench.continual.plan import Method
from dualnet_bench.continual.setups import Scale, Setup

Rows = dict[str, Setup]
Grid = dict[str, Rows]

TITLES = {
    Method.finetune: "Finetune",
    Method.independent: "Independent",
    Method.er: "ER",
    Method.er_aug: "ER-Aug",
    Method.er_matched: "ER-Aug, with DualNet's compute",
    Method.er_ace: "ER-ACE",
    Method.derpp: "DER++",
    Method.derpp_aug: "DER++-Aug",
    Method.cls_er: "CLS-ER",
    Method.ctn: "CTN",
    Method.cassle: "CaSSLe",
    Method.hat: "HAT",
    Method.ewc: "EWC",
    Method.online_ewc: "Online EWC",
    Method.slow_net: "Slow network alone",
    Method.dualnet: "DualNet",
    Method.dualnet_plus: "DualNet++",
}
DUALNETS = Method.dualnet, Method.dualnet_plus
USUAL = Method.er, Method.derpp, *DUALNETS
# Barlow Twins is a sum over 512 outputs and the others are means, so at its rate they would change
# nothing. At these, an early round of each moves the backbone about equally far.
OBJECTIVES = {
    "Barlow Twins": ("barlow-twins", 3e-4),
    "SimCLR": ("simclr", 0.15),
    "SimSiam": ("simsiam", 1),
    "BYOL": ("byol", 0.5),
    "Classification": ("classification", 0.15),
}
CTRL = {"S−": "minus", "S+": "plus", "S-in": "in", "S-out": "out", "S-pl": "pl"}
RULES = {"Plain": "plain", "EWC": "ewc", "Learned": "learned"}
ROUNDS = 0, 1, 3, 10, 20
TRANSFER_EPOCHS = 20


def _rows(setup: Setup, *methods: Method) -> Rows:
    return {TITLES[method]: setup.but(method) for method in methods}


def _both_protocols(scale: Scale) -> Rows:
    return {"Task-aware": setups.task_aware(scale), "Task-free": setups.task_free(scale)}


def table1(scale: Scale) -> Grid:
    columns = _both_protocols(scale)
    if scale is Scale.paper:
        columns["CORe50, task-aware"] = setups.core50_task_aware()
        columns["CORe50, task-free"] = setups.core50()
    replay = [Method.er, Method.er_aug, Method.er_matched, Method.er_ace]
    replay += [Method.derpp, Method.derpp_aug]

    def rows(setup: Setup) -> Rows:
        ctn = setup.but(Method.ctn)
        aware = {"CTN": ctn, "CTN-Aug": ctn.but(augment_labeled="shift")}
        told = aware if setup.settings.get("task_aware") else {}
        return _rows(setup, *replay) | told | _rows(setup, *DUALNETS)

    return {title: rows(setup) for title, setup in columns.items()}


def table2(scale: Scale) -> Grid:
    return {"Task-free": _rows(setups.imagenet(scale), *USUAL)}


def table3(scale: Scale) -> Grid:
    rows = {
        title: setups.task_aware(scale).but(objective=name, slow_rate=rate, projector_rate=rate)
        for title, (name, rate) in OBJECTIVES.items()
    }
    return {
        f"{TITLES[method]}, {optimiser}": {
            title: setup.but(method, **changes) for title, setup in rows.items()
        }
        for method in DUALNETS
        for optimiser, changes in {"SGD": {"lookahead_rate": 1}, "Lookahead": {}}.items()
    }


def table4(scale: Scale) -> Grid:
    return {
        title: _rows(setup, Method.dualnet, Method.slow_net)
        | {"DualNet, slow learner off": setup.but(Method.dualnet, slow_learning=False)}
        for title, setup in _both_protocols(scale).items()
    }


def table5(scale: Scale) -> Grid:
    streams = {
        f"{share}% labelled": setups.semi_supervised(scale, share / 100) for share in (4, 10, 25)
    }
    return {
        title: _rows(setup, Method.ctn, Method.cassle, *USUAL)
        | {"DualNet++, slow learner off": setup.but(slow_learning=False)}
        for title, setup in streams.items()
    }


def table6(scale: Scale) -> Grid:
    setup = setups.task_aware(scale)
    offline = setup.but(updates_per_batch=1, slow_learning=False)
    shifted = offline.but(augment_labeled="shift")
    rows = {
        "DualNet, continual": setup.but(Method.dualnet),
        "Gates": offline.but(Method.offline_dualnet),
        "Gates, augmented": shifted.but(Method.offline_dualnet),
        "Gates, augmented, slow learner": shifted.but(Method.offline_dualnet, slow_learning=True),
        "No gates": offline.but(Method.offline),
        "No gates, augmented": shifted.but(Method.offline),
    }
    return {"Task-aware": rows}


def table8(scale: Scale) -> Grid:
    grid = {}
    for title, name in CTRL.items():
        free, aware = (setups.ctrl(scale, f"ctrl-{name}", aware) for aware in (False, True))
        unshared = Method.independent, Method.ewc, Method.online_ewc, Method.hat
        rivals = Method.cassle, Method.cls_er, *USUAL
        pretrained = free.but(
            backbone="timm/resnet18.a1_in1k", trainable_share=1, fast_backbone_rate=1e-4
        )
        grid[f"{title}, task-aware"] = _rows(aware, *unshared, *rivals)
        grid[f"{title}, task-free"] = _rows(free, Method.finetune, *rivals)
        grid[f"{title}, pretrained"] = _rows(pretrained, *USUAL)
    return grid


def table9(scale: Scale) -> Grid:
    """Transfer is a lead over an independent model, which must have the epochs to learn."""
    methods = Method.independent, Method.derpp, *DUALNETS
    longer: dict[str, Any] = {"epochs": TRANSFER_EPOCHS} if scale is Scale.small else {}
    return {
        title: _rows(setups.ctrl(scale, f"ctrl-{name}", aware=True).but(**longer), *methods)
        for title, name in CTRL.items()
        if name != "pl"  # Its first and last tasks are unrelated.
    }


def table10(scale: Scale) -> Grid:
    def rows(setup: Setup) -> Rows:
        dropping = {f"p = {p}": setup.but(gate_dropout=p) for p in (0.1, 0.2, 0.3, 0.5)}
        return {"p = 0": setup.but(Method.dualnet)} | dropping

    return {title: rows(setups.ctrl(scale, f"ctrl-{name}", True)) for title, name in CTRL.items()}


def figure4(scale: Scale) -> Grid:
    return {
        f"{TITLES[method]}, {title.lower()}": {
            f"n = {n}": setup.but(method, rounds=n) for n in ROUNDS
        }
        for title, setup in _both_protocols(scale).items()
        for method in DUALNETS
    }


def staleness(scale: Scale) -> Grid:
    setup = setups.task_free(scale)
    stale = {f"Every {batches} batches": setup.but(staleness=batches) for batches in (10, 30)}
    return {"Task-free": {"Lockstep": setup} | stale}


def towards_paper(scale: Scale) -> Grid:
    """The small task-aware `table1`, with one thing at a time nearer to the paper's scale."""
    setup = setups.task_aware(Scale.small)
    columns = {
        "Small": setup,
        "17 tasks": setup.but(data="cifar100", classes=85, tasks=17),
        "n = 3": setup.but(rounds=setups.PAPER_ROUNDS),
        "miniImageNet": setup.but(data="mini-imagenet-20"),
        "Width 40": setup.but(width=40),
        "Width 64": setup.but(width=64),
    }
    return {title: _rows(each, Method.derpp, Method.dualnet) for title, each in columns.items()}


def scratch(scale: Scale) -> Grid:
    setup = setups.scratch(scale)
    # Both rivals are tuned on validation images. DER++ replays twice its `replay_batch`.
    derpp = setup.but(Method.derpp, updates_per_batch=11, replay_batch=7, augment_labeled="all")
    derpp = derpp.but(**setups.rate(2e-3))
    alone = setup.but(slow_learning=False)
    rows = {
        "DER++": derpp,
        "DualNet++, slow learner off": alone,
        "The same, with more updates": alone.but(updates_per_batch=15, augment_labeled="all"),
        "DualNet++, SimCLR": setup.but(objective="simclr", contrast_temperature=0.2),
        "DualNet++, last stage only": setup.but(stage_weight=0),
        "DualNet++": setup,
    }
    few = {title: each.but(labeled=0.1) for title, each in rows.items()}
    return {"All labels": rows, "10% labelled": few}


def rules(scale: Scale) -> Grid:
    """The default model. Its trained head shows what the weights have kept."""
    setup = setups.pretrained(scale).but(serving="latest")
    alone = setup.but(replay_batch=0, **setups.memory_of(0))
    columns = {
        "No replay": alone,
        "Replay": setup,
        "No replay, read-out of all samples": setup.but(replay_batch=0, serving="promoted"),
    }
    return {
        column: {title: each.but(update_rule=rule) for title, rule in RULES.items()}
        for column, each in columns.items()
    }


def references(scale: Scale) -> Grid:
    return {"MNIST": {"ER": setups.SPLIT_MNIST}, "CIFAR-100": {"ER": setups.SPLIT_CIFAR100}}


class Experiment(NamedTuple):
    title: str
    grid: Callable[[Scale], Grid]
    measures: tuple[str, ...] = ("ACC", "FM", "LA")
    """Those that the publication gives."""
    small_seeds: int = 1
    paper_seeds: int = 5

    def seeds(self, scale: Scale) -> int:
        return self.small_seeds if scale is Scale.small else self.paper_seeds


EXPERIMENTS = {
    "table1": Experiment("Online learning", table1, small_seeds=3),
    "table2": Experiment("Split ImageNet", table2, paper_seeds=1),
    "table3": Experiment("Objectives and optimisers of the slow learner", table3),
    "table4": Experiment("With and without the fast network", table4),
    "table5": Experiment("Semi-supervised streams", table5),
    "table6": Experiment("Offline upper bounds", table6, ("ACC",)),
    "table8": Experiment("CTrL", table8, ("ACC", "BWT")),
    "table9": Experiment("Transfer in CTrL", table9, ("First task", "Last task", "Δ")),
    "table10": Experiment("Dropout in CTrL", table10, ("ACC", "BWT")),
    "figure4": Experiment("Slow rounds for each batch", figure4),
    "staleness": Experiment("Summed updates beside lockstep", staleness, small_seeds=3),
    "towards-paper": Experiment("From the small scale towards the paper's", towards_paper),
    "scratch": Experiment("The scratch preset", scratch, small_seeds=3),
    "rules": Experiment("Update rules, with replay and without", rules, small_seeds=3),
    "references": Experiment("Replay beside outside figures", references, ("ACC",)),
}
