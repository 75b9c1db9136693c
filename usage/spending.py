"""Sums recorded model calls in SQL, and prices the sums."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from django.db.models import Count, QuerySet, Sum

from evalsite.llm.calls.models import PICODOLLAR, CallTotal, ModelCall
from usage.costs import UNKNOWN_COST, Cost, OwnPrice, Prices, cost_of
from usage.models import Price
from usage.tokens import TokenUse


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
    for row in rows.order_by().values(*{*by, "model", "is_listed", "is_counted"}).annotate(sum_calls=calls, **sums):
        use = TokenUse(**{name: row[f"sum_{name}"] for name in TokenUse.model_fields})
        listed = row["sum_list_picodollars"] * PICODOLLAR if row["is_listed"] else None
        cost = cost_of(row["model"], use, prices, listed) if row["is_counted"] else UNKNOWN_COST
        yield PricedSum(tuple(row[name] for name in by), use, cost)
