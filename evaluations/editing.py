"""Creating, changing and deleting evaluations and their simulations."""

from collections import defaultdict, deque
from collections.abc import Sequence

from django.db import transaction
from django.db.models import Max

from evaluations.models import Evaluation, Run, Simulation
from flows.models import Flow
from records.phrases import Refusal
from records.phrases import phrase as _
from records.text import name_key
from simulations.scenario import Scenario
from workspaces.access import Actor, Level, require
from workspaces.sharing import grant_to_creator


def lock(evaluation: Evaluation) -> None:
    """Until the transaction ends, nobody else starts, fills or deletes this evaluation."""
    if not Evaluation.objects.select_for_update(no_key=True).filter(pk=evaluation.pk).values_list("pk"):
        raise Refusal(_("This evaluation has been deleted."))


def check_room(evaluation: Evaluation, wanted: int) -> None:
    limit = evaluation.workspace.simulation_limit
    if wanted > limit:
        raise Refusal(
            _(
                "An evaluation holds up to %(limit)s simulations, and this would make %(wanted)s. "
                "Use another evaluation, or ask a workspace admin to raise the limit.",
                limit=limit,
                wanted=wanted,
            )
        )


@transaction.atomic
def create_evaluation(actor: Actor, flow: Flow, name: str, scenarios: Sequence[Scenario] = ()) -> Evaluation:
    require(actor, Level.EDIT, flow)
    evaluation = Evaluation.objects.create(flow=flow, name=name)
    grant_to_creator(actor, evaluation)
    replace_simulations(actor, evaluation, scenarios)
    return evaluation


def rename_evaluation(actor: Actor, evaluation: Evaluation, name: str) -> None:
    require(actor, Level.EDIT, evaluation)
    Evaluation(pk=evaluation.pk, flow_id=evaluation.flow_id, name=name).save(update_fields=["name", "name_hash"])


@transaction.atomic
def delete_evaluation(actor: Actor, evaluation: Evaluation) -> None:
    require(actor, Level.EDIT, evaluation)
    lock(evaluation)
    if evaluation.runs.filter(status=Run.Status.EVALUATING).exists():
        raise Refusal(_("This evaluation is running. Cancel the run or let it finish, then delete it."))
    evaluation.delete()


@transaction.atomic
def add_simulation(actor: Actor, evaluation: Evaluation, scenario: Scenario) -> Simulation:
    require(actor, Level.EDIT, evaluation)
    lock(evaluation)
    check_room(evaluation, evaluation.simulations.count() + 1)
    last = evaluation.simulations.aggregate(last=Max("position"))["last"] or 0
    return evaluation.simulations.create(scenario=scenario, position=last + 1)


def change_simulation(actor: Actor, simulation: Simulation, scenario: Scenario) -> None:
    require(actor, Level.EDIT, simulation)
    simulation.scenario = scenario
    simulation.save(update_fields=["scenario", "updated_at"])


def delete_simulation(actor: Actor, simulation: Simulation) -> None:
    require(actor, Level.EDIT, simulation)
    simulation.delete()


@transaction.atomic
def replace_simulations(actor: Actor, evaluation: Evaluation, scenarios: Sequence[Scenario]) -> None:
    """A simulation keeps its identity while its title or its content stays the same."""
    require(actor, Level.EDIT, evaluation)
    lock(evaluation)
    check_room(evaluation, len(scenarios))
    unclaimed = list(evaluation.simulations.all())
    claimed: dict[int, Simulation] = {}
    for identity in (_title_and_content, _title, Scenario.fingerprint):
        candidates: defaultdict[str, deque[Simulation]] = defaultdict(deque)
        for simulation in unclaimed:
            candidates[identity(simulation.scenario)].append(simulation)
        for position, scenario in enumerate(scenarios, 1):
            if position not in claimed and (matches := candidates[identity(scenario)]):
                claimed[position] = matches.popleft()
        unclaimed = [simulation for matches in candidates.values() for simulation in matches]
    evaluation.simulations.filter(pk__in=[simulation.pk for simulation in unclaimed]).delete()
    for position, scenario in enumerate(scenarios, 1):
        simulation = claimed.get(position) or Simulation(evaluation=evaluation)
        simulation.position, simulation.scenario = position, scenario
        simulation.save()


def _title(scenario: Scenario) -> str:
    return name_key(scenario.shown_title)


def _title_and_content(scenario: Scenario) -> str:
    return _title(scenario) + scenario.fingerprint()
