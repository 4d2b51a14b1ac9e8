"""`dualnet bench camera`."""

import enum
from typing import Annotated

import typer
from pydantic import BaseModel

from dualnet.client import Client
from dualnet.sources import open_source
from dualnet_cli.commands.options import SourcePath

LABELS_A_CLASS, TESTED = 15, 100


class Case(enum.StrEnum):
    changes = "changes"
    cost = "cost"
    memory = "memory"


def camera(
    path: SourcePath,
    case: Annotated[list[Case] | None, typer.Option(help="Repeatable. By default, all.")] = None,
    changes: Annotated[int, typer.Option(min=1, help="In the film.")] = 40,
    minutes: Annotated[float, typer.Option(min=0, help="For which memory is watched.")] = 60,
) -> None:
    """Film the photos of SOURCE, and watch the film over RTSP. Needs ffmpeg and mosquitto.

    Prints a line of JSON for each case.
    """
    from dualnet_bench.camera import peers, run
    from dualnet_bench.pictures import read
    from dualnet_cli.launch import conda_forge
    from dualnet_cli.launch.temporary_service import throwaway_service

    train, test = open_source(path).divide(lambda _: LABELS_A_CLASS)
    peers.program("ffmpeg")
    mediamtx = conda_forge.install("mediamtx") / "mediamtx"
    with (
        throwaway_service() as up,
        Client(up.url) as client,
        peers.rtsp_server(mediamtx, up.folder) as rtsp,
        peers.broker(up.folder) as broker,
    ):
        photos = run.teach(client, read(train, "train"), read(test.spread(TESTED), "test"))
        for each in case or Case:
            found: BaseModel
            match each:
                case Case.changes:
                    found = run.changes(up.url, photos, rtsp, broker, changes)
                case Case.cost:
                    found = run.cost(client, photos, rtsp, up.folder)
                case Case.memory:
                    found = run.memory(up.url, photos, rtsp, up.folder, minutes)
            print(found.model_dump_json(), flush=True)
