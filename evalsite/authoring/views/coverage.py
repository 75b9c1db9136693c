"""The coverage map, and the page that writes a simulation for one of its gaps."""

from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.template.defaultfilters import truncatechars
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext as _

from evalsite.authoring.article_coverage import MOST_SEARCHED
from evalsite.authoring.coverage import PartCoverage, coverage_of, parts_of, starter_for
from evalsite.flows.models import Flow
from evalsite.workspaces.access import Level, get_or_404, has_access
from evalsite.workspaces.view_helpers import WebRequest
from evaluations.models import Simulation
from evaluations.views.simulation_form import new_simulation_from

# As many as the template lists for a part.
MOST_LISTED = 50
LINK = '<a href="{}">{}</a> <small class="inline">{}</small>'


def coverage_map(request: WebRequest, pk: int) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk)
    coverage, only_gaps = coverage_of(request.user, flow), request.GET.get("show") == "gaps"
    sections = coverage.sections(only_gaps=only_gaps, page=request.GET.get("page"))
    context = {
        "flow": flow,
        "nav": "coverage",
        "coverage": coverage,
        "checked": len(coverage.parts) - len(coverage.gaps),
        "sections": sections,
        "simulation_links": _links([part for section in sections for part in section["parts"]]),
        "only_gaps": only_gaps,
        "is_searched": len(flow.draft.config.articles) <= MOST_SEARCHED,
        "is_external": bool(flow.draft.config.external),
        "can_edit": has_access(request.user, Level.EDIT, flow),
    }
    return render(request, "authoring/coverage.html", context)


def _links(parts: list[PartCoverage]) -> dict[int, str]:
    """Each listed simulation's link, by id. Many parts list the same simulations, so each is made once."""
    lists = (listed for part in parts for listed in (part.exercised_by, part.checked_by, part.forbidden_by))
    return {it.pk: _link(it) for it in {simulation for listed in lists for simulation in listed[:MOST_LISTED]}}


def _link(simulation: Simulation) -> str:
    title, evaluation = truncatechars(str(simulation), 80), truncatechars(simulation.evaluation.name, 40)
    return format_html(LINK, simulation.get_absolute_url(), title, evaluation)


def fill_gap(request: WebRequest, pk: int, section: str, part_id: str) -> HttpResponse:
    flow = get_or_404(Flow, request.user, pk, Level.EDIT)
    config = flow.draft.config
    part = next((part for part in parts_of(config) if (f"{part.kind}s", part.id) == (section, part_id)), None)
    if part is None:
        raise Http404
    hint = _("This is a starting point that checks “%(name)s”. Make the customer sound like one of yours.")
    back = reverse("coverage", args=[flow.pk])
    return new_simulation_from(request, flow, starter_for(part, config), [], hint % {"name": part.name}, back)
