"""`dualnet project`: the commands that make, change and delete projects."""

import contextlib
import json
import secrets
from collections.abc import Iterator
from typing import Annotated, Any

import typer

from dualnet.client import DEFAULT_URL
from dualnet.errors import UnavailableError
from dualnet.schemas import Projects
from dualnet_cli import display
from dualnet_cli.commands.options import AsJson, Changes, Url, Yes, connect, parse_pairs
from dualnet_cli.display import out

Name = Annotated[str, typer.Argument(metavar="NAME", help="The project's name.")]
NewKeys = Annotated[
    bool, typer.Option("--new-keys", help="Give it a new API key and predict key, and print them.")
]

app = typer.Typer(help="Keep several models in one service.", no_args_is_help=True)


@app.command("list")
def list_projects(as_json: AsJson = False, url: Url = DEFAULT_URL) -> None:
    """List the projects, and count their samples."""
    with connect(url) as client:
        projects = client.projects.list()
    if as_json:
        print(Projects(projects=projects).model_dump_json())
        return
    rows = (
        [each.name, str(each.labeled), str(each.unlabeled), "yes" * each.has_key]
        for each in projects
    )
    display.show_rows(["Project", "Labelled", "Unlabelled", "Own key"], rows)


@app.command()
def create(
    name: Name, changes: Changes = None, new_keys: NewKeys = False, url: Url = DEFAULT_URL
) -> None:
    """Make a project, with the service's settings unless you set others."""
    keys = _keys() if new_keys else {}
    with connect(url, name) as client, _never_losing(keys):
        client.projects.create(name, **parse_pairs(changes) | keys)
    out.print(f"The project {name} is at {client.url}/")
    _show_keys(keys)


@app.command()
def settings(
    name: Name,
    changes: Changes = None,
    unset: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Bring back the service's value. Repeatable."),
    ] = None,
    new_keys: NewKeys = False,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
) -> None:
    """Show a project's settings, or change some while it runs."""
    keys = _keys() if new_keys else {}
    given: dict[str, Any] = parse_pairs(changes) | dict.fromkeys(unset or []) | keys
    with connect(url, name) as client, _never_losing(keys):
        values = client.change_settings(**given) if given else client.settings()
    values = {key: value for key, value in values.items() if key in given or not given}
    if as_json:
        print(json.dumps(values | keys))
        return
    for key, value in sorted(values.items()):
        out.print(f"{key} = {json.dumps(value, ensure_ascii=False)}")
    _show_keys(keys)


@app.command()
def delete(name: Name, yes: Yes = False, url: Url = DEFAULT_URL) -> None:
    """Delete a project, with its samples and its model."""
    with connect(url, name) as client:
        if not yes:
            stream = client.status().stream
            samples = stream.labeled + stream.unlabeled
            typer.confirm(f"Delete {name}, its model and its {samples} samples?", abort=True)
        out.print(f"Deleted {name} and its {client.projects.delete(name)} samples")


def _keys() -> dict[str, str]:
    return {name: secrets.token_urlsafe(24) for name in ("api_key", "predict_key")}


@contextlib.contextmanager
def _never_losing(keys: dict[str, str]) -> Iterator[None]:
    try:
        yield
    except (KeyboardInterrupt, UnavailableError):
        if keys:
            display.warn("No answer came, but the new keys may have taken effect.")
            _show_keys(keys)
        raise


def _show_keys(keys: dict[str, str]) -> None:
    if keys:
        out.print("Keep its keys, as the service cannot show them again:")
    for name, key in keys.items():
        print(f"DUALNET_{name.upper()}={key}")
