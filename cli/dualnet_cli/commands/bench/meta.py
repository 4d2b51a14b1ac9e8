"""`dualnet meta-train` and `dualnet bench meta`."""

import json
import shlex
from pathlib import Path
from typing import Annotated

import typer

from dualnet.errors import InputError
from dualnet.settings import load_settings
from dualnet.sources import open_source
from dualnet_bench.continual.results import Shelf
from dualnet_bench.meta import plan
from dualnet_bench.meta.plan import Kind, Method
from dualnet_cli import display
from dualnet_cli.commands.bench.continual import OUT, Out, Root, parse_changes
from dualnet_cli.commands.options import AsJson, Changes, Config, SourcePath
from dualnet_cli.commands.output import replacing
from dualnet_cli.display import err, out

MNIST_TASK_STEPS, SERVICE_TASK_STEPS = 200, 20
MNIST_STEPS, SERVICE_STEPS = 1800, 200
UNROLL = 5

Seed = Annotated[int, typer.Option(min=0)]


def meta_train(
    path: SourcePath,
    file: Annotated[Path, typer.Option("--out", dir_okay=False, help="The file to write.")] = Path(
        "predictor.safetensors"
    ),
    mnist: Annotated[
        list[Kind] | None,
        typer.Option(help="Train the paper's perceptron on this problem instead. Repeatable."),
    ] = None,
    steps: Annotated[
        int | None,
        typer.Option(min=1, help=f"By default {SERVICE_STEPS}, or {MNIST_STEPS} with --mnist."),
    ] = None,
    task_steps: Annotated[
        int | None,
        typer.Option(
            min=1,
            help=f"Batches of a task: {SERVICE_TASK_STEPS}, or {MNIST_TASK_STEPS} with --mnist.",
        ),
    ] = None,
    inits: Annotated[int, typer.Option(min=1, help="Initialisations to choose among.")] = 3,
    start: Annotated[
        Path | None, typer.Option(help="A predictor to take as the first initialisation.")
    ] = None,
    paper: Annotated[
        bool, typer.Option("--paper", help="The paper's form of predictor, and not ours.")
    ] = False,
    blind: Annotated[
        bool, typer.Option("--blind", help="Give it zeros for F and θ*, as a control.")
    ] = False,
    seed: Seed = 0,
    changes: Changes = None,
    config: Config = None,
    recurrent: Annotated[
        bool, typer.Option("--recurrent", help="Give it a state for each weight.")
    ] = False,
    unroll: Annotated[
        int | None,
        typer.Option(
            min=1, help=f"Steps to back-propagate through: 1, or {UNROLL} with --recurrent."
        ),
    ] = None,
) -> None:
    """Train an update predictor for the service's model, on tasks made of SOURCE's classes."""
    recipe = load_settings(config, **parse_changes(changes) | {"update_rule": "learned"}).recipe
    source = open_source(path)
    from dualnet.rules import LearnedOptimizer, UpdatePredictor
    from dualnet_bench.meta import mnist as digits
    from dualnet_bench.meta import photos, training
    from dualnet_bench.meta.course import Blind
    from dualnet_bench.meta.problem import seed_with

    seed_with("initialisations", seed)
    predictors = [UpdatePredictor(paper, recurrent) for _ in range(inits)]
    if start:
        predictors[0] = UpdatePredictor.load(start)
        if predictors[0].paper != paper:
            raise InputError(f"{start} is of the other form. {'Drop' if paper else 'Add'} --paper.")
        if recurrent:
            predictors[0] = predictors[0].made_recurrent()
        elif predictors[0].recurrent:
            raise InputError(f"{start} is recurrent. Add --recurrent.")
    unroll = unroll or (UNROLL if recurrent else 1)
    if recurrent and unroll == 1:
        raise InputError("A state can only be learned over several steps. Raise --unroll.")
    with replacing(file) as draft:
        steps = steps or (MNIST_STEPS if mnist else SERVICE_STEPS)
        task_steps = task_steps or (MNIST_TASK_STEPS if mnist else SERVICE_TASK_STEPS)
        if mnist:
            curriculum = digits.curriculum(source, mnist, task_steps)
        else:
            curriculum = photos.curriculum(source, recipe, task_steps)
        kind = Blind if blind else LearnedOptimizer
        best = training.train_and_choose(
            predictors, curriculum, kind, steps, seed, display.progress, unroll
        )
        flags = {"source": path.name, "mnist": mnist, "steps": steps, "task_steps": task_steps}
        best.origin |= flags | {"inits": inits, "seed": seed, "blind": blind, "unroll": unroll}
        best.save(draft)
    out.print(f"Wrote initialisation {predictors.index(best) + 1} to {file}")
    if not mnist:
        setting = f"DUALNET_UPDATE_PREDICTOR={shlex.quote(str(file))}"
        out.print(f"To use it: DUALNET_UPDATE_RULE=learned {setting} dualnet up")


def meta(
    data: Annotated[
        str, typer.Option(metavar="DIR", help="A folder with MNIST's train and test SOURCEs.")
    ] = "mnist",
    problem: Annotated[
        list[Kind] | None, typer.Option(help="Repeatable. By default, disjoint and shuffled.")
    ] = None,
    method: Annotated[
        list[Method] | None, typer.Option(help="Repeatable. By default, learned.")
    ] = None,
    everything: Annotated[bool, typer.Option("--all", help="Every method.")] = False,
    seed: Annotated[int, typer.Option(min=0, help="Of the first instance.")] = 0,
    instances: Annotated[int, typer.Option(min=1, help="Of each problem.")] = 1,
    tune: Annotated[
        bool, typer.Option("--tune", help="Choose the settings anew, on validation images.")
    ] = False,
    predictor: Annotated[
        Path | None, typer.Option(help="A file from meta-train. By default, the shipped one.")
    ] = None,
    root: Root = None,
    folder: Out = OUT,
    as_json: AsJson = False,
    task_steps: Annotated[
        int | None,
        typer.Option(min=1, help="Batches of each task after the first. IMM takes at least 600."),
    ] = None,
) -> None:
    """Measure an update predictor on disjoint and shuffled MNIST, beside other methods."""
    from dualnet.rules import UpdatePredictor
    from dualnet_bench.continual.catalogue import identify
    from dualnet_bench.continual.datasets import open_dataset
    from dualnet_bench.meta import plots, report
    from dualnet_bench.meta.run import Bench

    h, shelf = UpdatePredictor.load(predictor), Shelf(folder)
    sources = open_dataset(identify(data), root)
    methods = list(Method) if everything else method or [Method.learned]
    files = [folder / "meta-tasks.png"]
    with shelf.reporting_errors():
        bench = Bench(*sources, h, shelf.folder, display.progress, task_steps)
        findings = {
            kind: bench.compare(kind, methods, range(seed, seed + instances), tune)
            for kind in problem or plan.PAPER_KINDS
        }
        plots.plot_tasks(findings, files[0])
        if stages := h.origin.get("outputs"):
            files.append(folder / "meta-outputs.png")
            plots.plot_outputs(stages, files[1])
    if as_json:
        print(json.dumps(report.as_json(findings)))
    else:
        headings = "Problem", "Method", "Accuracy (%)", "Published", "Setting"
        display.show_rows(headings, report.rows(findings))
    err.print(f"Wrote {' and '.join(map(str, files))}")
