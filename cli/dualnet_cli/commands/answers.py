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
from dualnet.images.boxes import cut, whole
from dualnet.names import printable
from dualnet.schemas import Prediction
from dualnet.sources import READERS, Hints, Item, Source, boxes, open_source
from dualnet.sources.csv_file import write_csv
from dualnet.sources.files import Files
from dualnet_cli import display
from dualnet_cli.commands.answer_files import name_of, table_of, write_json
from dualnet_cli.commands.options import AsJson, ProjectName, SourcePath, Task, Url, connect
from dualnet_cli.commands.output import replacing
from dualnet_cli.commands.overlays import write_overlay
from dualnet_cli.commands.project_source import open_for
from dualnet_cli.commands.source_flags import with_hints
from dualnet_cli.display import err, out

Version = Annotated[str | None, typer.Option(help="Ask this kept version, such as v2.")]
Careful = Annotated[bool, typer.Option("--careful", help="Take the time to ask the teacher too.")]


def _boxes_file(format: str) -> Any:
    return typer.Option(dir_okay=False, help=f"With --boxes, write them in {format} format.")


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
    one_hot: Annotated[
        bool, typer.Option("--one-hot", help="Add to a table a column of 0 and 1 for each class.")
    ] = False,
    coco: Annotated[Path | None, _boxes_file("COCO's")] = None,
    megadetector: Annotated[Path | None, _boxes_file("MegaDetector's")] = None,
) -> None:
    """Name the class of each image, or of each box."""
    if one_hot and not (csv or parquet):
        raise InputError("--one-hot goes with --csv or --parquet.")
    sources = [_source(path, hints._replace(unlabeled=True)) for path in files]
    display.show_warnings(warning for each in sources for warning in each.warnings)
    tables: dict[Path, Callable[..., None]] = {csv: write_csv} if csv else {}
    if parquet:
        from dualnet.sources.parquet import write_rows

        tables[parquet] = write_rows
    documents = _documents(sources, {coco: boxes.as_coco, megadetector: boxes.as_megadetector})
    _refuse_losses([it for it in (csv, parquet, coco, megadetector) if it], files, sources)
    failures, warnings = [it for each in sources for it in each.skipped], datasets.Warnings()
    answered: list[tuple[Item, Prediction | str]] = []
    with contextlib.ExitStack() as stack:
        drafts = {file: stack.enter_context(replacing(file)) for file in (*tables, *documents)}
        client = stack.enter_context(connect(url, project))
        advance = stack.enter_context(display.progress("Predicting", sum(map(len, sources))))
        options: dict[str, Any] = {
            "task": task,
            "explain": explain,
            "version": version,
            "heatmap": bool(heatmaps),
        }
        options |= {"careful": careful, **({"top_k": datasets.ALL_CLASSES} if one_hot else {})}
        items = map(_kept, itertools.chain(*sources)) if heatmaps else itertools.chain(*sources)
        for item, answer in datasets.predict(client, items, advance, **options):
            if drafts or as_json:  # Its reader may hold the image, which is no longer needed.
                answered.append((item._replace(read=bytes), answer))
            if isinstance(answer, str):
                failures.append(f"{printable(item.name)}: {answer}")
                continue
            warnings.add(item, answer.warning)
            if heatmaps:
                _draw(heatmaps, item, answer)
            if not (as_json or drafts):
                display.show_prediction(printable(item.name), answer)
        good = [(item, answer) for item, answer in answered if isinstance(answer, Prediction)]
        for file, write in tables.items():
            write(drafts[file], *table_of(answered, one_hot))
        for file, document in documents.items():
            write_json(drafts[file], document({item.name: answer for item, answer in good}))
    if as_json:
        print(json.dumps([_listed(*each) for each in good]))
    for file in drafts:
        count = f"{len(answered)} rows" if file in tables else f"{len(good)} boxes"
        (err if as_json else out).print(f"Wrote {count} to {file}")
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
    source = open_for(path, hints, url, project)
    labeled = len(source) - source.labels.count(None)
    with connect(url, project) as client, display.progress("Predicting", labeled) as advance:
        evaluation = datasets.evaluate(client, source, advance, task, version, careful)
    if as_json:
        print(evaluation.model_dump_json())
    else:
        display.show_evaluation(evaluation, hints.boxes)
    display.show_warnings(evaluation.warnings)
    if is_too_low := not evaluation.accuracy >= min_accuracy:
        err.print(f"The accuracy, {evaluation.accuracy:.2%}, is below {min_accuracy:.2%}.")
    display.fail_for(evaluation.failures)
    raise typer.Exit(int(is_too_low))


def _documents(
    sources: list[Source], writers: dict[Path | None, Callable[..., object]]
) -> dict[Path, Callable[..., object]]:
    """For each file of boxes that is asked for, what makes its content from the answers."""
    asked = {file: write for file, write in writers.items() if file}
    if asked and (len(sources) > 1 or not isinstance(sources[0], boxes.BoxSource)):
        raise InputError("--coco and --megadetector need one source of boxes, and --boxes.")
    return {file: functools.partial(write, sources[0]) for file, write in asked.items()}


def _refuse_losses(targets: list[Path], files: list[Path], sources: list[Source]) -> None:
    written = {each.resolve() for each in targets}
    if len(written) < len(targets):
        raise InputError("Give each format a file of its own.")
    origins = [it for each in sources if isinstance(each, boxes.BoxSource) for it in each.origins]
    if read := written.intersection(each.resolve() for each in (*files, *origins)):
        raise InputError(f"{read.pop()} is a source, and would be lost. Write to another file.")


def _source(path: Path, hints: Hints) -> Source:
    is_boxes = path.suffix.lower() in boxes.SUFFIXES
    if path.is_dir() or path.suffix.lower() in READERS or hints.region or hints.boxes or is_boxes:
        return open_source(path, hints)
    read = functools.partial(Files(path.parent).read, path.name)
    return Source.of([Item(str(path), None, read)])


def _kept(item: Item) -> Item:
    """An archive may have closed by the time that the answer comes."""
    return item._replace(read=functools.cache(item.read))


def _draw(folder: Path, item: Item, answer: Prediction) -> None:
    if not answer.defect:
        raise InputError("--heatmaps needs inspection. Turn it on with the setting good_classes.")
    [image] = cut(whole(item.read(), None).image, [item.box]) if item.box else [item.read()]
    write_overlay(folder, name_of(item), image, answer.defect)


def _listed(item: Item, answer: Prediction) -> dict[str, Any]:
    box = {"box": item.box} if item.box else {}
    return {"file": item.name, "name": name_of(item), **box, **answer.model_dump()}
