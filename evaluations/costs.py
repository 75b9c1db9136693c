"""What a run cost, and what its agent cost and how fast it replied, overall and for each simulation."""

import math
import statistics
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any
from uuid import UUID

from django.db.models import BooleanField, Exists, ExpressionWrapper, OuterRef, Q, QuerySet

from evalsite.llm.calls.models import CallTotal, ModelCall
from evaluations.models import Case, Run
from usage.costs import UNKNOWN_COST, Cost, Prices, cost_of
from usage.models import LedgerEntry
from usage.spending import priced_sums, prices_of
from usage.tokens import TokenUse

# A simulated conversation that was played to its end.
IS_PLAYED = Q(scenario__isnull=False) & ~Q(ending__in=Case.CUT_SHORT)


@dataclass(frozen=True)
class AgentFigures:
    """The agent's side of some cases. Cost and tokens are those of the conversations that were played to their end."""

    conversations: int = 0
    use: TokenUse = field(default_factory=TokenUse)
    cost: Cost = field(default_factory=Cost)
    # One for each turn, in milliseconds, without waits for a rate limit.
    reply_times: list[int] = field(default_factory=list)

    @classmethod
    def total(cls, parts: Iterable["AgentFigures"]) -> "AgentFigures":
        parts = list(parts)
        return cls(
            sum(part.conversations for part in parts),
            TokenUse.total([part.use for part in parts]),
            Cost.total(part.cost for part in parts),
            [time for part in parts for time in part.reply_times],
        )

    @property
    def cost_per_conversation(self) -> Cost:
        return self.cost / self.conversations if self.conversations else UNKNOWN_COST

    @property
    def tokens_per_conversation(self) -> float | None:
        """Input and output together. None unless all were counted."""
        is_known = self.conversations and not self.cost.lacks_tokens
        return (self.use.input_tokens + self.use.output_tokens) / self.conversations if is_known else None

    @cached_property
    def median_ms(self) -> int | None:
        return round(statistics.median(self.reply_times)) if self.reply_times else None

    @cached_property
    def p95_ms(self) -> int | None:
        """The shortest time that 95% of the replies did not exceed."""
        return sorted(self.reply_times)[math.ceil(len(self.reply_times) * 95 / 100) - 1] if self.reply_times else None

    def as_json(self) -> dict[str, Any]:
        return {
            "conversations": self.conversations,
            "cost_per_conversation": self.cost_per_conversation.as_json(),
            "tokens_per_conversation": self.tokens_per_conversation,
            "latency_p50_ms": self.median_ms,
            "latency_p95_ms": self.p95_ms,
        }


@dataclass(frozen=True)
class RunCost:
    """The calls that the run itself made. What a retry or a regrade copied was paid for by the run before."""

    # Includes an external agent's own calls.
    agent: Cost
    # The simulated customer, the judge and the scenario writer.
    testing: Cost
    # What the usage report counts: both, without an external agent's.
    spent: Cost

    @property
    def total(self) -> Cost:
        return self.agent + self.testing


def run_cost(run: Run) -> RunCost:
    prices = prices_of(run.evaluation.flow.workspace_id)
    sums = priced_sums(CallTotal.objects.filter(run_id=run.pk), prices, "is_agent", "is_external")
    parts = [(*it.key, it.cost) for it in sums]
    for spent in LedgerEntry.objects.filter(run_id=run.pk).values_list("spent", flat=True):
        parts += [(it.role == "agent", False, cost_of(it.model, it.use, prices)) for it in spent]
    agent = Cost.total(cost for is_agent, _is_external, cost in parts if is_agent)
    return RunCost(
        agent=UNKNOWN_COST if run.settings.is_external and not any(is_agent for is_agent, *_rest in parts) else agent,
        testing=Cost.total(cost for is_agent, _is_external, cost in parts if not is_agent),
        spent=Cost.total(cost for _is_agent, is_external, cost in parts if not is_external),
    )


def agent_figures(run: Run, cases: QuerySet[Case] | None = None) -> AgentFigures:
    """The figures of the run's cases, or of those given, which may be of other runs of the same agent."""
    cases, prices = run.cases.all() if cases is None else cases, prices_of(run.evaluation.flow.workspace_id)
    played = _played(cases)
    calls = ModelCall.objects.filter(play_id__in=played.exclude(play_id=None).values("play_id"))
    parts = [AgentFigures(0, it.use, it.cost) for it in priced_sums(calls, prices)]
    parts += [figures for _key, figures in _unrecorded(run, played, prices, "pk")]
    times = [time for times in cases.order_by().values_list("reply_times", flat=True) for time in times or ()]
    return AgentFigures.total([*parts, AgentFigures(played.count(), reply_times=times)])


def agent_figures_by_simulation(run: Run, cases: QuerySet[Case] | None = None) -> dict[UUID, AgentFigures]:
    """As `agent_figures`, by `simulation_key`."""
    return agent_figures_by("simulation_key", run, cases)


def agent_figures_by(column: str, run: Run, cases: QuerySet[Case] | None = None) -> dict[Any, AgentFigures]:
    cases, prices = run.cases.all() if cases is None else cases, prices_of(run.evaluation.flow.workspace_id)
    parts, keys, played = defaultdict[Any, list[AgentFigures]](list), dict[UUID | None, Any](), _played(cases)
    is_played = ExpressionWrapper(IS_PLAYED, BooleanField())
    for key, play_id, count, times in cases.values_list(column, "play_id", is_played, "reply_times"):
        parts[key].append(AgentFigures(int(count), reply_times=times or []))
        keys[play_id] = key
    calls = ModelCall.objects.filter(play_id__in=played.exclude(play_id=None).values("play_id"))
    for it in priced_sums(calls, prices, "play_id"):
        # A case may have ended between the two queries.
        if it.key[0] in keys:
            parts[keys[it.key[0]]].append(AgentFigures(0, it.use, it.cost))
    for key, figures in _unrecorded(run, played, prices, column):
        parts[key].append(figures)
    return {key: AgentFigures.total(found) for key, found in parts.items()}


def _played(cases: QuerySet[Case]) -> QuerySet[Case]:
    return cases.order_by().filter(IS_PLAYED)


def _unrecorded(run: Run, played: QuerySet[Case], prices: Prices, column: str) -> Iterator[tuple[Any, AgentFigures]]:
    """Conversations without calls: of an external agent that reports no tokens, or from before calls were recorded."""
    has_calls = Exists(ModelCall.objects.filter(play_id=OuterRef("play_id")))
    for key, tokens in played.filter(~has_calls).values_list(column, "tokens"):
        use = tokens.get("agent")
        cost = cost_of(run.settings.agent_model, use, prices) if use and use.input_tokens else UNKNOWN_COST
        yield key, AgentFigures(0, use or TokenUse(), cost)
