"""Puts the commands together. Heavy parts are imported by the commands that need them."""

import io
import logging
import os
import sys

import typer

from dualnet.errors import DualnetError
from dualnet_cli.commands import (
    answers,
    backup,
    data,
    demo,
    export,
    label_studio,
    labels,
    projects,
    up,
    versions,
    watch,
)
from dualnet_cli.commands.bench import app as bench
from dualnet_cli.commands.bench import meta

app = typer.Typer(
    help="An image classifier that runs as a service and never stops learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(up.app)
app.add_typer(data.app)
app.add_typer(answers.app)
app.add_typer(labels.app)
app.add_typer(versions.app)
app.add_typer(data.tests, name="test-set")
app.add_typer(projects.app, name="project")
app.add_typer(export.app, name="export")
app.add_typer(bench.app, name="bench")
app.command()(watch.watch)
app.command()(demo.demo)
app.command()(backup.backup)
app.command()(backup.restore)
app.command()(label_studio.label_studio)
app.command()(meta.meta_train)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    logging.basicConfig(format="%(message)s")
    for package in ("dualnet_bench", "dualnet_cli"):
        logging.getLogger(package).setLevel(logging.INFO)
    try:
        app(prog_name="dualnet")
    except DualnetError as error:
        sys.exit(f"Error: {' '.join(str(error).splitlines())}")
