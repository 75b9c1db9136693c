"""Estimates what some cases will cost, from the tokens that an earlier run used and today's prices."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from django.db.models import Count, Exists, OuterRef
from django.utils import timezone

from evalsite.flows.models import Flow
from evalsite.llm.calls.list_prices import list_cost
from evalsite.llm.calls.models import CallTotal
from evalsite.llm.calls.tokens import CallTokens
from evalsite.llm.config import Role
from evalsite.llm.providers.model_roles import provider_address
from evaluations.costs import agent_figures
from evaluations.models import Case, Evaluation, Run, RunSettings
from usage.costs import UNKNOWN_COST, Cost, Prices, cost_of
from usage.spending import PricedSum, priced_sums, prices_of
from usage.tokens import TokenUse

RECENT_RUNS = 30


@dataclass(frozen=True)
class LikelyCost:
    agent: Cost = UNKNOWN_COST
    testing: Cost = UNKNOWN_COST
    # None if the flow has played nothing yet, which leaves both unknown.
    based_on: Run | None = None

    @property
    def total(self) -> Cost:
        return self.agent + self.testing


def likely_cost(evaluation: Evaluation, cases: int, planned: RunSettings | None = None) -> LikelyCost:
    """The cost on the models and providers of `planned`, or else on those of the earlier run.

    It assumes that another model uses as many tokens.
    """
    return likely_costs(evaluation.flow, [(evaluation, cases, planned)])[0]


def likely_costs(flow: Flow, plans: Sequence[tuple[Evaluation, int, RunSettings | None]]) -> list[LikelyCost]:
    """`likely_cost` for several of a flow's evaluations, with the same number of queries as for one."""
    runs = _latest_played(flow, [(evaluation.pk, it.agent_model if it else "") for evaluation, _cases, it in plans])
    ids, prices, sums = {run.pk for run in runs if run}, prices_of(flow.workspace_id), defaultdict(list)
    played = Case.objects.filter(run__in=ids).exclude(ending__in=Case.CUT_SHORT).order_by()
    sizes = dict(played.values_list("run").annotate(Count("pk")))
    for it in priced_sums(CallTotal.objects.filter(run_id__in=ids), prices, "run_id", "role"):
        sums[it.key[0]].append(it)
    return [
        _from_run(run, sums[run.pk], sizes[run.pk], cases, planned or run.settings, prices) if run else LikelyCost()
        for run, (_evaluation, cases, planned) in zip(runs, plans, strict=True)
    ]


def _from_run(
    run: Run, sums: list[PricedSum], played: int, cases: int, planned: RunSettings, prices: Prices
) -> LikelyCost:
    def of_role(role: Role) -> Cost:
        if not planned.model_for(role):
            return Cost()
        found = [it for it in sums if it.key[1] == role]
        if not found or any(it.cost.lacks_tokens for it in found):
            return UNKNOWN_COST
        return _repriced(TokenUse.total([it.use for it in found]), planned, role, prices) * cases / played

    is_external = planned.is_external
    agent = agent_figures(run).cost_per_conversation * cases if is_external else of_role("agent")
    return LikelyCost(agent, of_role("customer") + of_role("judge"), run)


def _latest_played(flow: Flow, wanted: Sequence[tuple[int, str]]) -> list[Run | None]:
    """For each evaluation's id and agent model: its newest completed run that played its own cases, or else the flow's.

    A recent one on this model comes first. An experiment's runs come last, since their models may be very different.
    """
    played = Case.objects.filter(run=OuterRef("pk"), play_id__isnull=False).exclude(ending__in=Case.CUT_SHORT)
    # With `parent=None`, SQLite would search by that column's index, which holds nearly every run.
    runs = Run.objects.exclude(parent__isnull=False).exclude(purpose=Run.Purpose.MONITOR)
    runs = runs.filter(Exists(played), status=Run.Status.COMPLETED)
    recent, own = defaultdict(list), runs.filter(evaluation__in=[evaluation for evaluation, _model in wanted])
    for run in own.values_list("pk", "evaluation", "settings", "group", named=True):
        recent[run.evaluation].append(run)
    chosen = [
        min(
            recent[evaluation][:RECENT_RUNS],
            key=lambda run: (run.settings.agent_model != model, bool(run.group)),
            default=None,
        )
        for evaluation, model in wanted
    ]
    found = Run.objects.in_bulk([run.pk for run in chosen if run])
    # The flow's newest is no older than these, which spares looking into each of its runs.
    of_flow = None if all(chosen) else runs.filter(evaluation__flow=flow, pk__gte=max(found, default=0)).first()
    return [found.get(run.pk) if run else of_flow for run in chosen]


def _repriced(use: TokenUse, planned: RunSettings, role: Role, prices: Prices) -> Cost:
    # List prices have tiers by the length of a prompt, so they are looked up for the mean call.
    counts = (use.input_tokens, use.output_tokens, use.cached_tokens)
    sent, written, cached = (round(count / use.calls) for count in counts)
    mean, model = CallTokens(input=sent, output=written, cached=cached), planned.model_for(role)
    listed = list_cost(provider_address(planned.providers.get(role)), model, mean, timezone.now())
    return cost_of(model, use, prices, None if listed is None else listed * use.calls)
