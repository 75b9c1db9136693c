"""The regression, if any, that the end of a run brings to light. It is the one that the pages show."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Q
from django.urls import reverse

from announcements.news import News
from evaluations.models import Run
from records.phrases import Phrase
from records.phrases import phrase as _
from releases.changes import Change
from releases.comparison import Comparison, Row, compare_runs, previous_full_run
from releases.findings import Findings, State
from releases.models import Confirmation, ReleaseCheck, RunPair, Schedule


@dataclass(frozen=True)
class Regression:
    news: News
    # Retrying errors or confirming finds the same one again.
    key: str


def revealed_by(run: Run) -> Regression | None:
    if run.purpose in (Run.Purpose.MONITOR, Run.Purpose.TRIAL, Run.Purpose.REGRADE):
        return None
    if check := _check_of(run):
        return _regression_found_by(check)
    # A schedule has a baseline of its own, and reports by itself.
    if run.purpose != Run.Purpose.FULL or run.status == Run.Status.CANCELLED or Schedule.objects.filter(pending=run):
        return None
    comparison = (old := previous_full_run(run)) and compare_runs(old, run)
    return regression_in(comparison) if comparison and comparison.regressions else None


def regression_in(comparison: Comparison) -> Regression:
    old, new = comparison.old, comparison.new
    text = _(
        "“%(name)s”, since run %(number)s: %(news)s",
        name=new.evaluation.name,
        number=old.number,
        news=comparison.headline,
    )
    data = {"evaluation": new.evaluation.name, "run": new.pk, "compared_with": old.pk}
    news = _news(text, comparison.rows, reverse("comparison", args=[new.pk, old.pk]), data)
    return Regression(news, f"run:{new.evaluation_id}:{new.root_number}")


def _check_of(run: Run) -> ReleaseCheck | None:
    """The latest release check that this run is a part of, or retries or confirms a part of."""
    line = Run.objects.filter(evaluation=run.evaluation_id, root_number=run.root_number)
    confirmed = Confirmation.objects.filter(Q(old_again__in=line) | Q(new_again__in=line)).values("new__root_number")
    runs = Run.objects.filter(
        Q(root_number=run.root_number) | Q(root_number__in=confirmed), evaluation=run.evaluation_id
    )
    checks = RunPair.objects.filter(Q(old__in=runs) | Q(new__in=runs)).values("release_check")
    # Locked, or two runs that end at once would each take the other for still running.
    return ReleaseCheck.objects.select_for_update().filter(pk__in=checks).first()


def _regression_found_by(check: ReleaseCheck) -> Regression | None:
    if check.pairs.filter(Q(old__status=Run.Status.EVALUATING) | Q(new__status=Run.Status.EVALUATING)).exists():
        return None
    findings = Findings.of(check)
    if findings.state != State.BROKE:
        return None
    text = _("Release check, against the published version: %(news)s", news=findings.headline)
    news = _news(text, findings.rows, check.get_absolute_url(), {"release_check": check.pk})
    return Regression(news, f"check:{check.pk}")


def _news(text: Phrase, rows: list[Row], path: str, data: dict[str, Any]) -> News:
    counts = {change.value: sum(row.change == change for row in rows) for change in Change}
    if unconfirmed := sum(row.shift.is_regression and row.shift.is_unconfirmed for row in rows):
        text = _("%(news)s Seen in a single trial, so not yet confirmed: %(count)s.", news=text, count=unconfirmed)
    return News(
        type="regression.found", text=text, path=path, data=data | {"counts": counts, "unconfirmed": unconfirmed}
    )
