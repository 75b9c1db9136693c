"""Builds monthly reports from the ledger, and exports them. A closed month's report is stored and never changes."""

from collections.abc import Iterator
from datetime import date

from django.db import transaction
from django.db.models import Sum
from django.utils import timezone
from django.utils.translation import gettext as _

from evalsite.core.files.spreadsheet_export import Value
from evalsite.workspaces.models import Workspace
from usage import report
from usage.charges import charges_in
from usage.costs import Cost
from usage.ledger import basis_for, current_month, month_as_of_now
from usage.models import LedgerEntry, Month
from usage.months import month_before
from usage.report import DIMENSION_LABELS, ExtraCases, UsageReport, UsageTotal
from usage.spending import totals_in


@transaction.atomic
def close_past_months(workspace: Workspace) -> None:
    """Closes the past months whose runs have all ended. Call it before changing prices or the time zone."""
    current = current_month(workspace)
    # A month in which only “Try it” or the Operator called a model has no row yet.
    if totals_in(workspace.pk, last := month_before(current)).exists():
        workspace.months.get_or_create(first_day=last, defaults={"basis": lambda: basis_for(workspace, last)})
    over = workspace.months.filter(closed_at=None, first_day__lt=current)
    for month in over.select_for_update(no_key=True).order_by("first_day"):
        if not month.open_reservations().exists():
            month.closed_at, month.final_report = timezone.now(), _build_report(month)
            month.save(update_fields=["closed_at", "final_report"])


def month_and_report(workspace: Workspace, first_day: date) -> tuple[Month, UsageReport]:
    if first_day >= current_month(workspace):
        month = month_as_of_now(workspace, first_day)
    else:
        workspace.months.get_or_create(first_day=first_day, defaults={"basis": lambda: basis_for(workspace, first_day)})
        close_past_months(workspace)
        month = workspace.months.get(first_day=first_day)
    return month, month.final_report or _build_report(month)


def _build_report(month: Month) -> UsageReport:
    charges, external = charges_in(month)
    spent = [item for charge in charges for item in charge.spent]
    grants = month.grants.all() if month.pk else []
    settled = LedgerEntry.objects.filter(month_id=month.pk or 0, kind=LedgerEntry.Kind.SETTLED)
    return UsageReport(
        month=month.first_day,
        time_zone=month.workspace.time_zone,
        basis=month.basis,
        extras=[ExtraCases(cases=it.cases, reason=it.reason, by=it.granted_by, at=it.at) for it in grants],
        total=report.total(charges),
        given_back=-settled.aggregate(cases=Sum("cases", default=0))["cases"],
        daily=report.daily(month.first_day, charges),
        breakdowns=report.breakdowns(charges),
        by_model=report.by_model(spent),
        agent_cost=Cost.total(item.cost for item in spent if item.is_agent),
        other_cost=Cost.total(item.cost for item in spent if not item.is_agent),
        external=report.by_model(external),
    )


def report_rows(report: UsageReport, *, is_closed: bool) -> Iterator[list[Value]]:
    """The report as one table, which can be filtered by its first column. Each currency has its own column."""
    used = dict.fromkeys(currency for row in (report.total, *report.external) for currency in row.cost.amounts)
    first, *others = used or [""]

    def figures(part: str, name: str, row: UsageTotal, *, has_cases: bool = True) -> list[Value]:
        amounts, use = {currency: float(amount) for currency, amount in row.cost.amounts.items()}, row.use
        cost = amounts.get(first, 0 if use.calls and row.cost.amount == 0 else None)
        counts = [row.cases if has_cases else None, row.runs, use.calls, use.input_tokens, use.output_tokens]
        parts = [use.cached_tokens, use.reasoning_tokens]
        return [part, name, *counts, cost, row.cost.note or None, *parts, *map(amounts.get, others)]

    cost, *more = (_("Cost (%(currency)s)") % {"currency": it} if it else _("Cost") for it in (first, *others))
    tokens = [_("Model calls"), _("Input tokens"), _("Output tokens")]
    parts = [_("Cached input tokens"), _("Reasoning tokens")]
    yield [_("Part"), _("Name"), _("Cases"), _("Runs"), *tokens, cost, _("Note"), *parts, *more]
    state = _("closed") if is_closed else _("still open")
    yield figures(_("Total"), f"{report.month:%Y-%m} ({report.time_zone}, {state})", report.total)
    yield [_("Limit"), None, report.limit]
    yield [_("Segment"), str(report.basis.segment), report.basis.cases, *[None] * 5, str(report.basis.why)]
    for extra in report.extras:
        yield [_("Extra cases"), extra.by, extra.cases, *[None] * 5, extra.reason]
    yield [_("Given back"), None, report.given_back]
    for dimension, rows in report.breakdowns.items():
        yield from (figures(str(DIMENSION_LABELS[dimension]), str(row.name), row) for row in rows)
    yield from (figures(_("Model"), str(row.name), row, has_cases=False) for row in report.by_model)
    yield from (figures(_("External agents"), str(row.name), row, has_cases=False) for row in report.external)
    for day, cases in enumerate(report.daily, 1):
        yield [_("Day"), report.month.replace(day=day), cases]
