"""Joins a month's ledger with its model calls, into the charges that its report adds up."""

from collections import defaultdict
from typing import Any

from evalsite.core.stored_messages import stored, verbatim
from evalsite.llm.calls.reporting import CALL_ROLE_LABELS
from evalsite.workspaces.models import User
from usage.costs import cost_of
from usage.models import LedgerEntry, Month
from usage.report import BreakdownLabel, Charge, Labels, PricedUsage
from usage.spending import priced_sums, prices_of, totals_in

NOBODY = stored("usage.system", "Commands and schedules")
OUTSIDE_RUNS = BreakdownLabel("none", stored("usage.outside_runs", "Outside runs"))
DELETED = stored("usage.deleted", "Deleted")


def charges_in(month: Month) -> tuple[list[Charge], list[Charge]]:
    """The workspace's own charges, and the calls of external agents. Runs come in the order of their start."""
    prices, entries = prices_of(month.workspace_id), LedgerEntry.objects.filter(month_id=month.pk or 0).order_by("pk")
    given_back = dict(entries.filter(kind=LedgerEntry.Kind.SETTLED).values_list("run_id", "cases"))
    started = entries.filter(kind=LedgerEntry.Kind.RESERVED).values_list("run_id", "cases", "day", "labels")
    runs = {run: Charge(day, labels, cases + given_back.get(run, 0), []) for run, cases, day, labels in started}
    for run, spent in entries.exclude(spent=[]).values_list("run_id", "spent"):
        for it in spent if run in runs else ():
            cost = cost_of(it.model, it.use, prices)
            runs[run].spent.append(PricedUsage(it.role, it.model, it.use, cost, it.role == "agent"))
    outside, external = defaultdict[Any, list[PricedUsage]](list), defaultdict[Any, list[PricedUsage]](list)
    columns = ("run_id", "flow_id", "user_id", "role", "model", "is_agent", "is_external")
    for key, use, cost in priced_sums(totals_in(month.workspace_id, month.first_day), prices, *columns):
        run, flow, user, role, model, is_agent, is_external = key
        group = external[run] if is_external else runs[run].spent if run in runs else outside[flow, user, role]
        group.append(PricedUsage(role, model, use, cost, is_agent))
    labels = _labels_of(month, list(outside))
    others = [Charge(month.first_day, labels[key], 0, spent, runs=0) for key, spent in outside.items()]
    return [*others, *runs.values()], [Charge(month.first_day, {}, 0, spent) for spent in external.values()]


def _labels_of(month: Month, keys: list[tuple[int | None, int | None, str]]) -> dict[Any, Labels]:
    """Labels for calls outside runs, by their flow, person and role."""
    flows = {pk: verbatim(name) for pk, name in month.workspace.flows.values_list("pk", "name")}
    users = User.objects.filter(pk__in={user for _flow, user, _role in keys if user})
    people = {user.pk: verbatim(user.display_name) for user in users}
    no_flow = stored("usage.no_flow", "No flow")
    return {
        (flow, user, role): {
            "flow": BreakdownLabel(str(flow or ""), flows.get(flow, DELETED) if flow else no_flow),
            "evaluation": OUTSIDE_RUNS,
            "source": BreakdownLabel(role, CALL_ROLE_LABELS[role]),
            "person": BreakdownLabel(str(user or ""), people.get(user, DELETED) if user else NOBODY),
        }
        for flow, user, role in keys
    }
