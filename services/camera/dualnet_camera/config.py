"""What to watch and whom to tell, from flags or from a TOML file."""

import ssl
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    PlainValidator,
    ValidationError,
    ValidationInfo,
    model_validator,
)

from dualnet.errors import InputError, explain
from dualnet.images import SUFFIXES
from dualnet.names import (
    PLACE_NAME_LENGTH,
    checked_place_name,
    checked_project_name,
    normalize_name,
    printable,
)
from dualnet.regions import WHOLE, Region
from dualnet.toml_file import read_toml
from dualnet_camera.address import Address, is_address
from dualnet_camera.boxes import boxes_in
from dualnet_camera.tls import Trust, authorities

CAMERA_SCHEMES = "rtsp", "rtsps", "http", "https"
DAY_SECONDS = 24 * 3600

TableT = TypeVar("TableT", bound=BaseModel)


def _source(text: object, info: ValidationInfo) -> Address | Path:
    """A mistyped address would be taken for a path, so a path that is missing is not shown."""
    if is_address(str(text)):
        return Address.parse(text, CAMERA_SCHEMES)
    path: Path = (info.context or Path()) / Path(str(text)).expanduser()
    if not isinstance(text, str) or not text or not (path.exists() or path.is_relative_to("/dev")):
        raise ValueError(
            "There is no such file or folder. A camera's address starts with rtsp:// or http://"
        )
    return path


def _file(path: Path, info: ValidationInfo) -> Path:
    found: Path = (info.context or Path()) / path.expanduser()
    return found


def _certificates(path: Path) -> Path:
    try:
        authorities(path)
    except ssl.SSLError as error:
        raise ValueError(
            f"{path} holds no certificate in PEM, which starts with -----BEGIN"
        ) from error
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror}") from error
    return path


def _not_blank(name: str) -> str:
    if not name:
        raise ValueError("A name must not be blank")
    return name


def _distinct(tables: object) -> object:
    if isinstance(tables, dict) and len(set(map(normalize_name, tables))) < len(tables):
        raise ValueError("Two names look the same")
    return tables


Name = Annotated[str, AfterValidator(checked_place_name), AfterValidator(_not_blank)]
Project = Annotated[str, AfterValidator(checked_project_name)]
Seconds = Annotated[float, Field(ge=0, le=DAY_SECONDS)]
File = Annotated[Path, AfterValidator(_file)]
CaFile = Annotated[File, AfterValidator(_certificates)]
BrokerAddress = Annotated[
    Address, PlainValidator(partial(Address.parse, schemes=("mqtt", "mqtts")))
]
Hook = Annotated[Address, PlainValidator(partial(Address.parse, schemes=("http", "https")))]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, hide_input_in_errors=True)


class RegionConfig(Table):
    box: Region = WHOLE
    project: Project | None = None
    hold: Seconds | None = None


class CameraConfig(Table):
    source: Annotated[Address | Path, PlainValidator(_source)]
    project: Project = "default"
    every: float = Field(1, gt=0, le=DAY_SECONDS)
    hold: Seconds = 2
    budget: int = Field(120, ge=0)
    region: Region | None = None
    regions: Annotated[dict[Name, RegionConfig], BeforeValidator(_distinct)] = {}
    boxes: File | None = None
    count: bool = False
    ca_file: CaFile | None = None
    pin: bool = False
    """Pin its certificate, even though other cameras' are checked against a `ca_file`."""

    @model_validator(mode="after")
    def _fill_regions(self) -> Self:
        """With none named, the camera has one region, whose name is empty."""
        if self.region and self.regions:
            raise ValueError("Give either region or regions")
        if self.boxes:
            if self.region or self.regions:
                raise ValueError("Give either boxes or regions")
            boxes = enumerate(boxes_in(self.boxes), 1)
            self.regions = {str(at): RegionConfig.model_construct(box=box) for at, box in boxes}
            self.count = self.count or "count" not in self.model_fields_set
        self.regions = self.regions or {"": RegionConfig(box=self.region or WHOLE)}
        return self

    @property
    def is_film(self) -> bool:
        if not isinstance(self.source, Path) or not self.source.is_file():
            return False
        return self.source.suffix.lower() not in set(SUFFIXES) - {".gif"}

    @property
    def trust(self) -> Trust:
        return Trust(None if self.pin else self.ca_file)


class Config(Table):
    mqtt: BrokerAddress | None = None
    webhook: Hook | None = None
    ca_file: CaFile | None = None
    cameras: Annotated[dict[Name, CameraConfig], BeforeValidator(_distinct), Field(min_length=1)]

    @model_validator(mode="after")
    def _share_authority(self) -> Self:
        for camera in self.cameras.values():
            camera.ca_file = camera.ca_file or self.ca_file
        return self


def is_config_file(source: str) -> bool:
    return source.lower().endswith(".toml") and "://" not in source


def load_config(source: str, name: str | None, outputs: dict[str, Any], **flags: Any) -> Config:
    """A flag that is None was not given. In a file, a camera's own values come before the flags."""
    flags, outputs = (
        {key: it for key, it in each.items() if it is not None} for each in (flags, outputs)
    )
    if not is_config_file(source):
        camera = validated(CameraConfig, {"source": source}, "Cannot watch this.")
        named = {_usual_name(camera.source) if name is None else name: flags | {"source": source}}
        return validated(Config, outputs | {"cameras": named}, "Cannot watch this.")
    if name is not None or flags.keys() & {"region", "boxes"}:
        raise InputError(f"--name, --region and --boxes are for one camera. Put them in {source}.")
    values = outputs | read_toml(path := Path(source))
    if isinstance(cameras := values.get("cameras"), dict):
        values["cameras"] = {
            key: flags | each if isinstance(each, dict) else each for key, each in cameras.items()
        }
    return validated(Config, values, f"Cannot use {path}.", path.parent)


def _usual_name(source: Address | Path) -> str:
    name = source.host if isinstance(source, Address) else source.resolve().stem
    return printable(name)[:PLACE_NAME_LENGTH].strip() or "camera"


def validated(kind: type[TableT], values: Any, lead: str, folder: Path | None = None) -> TableT:
    try:
        return kind.model_validate(values, context=folder)
    except ValidationError as error:
        raise InputError(f"{lead} {explain(error.errors())}") from None
