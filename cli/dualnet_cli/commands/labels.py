"""The commands that find and fix labels."""

import itertools
import json
import re
import uuid
from datetime import datetime, timedelta
from pathlib import Path
from typing import Annotated

import typer

from dualnet.client import DEFAULT_URL
from dualnet.client.inputs import to_bytes
from dualnet.names import Metadata, digest_of, normalize_name
from dualnet.schemas import LabelCount
from dualnet.sources.source import listed
from dualnet_cli import display
from dualnet_cli.commands.options import AsJson, ProjectName, Url, Yes, connect
from dualnet_cli.display import out

UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days"}
TIME_HELP = "Such as '2026-03-01 22:00', which is local, or 90m, 12h or 2d for that long ago."


def _time(text: str) -> datetime:
    text = " ".join(text.split())
    try:
        if ago := re.fullmatch(r"(\d+(?:\.\d+)?) ?([smhd])", text):
            return datetime.now().astimezone() - timedelta(**{UNITS[ago[2]]: float(ago[1])})
        time = datetime.fromisoformat(text)
        time.astimezone()  # It raises for a year that is out of range.
        return time
    except (OverflowError, ValueError):
        raise typer.BadParameter(f"{text!r} is no time. {TIME_HELP}") from None


Time = Annotated[datetime | None, typer.Option(parser=_time, metavar="TIME", help=TIME_HELP)]
Limit = Annotated[int, typer.Option(min=1, help="How many to list.")]
Id = Annotated[str, typer.Argument(metavar="ID")]
IsFile = Annotated[
    bool, typer.Option("--file", help="In place of the id, name the file that was sent.")
]


def _id(given: str, is_file: bool) -> str:
    return digest_of(to_bytes(Path(given))) if is_file else given


def samples(
    label: Annotated[str | None, typer.Argument(metavar="[CLASS]")] = None,
    unlabeled: Annotated[bool, typer.Option("--unlabeled", help="Those with no label.")] = False,
    name: Annotated[str | None, typer.Option(help="Those with this file name.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="With this metadata. Repeatable.")
    ] = None,
    since: Time = None,
    until: Time = None,
    limit: Limit = 20,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    project: ProjectName = None,
) -> None:
    """List the newest stored samples."""
    if any("=" not in each for each in where or ()):
        raise typer.BadParameter("Write it as KEY=VALUE.", param_hint="--where")
    metadata: Metadata = dict(each.partition("=")[::2] for each in where or ())
    with connect(url, project) as client:
        matches = client.samples(
            label, unlabeled=unlabeled, name=name, metadata=metadata, since=since, until=until
        )
        found = list(itertools.islice(matches, limit))
    if as_json:
        print(json.dumps([each.model_dump(mode="json") for each in found]))
    else:
        display.show_samples(found)


def label(
    id: Id,
    labels: Annotated[
        list[str] | None, typer.Argument(metavar="CLASS...", help="Its class, or all its tags.")
    ] = None,
    is_file: IsFile = False,
    no_tags: Annotated[bool, typer.Option("--no-tags", help="Say that no tag applies.")] = False,
    url: Url = DEFAULT_URL,
    project: ProjectName = None,
) -> None:
    """Label a stored sample, or correct it."""
    if bool(labels) == no_tags:
        raise typer.BadParameter("Give its class, all its tags, or else --no-tags.")
    with connect(url, project) as client:
        sample = client.label(_id(id, is_file), labels or [])
    out.print(f"{display.title(sample)} is labelled {display.label_text(sample.label)}")


def delete(
    id: Id, is_file: IsFile = False, url: Url = DEFAULT_URL, project: ProjectName = None
) -> None:
    """Delete a sample. What the weights have learned from it stays until `dualnet reset`."""
    with connect(url, project) as client:
        client.delete(id := _id(id, is_file))
    out.print(f"Deleted {id}")


def rename_class(
    name: str, new_name: str, yes: Yes = False, url: Url = DEFAULT_URL, project: ProjectName = None
) -> None:
    """Rename a class, or merge it into another."""
    with connect(url, project) as client:
        is_merge = len(client.classes().keys() & map(normalize_name, [name, new_name])) == 2
        if is_merge and not yes:
            typer.confirm(f"Merge {name} into {new_name}?", abort=True)
        moved = client.rename_class(name, new_name, change=(change := _change_name()))
    out.print(f"Moved {moved} samples to {new_name}")
    if is_merge:
        display.err.print(f"For a day, `dualnet undo {change}` parts them again.")


def _change_name() -> str:
    return uuid.uuid4().hex[:12]


def delete_class(
    name: str,
    keep_images: Annotated[
        bool, typer.Option("--keep-images", help="Leave them unlabelled.")
    ] = False,
    yes: Yes = False,
    url: Url = DEFAULT_URL,
    project: ProjectName = None,
) -> None:
    """Delete a class with its samples. One that has other tags only loses this one."""
    what = "labels" if keep_images else "samples"
    with connect(url, project) as client:
        question, done = f"Delete all {what} of {name}?", f"Deleted {{}} {what}"
        if client.settings()["multi_label"]:
            fate = "unlabel" if keep_images else "delete"
            question = f"Take {name} off all samples, and {fate} those that have no other tag?"
            done = "Changed or deleted {} samples"
        if not yes:
            typer.confirm(question, abort=True)
        out.print(done.format(client.delete_class(name, keep_images=keep_images)))


def take_back(
    since: Time = None,
    until: Time = None,
    restore: Annotated[
        bool, typer.Option("--restore", help="Give back the labels from before the span.")
    ] = False,
    yes: Yes = False,
    url: Url = DEFAULT_URL,
    project: ProjectName = None,
) -> None:
    """Take back the labels that were given in a span of time. The images stay."""
    with connect(url, project) as client:
        counted, change, taken = client.count_labels(since, until), _change_name(), 0
        display.err.print(_about_span(since, counted.until or until, counted))
        question = f"Take back {counted.count} labels?"
        if counted.count and (yes or typer.confirm(question, abort=True)):
            taken = client.take_back(since, counted.until, restore=restore, change=change)
    out.print(f"Took back {taken} labels")
    if taken:
        display.err.print(f"For a day, `dualnet undo {change}` brings them back.")


def _about_span(since: datetime | None, until: datetime | None, counted: LabelCount) -> str:
    """It names the time zone, which in a container or over SSH may not be the user's."""
    first, last = (it and f"{it.astimezone():%F %T %Z}" for it in (since, until))
    givers = (f"{count} by {who or 'people who gave no name'}" for who, count in counted.by.items())
    return f"From {first or 'the start'} to {last or 'now'}: {listed(givers) or 'no labels'}."


def undo(change: str, url: Url = DEFAULT_URL, project: ProjectName = None) -> None:
    """Reverse a named change, such as a take-back or a merge, except on samples changed since."""
    with connect(url, project) as client:
        done = client.undo(change)
    for each in done.refused:
        display.err.print(each.error)
    out.print(f"Put {done.changed} samples back as they were")


def review(
    limit: Limit = 20, as_json: AsJson = False, url: Url = DEFAULT_URL, project: ProjectName = None
) -> None:
    """List the unlabelled samples most worth labelling."""
    with connect(url, project) as client:
        queue = client.review(limit)
        with display.progress("Looking", waiting := queue.waiting) as advance:
            while queue.waiting and (queue := client.review(limit)).waiting < waiting:
                advance(waiting - queue.waiting)
                waiting = queue.waiting
    if as_json:
        print(queue.model_dump_json())
    else:
        rows = (
            [each.id, display.describe(each.prediction), each.name or ""] for each in queue.samples
        )
        display.show_rows(["Id", "Prediction", "Name"], rows)


def audit(
    limit: Limit = 20, as_json: AsJson = False, url: Url = DEFAULT_URL, project: ProjectName = None
) -> None:
    """List unlabelled samples at random. Label all of them, and those labels measure the model."""
    with connect(url, project) as client:
        drawn = client.audit(limit)
    if as_json:
        print(drawn.model_dump_json())
    else:
        display.show_rows(["Id", "Name"], ([each.id, each.name or ""] for each in drawn.samples))
        display.err.print(f"{drawn.audits} audits count so far, and {drawn.due} checks are due.")


def suspects(
    limit: Limit = 20, as_json: AsJson = False, url: Url = DEFAULT_URL, project: ProjectName = None
) -> None:
    """List the labelled samples most likely to be mislabelled."""
    with connect(url, project) as client:
        found = client.suspects(limit)
    if as_json:
        print(json.dumps([each.model_dump() for each in found]))
    else:
        display.show_suspects(found)
