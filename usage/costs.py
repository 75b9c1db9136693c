"""Amounts of money that may be partly unknown or in several currencies, and pricing token counts."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from decimal import ROUND_HALF_UP, Decimal
from typing import Any

from evalsite.core.frozen_models import FrozenModel
from evalsite.core.stored_messages import NUMBER, StoredMessage, stored
from evalsite.core.translation import gettext as _
from evalsite.llm.calls.list_prices import LIST_CURRENCY, MILLION, PRACTICE_PRICES
from usage.tokens import TokenUse

SIGNIFICANT_DIGITS = 3


class Cost(FrozenModel):
    """A sum of model calls' costs. Currencies are never added to each other, and an unknown part is never 0."""

    # The known part, by currency.
    amounts: dict[str, Decimal] = {}
    # The models that have no price. An empty name stands for those that an old report did not list.
    unpriced: tuple[str, ...] = ()
    # Some calls came without token counts.
    lacks_tokens: bool = False
    # It uses the demo's prices.
    is_made_up: bool = False

    @classmethod
    def total(cls, costs: Iterable["Cost"]) -> "Cost":
        parts, amounts = list(costs), defaultdict[str, Decimal](Decimal)
        for currency, amount in (item for part in parts for item in part.amounts.items()):
            amounts[currency] += amount
        return cls(
            amounts=dict(sorted(amounts.items())),
            unpriced=tuple(sorted({model for part in parts for model in part.unpriced})),
            lacks_tokens=any(part.lacks_tokens for part in parts),
            is_made_up=any(part.is_made_up for part in parts),
        )

    def __add__(self, other: "Cost") -> "Cost":
        return self.total((self, other))

    def __mul__(self, times: int) -> "Cost":
        return self.changed(amounts={currency: amount * times for currency, amount in self.amounts.items()})

    def __truediv__(self, count: int) -> "Cost":
        return self.changed(amounts={currency: amount / count for currency, amount in self.amounts.items()})

    @property
    def is_complete(self) -> bool:
        return not (self.unpriced or self.lacks_tokens)

    @property
    def amount(self) -> Decimal | None:
        """The whole cost as one number. None if part is unknown, or if it has several currencies."""
        return sum(self.amounts.values(), Decimal()) if self.is_complete and len(self.amounts) <= 1 else None

    @property
    def currency(self) -> str:
        """Empty unless there is exactly one."""
        return next(iter(self.amounts)) if len(self.amounts) == 1 else ""

    def ratio_to(self, other: "Cost") -> float | None:
        """How many times the other cost this is. None unless both are known, in one currency, and that is not 0."""
        if self.amount is None or not other.amount or self.currency not in (other.currency, ""):
            return None
        return float(self.amount / other.amount)

    def __str__(self) -> str:
        known = " + ".join(money(amount, currency) for currency, amount in self.amounts.items())
        if self.is_complete:
            return known or "0"
        return _("at least %(amount)s") % {"amount": known} if known else _("unknown")

    @property
    def note(self) -> str:
        """What a reader must know about the figure, or nothing."""
        names = ", ".join(filter(None, self.unpriced))
        unpriced = (
            _("No price is known for %(models)s.") % {"models": names} if names else _("Some models have no price.")
        )
        notes = [
            unpriced if self.unpriced else "",
            _("Some token counts were not reported.") if self.lacks_tokens else "",
            _("The practice models' prices are made up.") if self.is_made_up else "",
        ]
        return " ".join(filter(None, notes))

    def as_json(self) -> dict[str, Any]:
        return {
            "amount": None if self.amount is None else float(self.amount),
            "currency": self.currency or None,
            "known": {currency: float(amount) for currency, amount in self.amounts.items()},
            "unpriced_models": list(self.unpriced),
        }


UNKNOWN_COST = Cost(lacks_tokens=True)


def rounded(amount: Decimal) -> Decimal:
    """To cents, or to three significant digits where that is finer, so that a small cost never reads as 0."""
    fine = amount.quantize(Decimal(1).scaleb(min(amount.adjusted() - SIGNIFICANT_DIGITS + 1, -2)), ROUND_HALF_UP)
    cents = fine.quantize(Decimal("0.01"))
    return cents if cents == fine else fine.normalize()


def money(amount: Decimal, currency: str) -> str:
    return str(stored_money(amount, currency))


def stored_money(amount: Decimal, currency: str) -> StoredMessage:
    number = StoredMessage(template=NUMBER, values={"number": f"{rounded(amount):f}"})
    return stored("cost.money", "%(currency)s %(amount)s", currency=currency, amount=number)


def currency_code(typed: str) -> str:
    """A currency as it is compared. A bare "$" stays apart from US dollars, since it is also the sign of pesos."""
    code = typed.strip().upper()
    return {"US$": LIST_CURRENCY, "R$": "BRL", "€": "EUR", "£": "GBP"}.get(code, code)


@dataclass(frozen=True)
class OwnPrice:
    """An admin's prices for a million tokens of one model."""

    input: Decimal
    output: Decimal
    currency: str
    # None charges cached input as any other.
    cached_input: Decimal | None = None

    @property
    def is_free(self) -> bool:
        return not (self.input or self.output or self.cached_input)


Prices = Mapping[str, OwnPrice]


def cost_of(model: str, use: TokenUse, prices: Prices, listed: Decimal | None = None) -> Cost:
    """The cost at the workspace's own price if it has one, or else the `listed` cost of these calls."""
    if (own := prices.get(model)) and own.is_free:
        # Nothing is the same in every currency.
        return Cost()
    if own:
        cached = own.input if own.cached_input is None else own.cached_input
        sent = (use.input_tokens - use.cached_tokens) * own.input + use.cached_tokens * cached
        return Cost(amounts={currency_code(own.currency): (sent + use.output_tokens * own.output) / MILLION})
    if listed is None:
        return Cost(unpriced=(model,))
    return Cost(amounts={LIST_CURRENCY: listed}, is_made_up=model in PRACTICE_PRICES)
