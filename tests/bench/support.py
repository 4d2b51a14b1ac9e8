"""Small data sets on disk, and the benchmark commands."""

from typer.testing import CliRunner

from dualnet_cli.main import app
from tests.support import picture

FOUR = ["blue", "green", "red", "yellow"]


def write(file, content):
    file.parent.mkdir(parents=True, exist_ok=True)
    file.write_bytes(content)


def write_colours(folder, seeds, colours=FOUR):
    for colour in colours:
        for seed in seeds:
            write(folder / colour / f"{seed}.png", picture(colour, seed))


def bench(*arguments):
    return CliRunner().invoke(app, ["bench", *map(str, arguments)], catch_exceptions=False)
