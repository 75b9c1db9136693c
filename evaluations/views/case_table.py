"""The table of a run's cases: its filters, columns and rows, and its export as a spreadsheet."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import cache, cached_property
from typing import Any

from django.core.paginator import Paginator
from django.http import HttpResponse, QueryDict
from django.template.loader import render_to_string
from django.utils.http import urlencode
from django.utils.safestring import SafeString
from django.utils.text import slugify
from django.utils.translation import gettext as _

from evalsite.core.files.spreadsheet_export import Value
from evalsite.flows.transcript import visible_messages
from evalsite.web.template_filters import SPEAKERS, state_label
from evalsite.workspaces.access import get_or_404
from evalsite.workspaces.view_helpers import WebRequest, spreadsheet_response
from evaluations.case_filters import AS_PLAYED, PICKERS, CaseFilter
from evaluations.models import Case, Grade, Run
from evaluations.results import CaseLink, RatingValue, by_simulation, case_summaries, passes_in, rating_text
from scorecards.criteria import Criterion

PAGE_SIZE = 50
ALL_PAGES = "all"


class CaseTable:
    """Has one row for each simulation, which shows the worst of its trials that pass the filters."""

    def __init__(self, run: Run, asked: Mapping[str, Any]) -> None:
        self.run, self.filter = run, CaseFilter(run, asked)
        cases = self.filter.cases()
        # Counted without ranking the trials, which costs more.
        row_count = cases.values("simulation_key").distinct().count()
        rows = (cases.worst_trials() if run.repeats > 1 else cases).order_by(*self.filter.ordering())
        size = row_count + 1 if asked.get("page") == ALL_PAGES and not run.is_evaluating else PAGE_SIZE
        paginator = Paginator(rows.defer(*Case.BULKY, "tokens"), size)
        paginator.count = row_count
        self.page = paginator.get_page(asked.get("page"))

    def query(self, **changes: Any) -> str:
        """The query string of this view, with any changes. A change leads back to the first page."""
        page = self.page.number if self.page.number > 1 and not changes else ""
        values = {"show": self.filter.show, **self.filter.picked, "order": self.filter.order, "page": page} | changes
        return urlencode({name: value for name, value in values.items() if value})

    def page_query(self) -> QueryDict:
        return QueryDict(self.query(page=self.page.number))

    def worst_first_query(self) -> str | None:
        return self.query(order="") if self.filter.order == AS_PLAYED and len(self.all_cases) > 1 else None

    @cached_property
    def all_cases(self) -> list[CaseLink]:
        return case_summaries(self.run.cases.all())

    @cached_property
    def chips(self) -> list[dict[str, Any]]:
        return [
            {"key": key, "label": self.filter.results[key].label, "count": count, "query": self.query(show=key)}
            for key, count in self.filter.result_counts().items()
            if count or key in ("", self.filter.show)
        ]

    def pickers(self) -> list[dict[str, Any]]:
        """Leaves out a picker that is not in use and could not narrow the list."""
        shown = next(chip["count"] for chip in self.chips if chip["key"] == self.filter.show)
        pickers = []
        for name, label in PICKERS.items():
            options, picked = self.filter.picker_options(name), self.filter.picked.get(name)
            if picked or any(count < shown for _value, _label, count in options):
                pickers.append({"name": name, "label": label, "options": options, "value": picked})
        return pickers

    @cached_property
    def columns(self) -> list[dict[str, Any]]:
        run, order = self.run, self.filter.order
        kind = _("Conversation") if run.sample else _("Scenario") if run.generation else _("Simulation")
        headings: dict[str, Any] = {"result": _("Result"), "title": kind}
        headings |= {"persona": _("Persona")} if run.generation else {}
        headings |= {"ending": _("Ending")} | ({"score": _("Score")} if run.criteria else {})
        headings |= {key: criterion.label for key, criterion in self.filter.criteria.items()}
        return [
            {
                "label": label,
                "is_number": key == "score" or key in self.filter.criteria,
                "direction": {key: "ascending", f"-{key}": "descending"}.get(order),
                "query": self.query(order=f"-{key}" if order == key else key),
            }
            for key, label in headings.items()
        ]

    def rows(self) -> Iterator[dict[str, Any]]:
        criteria = {criterion.key: criterion for criterion in self.run.criteria}
        trials = by_simulation(self.all_cases) if self.run.repeats > 1 else {}
        # Sorted so that each case keeps its lowest rating.
        low = self.filter.low_grades.filter(case__in=[case.pk for case in self.page]).order_by("-value", "-position")
        low_reasons = {grade.case_id: f"{criteria[grade.key].label}: {grade.reason}" for grade in low}

        # Most rows repeat the same few badges and ratings, so each is rendered once for the page.
        @cache
        def badge(state: str, passes: str | None) -> str:
            return render_to_string("evaluations/run/result_badge.html", {"state": state, "passes": passes})

        @cache
        def cell(key: str, rated: RatingValue | None) -> str:
            return render_to_string("evaluations/run/rating_cell.html", {"criterion": criteria[key], "rated": rated})

        run_url, query = self.run.get_absolute_url(), self.query()
        for case in self.page:
            yield {
                "case": case,
                "address": f"{run_url}cases/{case.position}/?{query}",
                "why": case.why or low_reasons.get(case.pk, ""),
                "trials": trials.get(case.simulation_key),
                "badge": badge(case.display_status, passes_in(trials.get(case.simulation_key, []))),
                "cells": SafeString("".join(cell(key, self._ratings[case.pk].get(key)) for key in criteria)),
            }

    def legend(self) -> list[str]:
        """The statuses that this page's rating cells show by an icon alone."""
        return sorted({rated.status for of_case in self._ratings.values() for rated in of_case.values()} - {"graded"})

    @cached_property
    def _ratings(self) -> Mapping[int, dict[str, RatingValue]]:
        """This page's ratings, by case id and criterion key."""
        finished = [case.pk for case in self.page if case.status == Case.Status.DONE] if self.run.criteria else []
        grades = Grade.objects.filter(case__in=finished, kind=Grade.Kind.CRITERION).order_by()
        ratings: defaultdict[int, dict[str, RatingValue]] = defaultdict(dict)
        for case_id, key, *rating in grades.values_list("case", "key", *RatingValue._fields):
            ratings[case_id][key] = RatingValue(*rating)
        return ratings


def export_cases(request: WebRequest, pk: int, kind: str) -> HttpResponse:
    run = get_or_404(Run, request.user, pk)
    name = f"{slugify(run.evaluation.name)[:80] or 'evaluation'}-run-{run.number}"
    return spreadsheet_response(request, _export_rows(request, CaseFilter(run, request.GET)), name, kind)


def _export_rows(request: WebRequest, chosen: CaseFilter) -> Iterator[list[Value]]:
    run = chosen.run
    headings: list[Value] = [_("Case"), _("Title"), _("Persona"), _("Angle"), _("Result"), _("Why"), _("Ending")]
    headings += [_("Score"), _("Quality")]
    for criterion in run.criteria:
        name = {"name": criterion.label}
        headings += [str(criterion.label), _("%(name)s: rating") % name, _("%(name)s: reason") % name]
    has_records = run.cases.filter(final_records__isnull=False).exists()
    headings += [_("Conversation"), _("Link"), *[_("Repeat")] * (run.repeats > 1)]
    yield [*headings, _("Changes to the records")] if has_records else headings

    for case in chosen.cases().order_by(*chosen.ordering()).defer("scenario").prefetch_related("grades"):
        row: list[Value] = [case.position, str(case), case.persona_label, case.angle_label]
        row += [str(state_label(case.display_status)), case.why, str(case.ending_label or ""), case.score]
        row.append(str(state_label(case.quality)) if case.quality else None)
        rated = {grade.key: grade for grade in case.finished_grades(Grade.Kind.CRITERION)}
        for criterion in run.criteria:
            row += _rating_cells(criterion, rated.get(criterion.key))
        row += [_conversation(case), request.build_absolute_uri(case.get_absolute_url())]
        row += [case.repeat] * (run.repeats > 1)
        yield [*row, "\n".join(str(change.summary()) for change in case.changes)] if has_records else row


def _rating_cells(criterion: Criterion, grade: Grade | None) -> list[Value]:
    if grade is None:
        return [None, None, None]
    is_only_a_number = criterion.type == "numeric" and grade.value is not None
    return [grade.value, None if is_only_a_number else str(rating_text(grade, criterion)), str(grade.reason)]


def _conversation(case: Case) -> str:
    return "\n".join(
        f"{SPEAKERS[message.role]}: {message.wording}" for message in visible_messages(case.transcript or [])
    )
