"""The commands that send images to learn from, or to be tested on."""

import json
from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from dualnet.client import DEFAULT_URL, Client, datasets
from dualnet.errors import InputError
from dualnet.names import normalize_name
from dualnet.sources import Hints, Source
from dualnet.sources.labels import plain_spaces
from dualnet.tags import counted
from dualnet_cli import display
from dualnet_cli.commands.options import AsJson, ProjectName, SourcePath, Task, Url, Yes, connect
from dualnet_cli.commands.project_source import open_for, open_for_dry_run
from dualnet_cli.commands.source_flags import with_hints
from dualnet_cli.display import err, out

tests = typer.Typer(help="Score each version on images of your own.", no_args_is_help=True)


@with_hints
def send(
    path: SourcePath,
    hints: Hints,
    unlabeled: Annotated[bool, typer.Option("--unlabeled", help="Leave out the labels.")] = False,
    wait: Annotated[
        bool, typer.Option("--wait", help="Return when answers reflect it all.")
    ] = False,
    only: Annotated[
        list[str] | None, typer.Option(metavar="CLASS", help="Send just this class. Repeatable.")
    ] = None,
    task: Task = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only show what was found. Needs no service.")
    ] = False,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    project: ProjectName = None,
) -> None:
    """Stream a data set to the service. Running it again is harmless."""
    hints = hints._replace(unlabeled=unlabeled and not only)
    source = (open_for_dry_run if dry_run else open_for)(path, hints, url, project)
    source = _only(source, only, path) if only else source
    classes = {} if unlabeled else _sizes(source)
    blank = len(source) if unlabeled else source.labels.count(None)
    warnings = list(source.warnings)
    if dry_run:
        warnings += [] if unlabeled else datasets.find_copies(source)
        warnings += (f"Skipped {each}" for each in source.skipped)
    found = {"classes": classes, "unlabeled": blank, "warnings": warnings}
    if dry_run and as_json:
        return print(json.dumps(found))
    display.show_found(classes, len(source) - blank, blank, hints.boxes, out if dry_run else err)
    display.show_warnings(warnings)
    if dry_run:
        return None

    with connect(url, project) as client:
        sent = _send(client, source, labeled=not unlabeled, task=task)
        if wait:
            with display.progress("Learning", client.status().stream.pending) as advance:
                client.wait(advance, display.warn)
        now = client.status()
    display.show_warnings(now.warnings)
    if now.pinned:
        err.print(f"Predictions stay fixed at {now.model_version} until `dualnet unpin`")
    if as_json:
        print(json.dumps(found | vars(sent) | {"warnings": warnings + sent.warnings}))
    else:
        display.show_sent(sent)
    return display.fail_for(sent.failures)


@tests.command("add")
@with_hints
def add_tests(
    path: SourcePath,
    hints: Hints,
    task: Task = None,
    url: Url = DEFAULT_URL,
    project: ProjectName = None,
) -> None:
    """Add a data set's labelled images to the test set, which is never trained on."""
    if not (source := open_for(path, hints, url, project).labeled()):
        raise InputError(f"{path} has no labelled image, and a test needs labels.")
    display.show_found(_sizes(source), len(source), 0, hints.boxes, err)
    display.show_warnings(source.warnings)
    with connect(url, project) as client:
        sent = _send(client, source, task=task, as_tests=True)
        known = client.classes()
    display.show_warnings(datasets.about_unknown(sorted(set(source.classes) - {*known}), known))
    display.show_sent(sent)
    err.print("`dualnet versions` lists the scores, once they have been worked out.")
    display.fail_for(sent.failures)


@tests.command("show")
def show_tests(
    as_json: AsJson = False, url: Url = DEFAULT_URL, project: ProjectName = None
) -> None:
    """Count the test images of each class."""
    with connect(url, project) as client:
        classes = client.test_classes()
    if as_json:
        print(json.dumps({"classes": classes}))
    else:
        display.show_rows(["Class", "Images"], ([it, str(size)] for it, size in classes.items()))


@tests.command("clear")
def clear_tests(yes: Yes = False, url: Url = DEFAULT_URL, project: ProjectName = None) -> None:
    """Remove all test images, and the scores on them."""
    if not yes:
        typer.confirm("Remove the whole test set?", abort=True)
    with connect(url, project) as client:
        out.print(f"Removed {client.clear_tests()} test images")


def _send(client: Client, source: Source, **options: Any) -> datasets.Sent:
    with display.progress("Sending", len(source)) as advance:
        sent = datasets.send(client, source, advance=advance, **options)
    display.show_warnings(sent.warnings)
    return sent


def _sizes(source: Source) -> dict[str, int]:
    return counted(Counter(filter(None, source.labels)))


def _only(source: Source, names: list[str], path: Path) -> Source:
    classes = source.classes
    wanted = {it if it in classes else plain_spaces(it) for it in map(normalize_name, names)}
    if absent := sorted(wanted.difference(classes)):
        raise InputError(f"{path} has no class {absent[0]!r}. It has: {', '.join(classes)}")
    return source.only(wanted)
