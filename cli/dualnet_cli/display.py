"""What the commands print for people."""

import contextlib
import functools
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import datetime
from typing import get_args

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress
from rich.table import Table

from dualnet.client.datasets import Advance, Evaluation, Miss, Sent
from dualnet.names import printable
from dualnet.schemas import (
    DefectScores,
    Named,
    Prediction,
    Quality,
    Status,
    StoredSample,
    Suspect,
    TagScore,
    Verdict,
    Versions,
)
from dualnet.schemas.inspection import ANY_DEFECT

WIDEST_MATRIX = 20
MOST_MISSES = 30
NO_TAGS = "(no tags)"

# Labels and file names are text, whatever brackets and colons they hold.
out = Console(markup=False, emoji=False, highlight=False, soft_wrap=True)
err = Console(markup=False, emoji=False, highlight=False, soft_wrap=True, stderr=True)
# A table is never wider than its console, whatever width it is printed with.
uncut = Console(markup=False, emoji=False, highlight=False, width=10_000)


@contextlib.contextmanager
def progress(description: str, total: int) -> Iterator[Advance]:
    columns = *Progress.get_default_columns(), MofNCompleteColumn()
    with Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bars:
        bar = bars.add_task(description, total=total)
        yield lambda done: bars.advance(bar, done)


def show_failures(failures: Sequence[str]) -> None:
    for failure in failures:
        err.print(f"Skipped {failure}")


def fail_for(failures: Sequence[str]) -> None:
    show_failures(failures)
    if failures:
        raise typer.Exit(1)


def show_found(
    classes: Mapping[str, int], labeled: int, unlabeled: int, are_boxes: bool, console: Console
) -> None:
    what = "boxes" if are_boxes else "images"
    console.print(f"Found {labeled} {what} in {len(classes)} classes, and {unlabeled} unlabelled")
    for label, size in classes.items():
        console.print(f"{size:>8}  {printable(label)}")


def show_sent(sent: Sent) -> None:
    out.print(
        f"{sent.accepted} accepted, {sent.duplicates} duplicate, {len(sent.failures)} skipped"
    )


def show_prediction(name: str, prediction: Prediction) -> None:
    out.print(f"{name}: {describe(prediction)}")
    for each in prediction.similar or []:
        out.print(f"  {each.similarity:.2f} like {title(each)}, labelled {label_text(each.label)}")


def title(sample: Named) -> str:
    return f"{sample.id} ({sample.name})" if sample.name else sample.id


def label_text(label: str | None) -> str:
    """The label of an image to which no tag applies is empty."""
    return NO_TAGS if label == "" else label or ""


def show_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        warn(warning)


@functools.cache
def warn(warning: str) -> None:
    """Once in a command."""
    err.print(f"Warning: {warning}")


def describe(prediction: Prediction) -> str:
    if defect := prediction.defect:
        if defect.score is None or defect.peak is None:
            return "not_ready, as inspection needs more good images"
        found = f"{defect.verdict}, score {defect.score:.2f}"
        if defect.verdict != "pass":
            found += " at {:.2f}, {:.2f}".format(*defect.peak)
        is_named = prediction.label is not None and prediction.label not in (
            *defect.good_classes,
            ANY_DEFECT,
        )
        return found + f", like {prediction.label} ({prediction.confidence:.0%})" * is_named
    if not prediction.top:
        return "unknown, as the service has no labels yet"
    best = f"{prediction.label} ({prediction.confidence:.0%})"
    if prediction.tags is not None:
        best = ", ".join(f"{it.label} ({it.probability:.0%})" for it in prediction.tags) or NO_TAGS
    best += {True: ", accepted", False: ", to check", None: ""}[prediction.accepted]
    return f"unknown, but closest to {best}" if prediction.unknown else best


def show_evaluation(evaluation: Evaluation, are_boxes: bool = False) -> None:
    what, versions = "boxes" if are_boxes else "images", ", ".join(evaluation.model_versions)
    if evaluation.defects:
        _show_defects(evaluation, evaluation.defects)
        return
    if evaluation.per_tag is not None:
        _show_tags(evaluation.per_tag)
        if evaluation.wrong:
            _show_misses(evaluation.wrong)
        out.print(
            f"Mean average precision {evaluation.mean_average_precision:.3f} and macro F1 "
            f"{evaluation.macro_f1:.3f} on {evaluation.count} {what}, by {versions}. "
            f"All tags are right on {evaluation.accuracy:.1%}"
        )
        return
    table = figures_table("Class", what.title(), "Accuracy")
    for label, score in evaluation.per_class.items():
        table.add_row(label, str(score.count), f"{score.accuracy:.1%}")
    out.print(table)
    if evaluation.wrong:
        _show_confusion(evaluation)
        _show_misses(evaluation.wrong)
    out.print(f"Accuracy {evaluation.accuracy:.1%} on {evaluation.count} {what}, by {versions}")


def _show_tags(per_tag: Mapping[str, TagScore]) -> None:
    table = figures_table("Tag", "Images", "Average precision", "F1")
    for tag, score in per_tag.items():
        table.add_row(tag, str(score.count), f"{score.average_precision:.3f}", f"{score.f1:.3f}")
    out.print(table)


def _show_defects(evaluation: Evaluation, defects: DefectScores) -> None:
    verdicts = [
        it for it in get_args(Verdict) if any(it in row for row in defects.verdicts.values())
    ]
    table = figures_table("Class", "Images", *verdicts, "Right")
    for label, score in evaluation.per_class.items():
        counts = (str(defects.verdicts.get(label, {}).get(each, 0)) for each in verdicts)
        table.add_row(label, str(score.count), *counts, f"{score.accuracy:.1%}")
    out.print(table)
    out.print(f"Inspected {evaluation.count} images: {_figures(defects)}")


def _figures(defects: DefectScores) -> str:
    figures = [
        ("AUROC {:.3f}", defects.auroc),
        ("recall {:.1%}", defects.recall),
        ("false alarms {:.1%}", defects.false_alarms),
        ("defects that pass {:.1%}", defects.escapes),
    ]
    found = ", ".join(form.format(value) for form, value in figures if value is not None)
    return found or "inspection is not ready"


def _show_confusion(evaluation: Evaluation) -> None:
    confusion, wrong = evaluation.confusion, evaluation.wrong
    answers = sorted({*confusion, *(answer for row in confusion.values() for answer in row)})
    out.print()
    if len(answers) <= WIDEST_MATRIX:
        rows = (
            [it, *(str(row.get(each, ".")) for each in answers)] for it, row in confusion.items()
        )
        show_rows(["Label \\ predicted", *answers], rows)
    else:
        pairs = Counter((each.label, each.predicted or "") for each in wrong).most_common(
            MOST_MISSES
        )
        show_rows(["Label", "Taken for", "Images"], ([*pair, str(count)] for pair, count in pairs))


def _show_misses(wrong: Sequence[Miss]) -> None:
    out.print()
    rows = (
        [each.name, label_text(each.label), f"{label_text(each.predicted)} ({each.confidence:.0%})"]
        for each in wrong[:MOST_MISSES]
    )
    show_rows(["Wrong", "Label", "Predicted"], rows)
    if len(wrong) > MOST_MISSES:
        out.print(f"And {len(wrong) - MOST_MISSES} more, which --json lists.")
    out.print()


def show_status(status: Status) -> None:
    stream, slow, fast = status.stream, status.slow, status.fast
    out.print(
        f"Samples       {stream.labeled} labelled, {stream.unlabeled} unlabelled, "
        f"{stream.pending} pending\n"
        f"Slow learner  step {slow.steps} on {slow.device}, snapshot {slow.snapshot}"
        f"{', paused' * slow.paused}\n"
        f"Fast learner  step {fast.steps} on {fast.device}, backlog {fast.backlog}, "
        f"has slow snapshot {fast.slow_snapshot}\n"
        f"Serving       {status.model_version}{', pinned' * status.pinned}, "
        f"promotions {fast.promotions}, revision {status.revision}"
        f"{', not settled yet' * (not status.settled)}"
    )
    if fast.waits_for_turn:
        out.print("Training      waits for its turn, as the learners are with another project")
    if inspection := status.inspection:
        out.print(
            f"Inspection    {inspection.good} good, {inspection.defective} defective, "
            f"waiting {inspection.waiting}{', not ready' * (not inspection.ready)}"
        )
    if (acceptance := status.acceptance) and acceptance.limits:
        quick = acceptance.limits[0]
        state = f"needs about {quick.needed} more" if quick.needed else f"accepts {quick.share:.0%}"
        out.print(f"Audits        {acceptance.audits}. At {quick.error:.1%} errors, it {state}")
    if slow.teacher.name:
        gain = "" if fast.guesses.gain is None else f", worth {100 * fast.guesses.gain:+.0f} points"
        gain = ", not used" if fast.guesses.count and not fast.guesses.followed else gain
        gain += ". It is weaker than the served model" if fast.guesses.weak_teacher else ""
        out.print(
            f"Teacher       seen {slow.teacher.seen}, waiting {slow.teacher.waiting}, "
            f"guesses {fast.guesses.count}{gain}"
        )
    if status.classes:
        table = figures_table("Class", "Samples")
        for label, count in status.classes.items():
            table.add_row(label, str(count))
        out.print()
        out.print(table)
    show_warnings(status.warnings)


def show_samples(samples: Iterable[StoredSample]) -> None:
    rows = (
        [each.id, label_text(each.label), _local(each.labeled_at), each.name or ""]
        for each in samples
    )
    show_rows(["Id", "Label", "Labelled", "Name"], rows)


def show_suspects(suspects: Iterable[Suspect]) -> None:
    rows = (
        [
            each.id,
            *map(label_text, [each.label, each.suggested]),
            f"{each.suspicion:+.2f}",
            each.name or "",
        ]
        for each in suspects
    )
    show_rows(["Id", "Label", "Looks like", "Suspicion", "Name"], rows)


def show_versions(versions: Versions) -> None:
    rows = []
    for each in versions.versions:
        accuracy = loss = ""
        if scores := each.scores:
            accuracy = f"{scores.accuracy:.1%} from {scores.previous_accuracy:.1%}"
            loss = f"{scores.loss:.3f} from {scores.previous_loss:.3f}"
        marks = {"current": each.current, "pinned": each.pinned, "not kept": not each.kept}
        state = ", ".join(mark for mark, holds in marks.items() if holds)
        test = f"{each.test.accuracy:.1%} of {each.test.samples}" if each.test else ""
        rows.append([each.name, _local(each.promoted_at), accuracy, loss, state, test])
    has_tests = any(each.test for each in versions.versions)
    show_rows(
        ["Version", "Promoted", "Held-out accuracy", "Loss", "", "Test set" * has_tests], rows
    )


def show_scorecard(quality: Quality) -> None:
    if found := quality.estimate:
        span = f"between {found.low:.0%} and {found.high:.0%}"
        out.print(f"About {found.accuracy:.0%} of the answers on new images are right, {span}.")
        out.print(f"That rests on {found.basis}.\n")
    if quality.accuracy is None:
        out.print("No labelled sample has been scored yet.")
    elif tags := quality.tags:
        _show_tags(tags.per_tag)
        out.print(
            f"Mean average precision {tags.mean_average_precision:.3f} and macro F1 "
            f"{tags.macro_f1:.3f} on {quality.count} labels. "
            f"All tags are right on {quality.accuracy:.1%}"
        )
    else:
        rows = []
        for label, score in quality.per_class.items():
            errors = {
                name: count for name, count in quality.confusion[label].items() if name != label
            }
            usual = max(errors, key=errors.__getitem__, default="")
            rows.append([label, f"{score.recall:.1%}", str(score.count), usual])
        show_rows(["Class", "Recall", "Of", "Most often taken for"], rows)
        how = (
            f"each left out: {_figures(quality.inspection)}"
            if quality.inspection
            else "before learning each"
        )
        out.print(f"Accuracy {quality.accuracy:.1%} on {quality.count} labels, {how}")
    if quality.unknown_share is not None:
        drift = f", and most are {quality.lighting}" if quality.lighting else ""
        drift += ", which is drift" * quality.drift
        out.print(f"Unknown {quality.unknown_share:.0%} of the last {quality.inputs} images{drift}")


def show_rows(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    """Nothing is cut or wrapped, as ids are there to be copied."""
    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*row)
    uncut.print(table if table.rows else "There are none.")


def _local(time: datetime | None) -> str:
    return f"{time.astimezone():%Y-%m-%d %H:%M:%S}" if time else ""


def figures_table(text: str, *numbers: str) -> Table:
    table = Table(text, box=None, pad_edge=False)
    for heading in numbers:
        table.add_column(heading, justify="right")
    return table
