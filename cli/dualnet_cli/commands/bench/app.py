"""The `dualnet bench` commands."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from dualnet.client import Client
from dualnet.settings import load_settings
from dualnet.sources import open_source
from dualnet_bench.quality import report
from dualnet_bench.quality.results import Case, Plan
from dualnet_cli.commands.bench import camera, continual, inspection, meta, speed
from dualnet_cli.commands.bench.tables import show_quality
from dualnet_cli.commands.options import AsJson, Config, SourcePath
from dualnet_cli.display import err

app = typer.Typer(help="Measure the product.", no_args_is_help=True)
app.command()(continual.run)
app.command()(continual.experiment)
app.command()(camera.camera)
app.command()(inspection.inspection)
app.command()(meta.meta)
app.command()(speed.speed)


@app.command()
def quality(
    train: SourcePath,
    test: Annotated[
        Path | None, typer.Argument(metavar="[TEST]", help="By default, a quarter of SOURCE.")
    ] = None,
    case: Annotated[
        list[Case] | None, typer.Option(help="Repeatable. By default, all-labels.")
    ] = None,
    other: Annotated[
        list[Path] | None,
        typer.Option(metavar="SOURCE", help="Images that should be unknown. Repeatable."),
    ] = None,
    per_class: Annotated[int, typer.Option(min=2, help="Images to teach of each class.")] = 150,
    few: Annotated[int, typer.Option(min=2, help="Labels a class, where they are few.")] = 10,
    steps: Annotated[int, typer.Option(min=1, help="Each learner's budget in a stream.")] = 150,
    seeds: Annotated[int, typer.Option(min=1, help="How often to run each case.")] = 1,
    out: Annotated[
        Path, typer.Option(help="A folder for the JSON and the plot. A run resumes from it.")
    ] = Path("dualnet-quality"),
    config: Config = None,
    as_json: AsJson = False,
) -> None:
    """Teach the learners SOURCE a few classes at a time, beside frozen features with ridge."""
    plan = Plan(
        train=train,
        test=test,
        others=other or [],
        per_class=per_class,
        few=few,
        steps=steps,
        recipe=load_settings(config).recipe,
    )
    source = open_source(train)
    sources = (source, open_source(test)) if test else source.train_and_test()
    others = {path.as_posix(): open_source(path) for path in plan.others}
    from dualnet_bench.quality.plot import plot
    from dualnet_bench.quality.run import measure

    files = [out / "quality.json"]
    results = measure(plan, sources, others, case or [Case.all_labels], seeds, files[0])
    if rows := list(report.comparisons(results)):
        files.append(out / "quality.png")
        plot(rows, train.as_posix(), files[1])
    if as_json:
        print(results.model_dump_json())
    else:
        show_quality(rows, report.scores(results))
    err.print(f"Wrote {' and '.join(map(str, files))}")


@app.command()
def service(
    train: SourcePath,
    test: SourcePath,
    classes_at_a_time: Annotated[int, typer.Option(min=0, help="0 sends all at once.")] = 0,
    per_class: Annotated[
        int | None, typer.Option(min=1, help="Images to send of each class. By default, all.")
    ] = None,
    labels: Annotated[
        int | None, typer.Option(min=1, help="How many of those keep their label. By default, all.")
    ] = None,
    minutes: Annotated[float, typer.Option(min=0, help="How long the learners then run.")] = 15,
    probes: Annotated[int, typer.Option(min=1, help="Images to time changes of labels on.")] = 60,
) -> None:
    """Teach a new service one SOURCE and score it on another. Prints JSON."""
    from dualnet_bench import service
    from dualnet_cli.launch.temporary_service import throwaway_service

    source, scored = open_source(train), open_source(test)
    source = source.at_most(per_class or len(source))
    lesson = service.Lesson(*source.divide(lambda size: labels or size), classes_at_a_time)
    with throwaway_service() as up, Client(up.url) as client:
        report = service.measure(client, up.process.pid, lesson, scored, minutes, probes)
        err.print(up.log)
    print(report.model_dump_json(indent=2))


@app.command()
def growth(
    samples: Annotated[int, typer.Option(min=10, help="A quarter are unlabelled.")] = 120_000,
    classes: Annotated[int, typer.Option(min=1)] = 100,
) -> None:
    """Stream made-up photos to a new service with a tiny model. Prints a line of JSON a stage."""
    from dualnet_bench import growth
    from dualnet_cli.launch.temporary_service import RestartableService

    with tempfile.TemporaryDirectory(prefix="dualnet-") as folder:
        service = RestartableService(Path(folder), **growth.TINY_MODEL)
        try:
            service.start()
            for stage in growth.measure(service, samples, classes):
                print(stage.model_dump_json(), flush=True)
        finally:
            service.stop()
