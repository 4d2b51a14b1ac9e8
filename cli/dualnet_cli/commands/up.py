"""The commands that run the service, and tell how it is set and how it does."""

from typing import Annotated

import typer

from dualnet.client import DEFAULT_URL
from dualnet_cli import display
from dualnet_cli.commands.options import (
    AsJson,
    Config,
    DataDir,
    ProjectName,
    RedisUrl,
    Url,
    connect,
    hide_redis_url,
)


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
    predictors: Annotated[
        int | None, typer.Option(help="Run this many replicas, which answer predictions.")
    ] = None,
) -> None:
    """Run the service until Ctrl-C or SIGTERM. `dualnet settings` lists all that can be set."""
    hide_redis_url(redis_url)
    flags = dict(locals())
    from dualnet.settings import load_settings

    settings = load_settings(**flags)
    from dualnet_cli.launch.up import run

    run(settings)


def status(as_json: AsJson = False, url: Url = DEFAULT_URL, project: ProjectName = None) -> None:
    """Show the samples, the classes and both learners."""
    with connect(url, project) as client:
        current = client.status()
    if as_json:
        print(current.model_dump_json())
    else:
        display.show_status(current)


def settings() -> None:
    """List every setting, as a Markdown table."""
    from dualnet_cli.settings_table import settings_table

    print(settings_table())
