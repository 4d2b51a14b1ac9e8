"""The settings that decide how the model learns, in a section for each concern."""

import json
import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    ValidationError,
    model_validator,
)
from pydantic_settings import NoDecode

from dualnet.errors import SetupError, explain
from dualnet.names import normalize_name
from dualnet.presets import PERCEPTRON, PRESETS, UNTRAINED
from dualnet.regions import INSPECTED_SIDE, LARGEST_INSPECTED_SIDE, WHOLE, Region, split_numbers

GPU_IMAGE_SIZE = 224
LARGE_TEACHER, LARGE_TEACHER_GIGABYTES = "facebook/dinov2-large", 5
BATCH_GIGABYTES, LARGEST_BATCH_SCALE = 4, 4
STORED_SIDE = 256
DEFECT_PIXELS = 7
"""Half a patch. Inspection shrinks no image so far that `smallest_defect` would span fewer."""
MIN_SLOW_IMAGES = 8
"""The slow learner waits for this many, as correlations over fewer are mostly noise."""


def batch_scale(gigabytes: float) -> int:
    """The power of two by which batches may grow, with this much of a GPU's memory."""
    return min(LARGEST_BATCH_SCALE, 1 << int(math.log2(max(1, gigabytes / BATCH_GIGABYTES))))


def _rising(ends: tuple[float, float]) -> tuple[float, float]:
    if ends[0] >= ends[1]:
        raise ValueError("The first number must be below the second")
    return ends


def _names(value: object) -> object:
    """Names that hold commas need a list, which a variable or a flag gives as JSON."""
    if isinstance(value, str):
        value = json.loads(value) if re.match(r'\s*\[\s*["\]]', value) else value.split(",")
    value = [value] if type(value) is int else value
    if isinstance(value, list | tuple) and all(type(each) in (str, int) for each in value):
        return tuple(filter(None, dict.fromkeys(normalize_name(str(each)) for each in value)))
    return value


Names = Annotated[tuple[str, ...], NoDecode, BeforeValidator(_names)]
PixelRange = Annotated[tuple[float, float], BeforeValidator(split_numbers), AfterValidator(_rising)]


def _unless_blank(path: object) -> object:
    if isinstance(path, str) and not path.strip():
        raise ValueError('It is empty. Leave it out for the default, or write "." for this folder')
    return path


Probability = Annotated[float, Field(ge=0, le=1)]
Share = Annotated[float, Field(gt=0, le=1)]
FullPath = Annotated[
    Path, BeforeValidator(_unless_blank), AfterValidator(lambda path: path.expanduser().resolve())
]
OptimizerName = Literal["adamw", "sgd"]
ObjectiveName = Literal["barlow-twins", "simclr", "supcon", "simsiam", "byol", "classification"]


class Section(BaseModel):
    """Users see no sections: every setting has one flat name."""

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, use_attribute_docstrings=True
    )


class GeneralSettings(Section):
    preset: Literal["default", "paper", "scratch"] = "default"
    """`default` adapts a pretrained backbone. `paper` and `scratch` start from random weights."""
    seed: int = Field(0, ge=0, lt=2**32)
    """Seeds the initial weights and the random draws."""
    precision: Literal["auto", "bf16", "fp32", "int8"] = "auto"
    """`auto` is bf16 where the hardware has it, or fp32. `int8` also serves in 8 bits on x86."""


class ModelSettings(Section):
    backbone: str = Field("facebook/dinov2-small", min_length=1)
    """A DINOv2, or timm's ViT or convolutional network, by name or folder. Or `scratch`, `mlp`."""
    width: PositiveInt = 64
    """Channels in the `scratch` backbone's first stage, or units in each hidden layer of `mlp`."""
    stem_pool: bool = True
    """The `scratch` backbone halves the image's sides first. False takes four times the work."""
    image_size: int = Field(112, ge=28)
    """Side in pixels of the model's square input; 224 on a GPU. A multiple of a ViT's patch."""
    smooth_positions: bool = True
    """Antialias DINOv2's position embeddings as they shrink to `image_size`. More accurate."""
    pixel_range: PixelRange | None = None
    """Black and white in images of over 8 bits, as in `29000,31000`. Unset, the first set it."""
    trainable_share: Share = 1 / 3
    """Share of a pretrained backbone's layers that are trained, counted from the output."""
    gates: Literal["identity", "paper", "none"] = "identity"
    """`identity` gates change nothing at first, `paper` gates start random, `none` omits gates."""
    early_features: bool = True
    """Add the mean outputs of the backbone's earlier stages to each image's feature."""
    head: Literal["cosine", "linear"] = "cosine"
    """Kind of classifier layer that the fast learner trains: `cosine` or `linear`."""
    multi_label: bool = False
    """An image has any number of classes, called tags. Set it when the project is made."""
    task_aware: bool = False
    """Give each `task` a head of its own. Needs `serving = latest`."""
    serving: Literal["promoted", "latest"] = "promoted"
    """`promoted` serves trial winners with the read-out; `latest`, new weights with the head."""
    gate_dropout: float = Field(0.1, ge=0, lt=1)
    """Chance that training drops a channel after a gate. 0 turns DualNet++ into DualNet."""


class FastSettings(Section):
    fast_optimizer: OptimizerName = "adamw"
    """The fast learner's optimiser: `adamw` or `sgd`."""
    fast_rate: PositiveFloat = 3e-4
    """Learning rate of the gates and the head."""
    fast_backbone_rate: NonNegativeFloat = 5e-5
    """Learning rate of the backbone in the fast learner."""
    weight_decay: NonNegativeFloat = 0.01
    """The fast learner's weight decay."""
    fast_batch: PositiveInt = 16
    """New samples in each step of the fast learner."""
    replay_batch: NonNegativeInt = 16
    """Replayed samples per step, plus `fast_batch` in a replay-only step. 0 turns replay off."""
    updates_per_batch: PositiveInt = 1
    """Gradient updates on each batch of new samples, each with a fresh replay batch."""
    epochs: PositiveInt = 1
    """Times that each sample is trained on as new. More than 1 is the paper's batch setting."""
    memory_per_class: NonNegativeInt = 500
    """Size of the replay memory, in samples for each class."""
    max_memory: NonNegativeInt = 20_000
    """Most samples in the replay memory, over all classes."""
    balanced_replay: bool = True
    """Store and replay all classes equally. False uses the paper's reservoir or ring buffers."""
    memory_per_task: NonNegativeInt = 50
    """Latest samples of each task kept for replay, with `task_aware` and no `balanced_replay`."""
    repeat_distance: NonNegativeFloat = 0.15
    """A sample counts 1/20 if ten samples of its class have features within this distance."""
    max_backlog: PositiveInt = 5000
    """Most samples waiting for training. Beyond this, the oldest skip to the replay memory."""
    rehearsals: NonNegativeInt = 2
    """Replay-only steps allowed for each batch of new samples and each slow-learner snapshot."""
    soft_label_weight: NonNegativeFloat = 0.2
    """Weight of the loss that pulls a replayed sample towards its stored logits (soft label)."""
    soft_label_temperature: PositiveFloat = 2
    """Temperature of the soft labels."""
    mask_absent_classes: bool = False
    """Limit the loss of new samples to the classes in their batch (ER-ACE)."""
    augment_labeled: Literal["all", "shift", "none"] = "all"
    """Distortions of the fast learner's images: `all`, `shift` (shifts and flips) or `none`."""
    average_decay: float = Field(0.9, ge=0, lt=1)
    """Decay of the moving average of the weights. Candidates are copies of this average."""


class RuleSettings(Section):
    update_rule: Literal["plain", "ewc", "learned"] = "plain"
    """`ewc` and `learned` protect the weights that earlier tasks need. `plain` does not."""
    task_samples: PositiveInt = 1000
    """An update rule ends a task after this many samples that name no task or an earlier task."""
    importance_decay: Probability = 1
    """Share of earlier tasks' importance kept when a task ends. 0 protects only the last task."""
    ewc_strength: NonNegativeFloat = 1e7
    """EWC's λ, the weight of the penalty for moving weights that earlier tasks need."""
    update_predictor: FullPath | None = None
    """A file from `dualnet meta-train`, to replace the learned rule's shipped predictor."""
    learned_strength: PositiveFloat = 16
    """Higher values make the learned rule keep old tasks better, and learn new tasks worse."""


class ServingSettings(Section):
    max_table_rows: PositiveInt = 20_000
    """Most samples in the read-out's table. Those beyond it count only in the read-out's sums."""
    held_out_share: Probability = 0.2
    """Share of a class's new samples held out for trials, once the class has ten held out."""
    max_held_out: PositiveInt = 1000
    """Most held-out samples. Beyond this, the largest class releases a sample to training."""
    promotion_interval: PositiveInt = 20
    """Fewest updates between trials, counting fast-learner steps and slow-learner snapshots."""
    promotion_share: Share = 0.25
    """Largest share of the time that the fast learner may spend on trials."""
    promotion_patience: PositiveInt = 4
    """After this many worse candidates in a row, training restarts from the served weights."""
    kept_versions: NonNegativeInt = 10
    """Earlier versions that can be pinned or rolled back to, besides the first."""
    review_pool: PositiveInt = 3000
    """Unlabelled samples that the review queue chooses from: half the newest, half at random."""
    unknown_share: float = Field(0.02, ge=0, lt=1)
    """Share of known classes' images that may be called unknown. Raise it to catch more."""
    target_error: float | None = Field(None, ge=0.001, lt=1)
    """An answer is `accepted` only if audits support this share of errors among such answers."""


class SlowSettings(Section):
    slow_learning: bool = True
    """False leaves the slow learner idle, and unlabelled images unused."""
    objective: ObjectiveName = "barlow-twins"
    """The slow learner's loss. Others: `simclr`, `simsiam`, `byol`, `supcon`, `classification`."""
    slow_optimizer: OptimizerName = "adamw"
    """The slow learner's optimiser, which Lookahead wraps: `adamw` or `sgd`."""
    slow_rate: PositiveFloat = 8e-5
    """Learning rate of the backbone in the slow learner."""
    slow_batch: int = Field(32, ge=2)
    """Images in each step of the slow learner. Each image is distorted into two views."""
    slow_newest: NonNegativeInt = 0
    """How many images of each `slow_batch` are the newest stored. The rest are drawn at random."""
    patch_dropout: float = Field(0.5, ge=0, lt=1)
    """Share of each view's patches that is hidden from DINOv2's trainable blocks."""
    projector_rate: PositiveFloat = 1e-3
    """Learning rate of the projector, the network between the backbone and the slow loss."""
    projector_hidden: PositiveInt = 1024
    """Width of the projector's hidden layer."""
    projector_output: PositiveInt = 256
    """Width of the projector's output."""
    projector_warmup: NonNegativeInt = 15
    """Initial steps in which only the projector trains, so that it cannot harm the backbone."""
    redundancy_weight: NonNegativeFloat = 5e-3
    """Barlow Twins' λ, the weight of the off-diagonal correlations."""
    contrast_temperature: PositiveFloat = 0.5
    """Temperature of `simclr` and `supcon`."""
    stage_weight: NonNegativeFloat = 0
    """Weight of `simclr` or `supcon` on each of the backbone's earlier stages. 0 is none."""
    target_decay: float = Field(0.99, ge=0, lt=1)
    """Decay of the moving average that is BYOL's target network."""
    neighbour_weight: NonNegativeFloat = 300
    """Weight of the slow learner's pull towards similar images, which a teacher replaces."""
    neighbours: PositiveInt = 4
    """Number of similar images that each image is pulled towards."""
    lookahead_steps: PositiveInt = 5
    """Lookahead's K, the steps in a round."""
    lookahead_rate: Share = 0.5
    """Lookahead's β, the share of a round's progress that is kept. 1 turns Lookahead off."""


class TeacherSettings(Section):
    teacher: str = "facebook/dinov2-base"
    """A stronger backbone to learn from; `dinov2-large` with 5 GB of a GPU. Empty for none."""
    teacher_image_size: int = Field(224, ge=28)
    """Side in pixels of the teacher's square input."""
    distillation_weight: NonNegativeFloat = 1000
    """Weight of the slow learner's pull towards the teacher's features. 0 turns the pull off."""


class DistortionSettings(Section):
    crop_min: Share = 0.55
    """Smallest random crop, as a share of the image's side."""
    crop_max: Share = 1
    """Largest random crop, as a share of the image's side."""
    flip: Probability = 0.5
    """Chance of a left-right flip."""
    jitter: Probability = 0.8
    """Chance that an image's brightness, contrast, saturation and hue are changed."""
    brightness: Probability = 0.2
    """Largest relative change of brightness."""
    contrast: Probability = 0
    """Largest relative change of contrast."""
    saturation: Probability = 0
    """Largest relative change of saturation."""
    hue: float = Field(0, ge=0, le=0.5)
    """Largest change of hue, as a share of the colour circle."""
    grey: Probability = 0
    """Chance that an image is turned grey."""
    blur_first_view: Probability = 0
    """Chance that the slow learner blurs the first of an image's two views."""
    blur_second_view: Probability = 0
    """Chance that the slow learner blurs the second of an image's two views."""


class InspectionSettings(Section):
    good_classes: Names = ()
    """The classes of good parts, comma-separated. Naming any turns inspection on."""
    false_alarm_rate: float = Field(0.02, gt=0, lt=1)
    """Share of good parts that may score above the threshold."""
    target_recall: float | None = Field(None, gt=0, le=1)
    """Share of defects that must score above the threshold. Sets it, given five examples."""
    cost_ratio: PositiveFloat | None = None
    """Cost of passing every defect over that of failing every good part. Sets it likewise."""
    review_band: float | None = Field(None, ge=0, lt=1)
    """Scores this close to 1 get `review`. Unset, those above 85% of the good parts' do."""
    region: Region | None = None
    """The part of each image to inspect: left, top, right and bottom, as in `0.1,0,0.9,0.5`."""
    smallest_defect: PositiveFloat = 20
    """Width in pixels of the smallest flaw to see. Large images are tiled to suit."""

    @property
    def least_scale(self) -> float:
        """By which an image may be shrunk to be inspected."""
        return DEFECT_PIXELS / self.smallest_defect if self.good_classes else 0

    @property
    def inspected_side(self) -> int:
        """With the area of this square, the region has all the pixels of a pass."""
        left, top, right, bottom = self.region or WHOLE
        side = math.ceil(INSPECTED_SIDE / math.sqrt((right - left) * (bottom - top)))
        return min(side, LARGEST_INSPECTED_SIDE) if self.good_classes else 0


class Recipe(
    InspectionSettings,
    DistortionSettings,
    TeacherSettings,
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
        values = PRESETS.get(str(given.get("preset")), {}) | given
        return {"teacher": ""} | values if values.get("backbone") in UNTRAINED else values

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
        if self.good_classes and (self.serving != "promoted" or self.backbone == PERCEPTRON):
            raise ValueError("good_classes needs serving = promoted, and a backbone other than mlp")
        if self.multi_label and (self.good_classes or self.serving != "promoted"):
            raise ValueError("multi_label needs serving = promoted, and cannot go with inspection")
        if self.target_recall and self.cost_ratio:
            raise ValueError("Either target_recall or cost_ratio can set the threshold. Unset one")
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
    def has_teacher(self) -> bool:
        return bool(self.teacher) and self.slow_learning and self.serving == "promoted"

    @property
    def can_be_careful(self) -> bool:
        return self.has_teacher and not (self.good_classes or self.multi_label)

    @property
    def needs_held_out(self) -> bool:
        """Whether the slow learner must know which samples are held out."""
        return self.hides_labels or self.has_teacher

    @property
    def ample_side(self) -> int:
        """With the area of this square, even a 16:9 image has all the rows that are used."""
        teachers = self.teacher_image_size if self.has_teacher else 0
        trained = math.ceil(self.slow_image_size * 4 / 3)
        return max(STORED_SIDE, trained, teachers, self.inspected_side)

    @classmethod
    def of(cls, values: dict[str, Any]) -> Self:
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise SetupError(f"Bad setting. {explain(error.errors())}") from error

    def replace(self, **changes: Any) -> Self:
        return self.of(self.model_dump() | changes)

    def for_gpu(
        self, fast: float = math.inf, slow: float = math.inf, larger_batches: bool = False
    ) -> Self:
        """With what each learner's gigabytes of a GPU can afford, unless it was given outright."""
        wanted: dict[str, Any] = {"image_size": GPU_IMAGE_SIZE}
        if slow >= LARGE_TEACHER_GIGABYTES:
            wanted["teacher"] = LARGE_TEACHER
        if larger_batches:
            rooms = {"fast_batch": fast, "replay_batch": fast, "slow_batch": slow}
            wanted |= {name: getattr(self, name) * batch_scale(it) for name, it in rooms.items()}
        unset = wanted.keys() - self.model_fields_set
        return self.model_copy(update={name: wanted[name] for name in unset})

    def architecture(self) -> dict[str, Any]:
        """The settings that stored weights depend on, and that a data folder therefore keeps."""
        return self.model_dump(
            mode="json",
            include={
                "backbone",
                "width",
                "stem_pool",
                "image_size",
                "smooth_positions",
                "pixel_range",
                "trainable_share",
                "gates",
                "early_features",
                "head",
                "multi_label",
                "task_aware",
                "serving",
                "objective",
                "projector_hidden",
                "projector_output",
            },
        )
