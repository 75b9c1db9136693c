"""The monthly report, its spreadsheet, prices, the cap and extra cases. Admins only: it names every flow and user."""

from datetime import date

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpResponse
from django.shortcuts import render
from django.urls import reverse
from django.utils import timezone
from django.utils.text import slugify
from django.utils.translation import gettext as _

from evalsite.core.forms.edit_forms import locks
from evalsite.core.forms.pydantic_forms import posted
from evalsite.workspaces.access import Level, get_or_404
from evalsite.workspaces.models import Workspace
from evalsite.workspaces.view_helpers import WebRequest, action_done, spreadsheet_response
from usage.actions import grant_cases, report_volume, set_prices, set_spending_cap
from usage.forms import ExtraCasesForm, PricesForm, SpendingCapForm, VolumeForm
from usage.ledger import current_month, months_of
from usage.monthly_reports import month_and_report, report_rows
from usage.months import month_after
from usage.report import DIMENSION_LABELS, UsageChart

MOST_LISTED = 25
FRAME = {"nav": "usage"}


@locks(Workspace)
def report_page(request: WebRequest, pk: int) -> HttpResponse:
    workspace = get_or_404(Workspace, request.user, pk, Level.EDIT)
    form = VolumeForm(posted(request), initial={"volume": workspace.reported_volume})
    if form.is_valid():
        report_volume(request.user, workspace, form.result["volume"])
        return action_done(request, _("The volume is saved."), request.path)
    month, report = month_and_report(workspace, _chosen_month(request, workspace))
    context = {
        "months": months_of(workspace),
        "month": month,
        "report": report,
        "is_current": month.first_day == current_month(workspace),
        "resets_on": month_after(month.first_day),
        "chart": UsageChart(report, timezone.localdate()),
        "breakdowns": [
            (DIMENSION_LABELS[name], rows[:MOST_LISTED], len(rows[MOST_LISTED:]))
            for name, rows in report.breakdowns.items()
        ],
        "form": form,
    }
    return render(request, "usage/report.html", context | FRAME)


def export(request: WebRequest, pk: int, kind: str) -> HttpResponse:
    workspace = get_or_404(Workspace, request.user, pk, Level.EDIT)
    month, report = month_and_report(workspace, _chosen_month(request, workspace))
    name = f"{slugify(workspace.name)[:80] or 'workspace'}-usage-{report.month:%Y-%m}"
    rows = list(report_rows(report, is_closed=month.closed_at is not None))
    return spreadsheet_response(request, [row + [None] * (len(rows[0]) - len(row)) for row in rows], name, kind)


def _chosen_month(request: WebRequest, workspace: Workspace) -> date:
    wanted = request.GET.get("month") or f"{current_month(workspace):%Y-%m}"
    for month in months_of(workspace):
        if wanted == f"{month:%Y-%m}":
            return month
    raise Http404


def grant(request: WebRequest, pk: int) -> HttpResponse:
    workspace = get_or_404(Workspace, request.user, pk, Level.EDIT)
    if not request.user.is_superuser:
        raise PermissionDenied
    form = ExtraCasesForm(posted(request), workspace)
    if form.is_valid():
        with form.reporting():
            grant_cases(request.user, workspace, form.result["month"], form.result["cases"], form.result["reason"])
            return action_done(request, _("The extra cases are granted."), reverse("usage", args=[pk]))
    return render(request, "usage/form.html", FRAME | {"form": form, "heading": _("Grant extra cases")})


@locks(Workspace)
def prices(request: WebRequest, pk: int) -> HttpResponse:
    workspace = get_or_404(Workspace, request.user, pk, Level.EDIT)
    form = PricesForm(posted(request), workspace)
    if form.is_valid():
        set_prices(request.user, workspace, form.result)
        return action_done(request, _("The prices are saved."), reverse("usage", args=[pk]))
    return render(request, "usage/form.html", FRAME | {"form": form, "heading": _("Prices")})


@locks(Workspace)
def spending_cap(request: WebRequest, pk: int) -> HttpResponse:
    workspace = get_or_404(Workspace, request.user, pk, Level.EDIT)
    form = SpendingCapForm(posted(request), workspace)
    if form.is_valid():
        set_spending_cap(request.user, workspace, form.result["amount"], form.result["currency"])
        return action_done(request, _("The spending cap is saved."), reverse("usage", args=[pk]))
    return render(request, "usage/form.html", FRAME | {"form": form, "heading": _("Spending cap")})
