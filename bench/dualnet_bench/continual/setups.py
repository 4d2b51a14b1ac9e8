"""The paper's protocols, at its own scale and at a small one that a CPU can run."""

import enum
from dataclasses import dataclass, field, replace
from typing import Any, Self

from dualnet.presets import PRESETS
from dualnet_bench.continual.plan import Method, Schedule, Stream


class Scale(enum.StrEnum):
    small = "small"
    paper = "paper"


@dataclass(frozen=True)
class Setup:
    """A plan, less its seed. The settings are changes to their preset."""

    stream: Stream
    schedule: Schedule
    settings: dict[str, Any] = field(default_factory=dict)
    method: Method = Method.dualnet_plus
    strength: float | None = None

    def but(
        self, method: Method | None = None, strength: float | None = None, **changes: Any
    ) -> Self:
        """Each change is to whichever of the stream, the schedule and the settings has it."""

        def take(part: Stream | Schedule) -> Any:
            own = changes.keys() & type(part).model_fields.keys()
            return part.model_copy(update={name: changes.pop(name) for name in own})

        return replace(
            self,
            stream=take(self.stream),
            schedule=take(self.schedule),
            settings=self.settings | changes,
            method=method or self.method,
            strength=self.strength if strength is None else strength,
        )


PAPER_ROUNDS = 3
SLIM = {"width": 20, "image_size": 32}


def memory_of(size: int) -> dict[str, Any]:
    """A task-free memory that has its whole size from the first class on."""
    return {"max_memory": size, "memory_per_class": size}


def rate(value: float) -> dict[str, Any]:
    return {"fast_rate": value, "fast_backbone_rate": value}


def soft_labels(classes: int, summed: int = 1) -> dict[str, Any]:
    """The authors' weight of 10 is on a mean over classes, and task-free, a sum over samples."""
    return {"soft_label_weight": 10 * summed / classes}


def task_free(scale: Scale) -> Setup:
    """Split miniImageNet, less the three tasks that the authors tuned on, or its stand-in."""
    if scale is Scale.paper:
        stream = Stream(data="mini-imagenet", tasks=17, classes=85)
        return Setup(stream, Schedule(rounds=PAPER_ROUNDS), {"preset": "paper"} | memory_of(8500))
    stream = Stream(data="cifar100-20", tasks=4, per_class=300)
    settings = {"preset": "paper"} | SLIM | memory_of(500) | soft_labels(classes=20, summed=10)
    return Setup(stream, Schedule(rounds=1), settings)


def with_tasks(setup: Setup) -> Setup:
    return setup.but(task_aware=True, **soft_labels(classes=5))


def task_aware(scale: Scale) -> Setup:
    return with_tasks(task_free(scale))


def core50() -> Setup:
    setup = task_free(Scale.paper).but(data="core50", tasks=10, classes=None, **memory_of(5000))
    return setup.but(slow_rate=1e-4, projector_rate=1e-4, **soft_labels(classes=50, summed=10))


def core50_task_aware() -> Setup:
    return with_tasks(core50()).but(fast_batch=32, replay_batch=32, lookahead_rate=0.1)


def imagenet(scale: Scale) -> Setup:
    if scale is Scale.small:
        return task_free(scale).but(data="mini-imagenet-20", image_size=56)
    setup = task_free(scale).but(data="imagenet", tasks=10, classes=50, **memory_of(5000))
    return setup.but(fast_batch=32, replay_batch=32, **soft_labels(classes=50, summed=32))


def semi_supervised(scale: Scale, labeled: float) -> Setup:
    rounds = 2 if scale is Scale.paper else 1
    setup = task_aware(scale).but(labeled=labeled, rounds=rounds)
    return setup.but(replay_batch=32, slow_batch=10 + 32, slow_newest=10)


def scratch(scale: Scale) -> Setup:
    paper = task_free(scale)
    kept = {"width", "image_size", "max_memory", "memory_per_class"}
    sizes = PRESETS["paper"] | {"width": 64} | paper.settings
    return Setup(
        paper.stream, Schedule(), {"preset": "scratch"} | {key: sizes[key] for key in kept}
    )


def pretrained(scale: Scale) -> Setup:
    """The default preset's fast learner alone, with one step on each batch."""
    small = scale is Scale.small
    sizes = {"per_class": 64, "tested_per_class": 50} if small else {}
    stream = Stream(data="cifar100-20", tasks=4).model_copy(update=sizes)
    return Setup(stream, Schedule(rounds=0), {"rehearsals": 0})


def ctrl(scale: Scale, name: str, aware: bool) -> Setup:
    """The paper gives the epochs, the optimisers and the augmentation. The rest is our choice."""
    small = scale is Scale.small
    settings = {
        "preset": "paper",
        "width": SLIM["width"] if small else 64,
        "image_size": 32,
        "epochs": 5 if small else 100,
        "fast_optimizer": "adamw",
        "fast_batch": 32,
        "replay_batch": 32,
        "updates_per_batch": 1,
        "augment_labeled": "shift",
        "gate_dropout": 0.2,
        "task_aware": aware,
        "memory_per_task": 150,
        "slow_newest": 16,
        "lookahead_steps": 1,
        "lookahead_rate": 1,
        "crop_min": 0.8,
        "crop_max": 0.8,
    }
    settings |= soft_labels(classes=10)
    settings |= dict.fromkeys(["jitter", "grey", "blur_first_view", "blur_second_view"], 0)
    stream = Stream(data=name, tested_per_class=100 if small else None)
    return Setup(stream, Schedule(rounds=1), settings | rate(1e-3) | memory_of(900))


# The outside figures are from Avalanche, which keeps classes alike in its memory and takes one
# mean over new and replayed samples. Equation 6 adds two means, so half the rate is the same step.
_AVALANCHE = {"preset": "paper", "balanced_replay": True}
SPLIT_MNIST = Setup(
    Stream(data="mnist", tasks=5, shuffle_classes=False),
    Schedule(),
    _AVALANCHE | {"backbone": "mlp", "width": 400, "image_size": 28, "updates_per_batch": 1},
).but(Method.er, **rate(0.1 / 2), **memory_of(1000))
SPLIT_CIFAR100 = Setup(
    Stream(data="cifar100", tasks=20),
    Schedule(),
    _AVALANCHE | SLIM | {"stem_pool": False, "updates_per_batch": 3},
).but(Method.er_aug, **rate(0.06 / 2), **memory_of(2000))
