"""Estimates what some cases will cost, from the tokens that an earlier run used and today's prices."""

from dataclasses import dataclass

from django.db.models import Exists, OuterRef
from django.utils import timezone

from evalsite.llm.calls.list_prices import list_cost
from evalsite.llm.calls.models import CallTotal
from evalsite.llm.calls.tokens import CallTokens
from evalsite.llm.config import Role
from evalsite.llm.providers.model_roles import provider_address
from evaluations.costs import agent_figures
from evaluations.models import Case, Evaluation, Run, RunSettings
from usage.costs import UNKNOWN_COST, Cost, Prices, cost_of
from usage.spending import priced_sums, prices_of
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
    if (run := _latest_played(evaluation, planned.agent_model if planned else "")) is None:
        return LikelyCost()
    planned, prices = planned or run.settings, prices_of(evaluation.flow.workspace_id)
    played = run.cases.exclude(ending__in=Case.CUT_SHORT).count()
    sums = list(priced_sums(CallTotal.objects.filter(run_id=run.pk), prices, "role"))

    def of_role(role: Role) -> Cost:
        if not planned.model_for(role):
            return Cost()
        found = [it for it in sums if it.key == (role,)]
        if not found or any(it.cost.lacks_tokens for it in found):
            return UNKNOWN_COST
        return _repriced(TokenUse.total([it.use for it in found]), planned, role, prices) * cases / played

    is_external = planned.is_external
    agent = agent_figures(run).cost_per_conversation * cases if is_external else of_role("agent")
    return LikelyCost(agent, of_role("customer") + of_role("judge"), run)


def _latest_played(evaluation: Evaluation, agent_model: str) -> Run | None:
    """The evaluation's newest completed run that played its own cases, or else the flow's.

    A recent one on this model comes first. An experiment's runs come last, since their models may be very different.
    """
    played = Case.objects.filter(run=OuterRef("pk"), play_id__isnull=False).exclude(ending__in=Case.CUT_SHORT)
    runs = Run.objects.filter(Exists(played), status=Run.Status.COMPLETED, parent=None)
    recent = runs.filter(evaluation=evaluation)[:RECENT_RUNS] or runs.filter(evaluation__flow=evaluation.flow_id)[:1]
    return min(recent, key=lambda run: (run.settings.agent_model != agent_model, bool(run.group)), default=None)


def _repriced(use: TokenUse, planned: RunSettings, role: Role, prices: Prices) -> Cost:
    # List prices have tiers by the length of a prompt, so they are looked up for the mean call.
    counts = (use.input_tokens, use.output_tokens, use.cached_tokens)
    sent, written, cached = (round(count / use.calls) for count in counts)
    mean, model = CallTokens(input=sent, output=written, cached=cached), planned.model_for(role)
    listed = list_cost(provider_address(planned.providers.get(role)), model, mean, timezone.now())
    return cost_of(model, use, prices, None if listed is None else listed * use.calls)
