"""`dualnet export`: the model, the samples, or only their labels."""

import itertools
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any

import typer

from dualnet.client import DEFAULT_URL, Client
from dualnet.errors import InputError, ServiceError
from dualnet.schemas import StoredSample
from dualnet.sources.columns import BOX, ID
from dualnet.sources.csv_file import write_csv
from dualnet_cli.commands.answer_files import write_json
from dualnet_cli.commands.options import ProjectName, Url, connect
from dualnet_cli.commands.output import replacing
from dualnet_cli.display import out, warn

Target = Annotated[Path, typer.Argument(metavar="[FILE]", dir_okay=False)]

CHECKED_IMAGES = 8
NOT_FOUND = 404
FILE_COLUMN = "file_name"

app = typer.Typer(help="Take the model or the samples elsewhere.", no_args_is_help=True)


@app.command()
def model(
    file: Target = Path("dualnet.onnx"),
    url: Url = DEFAULT_URL,
    project: ProjectName = None,
    small: Annotated[bool, typer.Option("--small", help="Store ONNX weights in 8 bits.")] = False,
    revision: Annotated[
        str | None, typer.Option(help="Write the model that a pin served under this revision.")
    ] = None,
) -> None:
    """Write the served model as one file, with its preprocessing and class names.

    A name that ends in .safetensors gives a file for torch, and any other gives ONNX.
    `dualnet.load_model` reads both.
    """
    is_onnx = file.suffix.lower() != ".safetensors"
    if small and not is_onnx:
        raise InputError(f"--small is for ONNX. Name a file such as {file.stem}.onnx.")
    from dualnet.files import backup
    from dualnet.serving import model_file
    from dualnet_cli.export_check import check_export
    from dualnet_fast.export import answering_model

    with replacing(file) as draft, tempfile.TemporaryDirectory() as folder:
        with tempfile.TemporaryFile() as download, connect(url, project) as client:
            client.download_model(download, revision)
            settings, images = backup.read_model(download, Path(folder)), _some_images(client)
        served = answering_model(settings)
        if is_onnx:
            from dualnet.serving import onnx

            onnx.write(served, draft, small)
        else:
            model_file.save(served, settings.backbone_dir, draft)
        check_export(draft, served, images, small)
    out.print(f"Wrote {served.version} to {file}, {file.stat().st_size / 1e6:.1f} MB")
    out.print(f"Checked it against the served model on {len(images)} stored images")


def _some_images(client: Client) -> list[bytes]:
    """The newest of each class in turn, so that an inspector meets defects too."""
    by_class = [client.samples(each) for each in list(client.classes())[:CHECKED_IMAGES]]
    in_turn = itertools.chain.from_iterable(itertools.zip_longest(*by_class))
    chosen = itertools.islice(filter(None, in_turn), CHECKED_IMAGES)
    return [file for _, file in _with_originals(client, chosen)]


def _with_originals(
    client: Client, samples: Iterable[StoredSample]
) -> Iterator[tuple[StoredSample, bytes]]:
    for sample in samples:
        try:
            yield sample, client.original(sample.id)
        except ServiceError as error:
            if error.status != NOT_FOUND:
                raise
            warn(f"Left out: {error}")


@app.command()
def data(
    file: Target = Path("dualnet.parquet"), url: Url = DEFAULT_URL, project: ProjectName = None
) -> None:
    """Write all samples, with their labels, ids and tasks, as Parquet that `send` reads."""
    if file.suffix.lower() != ".parquet":
        raise InputError(
            f"The samples are written as Parquet. Name a file such as {file.stem}.parquet."
        )
    from dualnet.sources.parquet import write_parquet

    with replacing(file) as draft, connect(url, project) as client:
        samples = _with_originals(client, client.samples(oldest_first=True))
        count = write_parquet(draft, samples, client.settings()["multi_label"])
    out.print(f"Wrote {count} samples to {file}, {file.stat().st_size / 1e6:.1f} MB")


@app.command()
def labels(
    file: Target = Path("dualnet-labels.csv"),
    one_hot: Annotated[
        bool, typer.Option("--one-hot", help="Give each class a column of 0 and 1.")
    ] = False,
    url: Url = DEFAULT_URL,
    project: ProjectName = None,
) -> None:
    """Write the labels and file names without the images, as CSV, JSON or Parquet."""
    if (suffix := file.suffix.lower()) not in (".csv", ".json", ".parquet"):
        raise InputError(
            f"Name a file that ends in .csv, .json or .parquet, such as {file.stem}.csv."
        )
    with replacing(file) as draft, connect(url, project) as client:
        classes = list(client.classes()) if one_hot else None
        labeled = (each for each in client.samples(oldest_first=True) if each.label is not None)
        rows = [_label_row(each, classes) for each in labeled]
        columns = list(dict.fromkeys(itertools.chain([FILE_COLUMN], *rows)))
        if suffix == ".parquet":
            from dualnet.sources.parquet import write_rows

            write_rows(draft, columns, rows)
        elif suffix == ".csv":
            write_csv(draft, columns, rows)
        else:
            write_json(draft, rows)
    out.print(f"Wrote {len(rows)} rows to {file}")


def _label_row(sample: StoredSample, one_hot: list[str] | None) -> dict[str, Any]:
    row: dict[str, Any] = {FILE_COLUMN: sample.name, ID: sample.id}
    row |= {BOX: list(sample.box)} if sample.box else {}
    if one_hot is None:
        return row | (
            {"label": sample.label} if sample.labels is None else {"labels": sample.labels}
        )
    given = [sample.label] if sample.labels is None else sample.labels
    return row | {f"class_{it}" if it in row else it: int(it in given) for it in one_hot}
