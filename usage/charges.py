"""Joins a month's ledger with its model calls, into the charges that its report adds up."""

from collections import defaultdict
from dataclasses import dataclass, field
from operator import add
from typing import Any

from django.db.models import QuerySet

from evalsite.core.stored_messages import stored, verbatim
from evalsite.llm.calls.models import CallTotal
from evalsite.llm.calls.reporting import CALL_ROLE_LABELS
from evalsite.workspaces.models import User
from usage.costs import cost_of
from usage.models import LedgerEntry, Month
from usage.report import BreakdownLabel, Charge, Labels, PricedUsage
from usage.spending import COUNTS, priced, prices_of, totals_in

NOBODY = stored("usage.system", "Commands and schedules")
OUTSIDE_RUNS = BreakdownLabel("none", stored("usage.outside_runs", "Outside runs"))
DELETED = stored("usage.deleted", "Deleted")


@dataclass
class _Sum:
    counts: list[int] = field(default_factory=lambda: [0] * len(COUNTS))
    runs: set[int] = field(default_factory=set)


def charges_in(month: Month) -> tuple[list[Charge], list[PricedUsage]]:
    """The workspace's own charges, and the calls of external agents."""
    prices, entries = prices_of(month.workspace_id), LedgerEntry.objects.filter(month_id=month.pk or 0).order_by("pk")
    of_runs, group_of = _run_charges(entries)
    for run, spent in entries.exclude(spent=[]).values_list("run_id", "spent"):
        for it in spent if run in group_of else ():
            cost = cost_of(it.model, it.use, prices)
            of_runs[group_of[run]].spent.append(PricedUsage(it.role, it.model, it.use, cost, it.role == "agent", {run}))
    # Runs that share their labels are added up before they are priced, since a month can have thousands.
    sums, totals = defaultdict[Any, _Sum](_Sum), totals_in(month.workspace_id, month.first_day)
    for row in totals.values_list("run_id", "flow_id", "user_id", "role", "model", *CallTotal.FLAGS, *COUNTS):
        run, kind, counts = row[0], row[3 : -len(COUNTS)], row[-len(COUNTS) :]
        found = sums[group_of.get(run) or row[1:4], kind]
        found.counts = list(map(add, found.counts, counts))
        found.runs.update([run] if run else ())
    outside, external = defaultdict[Any, list[PricedUsage]](list), list[PricedUsage]()
    for (group, (role, model, is_external, is_agent, is_counted, has_list_price)), found in sums.items():
        named = dict(zip(COUNTS, found.counts, strict=True))
        use, cost = priced(model, named, prices, has_list_price=has_list_price, is_counted=is_counted)
        into = external if is_external else of_runs[group].spent if group in of_runs else outside[group]
        into.append(PricedUsage(role, model, use, cost, is_agent, found.runs))
    labels = _labels_of(month, list(outside))
    return [*(Charge(labels[key], spent=spent) for key, spent in outside.items()), *of_runs.values()], external


def _run_charges(entries: QuerySet[LedgerEntry]) -> tuple[dict[Any, Charge], dict[int, Any]]:
    """A charge for the runs that have the same labels, in the order of their latest run, and each run's key to it."""
    given_back = dict(entries.filter(kind=LedgerEntry.Kind.SETTLED).values_list("run_id", "cases"))
    started = entries.filter(kind=LedgerEntry.Kind.RESERVED).values_list("run_id", "cases", "day", "labels")
    charges, group_of = dict[Any, Charge](), dict[int, Any]()
    for run, cases, day, labels in started:
        group_of[run] = key = tuple(label.key for label in labels.values())
        charges[key] = charge = charges.pop(key, None) or Charge(labels)
        charge.labels, charge.runs = labels, charge.runs + 1
        charge.cases_by_day[day] += cases + given_back.get(run, 0)
    return charges, group_of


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
