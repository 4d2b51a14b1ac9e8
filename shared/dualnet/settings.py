"""The service's settings, from flags, `DUALNET_*` variables and a TOML file, in that order."""

import difflib
import logging
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    model_validator,
)
from pydantic_settings import BaseSettings, EnvSettingsSource

from dualnet.errors import SetupError
from dualnet.recipe import STORED_SIDE, FullPath, Names, Recipe, Section, Share
from dualnet.toml_file import read_toml

PREFIX = "DUALNET_"

log = logging.getLogger(__name__)


def _trimmed(key: SecretStr | None) -> SecretStr | None:
    """One that was read from a file ends in a line break, which no header can carry."""
    return (key and SecretStr(key.get_secret_value().strip())) or None


def _origin(text: str) -> str:
    """As a browser writes it: in lower case, with no path and no default port."""
    origin = re.sub(r"^(http://.*):80$|^(https://.*):443$", r"\1\2", text.lower().rstrip("/"))
    if not re.fullmatch(r"\*|[a-z][a-z0-9+.-]*://[^\s/?#@*]+", origin):
        raise ValueError("An origin is a scheme, a host and a port, as in http://localhost:5173")
    return origin


Origins = Annotated[Names, AfterValidator(lambda texts: tuple(map(_origin, texts)))]
Port = Annotated[int, Field(ge=0, le=65535)]
Key = Annotated[SecretStr | None, AfterValidator(_trimmed)]


class NetworkSettings(Section):
    host: str = "127.0.0.1"
    """Address that the API listens on."""
    port: Port = 8000
    """Port of the API. 0 picks a free one."""
    gateways: int = Field(1, ge=1, le=64)
    """Number of HTTP servers. Those on one node listen on `port`, `port` + 1, and so on."""
    dashboard: bool = True
    """Run Ray's dashboard, which also provides Ray's metrics. Ignored with `ray_address`."""
    dashboard_host: str = "127.0.0.1"
    """Address of the Ray dashboard. Whoever reaches it with its token can run code."""
    dashboard_port: Port = 8265
    """Port of the Ray dashboard. 0 picks a free one."""
    dashboard_url: str = Field("", pattern="^(https?://.+)?$")
    """URL for the console's link to the Ray dashboard, such as a proxy's or a tunnel's."""
    compose_url: str = ""
    """The API's URL on Docker's host. Compose sets it, so that messages suit the host."""
    ray_address: str | None = None
    """Address of a running Ray cluster. By default, `dualnet up` starts a private Ray."""

    @property
    def runs_dashboard(self) -> bool:
        return self.dashboard and not self.ray_address


class AccessSettings(Section):
    api_key: Key = None
    """Key that requests send as `Authorization: Bearer <key>`. Health checks need no key."""
    predict_key: Key = None
    """A second key, which can only predict."""
    allow_keyless: bool = False
    """Allow listening beyond loopback with no `api_key`. Anyone who reaches the port is let in."""
    allowed_hosts: str = ""
    """Comma-separated domain names by which a service with no key may be reached."""
    allowed_origins: Origins = ()
    """Web apps that may call the API (CORS), as in `https://app.example.com`. Comma-separated."""

    @model_validator(mode="after")
    def _check_keys(self) -> Self:
        if self.predict_key and self.api_key in (None, self.predict_key):
            raise ValueError("predict_key needs an api_key that differs from it")
        if "*" in self.allowed_origins and not self.api_key:
            raise ValueError("allowed_origins = * needs an api_key, or any site could read images")
        return self


class StorageSettings(Section):
    data_dir: FullPath = Field(Path("dualnet-data"), validate_default=True)
    """Folder for the images and the model, and for the labels unless `redis_url` is set."""
    redis_url: SecretStr | None = None
    """URL of your own Redis for the labels. By default, `dualnet up` starts a private Redis."""
    volatile_redis_url: SecretStr | None = None
    """URL of a Redis for snapshots, which need not persist. Defaults to `redis_url`."""

    @property
    def model_dir(self) -> Path:
        return self.data_dir / "model"

    @property
    def backbone_dir(self) -> Path:
        return self.model_dir / "backbone"

    @property
    def versions_dir(self) -> Path:
        return self.model_dir / "versions"

    @property
    def pins_dir(self) -> Path:
        return self.model_dir / "pins"

    @property
    def originals_dir(self) -> Path:
        return self.data_dir / "originals"

    @property
    def cache_dir(self) -> Path:
        return self.data_dir / "cache"

    def lock_of(self, learner: str) -> Path:
        return self.data_dir / f"{learner}.lock"


class ProcessSettings(Section):
    predictors: int = Field(0, ge=0, le=256)
    """Number of replicas that answer predictions in place of the fast learner."""
    slow_cpu_share: Share = 0.5
    """Share of the machine's cores that the slow learner may use when it has no GPU."""
    device: Literal["auto", "cpu"] = "auto"
    """`auto` takes a GPU if torch can use one. `cpu` leaves all GPUs alone."""
    compile: bool = False
    """Train through torch.compile and CUDA graphs, on an NVIDIA GPU. Needs a C compiler."""
    fill_gpu: bool = False
    """On an NVIDIA GPU, use larger batches, predict through CUDA graphs, and run replicas."""
    mps: bool = False
    """Run the slow learner on Apple's GPU, if there is one. Needs torch 2.13 or later."""
    exchange_seconds: PositiveFloat = 5
    """Fewest seconds between two snapshots from the same learner."""
    checkpoint_seconds: PositiveFloat = 300
    """Seconds between checkpoints. A crash loses this much training at most, and no samples."""


class LimitSettings(Section):
    keep_originals: bool = True
    """False keeps only a small copy of each new image, without metadata such as its position."""
    stored_side: int = Field(STORED_SIDE, ge=32)
    """An image's small copy has this side squared in area. Unset, it grows with `image_size`."""
    max_samples: PositiveInt = 2_000_000
    """Most samples stored, each with under 1 KB of Redis's memory. More are rejected."""
    max_labeled: PositiveInt | None = None
    """Most labelled samples stored. Beyond this, new labelled samples are rejected."""
    max_unlabeled: PositiveInt | None = None
    """Most samples that never had a label. If this is set, the oldest of them are dropped."""
    max_frames: PositiveInt = 20_000
    """Most unlabelled frames. The oldest are dropped. Unset, a higher `max_unlabeled` counts."""
    max_predictions: NonNegativeInt = 100_000
    """Most predictions in the history. Beyond this, the oldest are dropped."""
    history_days: PositiveFloat | None = None
    """Days after which a kept prediction is dropped, and so is a camera's unlabelled frame."""
    max_classes: PositiveInt = 2000
    """Most classes. Beyond this, a label that names a new class is rejected."""
    max_pending: PositiveInt = 10_000
    """Most changes not yet in predictions. Beyond this, requests with labels get HTTP 429."""
    max_request_bytes: PositiveInt = 128 * 2**20
    """Most bytes in a request's body."""
    max_request_images: PositiveInt = 1000
    """Most images in a request."""


class LearnerSettings(LimitSettings, ProcessSettings, StorageSettings, Recipe):
    """All that a learner's process is given. It has no API key."""

    @property
    def most_frames(self) -> int:
        is_given = "max_frames" in self.model_fields_set
        return self.max_frames if is_given else max(self.max_frames, self.max_unlabeled or 0)

    @property
    def side_to_store(self) -> int:
        return self.stored_side if "stored_side" in self.model_fields_set else self.ample_side


class Settings(AccessSettings, NetworkSettings, LearnerSettings):
    """A recipe, plus where the service runs, who may use it, and how much it takes in."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    def portable(self) -> dict[str, Any]:
        """Those that were given, less the ones about this machine and who may use it."""
        sections = NetworkSettings, AccessSettings, StorageSettings
        local = {name for section in sections for name in section.model_fields}
        local |= {"update_predictor", "predictors", "device", "compile", "fill_gpu", "mps"}
        return self.model_dump(mode="json", exclude_unset=True, exclude=local)

    @property
    def recipe(self) -> Recipe:
        return Recipe(**self._given(Recipe))

    @property
    def for_learners(self) -> LearnerSettings:
        return LearnerSettings(**self._given(LearnerSettings))

    def _given(self, kind: type[Recipe]) -> dict[str, Any]:
        return self.model_dump(include=set(kind.model_fields), exclude_unset=True)


class _Variables(Settings, BaseSettings):  # type: ignore[misc]
    """Names the variables for pydantic-settings, so that `Settings` itself reads none."""


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Merge the three sources. A flag that is None was not given."""
    for name in os.environ.keys() - {f"{PREFIX}URL", f"{PREFIX}CONFIG", f"{PREFIX}PROJECT"}:
        key = name.removeprefix(PREFIX).lower()
        if name.startswith(PREFIX) and key not in Settings.model_fields:
            log.warning("Ignoring %s, which is not a setting.%s", name, _suggest([key]))
    values = read_toml(config) if config else {}
    refuse_unknown(config, values)
    values |= EnvSettingsSource(_Variables, env_prefix=PREFIX, env_ignore_empty=True)()
    if os.environ.get(f"{PREFIX}TEACHER") == "":  # Any other empty variable counts as unset.
        values["teacher"] = ""
    values |= {name: value for name, value in flags.items() if value is not None}
    return Settings.of(values)


def refuse_unknown(where: object, keys: Iterable[str], kind: type[Recipe] = Settings) -> None:
    if unknown := sorted(set(keys) - kind.model_fields.keys()):
        raise SetupError(f"{where} has an unknown key: {', '.join(unknown)}.{_suggest(unknown)}")


def _suggest(keys: Iterable[str]) -> str:
    close = [
        match
        for key in keys
        for match in difflib.get_close_matches(key.lower(), Settings.model_fields, n=1)
    ]
    return f" Did you mean {', '.join(close)}?" if close else ""
