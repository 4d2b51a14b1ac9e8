"""`dualnet example`: the folders of pictures that the guide works with."""

import itertools
from pathlib import Path
from typing import Annotated

import typer

from dualnet.errors import InputError
from dualnet_cli.display import out
from dualnet_cli.drawn_parts import PARTS, draw


def example(
    folder: Annotated[Path, typer.Argument(file_okay=False, help="A new or empty folder.")],
) -> None:
    """Draw washers, screws and nuts on a conveyor belt, in the folders that the guide names."""
    parts = _parts_by_file()
    try:
        if folder.exists() and any(folder.iterdir()):
            raise InputError(f"{folder} is not empty. Name a new folder.")
        for seed, (name, part) in enumerate(parts.items()):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            draw(part, seed).save(folder / name, quality=90)
    except OSError as error:
        raise InputError(f"Cannot write in {folder}: {error.strerror}") from error
    out.print(f"Drew {len(parts)} pictures in {folder}")


def _parts_by_file() -> dict[str, str]:
    parts = {"part.jpg": "screw", "belt/nut.jpg": "nut", "day/washer/stray.jpg": "nut"}
    for number, part in itertools.product(range(20), PARTS):
        parts |= {f"{folder}/{part}/{number}.jpg": part for folder in ("day", "test")}
        parts[f"belt/{len(parts)}.jpg"] = part
    for part, other in itertools.permutations(["washer", "screw"]):
        parts |= {f"first/{part}/{number}.jpg": part for number in range(5)}
        parts |= {f"night/{other}/{number}.jpg": part for number in range(30)}
    return parts
