"""Measures a release check's runs against the flow's budgets."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from statistics import fmean

from evalsite.core.stored_messages import StoredMessage, stored, with_detail
from evalsite.releases import budget_statistics as tests
from evalsite.releases.budgets import BudgetResult, Budgets, BudgetStatus, in_seconds, signed_percent
from evaluations.costs import AgentFigures, agent_figures_by
from evaluations.models import Run
from usage.costs import Cost, stored_money

TOO_CLOSE = stored("budget.too_close", "That is too close to call. Check again with more trials.")
NO_REPLY_TIMES = stored("budget.no_times", "No reply was timed.")
NO_PAIRS = stored("budget.no_pairs", "The baseline has no measured run of these simulations to compare with.")
NOTHING_TO_RISE_FROM = stored("budget.no_baseline", "No other snapshot is the baseline, so nothing can have risen.")


@dataclass(frozen=True)
class Measurements:
    total: AgentFigures
    # The same trial of the same simulation, with the published snapshot and with the new one.
    # None if no other snapshot is published.
    pairs: list[tuple[AgentFigures, AgentFigures]] | None

    @classmethod
    def of(cls, runs: Sequence[tuple[Run | None, Run]], *, has_baseline: bool) -> "Measurements":
        """Takes each evaluation's old and new run."""
        sides = [(_by_trial(old) if old else {}, _by_trial(new)) for old, new in runs]
        pairs = [(old[key], figures) for old, new in sides for key, figures in new.items() if key in old]
        total = AgentFigures.total(figures for _old, new in sides for figures in new.values())
        return cls(total, pairs if has_baseline else None)


def _by_trial(run: Run) -> dict[object, AgentFigures]:
    figures = agent_figures_by("pk", run)
    trials = run.cases.values_list("pk", "simulation_key", "scenario_hash", "repeat")
    return {tuple(trial): figures[pk] for pk, *trial in trials}


def budget_results(budgets: Budgets, measured: Measurements) -> list[BudgetResult]:
    judges = {
        "cost_per_conversation": partial(_cost_limit, currency=budgets.currency),
        "cost_rise_percent": _cost_rise,
        "median_reply_seconds": partial(_time_limit, measured_ms=measured.total.median_ms, allowed_share=0.5),
        "p95_reply_seconds": partial(_time_limit, measured_ms=measured.total.p95_ms, allowed_share=0.05),
        "reply_time_rise_percent": _time_rise,
    }
    results = []
    for key, budget in budgets.amounts.items():
        status, figure, reason = judges[key](measured, budget)  # type: ignore[operator]
        results.append(BudgetResult(key=key, status=status, budget=budget, measured=figure, reason=reason))
    return results


Finding = tuple[BudgetStatus, float | None, StoredMessage]


def _cost_limit(measured: Measurements, budget: float, currency: str) -> Finding:
    cost, limit = measured.total.cost_per_conversation, Decimal(str(budget))
    if cost.amount is None or cost.currency not in (currency, ""):
        return "inconclusive", None, _why_unknown(cost)
    reason = _against(stored_money(cost.amount, currency), stored_money(limit, currency))
    return "within_budget" if cost.amount <= limit else "over_budget", float(cost.amount), reason


def _cost_rise(measured: Measurements, budget: float) -> Finding:
    pairs = [(old.cost, new.cost) for old, new in measured.pairs or () if old.conversations and new.conversations]
    before, now = (Cost.total(pair[side] for pair in pairs) for side in (0, 1))
    if (both := before + now if pairs else measured.total.cost_per_conversation).amount is None:
        return "inconclusive", None, _why_unknown(both)
    if not pairs:
        return _without_pairs(measured)
    was, amount = before.amount or Decimal(), now.amount or Decimal()
    rise = float(100 * (amount / was - 1)) if was else None
    old_mean, new_mean = (stored_money(it / len(pairs), both.currency) for it in (was, amount))
    reason = _against(_movement(old_mean, new_mean, rise), signed_percent(budget))
    if 100 * amount <= was * (100 + Decimal(str(budget))):
        return "within_budget", rise, reason
    if not was or tests.has_cost_risen(
        [(float(old.amount or 0), float(new.amount or 0)) for old, new in pairs], budget
    ):
        return "over_budget", rise, reason
    return "inconclusive", rise, with_detail(reason, TOO_CLOSE)


def _time_limit(measured: Measurements, budget: float, measured_ms: int | None, allowed_share: float) -> Finding:
    if measured_ms is None:
        return "inconclusive", None, NO_REPLY_TIMES
    times, needed = measured.total.reply_times, tests.replies_needed(allowed_share)
    status = tests.share_status(times, budget * 1000, allowed_share)
    reason = _against(in_seconds(measured_ms / 1000), in_seconds(budget))
    if status == "inconclusive":
        too_few = stored(
            "budget.too_few",
            "Replies timed: %(count)s. It takes at least %(needed)s to tell, so check again with more trials.",
            count=len(times),
            needed=needed,
        )
        reason = with_detail(reason, too_few if len(times) < needed else TOO_CLOSE)
    return status, measured_ms / 1000, reason


def _time_rise(measured: Measurements, budget: float) -> Finding:
    timed = [(old.reply_times, new.reply_times) for old, new in measured.pairs or ()]
    if not (pairs := [(fmean(old), fmean(new)) for old, new in timed if old and new]):
        return _without_pairs(measured)
    before, now = (tests.time_ratio([(1, pair[side]) for pair in pairs]) / 1000 for side in (0, 1))
    status, rise = tests.time_rise_status(pairs, budget), 100 * (now / before - 1)
    reason = _against(_movement(in_seconds(before), in_seconds(now), rise), signed_percent(budget))
    if status == "within_budget" and rise > budget:
        least = in_seconds(tests.SMALLEST_RISE_MS / 1000)
        reason = with_detail(reason, stored("budget.small_rise", "A rise of under %(time)s never counts.", time=least))
    return status, rise, with_detail(reason, TOO_CLOSE) if status == "inconclusive" else reason


def _without_pairs(measured: Measurements) -> Finding:
    return (
        ("not_applicable", None, NOTHING_TO_RISE_FROM) if measured.pairs is None else ("inconclusive", None, NO_PAIRS)
    )


def _why_unknown(cost: Cost) -> StoredMessage:
    if cost.unpriced:
        return stored(
            "budget.unpriced",
            "No price is known for %(models)s. An admin can enter one under Settings → Usage → Prices. "
            "Then check again.",
            models=", ".join(filter(None, cost.unpriced)) or "?",
        )
    if cost.lacks_tokens:
        return stored("budget.no_tokens", "The agent's tokens were not reported for every conversation.")
    return stored(
        "budget.other_currency",
        "The budget and the prices are not all in one currency. The prices are in %(currencies)s.",
        currencies=", ".join(cost.amounts),
    )


def _against(figure: StoredMessage, budget: StoredMessage) -> StoredMessage:
    return stored("budget.against", "%(figure)s, against a budget of %(budget)s.", figure=figure, budget=budget)


def _movement(before: StoredMessage, after: StoredMessage, rise: float | None) -> StoredMessage:
    moved = stored("change.before_after", "%(before)s → %(after)s", before=before, after=after)
    if rise is None:
        return moved
    return stored("budget.moved", "%(moved)s (%(change)s)", moved=moved, change=signed_percent(round(rise, 1)))


def budget_headline(results: Sequence[BudgetResult]) -> StoredMessage | None:
    """None if no budget stands in the way."""
    statuses = {result.status for result in results}
    if "over_budget" in statuses:
        return stored("budget.over", "The agent is over budget.")
    return stored("budget.unknown", "A budget could not be checked.") if "inconclusive" in statuses else None
