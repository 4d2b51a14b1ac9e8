"""Finds the command that was asked for, runs it, and prints its error as one line."""

import io
import logging
import os
import pkgutil
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperCommand, TyperGroup

from dualnet import telemetry
from dualnet.errors import DualnetError
from dualnet.extras import advising_installs
from dualnet.version import __version__
from dualnet_cli.contents import ENTRIES, SECTIONS


class Commands(TyperGroup):
    """It holds only the commands' names and summaries, until one is chosen."""

    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        for name, entry in ENTRIES.items():
            self.add_command(TyperCommand(name, short_help=entry.summary))

    def resolve_command(self, ctx: Any, args: list[str]) -> tuple[str | None, Any, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        return name, load(name) if name else None, rest

    def format_commands(self, ctx: Any, formatter: Any) -> None:
        width = max(map(len, ENTRIES))
        for title, entries in SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl([(it.ljust(width), entries[it].summary) for it in entries])


def load(name: str) -> Any:
    code = pkgutil.resolve_name(f"dualnet_cli.commands.{ENTRIES[name].code}")
    holder = typer.Typer(rich_markup_mode=None)
    if isinstance(code, typer.Typer):
        holder.add_typer(code, name=name)
    else:
        holder.command(name)(code)
    return typer.main.get_group(holder).commands[name]


def _print_version(is_asked: bool) -> None:
    if is_asked:
        print(f"dualnet {__version__}")
        raise typer.Exit


app = typer.Typer(
    cls=Commands,
    context_settings={"help_option_names": ["-h", "--help"]},
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """An image classifier that runs as a service and never stops learning."""


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    telemetry.opt_out()
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    logging.basicConfig(format="%(message)s")
    for package in ("dualnet.stores", "dualnet_bench", "dualnet_cli"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        with advising_installs():
            app(prog_name="dualnet")
    except DualnetError as error:
        sys.exit(f"Error: {' '.join(str(error).splitlines())}")
