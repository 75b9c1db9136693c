"""The records of a monthly report, the sums of its cases, tokens and cost, and its chart's coordinates."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import date, datetime
from itertools import accumulate, chain, pairwise
from typing import Any, Literal, NamedTuple, get_args

from pydantic import model_validator

from evalsite.core.frozen_models import FrozenModel
from evalsite.core.stored_messages import DisplayText, StoredMessage, stored
from evalsite.core.translation import gettext_lazy as _
from evalsite.llm.calls.reporting import CALL_ROLE_LABELS
from evalsite.llm.config import Role
from usage.costs import Cost
from usage.months import days_in
from usage.quota_table import QuotaBasis, QuotaLevel, level_of
from usage.tokens import TokenUse

Dimension = Literal["flow", "evaluation", "source", "person"]
DIMENSION_LABELS: dict[Dimension, DisplayText] = {
    "flow": _("Flow"),
    "evaluation": _("Evaluation"),
    "source": _("Source"),
    "person": _("Person"),
}


@dataclass(frozen=True)
class BreakdownLabel:
    """A flow, evaluation, source or person. Runs are grouped by `key`, and shown under its latest `name`."""

    key: str
    name: StoredMessage


Labels = dict[Dimension, BreakdownLabel]


@dataclass(frozen=True)
class ModelUsage:
    role: Role
    model: str
    use: TokenUse


class ExtraCases(FrozenModel):
    cases: int
    reason: str
    by: str
    at: datetime


class UsageTotal(FrozenModel):
    name: StoredMessage | None = None
    runs: int = 0
    cases: int = 0
    use: TokenUse = TokenUse()
    cost: Cost = Cost()


class UsageReport(FrozenModel):
    month: date
    time_zone: str
    basis: QuotaBasis
    extras: list[ExtraCases]
    total: UsageTotal
    given_back: int
    # Cases for each day, from the 1st.
    daily: list[int]
    breakdowns: dict[Dimension, list[UsageTotal]]
    by_model: list[UsageTotal]
    # The part of the total that answered simulated customers. None in a report from before this was kept apart.
    agent_cost: Cost | None = None
    other_cost: Cost | None = None
    # By model. External agents pay for these themselves, so they are in no other figure.
    external: list[UsageTotal] = []

    @model_validator(mode="before")
    @classmethod
    def _read_one_currency(cls, data: Any) -> Any:
        """Reads the reports of format 1, which have one currency, and a number or null as each cost."""
        if not (isinstance(data, dict) and "currency" in data):
            return data
        currency = data.pop("currency")
        for row in chain([data["total"]], data["by_model"], *data["breakdowns"].values()):
            amounts = {} if row["cost"] is None else {currency: row["cost"]}
            row["cost"] = {"amounts": amounts, "unpriced": [""] if row.pop("lacks_prices") else []}
        return data

    @property
    def limit(self) -> int:
        return self.basis.cases + sum(extra.cases for extra in self.extras)

    @property
    def level(self) -> QuotaLevel:
        return level_of(self.total.cases, self.limit)

    def projection(self, today: date) -> int | None:
        """Use by the month's end, at the daily mean so far. Today counts as a whole day."""
        if today.replace(day=1) != self.month:
            return None
        return math.floor(self.total.cases * days_in(self.month) / today.day + 0.5)


class PricedUsage(NamedTuple):
    role: str
    model: str
    use: TokenUse
    cost: Cost
    is_agent: bool
    run_ids: set[int]


@dataclass
class Charge:
    """The cases and calls of the runs that share their labels, or else some calls that belong to no run."""

    labels: Labels
    runs: int = 0
    cases_by_day: Counter[date] = field(default_factory=Counter)
    spent: list[PricedUsage] = field(default_factory=list)


def daily(month: date, charges: Iterable[Charge]) -> list[int]:
    days = [0] * days_in(month)
    for day, cases in chain.from_iterable(charge.cases_by_day.items() for charge in charges):
        days[day.day - 1] += cases
    return days


def total(charges: list[Charge], name: StoredMessage | None = None) -> UsageTotal:
    spent = [item for charge in charges for item in charge.spent]
    return _sum_usage(spent, name, sum(it.runs for it in charges), sum(it.cases_by_day.total() for it in charges))


def breakdowns(charges: list[Charge]) -> dict[Dimension, list[UsageTotal]]:
    """Totals for each dimension, the most cases first. A group takes the name in its last charge."""
    found: dict[Dimension, list[UsageTotal]] = {}
    for dimension in get_args(Dimension):
        groups: defaultdict[str, list[Charge]] = defaultdict(list)
        for charge in charges:
            groups[charge.labels[dimension].key].append(charge)
        sums = [total(group, group[-1].labels[dimension].name) for group in groups.values()]
        found[dimension] = sorted(sums, key=lambda row: (-row.cases, -row.use.input_tokens))
    return found


def by_model(spent: Iterable[PricedUsage]) -> list[UsageTotal]:
    groups: defaultdict[tuple[str, str], list[PricedUsage]] = defaultdict(list)
    for item in spent:
        groups[item.role, item.model].append(item)
    rows = []
    for role, model in sorted(groups, key=lambda group: (list(CALL_ROLE_LABELS).index(group[0]), group[1])):
        name = stored("usage.role_model", "%(role)s · %(model)s", role=CALL_ROLE_LABELS[role], model=model)
        runs = {run for item in groups[role, model] for run in item.run_ids}
        rows.append(_sum_usage(groups[role, model], name, len(runs)))
    return rows


def _sum_usage(spent: list[PricedUsage], name: StoredMessage | None, runs: int, cases: int = 0) -> UsageTotal:
    use, cost = TokenUse.total([item.use for item in spent]), Cost.total(item.cost for item in spent)
    return UsageTotal(name=name, runs=runs, cases=cases, use=use, cost=cost)


class UsageChart:
    """Coordinates are percentages, so that the chart fits any width without being stretched."""

    def __init__(self, report: UsageReport, today: date) -> None:
        self.projection, count = report.projection(today), len(report.daily)
        self.top = max(report.limit, report.total.cases, self.projection or 0, 1)
        self.bar_width, self.limit_y = _percent(0.7 / count), self._height_of(report.limit)
        self.end_x, self.end_y = _percent((count - 0.5) / count), self._height_of(self.projection or 0)
        self.last_day = report.month.replace(day=count)
        days = [report.month.replace(day=number) for number in range(1, count + 1)]
        self.days = [
            {
                "day": day,
                "cases": cases,
                "so_far": so_far,
                "x": _percent((day.day - 0.5) / count),
                "y": self._height_of(so_far),
                "bar_x": _percent((day.day - 1 + 0.15) / count),
                "bar_y": self._height_of(cases),
                "bar_height": _percent(cases / self.top),
            }
            for day, cases, so_far in zip(days, report.daily, accumulate(report.daily), strict=True)
            if day <= today or cases
        ]
        self.lines = list(pairwise(self.days))

    def _height_of(self, cases: int) -> str:
        return _percent(1 - cases / self.top)


def _percent(share: float) -> str:
    return f"{share:.2%}"
