"""Waiting for a run, and printing its result."""

import json
import signal
import sys

from django.core.management.base import OutputWrapper
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from evaluations.models import Case, Run
from evaluations.report import exit_status, summary
from evaluations.result_json import result_json
from evaluations.results import counts_in, counts_of, criterion_results, ratings_of
from records.phrases import Refusal
from records.phrases import phrase as _
from records.text import printable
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
    for case in cases:
        score = f"{shown(case.score, run.pass_mark):>4}  " if run.standard else ""
        standing = case.standing.replace("quality_failed", "quality")
        stdout.write(f"{MARKS.get(case.standing, '·')} {standing:9} {score}{printable(str(case))}")
        if case.why:
            stdout.write(" " * 12 + printable(case.why))
    if run.standard:
        stdout.write()
    for rated in criterion_results(run, ratings_of(run)):
        stdout.write(f"{shown(rated.mean):>4}  {printable(str(rated.criterion.label))} ({len(rated.values)})")
    result = summary(run.status, counts_in(cases), run.pass_mark)
    ending = _("%(evaluation)s (run id %(id)s): %(result)s", evaluation=run.evaluation.name, id=run.pk, result=result)
    stdout.write("\n" + printable(str(ending)))


def exit_with_result(run: Run) -> None:
    if status := exit_status(run.status, counts_of(run)):
        sys.exit(status)
