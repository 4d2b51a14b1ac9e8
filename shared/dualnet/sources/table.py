"""What every format of table is read into."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

Row = tuple[int, Mapping[str, Any]]
"""Its number, and its cells by column."""


class Table(NamedTuple):
    where: str
    columns: list[str]
    rows: Callable[[Collection[str]], Iterator[Row]]
    """With at least these columns. A cell that holds an image gives only that image's path."""
    unit: str = "row"
    """What the number of a row counts."""
    class_names: Mapping[str, Sequence[str]] = {}
    """For the columns whose labels are numbers."""
    nested: Collection[str] = ()
    """The columns that are known to hold no plain values."""
    images: Mapping[str, Callable[[], Iterator[Callable[[], bytes]]]] = {}
    """For the columns that hold the images themselves, a way to read each row's."""

    def at(self, number: int) -> str:
        return f"{self.where}, {self.unit} {number}"
