"""Waiting for a run, and printing its result."""

import json
import signal
import sys
from argparse import ArgumentParser
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from django.core.management.base import OutputWrapper
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from evaluations.models import Case, Run
from evaluations.report import exit_status, summary
from evaluations.result_json import result_json
from evaluations.results import (
    by_simulation,
    counts_in,
    counts_of,
    criterion_results,
    passes_in,
    ratings_of,
    worst_first,
)
from records.phrases import Refusal
from records.phrases import phrase as _
from records.text import printable
from releases.changes import Change
from releases.comparison import Row
from releases.junit import runs_junit
from releases.reports import LABELS, movement, runs_markdown
from scorecards.scoring import shown

MARKS = {"passed": "✓", "failed": "✕", "quality_failed": "✕", "error": "!", "undecided": "?"}


def wait_with_progress(run: Run) -> None:
    from evaluations.engine.shift import wait_for_run

    console = Console(stderr=True)
    columns = (BarColumn(), MofNCompleteColumn(), TimeElapsedColumn())
    # A CI job's SIGTERM gets the same orderly hand-over as Ctrl-C.
    previous = signal.signal(signal.SIGTERM, lambda *_ignored: signal.raise_signal(signal.SIGINT))
    try:
        with Progress(*columns, console=console, transient=True, disable=not console.is_terminal) as progress:
            bar = progress.add_task("")
            wait_for_run(run.pk, lambda counts: progress.update(bar, completed=counts.done, total=counts.total))
    except KeyboardInterrupt:
        raise Refusal(
            _(
                "Stopped waiting. A worker or `evalsite show %(id)s --wait` carries the run on; "
                "`evalsite cancel %(id)s` ends it.",
                id=run.pk,
            )
        ) from None
    finally:
        signal.signal(signal.SIGTERM, previous)
    try:
        run.refresh_from_db()
    except Run.DoesNotExist:
        raise Refusal(_("The run was deleted.")) from None


def print_result(run: Run, stdout: OutputWrapper, stderr: OutputWrapper, *, as_json: bool) -> None:
    if run.message:
        stderr.write(printable(str(run.message)))
    if as_json:
        stdout.write(json.dumps(result_json(run), indent=1))
        return
    cases = list(run.cases.defer(*Case.BULKY))
    for trials in by_simulation(cases).values():
        case = min(trials, key=worst_first)
        score = f"{shown(case.score, run.pass_mark):>4}  " if run.standard else ""
        standing = case.standing.replace("quality_failed", "quality")
        share = f" ({passes_in(trials)})" if run.repeats > 1 else ""
        stdout.write(f"{MARKS.get(case.standing, '·')} {standing:9} {score}{printable(str(case))}{share}")
        if case.why:
            stdout.write(" " * 12 + printable(case.why))
    if run.standard:
        stdout.write()
    for rated in criterion_results(run, ratings_of(run)):
        stdout.write(f"{shown(rated.mean):>4}  {printable(str(rated.criterion.label))} ({len(rated.values)})")
    result = summary(run.status, counts_in(cases), run.pass_mark)
    ending = _("%(evaluation)s (run id %(id)s): %(result)s", evaluation=run.evaluation.name, id=run.pk, result=result)
    stdout.write("\n" + printable(str(ending)))


def print_changes(rows: Sequence[Row], stdout: OutputWrapper) -> None:
    for row in rows:
        if row.change != Change.UNCHANGED:
            stdout.write(f"{LABELS[row.change]!s:13} {printable(row.title)} ({movement(row)})")
    if unchanged := sum(row.change == Change.UNCHANGED for row in rows):
        stdout.write(f"{LABELS[Change.UNCHANGED]!s:13} {unchanged}")


def add_report_options(parser: ArgumentParser, *, junit: bool = True) -> None:
    parser.add_argument("--json", action="store_true", help="print the result as JSON")
    if junit:
        parser.add_argument("--junit", type=Path, metavar="FILE", help="also write JUnit XML")
    parser.add_argument("--markdown", type=Path, metavar="FILE", help="also write a summary for a pull request")


def write_report(path: Path, content: bytes) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        raise Refusal(
            _("%(path)s cannot be written: %(cause)s.", path=printable(str(path)), cause=str(error.strerror))
        ) from None


def write_reports(options: dict[str, Any], runs: Sequence[Run]) -> None:
    if options["junit"]:
        write_report(options["junit"], runs_junit(runs))
    if options["markdown"]:
        write_report(options["markdown"], runs_markdown(runs).encode())


def exit_with_result(*runs: Run) -> None:
    """A failure comes before a doubt."""
    if statuses := {exit_status(run.status, counts_of(run)) for run in runs} - {0}:
        sys.exit(min(statuses))
