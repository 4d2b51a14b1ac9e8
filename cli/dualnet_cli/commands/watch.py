"""`dualnet watch`, `record` and `frigate`."""

import contextlib
import logging
import signal
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from dualnet.client import DEFAULT_URL
from dualnet_cli.commands.options import REGION_HELP, ProjectName, Url, connect, parse_region

SECRETS = "In an address, {NAME} stands for that variable of the environment."
CaFile = Annotated[
    Path | None, typer.Option(metavar="FILE", help="Trust this private certificate authority.")
]


def watch(
    source: Annotated[
        str,
        typer.Argument(
            help=f"An RTSP or HTTP address, a video, image, folder, device or TOML file. {SECRETS}"
        ),
    ],
    region: Annotated[str | None, typer.Option(metavar="L,T,R,B", help=REGION_HELP)] = None,
    boxes: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="Count the classes of a COCO, VOC or YOLO file's boxes."),
    ] = None,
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
        str | None, typer.Option(metavar="URL", help="Publish to mqtt://user:{PASSWORD}@host:port.")
    ] = None,
    webhook: Annotated[str | None, typer.Option(metavar="URL", help="Post changes here.")] = None,
    ca_file: CaFile = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print a line of JSON a change.")] = False,
    url: Url = DEFAULT_URL,
    project: ProjectName = None,
) -> None:
    """Report a camera's changes of state, and store the frames worth learning from."""
    from dualnet_camera import watch as watcher
    from dualnet_camera.config import is_config_file, load_config

    flags = {"region": parse_region(region), "every": every, "hold": hold, "budget": budget}
    outputs = {"mqtt": mqtt, "webhook": webhook, "ca_file": ca_file and ca_file.absolute()}
    config = load_config(source, name, outputs, project=project, boxes=boxes, **flags)
    _run_as_daemon()
    watcher.watch(config, partial(connect, url), as_json, must_open=not is_config_file(source))


def record(
    source: Annotated[str, typer.Argument(help=f"An RTSP or HTTP address, or a device. {SECRETS}")],
    file: Annotated[
        Path, typer.Argument(help="A .jpg or .png for a frame, or a .mjpg for a video.")
    ],
    seconds: Annotated[float, typer.Option(min=0, max=600, help="The video's length.")] = 3,
    ca_file: CaFile = None,
) -> None:
    """Save a camera's frame to draw boxes on, or a short video to teach from."""
    from dualnet_camera import record as recorder
    from dualnet_camera.config import CameraConfig, validated

    config = validated(CameraConfig, {"source": source, "ca_file": ca_file}, "Cannot record this.")
    logging.getLogger("dualnet_camera").setLevel(logging.INFO)
    recorder.record(config, file, seconds)


def frigate(
    address: Annotated[str, typer.Argument(help=f"Such as http://frigate:5000. {SECRETS}")],
    mqtt: Annotated[str, typer.Option(metavar="URL", help="The broker that Frigate publishes to.")],
    objects: Annotated[
        list[str], typer.Option("--object", help="Frigate's label, such as bird. Repeat for more.")
    ],
    cameras: Annotated[
        list[str] | None, typer.Option("--camera", help="Only this one. Repeat for more.")
    ] = None,
    topic_prefix: Annotated[str, typer.Option(help="As in Frigate's settings.")] = "frigate",
    budget: Annotated[
        int, typer.Option(metavar="FRAMES", help="Most stored in an hour, by a camera.")
    ] = 120,
    ca_file: CaFile = None,
    url: Url = DEFAULT_URL,
    project: ProjectName = None,
) -> None:
    """Give the objects that Frigate tracks their class as a sub-label."""
    from dualnet_camera.config import validated
    from dualnet_camera.frigate.adapter import FrigateConfig, run

    values = {"frigate": address, "mqtt": mqtt, "objects": objects, "cameras": cameras or []}
    more = {"topic_prefix": topic_prefix, "budget": budget, "ca_file": ca_file}
    config = validated(FrigateConfig, values | more, "Cannot follow Frigate.")
    _run_as_daemon()
    with connect(url, project) as client, contextlib.suppress(KeyboardInterrupt):
        run(config, client)


def _run_as_daemon() -> None:
    logging.getLogger("dualnet_camera").setLevel(logging.INFO)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
