"""The settings that decide how the model learns, in a section for each concern."""

import math
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)

from dualnet.errors import SetupError, explain
from dualnet.presets import PERCEPTRON as PERCEPTRON
from dualnet.presets import PRESETS as PRESETS
from dualnet.presets import SCRATCH as SCRATCH
from dualnet.presets import UNTRAINED as UNTRAINED

GPU_IMAGE_SIZE = 224
STORED_SIDE = 256

Probability = Annotated[float, Field(ge=0, le=1)]
Share = Annotated[float, Field(gt=0, le=1)]
FullPath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
OptimizerName = Literal["adamw", "sgd"]
ObjectiveName = Literal["barlow-twins", "simclr", "supcon", "simsiam", "byol", "classification"]


class Section(BaseModel):
    """Users see no sections: every setting has one flat name."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


class GeneralSettings(Section):
    preset: Literal["default", "paper", "scratch"] = "default"
    """`default` adapts a pretrained backbone. `paper`, as published, and `scratch` need none."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Seeds the initial weights and the random draws."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """Of forward passes. `auto` is bf16 on GPUs and x86 processors that have it in hardware."""


class ModelSettings(Section):
    backbone: str = Field("facebook/dinov2-small", min_length=1)
    """Hub name or folder of a DINOv2 or a timm convolutional network, `scratch` or `mlp`."""
    width: PositiveInt = 64
    """Channels in the first stage of `scratch`, or units in each hidden layer of `mlp`."""
    stem_pool: bool = True
    """`scratch` halves the image before its first stage. Without, it costs four times as much."""
    image_size: int = Field(112, ge=28)
    """Side of the square that images are resized to; 224 on a GPU. A multiple of 14 for DINOv2."""
    trainable_share: Share = 1 / 3
    """Share of a pretrained backbone's layers that learn, counted from the top."""
    gates: Literal["identity", "paper", "none"] = "identity"
    """`identity` gates start out changing nothing, and `paper` gates at random. Or `none`."""
    early_features: bool = True
    """Classify by the earlier stages' means too, and not by the last stage alone."""
    head: Literal["cosine", "linear"] = "cosine"
    """The classifier that supervised steps train."""
    task_aware: bool = False
    """Give each `task` a head of its own. Needs `serving = latest`."""
    serving: Literal["promoted", "latest"] = "promoted"
    """Serve tested weights with the read-out, or the latest weights with the trained head."""
    gate_dropout: float = Field(0.1, ge=0, lt=1)
    """Chance that training drops a channel of a gated map. 0 turns DualNet++ into DualNet."""


class FastSettings(Section):
    fast_optimizer: OptimizerName = "adamw"
    """Optimiser of supervised steps."""
    fast_rate: PositiveFloat = 3e-4
    """Learning rate of the gates and the head."""
    fast_backbone_rate: NonNegativeFloat = 5e-5
    """Learning rate of the backbone in supervised steps."""
    weight_decay: NonNegativeFloat = 0.01
    """Weight decay of supervised steps."""
    fast_batch: PositiveInt = 16
    """New samples in a supervised step."""
    replay_batch: NonNegativeInt = 16
    """Replayed samples in a step, and in the place of new ones if none wait. 0 is no replay."""
    updates_per_batch: PositiveInt = 1
    """Gradient updates on each batch of new samples, each with a fresh replay batch."""
    epochs: PositiveInt = 1
    """Steps in which each sample counts as new. More than 1 is the paper's batch setting."""
    memory_per_class: NonNegativeInt = 500
    """The replay memory holds this many samples times the number of classes."""
    max_memory: NonNegativeInt = 20_000
    """And no more than this in all."""
    balanced_replay: bool = True
    """Keep and draw all classes alike. False is one reservoir, or a ring buffer for each task."""
    memory_per_task: NonNegativeInt = 50
    """Samples in each of those ring buffers, which `task_aware` calls for."""
    repeat_distance: NonNegativeFloat = 0.15
    """A sample with ten of its class this near in features is a repeat, and counts a twentieth."""
    max_backlog: PositiveInt = 5000
    """Samples that may wait for a step. Past it, the oldest go straight to the replay memory."""
    rehearsals: NonNegativeInt = 2
    """Replay-only steps earned by each batch of new samples and each slow snapshot."""
    soft_label_weight: NonNegativeFloat = 0.2
    """Weight of the soft-label divergence of a replayed sample."""
    soft_label_temperature: PositiveFloat = 2
    """Temperature of the soft labels."""
    mask_absent_classes: bool = False
    """New samples compete only among the classes in their batch (ER-ACE)."""
    augment_labeled: Literal["all", "shift", "none"] = "all"
    """Supervised steps get `all` the distortions below, only a `shift` and a flip, or `none`."""
    average_decay: float = Field(0.9, ge=0, lt=1)
    """Decay of the moving average of the weights, from which new versions are made."""


class RuleSettings(Section):
    update_rule: Literal["plain", "ewc", "learned"] = "plain"
    """`ewc` and `learned` hold on to the weights that earlier tasks need."""
    task_samples: PositiveInt = 1000
    """A task ends when `task` changes, or after this many samples that name none."""
    importance_decay: Probability = 1
    """Share of earlier tasks' importance that outlasts each task. 0 remembers only the last."""
    ewc_strength: NonNegativeFloat = 1e7
    """EWC's λ."""
    update_predictor: FullPath | None = None
    """The file of a predictor from `dualnet meta-train`, in place of the one that is shipped."""
    learned_strength: PositiveFloat = 16
    """More keeps old tasks better under the learned rule, and learns new ones worse."""


class ServingSettings(Section):
    max_table_rows: PositiveInt = 20_000
    """Samples that the read-out is fitted to. Past it, the largest class loses one."""
    held_out_share: Probability = 0.2
    """Share of a class that is kept from supervised steps, to judge candidates by."""
    max_held_out: PositiveInt = 1000
    """Held-out samples in all. Past it, the largest class releases one to training."""
    promotion_interval: PositiveInt = 20
    """Supervised steps plus slow snapshots between two candidates, at least."""
    promotion_share: Share = 0.25
    """Share of the fast learner's time that promotion may take."""
    promotion_patience: PositiveInt = 4
    """After this many worse candidates in a row, training restarts from the served weights."""
    kept_versions: NonNegativeInt = 10
    """Earlier versions that can be pinned or rolled back to, besides the first."""
    review_pool: PositiveInt = 3000
    """Unlabelled samples that the review queue chooses from: half the newest, half at random."""
    unknown_share: float = Field(0.02, ge=0, lt=1)
    """Share of known classes' images that may be called unknown. More catches more strangers."""


class SlowSettings(Section):
    slow_learning: bool = True
    """False leaves the slow learner idle, and unlabelled images unused."""
    objective: ObjectiveName = "barlow-twins"
    """Slow loss. Also `simclr`, `simsiam`, `byol`, and with labels `supcon`, `classification`."""
    slow_optimizer: OptimizerName = "adamw"
    """Optimiser inside Lookahead."""
    slow_rate: PositiveFloat = 8e-5
    """Learning rate of the backbone in self-supervised steps."""
    slow_batch: int = Field(32, ge=2)
    """Images in a self-supervised step. Each is seen in two views."""
    slow_newest: NonNegativeInt = 0
    """How many of them are the latest arrivals. The rest are drawn at random."""
    patch_dropout: float = Field(0.5, ge=0, lt=1)
    """Share of each view's patches that is hidden from DINOv2's trainable blocks."""
    projector_rate: PositiveFloat = 1e-3
    """Learning rate of the projector."""
    projector_hidden: PositiveInt = 1024
    """Width of the projector's hidden layer."""
    projector_output: PositiveInt = 256
    """Width of the projector's output."""
    projector_warmup: NonNegativeInt = 15
    """First steps, in which the projector trains alone so as not to harm the backbone."""
    redundancy_weight: NonNegativeFloat = 5e-3
    """Barlow Twins' λ, the weight of the off-diagonal correlations."""
    contrast_temperature: PositiveFloat = 0.5
    """Temperature of `simclr` and `supcon`."""
    target_decay: float = Field(0.99, ge=0, lt=1)
    """Decay of the moving average that is BYOL's target network."""
    neighbour_weight: NonNegativeFloat = 300
    """Weight of the pull towards similar images. 0 leaves the objective alone."""
    neighbours: PositiveInt = 4
    """Similar images that each is pulled towards."""
    lookahead_steps: PositiveInt = 5
    """Lookahead's K, the steps in a round."""
    lookahead_rate: Share = 0.5
    """Lookahead's β, the share of a round's progress that is kept. 1 turns Lookahead off."""


class DistortionSettings(Section):
    crop_min: Share = 0.55
    """Smallest random crop, as a share of the image's side."""
    crop_max: Share = 1
    """Largest random crop."""
    flip: Probability = 0.5
    """Chance of a left-right flip."""
    jitter: Probability = 0.8
    """Chance that the four colour changes below are applied."""
    brightness: Probability = 0.2
    """Largest relative change of brightness."""
    contrast: Probability = 0
    """Largest relative change of contrast."""
    saturation: Probability = 0
    """Largest relative change of saturation."""
    hue: float = Field(0, ge=0, le=0.5)
    """Largest change of hue, in turns."""
    grey: Probability = 0
    """Chance of losing all colour."""
    blur_first_view: Probability = 0
    """Chance of blur in the slow learner's first view."""
    blur_second_view: Probability = 0
    """Chance of blur in its second view."""


class Recipe(
    DistortionSettings,
    SlowSettings,
    ServingSettings,
    RuleSettings,
    FastSettings,
    ModelSettings,
    GeneralSettings,
):
    """All that a learner needs to know. Values given outright override the preset's.

    The last base's fields come first, and the names of benchmarks' files depend on that order.
    """

    @model_validator(mode="before")
    @classmethod
    def _fill_from_preset(cls, given: dict[str, Any]) -> dict[str, Any]:
        return PRESETS.get(str(given.get("preset")), {}) | given

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if self.crop_min > self.crop_max:
            raise ValueError("crop_min must not exceed crop_max")
        if self.serving == "promoted" and self.head != "cosine":
            raise ValueError("promoted serving needs the cosine head")
        if self.serving == "promoted" and self.task_aware:
            raise ValueError("task_aware needs serving = latest, as a read-out has no heads")
        if self.update_rule == "learned" and self.fast_optimizer != "adamw":
            raise ValueError(
                "the learned rule needs fast_optimizer = adamw, and rates that suit it"
            )
        if self.max_held_out >= self.max_table_rows:
            raise ValueError("max_held_out must be less than max_table_rows")
        return self

    @property
    def step_images(self) -> int:
        return self.fast_batch + self.replay_batch

    @property
    def slow_image_size(self) -> int:
        """The side of an image whose widest crop has `image_size`."""
        return round(self.image_size / self.crop_max)

    @property
    def hides_labels(self) -> bool:
        """Whether the slow learner trains on labels, of which some are held out."""
        uses_labels = self.slow_learning and self.objective in ("supcon", "classification")
        return uses_labels and self.serving == "promoted"

    @property
    def ample_side(self) -> int:
        """Stored with the area of this square, even a 16:9 image has all the rows that are used."""
        return max(STORED_SIDE, math.ceil(self.slow_image_size * 4 / 3))

    @classmethod
    def of(cls, values: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise SetupError(f"Bad setting. {explain(error.errors())}") from error

    def replace(self, **changes: Any) -> Self:
        return self.of(self.model_dump() | changes)

    def for_gpu(self) -> Self:
        """With the larger images that a GPU can afford, unless a size was given."""
        if "image_size" in self.model_fields_set:
            return self
        return self.model_copy(update={"image_size": GPU_IMAGE_SIZE})

    def architecture(self) -> dict[str, Any]:
        """The settings that stored weights depend on, and that a data folder therefore keeps."""
        return self.model_dump(
            include={
                "backbone",
                "width",
                "stem_pool",
                "image_size",
                "trainable_share",
                "gates",
                "early_features",
                "head",
                "task_aware",
                "serving",
                "objective",
                "projector_hidden",
                "projector_output",
            }
        )
