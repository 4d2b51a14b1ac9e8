"""What a run is asked to do: all that its figures depend on."""

import enum
import hashlib
import re
from pathlib import PurePath

from pydantic import BaseModel, ConfigDict, NonNegativeFloat, NonNegativeInt, PositiveInt

from dualnet.recipe import Recipe, Share


class Method(enum.StrEnum):
    finetune = "finetune"
    independent = "independent"
    offline = "offline"
    offline_dualnet = "offline-dualnet"
    er = "er"
    er_aug = "er-aug"
    er_matched = "er-matched"
    er_ace = "er-ace"
    derpp = "derpp"
    derpp_aug = "derpp-aug"
    cls_er = "cls-er"
    ctn = "ctn"
    cassle = "cassle"
    hat = "hat"
    ewc = "ewc"
    online_ewc = "online-ewc"
    slow_net = "slow-net"
    dualnet = "dualnet"
    dualnet_plus = "dualnet++"


class Frozen(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Stream(Frozen):
    data: str
    """The name of a standard set or of a CTrL stream, or an absolute path."""
    tasks: PositiveInt | None = None
    """CTrL's streams bring their own."""
    classes: PositiveInt | None = None
    per_class: PositiveInt | None = None
    """Training images, at most. CTrL fixes its own."""
    tested_per_class: PositiveInt | None = None
    shuffle_classes: bool = True
    labeled: Share = 1
    validation: bool = False
    """Score on images that are held back from training, and leave the test set alone."""


class Schedule(Frozen):
    rounds: NonNegativeInt = 1
    """The paper's n: Lookahead rounds before each batch."""
    staleness: NonNegativeInt = 0
    """Batches between a learner's exchanges of summed updates. 0 is the paper's lockstep."""
    unlabeled_memory: NonNegativeInt = 0
    """Unlabelled images that are kept for the slow learner. The paper keeps none."""


class Plan(Frozen):
    stream: Stream
    method: Method
    strength: NonNegativeFloat | None = None
    """The weight of a baseline's own term, where it has one."""
    schedule: Schedule
    recipe: Recipe

    @property
    def name(self) -> str:
        """Fit for a file, and different for every plan."""
        described = self.model_dump_json(exclude_defaults=True, exclude={"recipe": {"teacher"}})
        digest = hashlib.sha256(described.encode()).hexdigest()
        data = re.sub(r"[^\w+-]", "_", PurePath(self.stream.data).name)[:40]
        return f"{data}_{self.method}_seed{self.recipe.seed}_{digest[:8]}"
