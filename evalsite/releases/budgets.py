"""A flow's budgets for its agent's cost and reply time, and the record of how a check measured up to one."""

from decimal import Decimal
from typing import Annotated, Literal

from pydantic import AfterValidator, Field, StringConstraints

from evalsite.core.frozen_models import FrozenModel, Real
from evalsite.core.stored_messages import StoredMessage, numeral, stored
from usage.costs import currency_code, stored_money

Limit = Annotated[Real, Field(gt=0, le=1_000_000, allow_inf_nan=False)]
Percent = Annotated[Real, Field(ge=0, le=1_000_000, allow_inf_nan=False)]
BudgetStatus = Literal["within_budget", "over_budget", "inconclusive", "not_applicable"]


class Budgets(FrozenModel):
    cost_per_conversation: Limit | None = None
    currency: Annotated[
        str, StringConstraints(strip_whitespace=True, min_length=1, max_length=10), AfterValidator(currency_code)
    ] = "USD"
    cost_rise_percent: Percent | None = None
    median_reply_seconds: Limit | None = None
    p95_reply_seconds: Limit | None = None
    reply_time_rise_percent: Percent | None = None

    @property
    def amounts(self) -> dict[str, float]:
        """Those that are set, by name."""
        return {name: amount for name in BUDGET_NAMES if (amount := getattr(self, name)) is not None}

    @property
    def listed(self) -> list[tuple[StoredMessage, StoredMessage]]:
        """Each one's name, and its amount with the unit."""

        def shown(name: str, amount: float) -> StoredMessage:
            if name == "cost_per_conversation":
                return stored_money(Decimal(str(amount)), self.currency)
            return signed_percent(amount) if name.endswith("percent") else in_seconds(amount)

        return [(BUDGET_NAMES[name], shown(name, amount)) for name, amount in self.amounts.items()]

    @property
    def limits_a_rise(self) -> bool:
        return self.cost_rise_percent is not None or self.reply_time_rise_percent is not None


BUDGET_NAMES = {
    "cost_per_conversation": stored("budget.cost", "Cost per conversation"),
    "cost_rise_percent": stored("budget.cost_rise", "Rise in cost"),
    "median_reply_seconds": stored("budget.median", "Median reply time"),
    "p95_reply_seconds": stored("budget.p95", "Time for 95 in 100 replies"),
    "reply_time_rise_percent": stored("budget.time_rise", "Rise in reply time"),
}


class BudgetResult(FrozenModel):
    # A field of `Budgets`.
    key: str
    status: BudgetStatus
    # In that field's unit. `measured` is None if it is unknown.
    budget: float
    measured: float | None = None
    reason: StoredMessage

    @property
    def name(self) -> StoredMessage:
        return BUDGET_NAMES[self.key]


def signed_percent(change: float) -> StoredMessage:
    sign = "−" if change < 0 else "+"
    return stored("budget.percent", "%(sign)s%(number)s%%", sign=sign, number=numeral(abs(change)))


def in_seconds(seconds: float) -> StoredMessage:
    return stored("budget.seconds", "%(number)s s", number=numeral(round(seconds, 3 if seconds < 1 else 2)))
