"""`dualnet watch`."""

import logging
import signal
from functools import partial
from typing import Annotated

import typer

from dualnet.client import DEFAULT_URL
from dualnet_cli.commands.options import REGION_HELP, ProjectName, Url, connect, parse_region


def watch(
    source: Annotated[
        str,
        typer.Argument(
            help="A video file, an RTSP or HTTP address, a device, a folder, or a TOML file."
        ),
    ],
    region: Annotated[str | None, typer.Option(metavar="L,T,R,B", help=REGION_HELP)] = None,
    every: Annotated[
        float | None, typer.Option(metavar="SECONDS", help="Between looks. By default 1.")
    ] = None,
    hold: Annotated[
        float | None,
        typer.Option(metavar="SECONDS", help="How long a state must last to count. By default 2."),
    ] = None,
    budget: Annotated[
        int | None,
        typer.Option(metavar="FRAMES", help="Most stored in an hour, by a region. By default 120."),
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="The camera's. By default, its host's or its file's.")
    ] = None,
    mqtt: Annotated[
        str | None, typer.Option(metavar="URL", help="Publish to mqtt://user:password@host:port.")
    ] = None,
    webhook: Annotated[str | None, typer.Option(metavar="URL", help="Post changes here.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON a change.")] = False,
    url: Url = DEFAULT_URL,
    project: ProjectName = None,
) -> None:
    """Report a camera's changes of state, and store the frames worth learning from."""
    from dualnet_camera import watch as watcher
    from dualnet_camera.config import is_config_file, load_config

    flags = {"region": parse_region(region), "every": every, "hold": hold, "budget": budget}
    outputs = {"mqtt": mqtt, "webhook": webhook}
    config = load_config(source, name, outputs, project=project, **flags)
    logging.getLogger("dualnet_camera").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    watcher.watch(config, partial(connect, url), as_json, must_open=not is_config_file(source))
