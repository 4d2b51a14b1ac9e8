"""`dualnet bench run` and `dualnet bench experiment`."""

import enum
from pathlib import Path
from typing import Annotated, Any

import typer

from dualnet.errors import InputError
from dualnet.recipe import Recipe
from dualnet.settings import load_settings, refuse_unknown
from dualnet_bench.continual import report, setups
from dualnet_bench.continual.experiments import EXPERIMENTS
from dualnet_bench.continual.plan import Method, Schedule, Stream
from dualnet_bench.continual.results import Shelf
from dualnet_bench.continual.setups import Scale
from dualnet_cli import display
from dualnet_cli.commands.bench.tables import show_run
from dualnet_cli.commands.options import AsJson, Changes, Config, parse_pairs
from dualnet_cli.display import err, out

Name = enum.StrEnum("Name", list(EXPERIMENTS))  # type: ignore[misc]

Root = Annotated[
    Path | None,
    typer.Option(
        exists=True,
        file_okay=False,
        help="A folder with a folder for each standard set. Those that it lacks are downloaded.",
    ),
]
Out = Annotated[Path, typer.Option("--out", help="A folder for the results. Runs resume from it.")]
PerClass = Annotated[int | None, typer.Option(min=1, help="Training images of a class, at most.")]
Validation = Annotated[
    bool,
    typer.Option("--validation", help="Score on a fifth of the training images, for tuning."),
]
Compile = Annotated[
    bool, typer.Option("--compile", help="Quicker on an NVIDIA GPU, but counts no operations.")
]
OUT = Path("dualnet-bench")


def run(
    data: Annotated[
        str,
        typer.Option(
            metavar="DIR",
            help="A folder with train and test SOURCEs, one SOURCE, or a standard stream's name.",
        ),
    ],
    method: Annotated[Method, typer.Option()] = Method.dualnet_plus,
    tasks: Annotated[
        int | None, typer.Option(min=1, help="Groups to split the classes in.")
    ] = None,
    memory: Annotated[
        int | None,
        typer.Option(min=0, help="Samples to keep in all. By default, as in the preset."),
    ] = None,
    preset: Annotated[
        str | None, typer.Option(help="scratch (the default), paper or default.")
    ] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="By default 0.")] = None,
    task_aware: Annotated[
        bool, typer.Option("--task-aware", help="A head and a memory for each task.")
    ] = False,
    labeled: Annotated[float, typer.Option(help="The share of samples with a label.")] = 1,
    rounds: Annotated[
        int | None, typer.Option(min=0, help="Slow rounds a batch. By default 3 in paper, else 1.")
    ] = None,
    staleness: Annotated[
        int, typer.Option(min=0, help="Batches between exchanges of summed updates. 0 is lockstep.")
    ] = 0,
    unlabeled_memory: Annotated[
        int, typer.Option(min=0, help="Unlabelled images to keep for the slow learner.")
    ] = 0,
    strength: Annotated[
        float | None,
        typer.Option(min=0, help="The weight of a baseline's own term, or CTN's second rate."),
    ] = None,
    classes: Annotated[int | None, typer.Option(min=1, help="Use only this many.")] = None,
    per_class: PerClass = None,
    validation: Validation = False,
    changes: Changes = None,
    config: Config = None,
    root: Root = None,
    folder: Out = OUT,
    as_json: AsJson = False,
    compile: Compile = False,
) -> None:
    """Teach one method a stream of tasks, and score it after each."""
    if not 0 < labeled <= 1:
        raise InputError("--labeled is a share above 0 and up to 1, such as 0.1.")
    flags = {"preset": preset, "seed": seed} | parse_changes(changes)
    if task_aware:
        flags |= {"task_aware": True, "serving": "latest"}
    if "preset" not in load_settings(config, **flags).model_fields_set:
        flags["preset"] = "scratch"
    recipe = load_settings(config, **flags).recipe
    if rounds is None:
        rounds = setups.PAPER_ROUNDS if recipe.preset == "paper" else 1
    from dualnet_bench.continual import run as runs
    from dualnet_bench.continual.catalogue import Catalogue, count_tasks, identify
    from dualnet_bench.continual.methods import make_plan

    stream = Stream(
        data=identify(data),
        tasks=tasks,
        classes=classes,
        per_class=per_class,
        labeled=labeled,
        validation=validation,
    )
    if memory is not None:
        recipe = _with_memory(recipe, memory, count_tasks(stream))
    schedule = Schedule(rounds=rounds, staleness=staleness, unlabeled_memory=unlabeled_memory)
    plan, shelf = make_plan(stream, method, recipe, schedule, strength), Shelf(folder)
    result = runs.run(plan, Catalogue(root), shelf, display.progress, compile=compile)
    if as_json:
        print(result.model_dump_json())
    else:
        show_run(result.matrix, report.measured([result]))
    err.print(f"The run is in {shelf.file(plan)}")


def experiment(
    name: Annotated[
        Name, typer.Argument(help="Tables and the figure are numbered as in the paper.")
    ],
    scale: Annotated[Scale, typer.Option(help="paper needs a GPU.")] = Scale.small,
    seeds: Annotated[int | None, typer.Option(min=1, help="By default, the experiment's.")] = None,
    column: Annotated[list[str] | None, typer.Option(help="Run just this. Repeatable.")] = None,
    row: Annotated[list[str] | None, typer.Option(help="Run just this. Repeatable.")] = None,
    report_only: Annotated[
        bool, typer.Option("--report-only", help="Run nothing, and report what has been run.")
    ] = False,
    per_class: PerClass = None,
    validation: Validation = False,
    changes: Changes = None,
    root: Root = None,
    folder: Out = OUT,
    compile: Compile = False,
) -> None:
    """Run a named experiment, and write its tables and its plot beside the published figures."""
    given = parse_changes(changes) | ({"per_class": per_class} if per_class else {})
    if "seed" in given:
        raise InputError("An experiment counts its seeds from 0. Say how many with --seeds.")
    from dualnet_bench.continual import campaign
    from dualnet_bench.continual.catalogue import Catalogue
    from dualnet_bench.continual.plots import plot

    chosen, shelf, missing = EXPERIMENTS[name], Shelf(folder), []
    grid = campaign.changed(chosen.grid(scale), given | {"validation": validation})
    wanted = campaign.choose(grid, column or [], row or [])
    if not report_only:
        seeds = seeds or chosen.seeds(scale)
        missing = campaign.carry_out(
            wanted, seeds, Catalogue(root), shelf, display.progress, compile
        )
    findings = campaign.gather(grid, shelf)
    text = report.markdown(name, findings, given)
    out.print(text)
    if any(results for rows in findings.values() for results in rows.values()):
        tables = folder / f"{name}-{scale}{'-validation' * validation}.md"
        with shelf.reporting_errors():
            tables.write_text(text, encoding="utf-8")
            plot(name, findings, tables.with_suffix(".png"))
        err.print(f"Wrote {tables} and {tables.with_suffix('.png')}")
    display.show_failures([f"a stream: {reason}" for reason in missing])
    if missing:
        raise typer.Exit(1)


def parse_changes(changes: list[str] | None) -> dict[str, Any]:
    parsed = parse_pairs(changes)
    refuse_unknown("--set", parsed, Recipe)
    return parsed


def _with_memory(recipe: Recipe, size: int, tasks: int) -> Recipe:
    if recipe.task_aware and 0 < size < tasks:
        raise InputError(f"--memory is shared among the {tasks} tasks, so give at least that.")
    return recipe.replace(**setups.memory_of(size), memory_per_task=size // tasks)
