"""Sums recorded model calls in SQL, and prices the sums."""

from collections.abc import Iterator, Mapping
from datetime import date
from typing import Any, NamedTuple

from django.db.models import Count, QuerySet, Sum

from evalsite.llm.calls.models import PICODOLLAR, CallTotal, ModelCall
from usage.costs import UNKNOWN_COST, Cost, OwnPrice, Prices, cost_of
from usage.models import LedgerEntry, Price
from usage.months import month_after
from usage.tokens import TokenUse

COUNTS = ("calls", *CallTotal.SUMS)


class PricedSum(NamedTuple):
    # The values of the columns that were grouped by.
    key: tuple[Any, ...]
    use: TokenUse
    cost: Cost


def prices_of(workspace_id: int) -> Prices:
    rows = Price.objects.filter(workspace=workspace_id)
    return {row.model: OwnPrice(row.input, row.output, row.currency, row.cached_input) for row in rows}


def priced_sums(rows: QuerySet[ModelCall] | QuerySet[CallTotal], prices: Prices, *by: str) -> Iterator[PricedSum]:
    """Groups the rows by these columns. A key comes once for each model, and for each way that it is priced."""
    calls = Sum("calls") if rows.model is CallTotal else Count("*")
    sums = {f"sum_{name}": Sum(name) for name in CallTotal.SUMS}
    for row in (
        rows.order_by().values(*{*by, "model", "has_list_price", "is_counted"}).annotate(sum_calls=calls, **sums)
    ):
        counts = {name: row[f"sum_{name}"] for name in COUNTS}
        use, cost = priced(
            row["model"], counts, prices, has_list_price=row["has_list_price"], is_counted=row["is_counted"]
        )
        yield PricedSum(tuple(row[name] for name in by), use, cost)


def priced(
    model: str, counts: Mapping[str, int], prices: Prices, *, has_list_price: bool, is_counted: bool
) -> tuple[TokenUse, Cost]:
    """Prices the `COUNTS` of calls that have these flags."""
    use = TokenUse(**{name: counts[name] for name in TokenUse.model_fields})
    if not (is_counted or (model in prices and prices[model].is_free)):
        return use, UNKNOWN_COST
    return use, cost_of(model, use, prices, counts["list_picodollars"] * PICODOLLAR if has_list_price else None)


def totals_in(workspace_id: int, month: date) -> QuerySet[CallTotal]:
    return CallTotal.objects.filter(workspace=workspace_id, day__gte=month, day__lt=month_after(month))


def spent_in(workspace_id: int, month: date) -> Cost:
    """What the workspace has spent in the month. An external agent pays for its own calls."""
    prices = prices_of(workspace_id)
    recorded = priced_sums(totals_in(workspace_id, month).filter(is_external=False), prices)
    entries = LedgerEntry.objects.filter(month__workspace=workspace_id, month__first_day=month).exclude(spent=[])
    older = (cost_of(it.model, it.use, prices) for spent in entries.values_list("spent", flat=True) for it in spent)
    return Cost.total([*(it.cost for it in recorded), *older])
