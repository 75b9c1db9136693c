"""Creates, changes and deletes evaluations, their stored simulations and their folders."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields

from django.db import transaction
from django.db.models import Max, Q, QuerySet
from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import stored
from evalsite.core.text import name_key, one_line, storable
from evalsite.core.validation_errors import UserErrorAt
from evalsite.flows.models import Flow
from evalsite.inbox.sampling import Sampling
from evalsite.jobs.deletions import deleting, hide_and_purge
from evalsite.workspaces.access import Actor, Level, accessible, has_access, require_access
from evalsite.workspaces.audit import audit_deletion
from evalsite.workspaces.models import Workspace
from evaluations.models import Evaluation, Run, Simulation
from evaluations.models.case_queries import text_sort_key
from evaluations.models.evaluations import MAX_FOLDER
from scorecards.evaluation_criteria import EvaluationCriteria
from scorecards.models import Scorecard
from simulations.generation.spec import GenerationSpec
from simulations.personas import Persona
from simulations.scenario import Scenario

# How a new scenario is matched with an existing simulation, from the surest way to the least sure.
IDENTITIES: list[Callable[[Scenario], str]] = [
    lambda scenario: name_key(scenario.display_title) + scenario.content_hash(),
    lambda scenario: name_key(scenario.display_title),
    Scenario.content_hash,
]


def lock_evaluation(evaluation: Evaluation) -> Evaluation:
    """Lock the evaluation until the transaction ends, and return it freshly read."""
    row = Evaluation.with_hidden.filter(pk=evaluation.pk)
    # Only a second query sees a deletion that was committed while the first waited for the lock.
    if row.select_for_update(no_key=True).exists() and (current := row.first()):
        return current
    raise UserError(stored("evaluation.deleted", "This evaluation has been deleted."))


def hidden_evaluation(
    flow: Flow, hidden_for: Evaluation.HiddenFor, name: str, source: str = Evaluation.Source.STORED
) -> Evaluation:
    """Lock and return the flow's hidden evaluation of this name, creating it if need be. The caller locks the draft."""
    wanted = Evaluation(flow=flow, hidden_for=hidden_for, name=name, source=source)
    if existing := Evaluation.with_hidden.filter(flow=flow, name_hash=wanted.hash_of_name()).first():
        return lock_evaluation(existing)
    wanted.save()
    return wanted


def folders_in(evaluations: QuerySet[Evaluation]) -> list[str]:
    """The folders of these evaluations, in alphabetical order. A folder is only a name that they share."""
    names = evaluations.exclude(folder="").order_by().values_list("folder", flat=True).distinct()
    return sorted(names, key=text_sort_key)


def clean_folder_name(name: str, flow: Flow, besides: str = "") -> str:
    """Validate a folder's name. If the flow has that folder in another letter case, return its spelling."""
    name = one_line(storable(name))
    if len(name) > MAX_FOLDER:
        raise UserErrorAt(["folder"], _("A folder's name has at most %(limit)s characters.") % {"limit": MAX_FOLDER})
    others = folders_in(flow.evaluations.exclude(folder=storable(besides)))
    return next((folder for folder in others if name_key(folder) == name_key(name)), name)


def rename_folder(actor: Actor, flow: Flow, old: str, new: str) -> str:
    """Rename a folder and return its new name. An existing name merges the two, and an empty one removes it."""
    require_access(actor, Level.EDIT, flow)
    new = clean_folder_name(new, flow, besides=old)
    if not old or not flow.evaluations.filter(folder=storable(old)).update(folder=new):
        raise UserError(_("This folder has been renamed or removed."))
    return new


def check_simulation_limit(evaluation: Evaluation, wanted: int) -> None:
    if wanted and not evaluation.is_stored:
        raise UserError(_("“%(name)s” is not an evaluation of stored simulations.") % {"name": evaluation.name})
    limit = evaluation.workspace.simulation_limit
    if wanted > limit:
        reason = _(
            "An evaluation holds up to %(limit)s simulations, and this would make %(wanted)s. "
            "Use another evaluation, or ask a workspace admin to raise the limit."
        )
        raise UserError(reason % {"limit": limit, "wanted": wanted})


def add_simulation(actor: Actor, evaluation: Evaluation, scenario: Scenario) -> Simulation:
    return add_simulations(actor, evaluation, [scenario])[0]


@transaction.atomic
def add_simulations(actor: Actor, evaluation: Evaluation, scenarios: Sequence[Scenario]) -> list[Simulation]:
    """Append a new simulation for each scenario, or none if they would exceed the limit."""
    require_access(actor, Level.EDIT, evaluation)
    placed = enumerate(scenarios, reserve_positions(evaluation, len(scenarios)))
    return Simulation.objects.bulk_create(
        Simulation(evaluation=evaluation, scenario=scenario, position=position) for position, scenario in placed
    )


def reserve_positions(evaluation: Evaluation, count: int) -> int:
    """Lock the evaluation, check its limit, and return the first free position."""
    lock_evaluation(evaluation)
    check_simulation_limit(evaluation, evaluation.simulations.count() + count)
    return int(evaluation.simulations.aggregate(last=Max("position"))["last"] or 0) + 1


def change_simulation(actor: Actor, simulation: Simulation, scenario: Scenario) -> None:
    require_access(actor, Level.EDIT, simulation)
    simulation.scenario = scenario.replacing(simulation.scenario)
    simulation.save(update_fields=["scenario", "updated_at"])


@transaction.atomic
def delete_simulation(actor: Actor, simulation: Simulation) -> None:
    require_access(actor, Level.EDIT, simulation)
    audit_deletion(actor, simulation.evaluation.workspace, simulation)
    simulation.delete()


@transaction.atomic
def replace_simulations(actor: Actor, evaluation: Evaluation, scenarios: Sequence[Scenario]) -> None:
    """Replace all the simulations. One whose title or content is unchanged keeps its key, and so its history."""
    require_access(actor, Level.EDIT, evaluation)
    lock_evaluation(evaluation)
    check_simulation_limit(evaluation, len(scenarios))
    unclaimed = list(evaluation.simulations.all())
    claimed: dict[int, Simulation] = {}
    for identity in IDENTITIES:
        candidates: defaultdict[str, deque[Simulation]] = defaultdict(deque)
        for simulation in unclaimed:
            candidates[identity(simulation.scenario)].append(simulation)
        for position, scenario in enumerate(scenarios, 1):
            if position not in claimed and (matches := candidates[identity(scenario)]):
                claimed[position] = matches.popleft()
        unclaimed = [simulation for matches in candidates.values() for simulation in matches]
    evaluation.simulations.filter(pk__in=[simulation.pk for simulation in unclaimed]).delete()
    for position, scenario in enumerate(scenarios, 1):
        simulation = claimed.get(position) or Simulation(evaluation=evaluation, scenario=scenario)
        simulation.position, simulation.scenario = position, scenario.replacing(simulation.scenario)
        simulation.save()


@dataclass(frozen=True)
class EvaluationSettings:
    """An evaluation's editable fields. `generation` makes it AI-generated, and `sampling` makes it live."""

    name: str
    generation: GenerationSpec | None = None
    scorecard: Scorecard | None = None
    own_criteria: EvaluationCriteria | None = None
    scores_handoffs: bool = False
    sampling: Sampling | None = None
    # None keeps the current folder.
    folder: str | None = None

    @classmethod
    def of(cls, evaluation: Evaluation) -> "EvaluationSettings":
        return cls(**{field.name: getattr(evaluation, field.name) for field in fields(cls)})

    @property
    def source(self) -> Evaluation.Source:
        if self.sampling:
            return Evaluation.Source.LIVE
        return Evaluation.Source.GENERATED if self.generation else Evaluation.Source.STORED


@transaction.atomic
def create_evaluation(
    actor: Actor, flow: Flow, setup: EvaluationSettings, scenarios: Sequence[Scenario] = ()
) -> Evaluation:
    """Create an evaluation. Its creator gets no grant on it, which would outlast their access to the flow."""
    require_access(actor, Level.EDIT, flow)
    evaluation = Evaluation(flow=flow, source=setup.source)
    _apply(actor, evaluation, setup)
    replace_simulations(actor, evaluation, scenarios)
    return evaluation


@transaction.atomic
def change_evaluation(actor: Actor, evaluation: Evaluation, setup: EvaluationSettings) -> None:
    require_access(actor, Level.EDIT, evaluation)
    evaluation = lock_evaluation(evaluation)
    old, new = ((plan.conversations, plan.window) if plan else None for plan in (evaluation.sampling, setup.sampling))
    if old != new and not has_access(actor, Level.READ, evaluation.flow):
        raise UserError(_("Only someone with whom the flow is shared can change what is sampled from its inbox."))
    _apply(actor, evaluation, setup)


def _apply(actor: Actor, evaluation: Evaluation, setup: EvaluationSettings) -> None:
    check_settings(actor, evaluation, setup)
    folder = evaluation.folder if setup.folder is None else clean_folder_name(setup.folder, evaluation.flow)
    for field in fields(setup):
        setattr(evaluation, field.name, folder if field.name == "folder" else getattr(setup, field.name))
    evaluation.save()


def check_settings(actor: Actor, evaluation: Evaluation, setup: EvaluationSettings) -> None:
    if setup.source != evaluation.source:
        reason = _("“%(name)s” exists with the source %(source)s.")
        raise UserErrorAt(["source"], reason % {"name": evaluation.name, "source": evaluation.source})
    if not evaluation.is_stored and not (setup.scorecard or setup.own_criteria):
        raise UserErrorAt(["criteria"], _("Choose at least one criterion."))
    check_scorecard(actor, evaluation, setup.scorecard)
    kept = [choice.persona for choice in setup.generation.custom] if setup.generation else []
    for persona in frozen_personas(evaluation):
        if persona not in kept:
            reason = _(
                "This evaluation has run, so its persona “%(name)s” cannot be edited or deleted. It can be unticked."
            )
            raise UserErrorAt(["personas"], reason % {"name": persona.name})


def selectable_scorecards(actor: Actor, workspace: Workspace, attached: int | None) -> QuerySet[Scorecard]:
    """The scorecards shared with this editor, and the one that is already attached."""
    return workspace.scorecards.filter(Q(pk__in=accessible(Scorecard, actor)) | Q(pk=attached))


def check_scorecard(actor: Actor, evaluation: Evaluation, scorecard: Scorecard | None) -> None:
    on_offer = selectable_scorecards(actor, evaluation.workspace, evaluation.scorecard_id)
    if scorecard and not on_offer.filter(pk=scorecard.pk).exists():
        raise UserErrorAt(["scorecard"], _("Choose a scorecard of this workspace that is shared with you."))


def frozen_personas(evaluation: Evaluation) -> list[Persona]:
    """The custom personas of the latest run, which can no longer be edited or deleted."""
    latest = evaluation.runs.filter(parent=None).first() if evaluation.pk and evaluation.generation else None
    return [choice.persona for choice in latest.generation.custom] if latest and latest.generation else []


@deleting()
def delete_evaluation(actor: Actor, evaluation: Evaluation) -> None:
    require_access(actor, Level.EDIT, evaluation)
    lock_evaluation(evaluation)
    if evaluation.runs.filter(status=Run.Status.EVALUATING).exists():
        raise UserError(_("This evaluation is running. Cancel the run or let it finish, then delete it."))
    audit_deletion(actor, evaluation.workspace, evaluation)
    hide_and_purge(Evaluation.with_hidden.filter(pk=evaluation.pk), "flow")
