"""The run page and its case panel."""

from collections import Counter
from collections.abc import Callable
from typing import Any

from django.core.paginator import Paginator
from django.db.models import Count, Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _

from evaluations.engine.leases import is_unattended
from evaluations.models import Case, Grade, Run
from evaluations.report import headline, percent
from evaluations.results import counts_in
from evaluations.start import can_retry
from evaluations.views.context import evaluation_context
from flows.parts import links_by_name
from flows.transcript import numbered
from gateway.provider import PRACTICE_MODEL
from records.base import fingerprint
from simulations.endings import ENDING_LABELS, Ending
from simulations.labels import KIND_LABELS
from usage.tokens import TokenUse, combined
from workspaces.access import fetch
from workspaces.requests import Request, page_or_part

PAGE_SIZE = 100
FILTERS: dict[str, tuple[Any, Callable[[Case], bool]]] = {
    "": (_("All"), lambda case: True),
    "failed": (_("Failed"), lambda case: case.outcome == "failed"),
    "error": (_("Errors"), lambda case: case.outcome == "error"),
    "passed": (_("Passed"), lambda case: case.outcome == "passed"),
    "handoff": (_("Handed off"), lambda case: case.ending == Ending.HANDOFF),
}
WORST_FIRST = {"failed": 0, "error": 1}


def run_page(request: Request, pk: int) -> HttpResponse:
    run = fetch(Run, request.user, pk)
    listing = _Listing(request, run)
    if request.htmx and request.GET.get("seen") == listing.state:
        return HttpResponse(status=204)
    context = evaluation_context(request.user, run.evaluation) | _run_context(request, listing)
    return page_or_part(request, "evaluations/run.html", "run", context)


def case_panel(request: Request, pk: int, position: int) -> HttpResponse:
    run = fetch(Run, request.user, pk)
    case = get_object_or_404(run.cases, position=position)
    if request.htmx and request.GET.get("seen") == case.status:
        return HttpResponse(status=204)
    listing = _Listing(request, run)
    context = evaluation_context(request.user, run.evaluation) | _case_context(case, listing)
    if context["flow"]:
        context["part_links"] = links_by_name(context["flow"].draft.config)
    if request.htmx:
        return render(request, "evaluations/case.html", context)
    return render(request, "evaluations/run.html", context | _run_context(request, listing))


class _Listing:
    """The run's cases as the URL filters and orders them."""

    def __init__(self, request: Request, run: Run) -> None:
        self.run = run
        self.cases = list(run.cases.defer(*Case.BULKY))
        self.filter = request.GET.get("show", "") if request.GET.get("show", "") in FILTERS else ""
        # Rows stay as played for whoever watched them fill in. Later visits get the failures first.
        self.as_played = run.is_evaluating or request.GET.get("order") == "played"
        self.shown = [case for case in self.cases if FILTERS[self.filter][1](case)]
        if not self.as_played:
            self.shown.sort(key=lambda case: WORST_FIRST.get(case.outcome, len(WORST_FIRST)))
        self.page = Paginator(self.shown, PAGE_SIZE).get_page(request.GET.get("page"))
        self.is_unattended = run.is_evaluating and is_unattended([run.pk])
        self.state = fingerprint([run.status, self.is_unattended, [case.status for case in self.cases]])[:12]

    def query(self, show: str | None = None) -> str:
        """For links that keep this view, or that go to the start of another filter."""
        values = {
            "show": self.filter if show is None else show,
            "order": "played" if self.as_played else "",
            "page": self.page.number if show is None and self.page.number > 1 else "",
        }
        return urlencode({name: value for name, value in values.items() if value})


def _run_context(request: Request, listing: _Listing) -> dict[str, Any]:
    run, cases = listing.run, listing.cases
    flow = run.evaluation.flow
    version = flow.snapshots.defer("config").get(pk=run.snapshot_id)
    if not request.htmx:
        request.user.notifications.filter(link=run.get_absolute_url(), is_read=False).update(is_read=True)
    counts = counts_in(cases)
    chips = [
        {
            "key": key,
            "label": label,
            "count": sum(map(matches, cases)),
            "query": listing.query(key),
            "is_on": key == listing.filter,
        }
        for key, (label, matches) in FILTERS.items()
    ]
    endings = Counter(Ending(case.ending) for case in cases if case.status == Case.Status.DONE)
    return {
        "run": run,
        "version": version,
        "draft_has_changed": not run.is_evaluating and version.fingerprint != flow.draft.config.fingerprint(),
        "listing": listing,
        "query": listing.query(),
        "page": listing.page,
        "counts": counts,
        "headline": headline(run.status, counts),
        "chips": [chip for chip in chips if chip["count"] or chip["is_on"]],
        "endings": [(ENDING_LABELS[ending], count) for ending, count in endings.most_common()],
        "check_kinds": _check_kinds(run),
        "tokens": sum(combined(case.tokens for case in cases).values(), TokenUse()),
        "can_retry": can_retry(run, cases),
        "used_practice_model": PRACTICE_MODEL in run.settings.models,
        "retried_as": run.children.first(),
    }


def _check_kinds(run: Run) -> list[dict[str, Any]]:
    """Worst first."""
    graded = Grade.objects.filter(case__run=run, kind=Grade.Kind.CHECK, status=Grade.Status.GRADED, rated_by=None)
    totals = graded.order_by("key").values_list("key").annotate(Count("pk"), passed=Count("pk", filter=Q(value__gt=0)))
    kinds = [
        {"label": KIND_LABELS[key], "passed": passed, "total": total, "percent": percent(passed, total)}
        for key, total, passed in totals
    ]
    return kinds if run.is_evaluating else sorted(kinds, key=lambda kind: kind["passed"] / kind["total"])


def _case_context(case: Case, listing: _Listing) -> dict[str, Any]:
    grades = sorted(case.grades.all(), key=lambda grade: WORST_FIRST.get(grade.outcome, len(WORST_FIRST)))
    neighbours = listing.shown if case in listing.shown else listing.cases
    place = neighbours.index(case)
    return {
        "run": listing.run,
        "case": case,
        "query": listing.query(),
        "grades": grades,
        "entries": list(numbered(case.transcript or [])),
        "cited": {turn for grade in grades if grade.outcome == "failed" for turn in grade.turns},
        "previous": neighbours[place - 1] if place else None,
        "next": neighbours[place + 1] if place + 1 < len(neighbours) else None,
        "simulation": listing.run.evaluation.simulations.filter(key=case.simulation_key).defer("scenario").first(),
    }
