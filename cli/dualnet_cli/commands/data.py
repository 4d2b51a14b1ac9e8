"""The commands that send images to learn from, or to be named."""

import json
from pathlib import Path
from typing import Annotated

import typer

from dualnet.client import DEFAULT_URL, datasets
from dualnet.errors import InputError, ServiceError
from dualnet.schemas import normalize_name
from dualnet.sources import open_source
from dualnet_cli import display
from dualnet_cli.commands.options import AsJson, SourcePath, Task, Url, connect
from dualnet_cli.display import err, out

app = typer.Typer()


@app.command()
def send(
    path: SourcePath,
    unlabeled: Annotated[bool, typer.Option("--unlabeled", help="Leave out the labels.")] = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="Return when answers reflect it all.")
    ] = False,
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
            sent = datasets.send(client, source, not unlabeled, advance, task)
        if wait:
            with display.progress("Learning", client.status().stream.pending) as advance:
                client.wait(advance, display.warn)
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
                if (
                    isinstance(error, ServiceError)
                    and error.status not in datasets.REFUSED_FOR_CONTENT
                ):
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
        evaluation = datasets.evaluate(client, source, advance, task)
    if as_json:
        print(evaluation.model_dump_json())
    else:
        display.show_evaluation(evaluation)
    _finish(evaluation.failures)


def _finish(failures: list[str]) -> None:
    display.show_failures(failures)
    if failures:
        raise typer.Exit(1)
