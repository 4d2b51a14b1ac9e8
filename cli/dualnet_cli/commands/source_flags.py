"""The flags that say how to read a source, for every command that takes one."""

import functools
import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from dualnet.sources import Hints
from dualnet_cli.commands.options import REGION_HELP, parse_region


def _option(help: str, *names: str, **details: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Reading the source", **details)


def _flags(
    split: Annotated[str | None, _option("One split of a source that has several, or all.")] = None,
    depth: Annotated[
        int | None, _option("The level of folders that names the classes; 1 is the top.", min=1)
    ] = None,
    image_column: Annotated[str | None, _option("A table's column of images or paths.")] = None,
    label_column: Annotated[str | None, _option("A table's column of labels.")] = None,
    id_column: Annotated[str | None, _option("A table's column of ids for the samples.")] = None,
    images: Annotated[
        Path | None,
        _option("The folder of the images of a table or of boxes.", exists=True, file_okay=False),
    ] = None,
    no_label: Annotated[
        list[str] | None, _option("A label that means there is none. Repeatable.", metavar="MARK")
    ] = None,
    literal: Annotated[bool, _option("Take every label as it is written.", "--literal")] = False,
    label: Annotated[str | None, _option("The class of all of a video's frames.")] = None,
    region: Annotated[str | None, _option(f"For a video. {REGION_HELP}", metavar="L,T,R,B")] = None,
    boxes: Annotated[
        bool,
        _option("Take each box of COCO, Pascal VOC, YOLO or MegaDetector as an image.", "--boxes"),
    ] = False,
    category: Annotated[
        list[str] | None, _option("Only the boxes of this category. Repeatable.", metavar="NAME")
    ] = None,
    min_score: Annotated[
        float | None, _option("Only the boxes of which a detector is this sure.", min=0, max=1)
    ] = None,
    multi_label: Annotated[
        bool, _option("Read the labels as tags. The project's setting does too.", "--multi-label")
    ] = False,
    subset: Annotated[str | None, _option("One configuration of a Hugging Face data set.")] = None,
) -> None: ...


def with_hints(command: Callable[..., None]) -> Callable[..., None]:
    """Typer sees the flags in place of the command's parameter `hints`."""
    flags = inspect.signature(_flags).parameters
    own = [each for each in inspect.signature(command).parameters.values() if each.name != "hints"]

    @functools.wraps(command)
    def run(**given: Any) -> None:
        hints = {name: value for name in flags if (value := given.pop(name)) is not None}
        hints["region"] = parse_region(hints.get("region"))
        command(hints=Hints(**hints), **given)

    run.__signature__ = inspect.Signature([*own, *flags.values()])  # type: ignore[attr-defined]
    run.__annotations__ = command.__annotations__ | _flags.__annotations__
    return run
