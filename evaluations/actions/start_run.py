"""Starts a run: checks permission, freezes its settings, reserves quota and queues it. No model is called here."""

from collections.abc import Iterable, Sequence
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import StoredMessage, calendar_day, stored
from evalsite.flows.actions import freeze_draft
from evalsite.flows.models import Flow, Snapshot
from evalsite.flows.open_cases.site import site_problem
from evalsite.inbox.sampling import Sampling, closed
from evalsite.llm.config import NO_PROVIDER, RUN_ROLES, Role
from evalsite.workspaces.access import Actor, Level, has_access, require_access, user_of
from evaluations.actions.copy_conversations import copy_conversations, lock_for_copying, production_snapshot
from evaluations.actions.edit_evaluation import lock_evaluation
from evaluations.models import Case, Evaluation, Run, RunSettings, Simulation
from evaluations.models.frozen import LiveSample, PlannedSimulation
from evaluations.quota import reserve_quota
from evaluations.renames import planned_for
from evaluations.replay_masking import masked_for_models
from evaluations.report import sample_shortfall, scenario_shortfall
from evaluations.run_settings import live_settings, require_playable, settings_for
from scorecards.criteria import ScorecardSnapshot
from usage.spending_cap import require_under_cap


@transaction.atomic
def start_run(
    actor: Actor,
    evaluation: Evaluation,
    *,
    snapshot: Snapshot | None = None,
    only: Simulation | None = None,
    new_scenarios: bool = False,
    repeats: int = 1,
    endpoint: str = "",
) -> Run:
    """Run every simulation, or `only` one, against `snapshot` or else the current draft."""
    require_access(actor, Level.EDIT, evaluation)
    check_repeats(repeats)
    if endpoint and evaluation.sampling:
        raise UserError(stored("start.live_endpoint", "A live evaluation plays nothing, so it calls no endpoint."))
    if endpoint and not has_access(actor, Level.READ, evaluation.flow):
        reason = stored("start.endpoints_not_shared", "The endpoints belong to the flow, which is not shared with you.")
        raise UserError(reason)
    if snapshot:
        require_access(actor, Level.READ, snapshot)
        if snapshot.flow_id != evaluation.flow_id:
            raise UserError(stored("start.other_flow", "That snapshot belongs to another flow."))
        require_playable(snapshot)
    snapshot = snapshot or (production_snapshot if evaluation.sampling else freeze_draft)(actor, evaluation.flow)
    evaluation = lock_evaluation(evaluation)
    if evaluation.generation:
        return _start_generated(actor, evaluation, snapshot, new_scenarios, repeats, endpoint)
    if new_scenarios:
        raise UserError(stored("start.not_generated", "Only an AI-generated evaluation has scenarios written for it."))
    if evaluation.sampling:
        with timezone.override(evaluation.workspace.zone):
            return _start_live(actor, evaluation, snapshot, repeats)
    simulations = list(evaluation.simulations.filter(pk=only.pk) if only else evaluation.simulations.all())
    if not simulations:
        reason = stored("start.no_simulations", "This evaluation has no simulations. Add one before running it.")
        raise UserError(reason)
    planned = [simulation.planned for simulation in simulations]
    is_partial = only and evaluation.simulations.exclude(pk=only.pk).exists()
    criteria, purpose = evaluation.scorecard_snapshot(), Run.Purpose.PARTIAL if is_partial else Run.Purpose.FULL
    return start_planned(
        actor, evaluation, snapshot, planned, criteria, repeats=repeats, endpoint=endpoint, purpose=purpose
    )


def check_repeats(repeats: int) -> None:
    if not 1 <= repeats <= Run.MAX_REPEATS:
        reason = stored("start.bad_repeats", "Repeats must be a whole number from 1 to %(most)s.", most=Run.MAX_REPEATS)
        raise UserError(reason)


def start_planned(
    actor: Actor,
    evaluation: Evaluation,
    snapshot: Snapshot,
    planned: Sequence[PlannedSimulation],
    scorecard_snapshot: ScorecardSnapshot | None,
    *,
    repeats: int = 1,
    endpoint: str = "",
    **fields: Any,
) -> Run:
    """Start a run of existing scenarios. The caller has checked permission and locked the evaluation."""
    scenarios = [simulation.scenario for simulation in planned]
    fields.setdefault("settings", settings_for(snapshot, scenarios, scorecard_snapshot, endpoint=endpoint))
    fields |= {"snapshot": snapshot, "scorecard_snapshot": scorecard_snapshot, "repeats": repeats}
    run = create_run(actor, evaluation, cases_to_play=len(planned) * repeats, **fields)
    masked = [masked_for_models(each, snapshot.flow_id) for each in planned_for(snapshot, planned)]
    Case.objects.bulk_create(Case.planned(run, masked))
    return run


def planned_in(run: Run) -> list[PlannedSimulation]:
    rows = run.cases.filter(repeat=1).values_list("simulation_key", "scenario", "angle")
    return [PlannedSimulation(key, scenario, angle, run.snapshot_id) for key, scenario, angle in rows if scenario]


def _start_generated(
    actor: Actor, evaluation: Evaluation, snapshot: Snapshot, new_scenarios: bool, repeats: int, endpoint: str
) -> Run:
    generation, scorecard_snapshot = evaluation.generation, _required_criteria(evaluation)
    assert generation
    if evaluation.runs.filter(status=Run.Status.EVALUATING, scenarios_written__isnull=False).exists():
        raise UserError(
            stored(
                "start.still_writing", "This evaluation's scenarios are being written. Wait for that run, or cancel it."
            )
        )
    fields: dict[str, Any] = {"generation": generation, "repeats": repeats, "scorecard_snapshot": scorecard_snapshot}
    if not new_scenarios and (source := run_with_scenarios(evaluation)):
        planned = planned_in(source)
        message = scenario_shortfall(len(planned), generation.conversations)
        return start_planned(actor, evaluation, snapshot, planned, endpoint=endpoint, message=message, **fields)
    fields["settings"] = settings_for(snapshot, [], scorecard_snapshot, is_writing=True, endpoint=endpoint)
    cases = generation.conversations * repeats
    return create_run(actor, evaluation, cases_to_play=cases, snapshot=snapshot, scenarios_written=0, **fields)


def _start_live(actor: Actor, evaluation: Evaluation, snapshot: Snapshot, repeats: int) -> Run:
    if repeats > 1:
        raise UserError(stored("start.live_repeats", "A live evaluation plays nothing, so it has no trials."))
    if not has_access(actor, Level.READ, evaluation.flow):
        raise UserError(
            stored(
                "start.inbox_not_shared", "A new sample is drawn from the flow's inbox, which is not shared with you."
            )
        )
    sampling, scorecard_snapshot = evaluation.sampling, _required_criteria(evaluation)
    inbox = lock_for_copying(evaluation.flow)
    assert sampling
    if not (candidates := sampling.candidates(evaluation.flow)):
        raise UserError(_nothing_to_sample(evaluation.flow, sampling))
    chosen = sampling.draw(candidates)
    run = create_run(
        actor,
        evaluation,
        cases_to_play=0,
        snapshot=snapshot,
        settings=live_settings(snapshot, scorecard_snapshot),
        scorecard_snapshot=scorecard_snapshot,
        sample=LiveSample(sampling=sampling, out_of=len(candidates)),
        message=sample_shortfall(len(chosen), sampling.conversations),
    )
    copy_conversations(run, inbox, chosen)
    return run


def _nothing_to_sample(flow: Flow, sampling: Sampling) -> StoredMessage:
    if latest := flow.conversations.filter(closed(), agent_spoke=True).aggregate(at=Max("last_at"))["at"]:
        day = calendar_day(timezone.localdate(latest))
        advice = stored("start.hint_window", "The latest one is from %(day)s. Choose another window.", day=day)
    elif flow.authors.filter(is_ai=None).exists():
        advice = stored("start.hint_ai_author", "Say in the inbox's settings which author is the AI agent.")
    else:
        advice = stored("start.hint_import", "Import some into the inbox first.")
    return stored(
        "start.nothing_to_sample",
        "There is no closed conversation in which the AI agent spoke in this window (%(window)s). %(advice)s",
        window=sampling.window,
        advice=advice,
    )


def _required_criteria(evaluation: Evaluation) -> ScorecardSnapshot:
    if scorecard_snapshot := evaluation.scorecard_snapshot():
        return scorecard_snapshot
    raise UserError(
        stored("start.no_scorecard", "This evaluation's scorecard has been deleted. Choose criteria in its settings.")
    )


def run_with_scenarios(evaluation: Evaluation) -> Run | None:
    """The run whose generated scenarios the next run reuses, or None if new ones must be written."""
    latest = evaluation.runs.filter(purpose=Run.Purpose.FULL, scenarios_written=None).first()
    written, wanted = latest and latest.generation, evaluation.generation
    return latest if written and wanted and written.fingerprint() == wanted.fingerprint() else None


def create_run(actor: Actor, evaluation: Evaluation, *, cases_to_play: int, **fields: Any) -> Run:
    """Create the run and reserve its quota. Every run is created here. The caller has locked the evaluation."""
    used: RunSettings = fields["settings"]
    asked: Iterable[Role] = ["judge"] if fields.get("purpose") == Run.Purpose.REGRADE else RUN_ROLES
    if settings.MODEL_PROVIDER is None and any(used.model_for(role) for role in asked if role not in used.providers):
        raise UserError(NO_PROVIDER)
    if models := [(used.model_for(role), used.providers.get(role)) for role in asked if used.model_for(role)]:
        require_under_cap(evaluation.flow.workspace, models=models)
    if (
        cases_to_play
        and used.is_external
        and (problem := site_problem(fields["snapshot"].config.at_endpoint(used.endpoint)))
    ):
        raise UserError(problem)
    number = (evaluation.runs.aggregate(last=Max("number"))["last"] or 0) + 1
    root_number = fields["parent"].root_number if "parent" in fields else number
    run = evaluation.runs.create(number=number, root_number=root_number, started_by=user_of(actor), **fields)
    reserve_quota(run, cases_to_play)
    run.enqueue()
    return run


def cases_in_a_run(evaluation: Evaluation) -> int:
    """The quota that one trial of each simulation uses. Grading real conversations is free."""
    if evaluation.sampling:
        return 0
    if earlier := run_with_scenarios(evaluation):
        return earlier.cases.filter(repeat=1).count()
    return evaluation.size or evaluation.simulations.count()
