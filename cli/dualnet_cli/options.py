"""Arguments and flags that several commands take."""

from pathlib import Path
from typing import Annotated

import typer

SOURCE_HELP = "A folder of class folders, a zip of one, a CSV of paths and labels, or Parquet."

SourcePath = Annotated[Path, typer.Argument(metavar="SOURCE", help=SOURCE_HELP)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Config = Annotated[
    Path | None, typer.Option(envvar="DUALNET_CONFIG", help="A TOML file of settings.")
]
