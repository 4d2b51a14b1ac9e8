"""A store's facts as a backup holds them."""

from pydantic import BaseModel, ConfigDict

from dualnet.names import digest_of

Meta = dict[str, str]


class Record(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    id: str
    arrival: int
    fields: dict[str, str]
    image: bytes | None = None
    """Only formats 1 to 3 have the file in here."""

    @property
    def file(self) -> str:
        """The digest of its file."""
        if self.image is not None:
            return digest_of(self.image)
        return self.fields.get("file") or self.fields["digest"]


class Page(BaseModel):
    model_config = Record.model_config

    records: list[Record] = []
    tests: list[Record] = []
    """Of the test set."""
    teacher: dict[str, bytes] = {}
    """The teacher's features."""
    predictions: list[str] = []
    """The kept ones."""
    regions: dict[str, str] = {}
    """Those that were drawn on cameras."""
