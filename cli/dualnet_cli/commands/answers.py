"""The commands that ask about images, and score the answers."""

import contextlib
import functools
import itertools
import json
from collections.abc import Callable
from pathlib import Path
from typing import Annotated, Any

import typer

from dualnet.client import DEFAULT_URL, datasets
from dualnet.errors import InputError
from dualnet.names import printable
from dualnet.schemas import Prediction
from dualnet.sources import READERS, Hints, Item, Source, open_source
from dualnet.sources.csv_file import write_csv
from dualnet.sources.files import Files
from dualnet_cli import display
from dualnet_cli.commands.options import AsJson, ProjectName, SourcePath, Task, Url, connect
from dualnet_cli.commands.output import replacing
from dualnet_cli.commands.overlays import write_overlay
from dualnet_cli.commands.source_flags import with_hints
from dualnet_cli.display import err, out

ANSWER = "label", "confidence", "unknown", "novelty", "model_version", "revision"
DEFECT = "verdict", "score", "peak_x", "peak_y", "left", "top", "right", "bottom"
COLUMNS = "name", *ANSWER, "error"

Version = Annotated[str | None, typer.Option(help="Ask this kept version, such as v2.")]
Careful = Annotated[bool, typer.Option("--careful", help="Take the time to ask the teacher too.")]


@with_hints
def predict(
    files: Annotated[list[Path], typer.Argument(help="Image files, or sources as `send` takes.")],
    hints: Hints,
    task: Task = None,
    explain: Annotated[
        bool, typer.Option("--explain", help="Add the most similar labelled samples.")
    ] = False,
    version: Version = None,
    csv: Annotated[Path | None, typer.Option(dir_okay=False, help="Write a CSV file.")] = None,
    parquet: Annotated[Path | None, typer.Option(dir_okay=False, help="Write Parquet.")] = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    project: ProjectName = None,
    heatmaps: Annotated[
        Path | None,
        typer.Option(metavar="FOLDER", file_okay=False, help="Draw where each image looks wrong."),
    ] = None,
    careful: Careful = False,
) -> None:
    """Name the class of each image."""
    sources = [_source(path, hints._replace(unlabeled=True)) for path in files]
    display.show_warnings(warning for each in sources for warning in each.warnings)
    targets: dict[Callable[..., None], Path] = {write_csv: csv} if csv else {}
    if parquet:
        from dualnet.sources.parquet import write_rows

        targets[write_rows] = parquet
    if read := {path.resolve() for path in files} & {file.resolve() for file in targets.values()}:
        raise InputError(f"{read.pop()} is a source, and would be lost. Write to another file.")
    failures, warnings, rows = (
        [it for each in sources for it in each.skipped],
        datasets.Warnings(),
        [],
    )
    listed = []
    with contextlib.ExitStack() as stack:
        drafts = {write: stack.enter_context(replacing(file)) for write, file in targets.items()}
        client = stack.enter_context(connect(url, project))
        advance = stack.enter_context(display.progress("Predicting", sum(map(len, sources))))
        options = {"task": task, "explain": explain, "version": version, "heatmap": bool(heatmaps)}
        items = map(_kept, itertools.chain(*sources)) if heatmaps else itertools.chain(*sources)
        for item, answer in datasets.predict(client, items, advance, careful=careful, **options):
            rows += [_row(item, answer)] if drafts else []
            if isinstance(answer, str):
                failures.append(f"{printable(item.name)}: {answer}")
                continue
            warnings.add(item, answer.warning)
            if heatmaps:
                _draw(heatmaps, item, answer)
            if as_json:
                listed.append({"file": item.name, "name": _name(item), **answer.model_dump()})
            elif not drafts:
                display.show_prediction(printable(item.name), answer)
        columns = list(dict.fromkeys(itertools.chain(COLUMNS, *rows)))
        for write, draft in drafts.items():
            write(draft, columns, rows)
    if as_json:
        print(json.dumps(listed))
    for file in targets.values():
        (err if as_json else out).print(f"Wrote {len(rows)} rows to {file}")
    display.show_warnings(warnings)
    display.fail_for(failures)


@with_hints
def evaluate(
    path: SourcePath,
    hints: Hints,
    task: Task = None,
    version: Version = None,
    min_accuracy: Annotated[
        float, typer.Option(min=0, max=1, help="Exit with status 1 below this, such as 0.9.")
    ] = 0,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    project: ProjectName = None,
    careful: Careful = False,
) -> None:
    """Score the service on labelled data, and teach it nothing."""
    source = open_source(path, hints)
    labeled = len(source) - source.labels.count(None)
    with connect(url, project) as client, display.progress("Predicting", labeled) as advance:
        evaluation = datasets.evaluate(client, source, advance, task, version, careful)
    if as_json:
        print(evaluation.model_dump_json())
    else:
        display.show_evaluation(evaluation)
    display.show_warnings(evaluation.warnings)
    if is_too_low := not evaluation.accuracy >= min_accuracy:
        err.print(f"The accuracy, {evaluation.accuracy:.2%}, is below {min_accuracy:.2%}.")
    display.fail_for(evaluation.failures)
    raise typer.Exit(int(is_too_low))


def _source(path: Path, hints: Hints) -> Source:
    if path.is_dir() or path.suffix.lower() in READERS or hints.region:
        return open_source(path, hints)
    read = functools.partial(Files(path.parent).read, path.name)
    return Source.of([Item(str(path), None, read)])


def _kept(item: Item) -> Item:
    """An archive may have closed by the time that the answer comes."""
    return item._replace(read=functools.cache(item.read))


def _draw(folder: Path, item: Item, answer: Prediction) -> None:
    if not answer.defect:
        raise InputError("--heatmaps needs inspection. Turn it on with the setting good_classes.")
    write_overlay(folder, _name(item), item.read(), answer.defect)


def _name(item: Item) -> str:
    return printable(item.file or item.name)


def _row(item: Item, answer: Prediction | str) -> dict[str, Any]:
    """The source's own columns come back too, so that its ids can match the rows."""
    fields = (
        {"error": answer}
        if isinstance(answer, str)
        else answer.model_dump(include={*ANSWER, "accepted"})
    )
    if not isinstance(answer, str) and (defect := answer.defect):
        found = (
            defect.verdict,
            defect.score,
            *(defect.peak or [None] * 2),
            *(defect.box or [None] * 4),
        )
        fields |= dict(zip(DEFECT, found, strict=True))
    own = (item.metadata or {}) | ({"dualnet_id": item.id} if item.id else {})
    renamed = {
        f"source_{key}" if key in {*COLUMNS, *fields} else key: value for key, value in own.items()
    }
    return {"name": _name(item), **fields, **renamed}
