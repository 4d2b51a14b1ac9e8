"""`dualnet bench inspection`."""

from pathlib import Path
from typing import Annotated

import pyarrow.parquet
import typer

from dualnet.names import digest_of
from dualnet.recipe import Recipe
from dualnet.settings import load_settings
from dualnet.sources import open_source
from dualnet_cli import display
from dualnet_cli.commands.options import AsJson, Config, SourcePath

ROWS = {
    "recall": "Defects above the threshold {:.1%}",
    "false_alarms": "Good images above the threshold {:.1%}",
    "peak_on_defect": "Peaks on or beside the defect {:.1%}",
    "change_with_examples": "Change of AUROC with 5 examples of each defect {:+.3f}",
    "right_type": "Defects then given the right type {:.1%}",
    "change_when_mislabelled": "Change of AUROC when 3% of the good are defective {:+.3f}",
    "milliseconds": "A prediction, in ms {:.0f}",
    "bare_milliseconds": "Its forward pass alone, in ms {:.0f}",
}


def inspection(
    train: SourcePath,
    test: Annotated[Path, typer.Argument(metavar="TEST", help="Good and defective images.")],
    good: Annotated[int, typer.Option(min=8, help="Good images to learn from.")] = 100,
    draws: Annotated[int, typer.Option(min=1, help="Of the good images.")] = 3,
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Learn the good images of SOURCE, and find the defects in TEST."""
    from dualnet_bench.inspection import measure

    given = load_settings(config).recipe.model_dump(exclude_unset=True)
    recipe = Recipe.of({"good_classes": "good"} | given)
    report = measure(recipe, open_source(train), open_source(test), _masks(test), good, draws)
    if as_json:
        print(report.model_dump_json())
        return
    gates = (
        [str(size), f"{it.auroc:.3f}", *map("{:.1%}".format, list(it.model_dump().values())[1:])]
        for size, it in report.gates.items()
    )
    display.show_rows(
        ["Good images", "AUROC", "Defects that pass", "Good that fail", "Good that pass"], gates
    )
    display.show_rows(
        ["Rise of a good score with", ""],
        ([it, f"{rise:+.0%}"] for it, rise in report.rises.items()),
    )
    values = report.model_dump(exclude_none=True)
    rows = (
        form.format(values[name]).rsplit(" ", 1) for name, form in ROWS.items() if name in values
    )
    display.show_rows([f"From {report.good} good images, on {report.tested}", ""], rows)
    display.out.print(report.hardware)


def _masks(test: Path) -> dict[str, bytes]:
    """By their images' digests, from a Parquet file with the columns `image` and `mask`."""
    if test.suffix != ".parquet" or not {"image", "mask"} <= {
        *pyarrow.parquet.read_schema(test).names
    }:
        return {}
    rows = pyarrow.parquet.read_table(test, columns=["image", "mask"]).to_pylist()
    return {digest_of(it["image"]["bytes"]): it["mask"]["bytes"] for it in rows if it["mask"]}
