"""`dualnet label-studio` and `label-studio-env`."""

import logging
import os
from typing import Annotated

import typer

from dualnet.client import DEFAULT_URL
from dualnet.runtime import ports
from dualnet_cli.commands.options import ProjectName, Url, api_key, connect
from dualnet_cli.display import err


def label_studio(
    address: Annotated[
        str,
        typer.Argument(
            envvar="LABEL_STUDIO_PROJECT_URL",
            help="The Label Studio project, such as http://localhost:8080/projects/1.",
        ),
    ],
    host: Annotated[str, typer.Option(help="The address to listen on.")] = ports.LOOPBACK,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 9090,
    url: Url = DEFAULT_URL,
    project: ProjectName = None,
) -> None:
    """Predict for a Label Studio project, and learn from its annotations.

    It reads that project with the token in LABEL_STUDIO_API_KEY.
    """
    from dualnet_label_studio.backend import serve
    from dualnet_label_studio.studio import Studio

    logging.getLogger("dualnet_label_studio").setLevel(logging.INFO)
    studio = Studio(address, os.environ.get("LABEL_STUDIO_API_KEY", ""))
    with connect(url, project) as client, ports.listen(host, port) as listener:
        # A wrong address, key or labelling interface is told now, and not at the first annotation.
        client.status()
        studio.question()
        backend = ports.url_of(*listener.getsockname()[:2])
        err.print(
            f"The backend is ready at {backend}. Connect it in the project's Settings, Model."
        )
        if key := api_key():
            err.print("Choose Basic Authentication there, with any user and dualnet's API key.")
        serve(studio, client, listener, key)


def label_studio_env(
    addresses: Annotated[
        list[str],
        typer.Argument(help="The backend's IPv4 address, and that of any private storage."),
    ],
) -> None:
    """Print the variables that let Label Studio call these private addresses, and no others."""
    from dualnet_label_studio.guard import settings_allowing

    for name, value in settings_allowing(addresses).items():
        print(f"{name}={value}")
