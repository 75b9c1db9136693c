"""Prepare a monitor's filtered list of conversations, and one conversation's ratings and reviews."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from django.db.models import Case as SqlCase
from django.db.models import F, Q, QuerySet, Value, When
from django.utils.translation import gettext_lazy as _

from evalsite.core.paging import IdsFirstPaginator
from evalsite.flows.transcript import with_turn_numbers
from evalsite.monitors.day_totals import queue_length
from evalsite.monitors.models import HAS_NEW_MESSAGES, DayTotals, Monitor, MonitorResult
from evalsite.reviews.answers import ReviewedGrade, answer_precedence, reviewed_grades
from evalsite.reviews.models import Answer
from evaluations.actions.copy_conversations import changed_since_copied
from evaluations.models import Case, Grade
from scorecards.score_formula import Quality

PAGE_SIZE = 25
DISPLAY_STATUS = SqlCase(
    When(quality=Quality.FAILED, then=Value("quality_failed")),
    When(quality="", score=None, then=Value("unscored")),
    When(quality="", then=Value("scored")),
    default="quality",
)


def chosen_day(text: str) -> date | None:
    try:
        return date.fromisoformat(text)
    except ValueError:
        return None


def listed_results(monitor: Monitor, matching: Q, day: date | None, show: str) -> QuerySet[Any]:
    """The results on all the pages of the monitor's list, in its order."""
    lists = _lists(monitor, matching, day)
    rows = lists.get(show, lists[""])[1]
    # A single day is listed worst first, to show what caused a dip in the chart.
    return rows.order_by(F("score").asc(nulls_last=True), "-at", "-pk") if day else rows


def _lists(monitor: Monitor, matching: Q, day: date | None) -> dict[str, tuple[Any, QuerySet[Any]]]:
    shown = matching & Q(day=day) if day else matching
    graded = monitor.graded().filter(shown)
    return {
        "": (_("All"), graded),
        "failed": (_("Quality failed"), graded.filter(quality=Quality.FAILED)),
        "queue": (_("To review"), monitor.queue().filter(shown)),
        "reviewed": (_("Reviewed"), graded.filter(is_reviewed=True)),
    }


def result_list(
    monitor: Monitor, matching: Q, days: Sequence[DayTotals], day: date | None, show: str, page_number: str | None
) -> dict[str, Any]:
    """`days` has the totals of the results that are `matching`."""
    lists, days = _lists(monitor, matching, day), [it for it in days if day in (None, it.day)]
    sizes = {
        "": sum(it.graded for it in days),
        "failed": sum(it.failed for it in days),
        "queue": queue_length(monitor, days),
        "reviewed": sum(it.reviewed for it in days),
    }
    show = show if show in lists else ""
    rows = listed_results(monitor, matching, day, show)
    ordered = rows.select_related("case__run").defer(*(f"case__{name}" for name in Case.BULKY))
    pages = IdsFirstPaginator(ordered.annotate(display_status=DISPLAY_STATUS), PAGE_SIZE)
    pages.count = sizes[show]
    page = pages.get_page(page_number)
    cases = [result.case_id for result in page]
    continued = MonitorResult.objects.filter(HAS_NEW_MESSAGES, case__in=cases).values_list("case", flat=True)
    answers = Answer.objects.filter(case__in=cases).select_related("author").defer("note")
    return {
        "outdated": changed_since_copied(list(continued)),
        "reviewers": {answer.case_id: answer.author for answer in sorted(answers, key=answer_precedence)},
        "day": day,
        "show": show,
        "chips": [(key, label, sizes[key]) for key, (label, _rows) in lists.items()],
        "page": page,
    }


def criterion_grades(case: Case) -> list[ReviewedGrade]:
    is_rated = case.status == Case.Status.DONE and not case.is_left_out
    return [item for item in reviewed_grades(case) if item.scale.criterion] if is_rated else []


def review_details(case: Case, items: list[ReviewedGrade]) -> dict[str, Any]:
    low = [item.grade for item in items if item.scale.criterion and item.scale.criterion.is_low(item.grade.value)]
    # Answers that were saved together: the first of them, and each criterion's name and choice.
    reviews: dict[tuple[int, bool, str], tuple[Answer, list[tuple[Any, Any]]]] = {}
    for item in items:
        for answer, label, _agrees in item.labelled_answers:
            _first, choices = reviews.setdefault((answer.author_id, answer.is_blind, answer.note), (answer, []))
            choices.append((item.grade.name, label))
    return {
        "case": case,
        "reviews": sorted(reviews.values(), key=lambda review: review[0].pk),
        "counted": max(filter(None, (item.counted for item in items)), key=lambda answer: answer.pk, default=None),
        "is_outdated": bool(changed_since_copied([case.pk])),
        "questions": case.finished_grades(Grade.Kind.CHECK),
        "entries": list(with_turn_numbers(case.transcript or [])),
        "cited": {turn for grade in low for turn in grade.turns},
    }
