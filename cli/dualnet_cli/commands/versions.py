"""The commands that tell how good the model is, and choose what is served."""

from typing import Annotated

import typer

from dualnet.client import DEFAULT_URL
from dualnet_cli import display
from dualnet_cli.commands.options import AsJson, ProjectName, Task, Url, Yes, connect
from dualnet_cli.display import out

VersionName = Annotated[str, typer.Argument(metavar="VERSION", help="Such as v2.")]


def quality(
    task: Task = None, as_json: AsJson = False, url: Url = DEFAULT_URL, project: ProjectName = None
) -> None:
    """Estimate the accuracy on new images, and show how the model did on recent labels."""
    with connect(url, project) as client:
        scores = client.quality(task)
    if as_json:
        print(scores.model_dump_json())
    else:
        display.show_scorecard(scores)


def versions(as_json: AsJson = False, url: Url = DEFAULT_URL, project: ProjectName = None) -> None:
    """List the promotions, with their times and scores."""
    with connect(url, project) as client:
        history = client.versions()
    if as_json:
        print(history.model_dump_json())
    else:
        display.show_versions(history)


def pin(
    version: VersionName = "current", url: Url = DEFAULT_URL, project: ProjectName = None
) -> None:
    """Fix the predictions, while learning goes on."""
    with connect(url, project) as client:
        out.print(f"Predictions are fixed at {client.pin(version).pinned}")


def unpin(url: Url = DEFAULT_URL, project: ProjectName = None) -> None:
    """Let predictions follow the labels again."""
    with connect(url, project) as client:
        out.print(f"Serving {client.unpin().current}")


def rollback(version: VersionName, url: Url = DEFAULT_URL, project: ProjectName = None) -> None:
    """Go back to a version's weights, with today's labels."""
    with connect(url, project) as client:
        now = client.rollback(version)
    out.print(f"Rolled back to {now.current}")
    if now.pinned:
        out.print(f"Predictions stay fixed at {now.pinned} until `dualnet unpin`")


def reset(yes: Yes = False, url: Url = DEFAULT_URL, project: ProjectName = None) -> None:
    """Drop all trained weights and versions, and learn again from the stored samples."""
    if not yes:
        typer.confirm("Drop all trained weights and versions? The samples stay.", abort=True)
    with connect(url, project) as client:
        version = client.reset().current
        with display.progress("Learning", client.status().stream.pending) as advance:
            client.wait(advance, display.warn)
        out.print(f"Serving {version}, from {client.status().stream.labeled} labelled samples")


def pause(url: Url = DEFAULT_URL, project: ProjectName = None) -> None:
    """Stop the slow learner. Labels are still learned."""
    with connect(url, project) as client:
        client.pause()
    out.print("The slow learner is paused")


def resume(url: Url = DEFAULT_URL, project: ProjectName = None) -> None:
    """Let the slow learner go on."""
    with connect(url, project) as client:
        client.resume()
    out.print("The slow learner goes on")
