"""The commands and their flags. Heavy parts are imported by the commands that need them."""

import contextlib
import io
import json
import logging
import os
import sys
from pathlib import Path
from typing import Annotated

import typer

from dualnet import bulk
from dualnet.client import DEFAULT_URL
from dualnet.errors import DualnetError, InputError, ServiceError
from dualnet.schemas import normalize_name
from dualnet.settings import load_settings
from dualnet.sources import open_source
from dualnet_cli import bench, correcting, display, exporting, meta, moving, steering
from dualnet_cli.display import err, out
from dualnet_cli.options import (
    AsJson,
    Config,
    DataDir,
    RedisUrl,
    SourcePath,
    Url,
    connect,
    hide_redis_url,
)

Task = Annotated[str | None, typer.Option(help="The task that the images belong to.")]

app = typer.Typer(
    help="An image classifier that runs as a service and never stops learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.add_typer(bench.app, name="bench")


@app.command()
def up(
    port: Annotated[int | None, typer.Option(help="The API's port, by default 8000.")] = None,
    host: Annotated[
        str | None, typer.Option(help="The API's address, by default 127.0.0.1.")
    ] = None,
    data_dir: DataDir = None,
    preset: Annotated[str | None, typer.Option(help="default, paper or scratch.")] = None,
    config: Config = None,
    dashboard_port: Annotated[int | None, typer.Option(help="Ray's, by default 8265.")] = None,
    redis_url: RedisUrl = None,
    ray_address: Annotated[str | None, typer.Option(help="Use this Ray cluster.")] = None,
    gateways: Annotated[int | None, typer.Option(help="Run this many, side by side.")] = None,
    allow_keyless: Annotated[
        bool | None, typer.Option("--allow-keyless", help="Listen beyond loopback with no API key.")
    ] = None,
) -> None:
    """Run the service until Ctrl-C or SIGTERM. `dualnet settings` lists all that can be set."""
    hide_redis_url(redis_url)
    settings = load_settings(**locals())
    from dualnet_cli import launcher

    launcher.run(settings)


@app.command()
def send(
    path: SourcePath,
    unlabeled: Annotated[bool, typer.Option("--unlabeled", help="Leave out the labels.")] = False,
    wait: Annotated[bool, typer.Option("--wait", help="Return when pending is 0.")] = False,
    only: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="Send just this class. Repeatable.")
    ] = None,
    task: Task = None,
    url: Url = DEFAULT_URL,
) -> None:
    """Stream a data set to the service. Running it again is harmless."""
    source = open_source(path)
    if only:
        wanted = set(map(normalize_name, only))
        if absent := sorted(wanted.difference(source.classes)):
            raise InputError(
                f"{path} has no class {absent[0]!r}. It has: {', '.join(source.classes)}"
            )
        source = source.only(wanted)
    if not unlabeled and (blank := source.labels.count(None)):
        err.print(f"{blank} of the {len(source)} images have no label, and are sent unlabelled.")
    with connect(url) as client:
        with display.progress("Sending", len(source)) as advance:
            sent = bulk.send(client, source, not unlabeled, advance, task)
        if wait:
            with display.progress("Learning", client.status().stream.pending) as advance:
                client.wait(advance)
        now = client.status()
    display.show_warnings([*sent.warnings, *now.warnings])
    if now.pinned:
        err.print(f"Predictions stay fixed at {now.model_version} until `dualnet unpin`")
    out.print(
        f"{sent.accepted} accepted, {sent.duplicates} duplicate, {len(sent.failures)} skipped"
    )
    _finish(sent.failures)


@app.command()
def predict(
    files: list[Path],
    task: Task = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add the most similar labelled samples.")
    ] = False,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Name the class of each image file."""
    answers, failures = [], []
    with connect(url) as client:
        for file in files:
            try:
                answers.append(
                    (file, client.predict(file.read_bytes(), task=task, explain=explain))
                )
            except (OSError, ServiceError) as error:
                if isinstance(error, ServiceError) and error.status not in bulk.REFUSED_FOR_CONTENT:
                    raise
                failures.append(f"{file}: {error}")
    if as_json:
        print(json.dumps([{"file": str(file), **each.model_dump()} for file, each in answers]))
    else:
        for file, prediction in answers:
            out.print(f"{file}: {display.describe(prediction)}")
            for each in prediction.similar or []:
                out.print(f"  {each.similarity:.2f} like {each.id}, labelled {each.label}")
    _finish(failures)


@app.command()
def evaluate(
    path: SourcePath, task: Task = None, as_json: AsJson = False, url: Url = DEFAULT_URL
) -> None:
    """Score the service on labelled data, and teach it nothing."""
    source = open_source(path)
    with connect(url) as client, display.progress("Predicting", len(source)) as advance:
        evaluation = bulk.evaluate(client, source, advance, task)
    if as_json:
        print(evaluation.model_dump_json())
    else:
        display.show_evaluation(evaluation)
    _finish(evaluation.failures)


@app.command()
def status(as_json: AsJson = False, url: Url = DEFAULT_URL) -> None:
    """Show the samples, the classes and both learners."""
    with connect(url) as client:
        current = client.status()
    if as_json:
        print(current.model_dump_json())
    else:
        display.show_status(current)


@app.command()
def demo(
    path: Annotated[
        Path | None, typer.Argument(metavar="[SOURCE]", help="By default, handwritten digits.")
    ] = None,
    per_class: Annotated[int, typer.Option(min=2, help="Images to use of each class.")] = 60,
    url: Annotated[
        str | None, typer.Option(envvar="DUALNET_URL", help="Teach this service, for good.")
    ] = None,
) -> None:
    """Teach a few classes at a time, and show that the old ones are kept."""
    from dualnet_cli import demo
    from dualnet_cli.background import throwaway_service

    source = open_source(path) if path else demo.digits()
    train, test = source.at_most(per_class).train_and_test()
    with contextlib.ExitStack() as stack:
        if url is None:
            err.print("Starting a service just for the demo. To teach your own, pass --url.")
            url = stack.enter_context(throwaway_service()).url
        else:
            err.print(f"Teaching {url}, which will keep these classes.")
        demo.run(stack.enter_context(connect(url)), train, test)


app.add_typer(correcting.app)
app.add_typer(steering.app)
app.add_typer(exporting.app, name="export")
app.command()(moving.backup)
app.command()(moving.restore)
app.command()(meta.meta_train)


@app.command()
def settings() -> None:
    """List every setting, as a Markdown table."""
    print(display.settings_table())


def _finish(failures: list[str]) -> None:
    display.show_failures(failures)
    if failures:
        raise typer.Exit(1)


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
