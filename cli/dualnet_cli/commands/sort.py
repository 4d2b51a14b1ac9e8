"""`dualnet sort`."""

import functools
import json
from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from dualnet.client import DEFAULT_URL, datasets
from dualnet.errors import InputError
from dualnet.names import digest_of, printable
from dualnet.sources import Hints, open_source
from dualnet_cli import display
from dualnet_cli.commands.options import AsJson, ProjectName, SourcePath, Url, connect
from dualnet_cli.commands.source_flags import with_hints
from dualnet_cli.filing import TO_CHECK, Filing


@with_hints
def sort(
    path: SourcePath,
    hints: Hints,
    into: Annotated[Path, typer.Option(file_okay=False, help="The folder for the copies.")],
    error: Annotated[
        float | None,
        typer.Option(
            min=0.001, max=0.999, help="Such as 0.02. By default, the project's target_error."
        ),
    ] = None,
    as_json: AsJson = False,
    url: Url = DEFAULT_URL,
    project: ProjectName = None,
) -> None:
    """Copy each file to a folder for its class, or to _to_check if the audits cannot vouch for it.

    A file that a person has labelled goes by that label. No file is moved or overwritten.
    """
    if hints.boxes:
        raise InputError("A box has no file to sort. Use `dualnet predict --boxes --csv`.")
    if into.resolve().is_relative_to(path.resolve()):
        raise InputError(f"{into} is inside {path}, so the copies would be sorted again.")
    source, filing = open_source(path, hints._replace(unlabeled=True)), Filing(into)
    counts, accepted, failures = Counter[str | None](), 0, list(source.skipped)
    with connect(url, project) as client, display.progress("Sorting", len(source)) as advance:
        settings = client.settings()
        if settings["multi_label"]:
            raise InputError("With tags, an image has no one folder. Use `dualnet predict --csv`.")
        if not (error := error or settings["target_error"]):
            raise InputError("Say which share of errors you accept, as in --error 0.02.")
        careful = (
            bool(settings["teacher"] and settings["slow_learning"]) and not settings["good_classes"]
        )
        labels = {it.id: it.label for label in client.classes() for it in client.samples(label)}
        items = (each._replace(read=functools.cache(each.read)) for each in source)
        for item, answer in datasets.predict(
            client, items, advance, top_k=1, careful=careful, target_error=error
        ):
            if isinstance(answer, str):
                failures.append(f"{printable(item.name)}: {answer}")
                continue
            label = labels.get(item.id or digest_of(item.read())) or (
                answer.label if answer.accepted else None
            )
            filing.add(label, item.file or item.name, item.read())
            counts[label] += 1
            accepted += bool(answer.accepted)
        audits = client.audit(1).audits if counts[None] else 0
    if as_json:
        classes = {label: count for label, count in counts.items() if label}
        print(json.dumps({"classes": classes, "to_check": counts[None], "failures": failures}))
    else:
        rows = ([printable(label or TO_CHECK), str(count)] for label, count in counts.most_common())
        display.show_rows(["Folder", "Files"], rows)
    if counts[None] and not accepted:
        display.warn(
            f"{audits} audits vouch for no answer at {error:.1%} errors. Send the images "
            "unlabelled, and check some on Review's Audit tab. Then sort into a new folder."
        )
    display.fail_for(failures)
