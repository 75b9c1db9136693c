"""What a test of the tests would play and cost, going by each simulation's latest run."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property

from django.db.models import prefetch_related_objects
from django.utils.translation import gettext as _

from evalsite.authoring.latest_runs import latest_runs, stored_simulations
from evalsite.core.errors import UserError
from evalsite.flows.models import Flow, Snapshot
from evalsite.llm.providers.model_roles import model_roles_of
from evalsite.mutation_tests.models import BrokenVariant
from evalsite.mutation_tests.mutations import TEXT_FIELDS, Section
from evalsite.mutation_tests.plan import Plan, SimulationUse, plan_variants
from evaluations.likely_cost import likely_costs
from evaluations.models import Evaluation, Simulation
from evaluations.run_settings import settings_for
from simulations.scenario import Scenario
from usage.costs import Cost

ALL_SECTIONS = list(TEXT_FIELDS)
TESTS_REMEMBERED = 20


@dataclass(frozen=True)
class Forecast:
    flow: Flow
    plan: Plan
    simulations: list[Simulation]
    # How many of them have never run, so that it is not known which parts they use.
    never_run: int

    @cached_property
    def cost(self) -> Cost:
        """Each evaluation is taken to have a share of the cases that is its share of the simulations."""
        scenarios: dict[Evaluation, list[Scenario]] = {}
        for simulation in self.simulations:
            scenarios.setdefault(simulation.evaluation, []).append(simulation.scenario)
        draft, roles = Snapshot(flow=self.flow, config=self.flow.draft.config), model_roles_of(self.flow.workspace_id)
        prefetch_related_objects(list(scenarios), "scorecard")
        cases = self.plan.cases
        plans = [
            (evaluation, cases * len(own), settings_for(draft, own, evaluation.scorecard_snapshot(), roles=roles))
            for evaluation, own in scenarios.items()
        ]
        return Cost.total(it.total for it in likely_costs(self.flow, plans)) / len(self.simulations)


def forecast_of(flow: Flow, sections: Sequence[Section], evaluations: Collection[Evaluation] = ()) -> Forecast:
    """No `evaluations` means all. Raises UserError if there is nothing to break, or nothing to test."""
    config = flow.draft.config
    if config.external:
        raise UserError(
            _(
                "This agent runs outside Evalsite, which cannot change its prompt or its articles, and so cannot "
                "break it on purpose. To test your tests, deploy a copy with a mistake in it, add that as another "
                "endpoint, and run your evaluations there."
            )
        )
    if not (simulations := [it for it in stored_simulations(flow) if not evaluations or it.evaluation in evaluations]):
        raise UserError(_("There are no stored simulations to run. Add some to an evaluation first."))
    latest = latest_runs(flow, simulations)
    uses = [SimulationUse(it.key, it.scenario, latest[it.pk].used if it.pk in latest else ()) for it in simulations]
    plan = plan_variants(config, sections, uses, times_tested(flow))
    if not plan.variants:
        raise UserError(_("There is nothing to break. The draft needs a procedure, a guidance item or an article."))
    return Forecast(flow, plan, simulations, len(simulations) - len(latest))


def times_tested(flow: Flow) -> Counter[tuple[str, str]]:
    """How many of the latest tests decided on each part, by its section and name."""
    tests = list(flow.mutation_tests.values_list("pk", flat=True)[:TESTS_REMEMBERED])
    decided = BrokenVariant.objects.filter(test__in=tests).exclude(outcome="").values_list("mutation", flat=True)
    return Counter((it.section, it.name) for it in decided if it.number is None)
