"""`dualnet export model` and `dualnet export data`."""

import importlib.util
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from dualnet.client import DEFAULT_URL
from dualnet.errors import InputError, SetupError
from dualnet.sources.parquet import write_parquet
from dualnet_cli.commands.options import ProjectName, Url, connect
from dualnet_cli.commands.output import replacing
from dualnet_cli.display import out

Target = Annotated[Path, typer.Argument(metavar="[FILE]", dir_okay=False)]

app = typer.Typer(help="Take the model or the samples elsewhere.", no_args_is_help=True)


@app.command()
def model(
    file: Target = Path("dualnet.onnx"),
    url: Url = DEFAULT_URL,
    project: ProjectName = None,
    small: Annotated[bool, typer.Option("--small", help="Store ONNX weights in 8 bits.")] = False,
) -> None:
    """Write the served model as one file, with its preprocessing and class names.

    A name that ends in .safetensors gives a file for `dualnet.load_model`. Any other gives ONNX.
    """
    is_onnx = file.suffix.lower() != ".safetensors"
    if small and not is_onnx:
        raise InputError(f"--small is for ONNX. Name a file such as {file.stem}.onnx.")
    if is_onnx and not importlib.util.find_spec("onnxscript"):
        raise SetupError("This needs the `export` extra. In the clone: pip install '.[export]'")
    with replacing(file) as draft, tempfile.TemporaryDirectory() as folder:
        with tempfile.TemporaryFile() as download:
            with connect(url, project) as client:
                client.download_model(download)
            from dualnet.files import backup
            from dualnet.serving import model_file
            from dualnet_fast.export import answering_model

            settings = backup.read_model(download, Path(folder))
        served = answering_model(settings)
        if is_onnx:
            from dualnet.serving import onnx

            onnx.write(served, draft, small)
        else:
            model_file.save(served, settings.backbone_dir, draft)
    out.print(f"Wrote {served.version} to {file}, {file.stat().st_size / 1e6:.1f} MB")


@app.command()
def data(
    file: Target = Path("dualnet.parquet"), url: Url = DEFAULT_URL, project: ProjectName = None
) -> None:
    """Write all samples, with their labels, ids and tasks, as Parquet that `send` reads."""
    if file.suffix.lower() != ".parquet":
        raise InputError(
            f"The samples are written as Parquet. Name a file such as {file.stem}.parquet."
        )
    with replacing(file) as draft, connect(url, project) as client:
        count = write_parquet(draft, client.samples(oldest_first=True, images=True))
    out.print(f"Wrote {count} samples to {file}, {file.stat().st_size / 1e6:.1f} MB")
