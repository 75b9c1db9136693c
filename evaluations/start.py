"""Starting runs: authorise, freeze and enqueue, in one transaction. No model is called here."""

from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Max

from evaluations.editing import lock
from evaluations.engine.leases import wake_a_worker
from evaluations.models import Case, Evaluation, Grade, Run, RunSettings, Simulation
from flows.config import FlowConfig
from flows.models import Snapshot
from flows.snapshots import freeze_draft
from gateway.provider import NO_PROVIDER
from records.phrases import Refusal
from records.phrases import phrase as _
from simulations.checks import Verdict
from simulations.endings import Ending
from simulations.scenario import Scenario
from workspaces.access import Actor, Level, person, require

# Raise this when the agent's, customer's or judge's prompt changes in a way that can change results.
PROMPT_VERSION = 1

PLANNED = ("position", "title", "simulation_key", "scenario", "scenario_hash", "repeat")
PLAYED = ("transcript", "ending")
GRADED = ("status", "verdict", "failure", "error", "error_origin", "started_at", "finished_at")


@transaction.atomic
def start_run(
    actor: Actor, evaluation: Evaluation, *, snapshot: Snapshot | None = None, only: Simulation | None = None
) -> Run:
    """Runs every simulation, or `only` one, against `snapshot` or else the draft as it is now."""
    require(actor, Level.EDIT, evaluation)
    if snapshot:
        require(actor, Level.READ, snapshot)
        if snapshot.flow_id != evaluation.flow_id:
            raise Refusal(_("That version belongs to another flow."))
        _refuse_old_external_version(snapshot)
    snapshot = snapshot or freeze_draft(actor, evaluation.flow)
    lock(evaluation)
    simulations = list(evaluation.simulations.filter(pk=only.pk) if only else evaluation.simulations.all())
    if not simulations:
        raise Refusal(_("This evaluation has no simulations. Add one before running it."))
    run_settings = _settings_for(snapshot.config, [simulation.scenario for simulation in simulations])
    run = _create(actor, evaluation, snapshot, run_settings, Run.Purpose.PARTIAL if only else Run.Purpose.FULL)
    Case.objects.bulk_create(
        Case(
            run=run,
            position=position,
            title=simulation.scenario.shown_title,
            simulation_key=simulation.key,
            scenario=simulation.scenario,
            scenario_hash=simulation.scenario.fingerprint(),
        )
        for position, simulation in enumerate(simulations, 1)
    )
    return run


@transaction.atomic
def retry_errors(actor: Actor, parent: Run) -> Run:
    """A child run on the same snapshot. It keeps every verdict that the parent reached, and works on the rest."""
    require(actor, Level.EDIT, parent)
    lock(parent.evaluation)
    old_cases = list(parent.cases.prefetch_related("grades"))
    if not can_retry(parent, old_cases):
        raise Refusal(_("Only a run that ended with errors, and was not cancelled, can be retried."))
    _refuse_old_external_version(parent.snapshot)
    # Today's settings, since a wrong model name or a short time limit may be what was mended.
    run_settings = _settings_for(parent.snapshot.config, [case.scenario for case in old_cases])
    # The child takes its parent's place in the table, but never a newer run's.
    is_latest = parent.evaluation.runs.filter(purpose=Run.Purpose.FULL).first() == parent
    purpose = Run.Purpose.FULL if is_latest else Run.Purpose.PARTIAL
    run = _create(actor, parent.evaluation, parent.snapshot, run_settings, purpose, parent)
    cases = Case.objects.bulk_create(_carried_over(case, run) for case in old_cases)
    Grade.objects.bulk_create(
        _copy_of(grade, case)
        for old, case in zip(old_cases, cases, strict=True)
        for grade in old.grades.all()
        if not _needs_retry(old)
    )
    return run


def can_retry(run: Run, cases: Sequence[Case]) -> bool:
    return run.status in (Run.Status.COMPLETED, Run.Status.ERROR) and any(map(_needs_retry, cases))


def _needs_retry(case: Case) -> bool:
    return case.verdict == Verdict.ERROR or case.status == Case.Status.CANCELLED


def _carried_over(old: Case, run: Run) -> Case:
    """A conversation that was completed is only graded again: playing it anew would be a second roll of the dice."""
    was_completed = old.ending not in ("", Ending.ERROR)
    kept = (*PLANNED, *(PLAYED if was_completed else ()), *(() if _needs_retry(old) else GRADED))
    return Case(run=run, is_carried_over=was_completed, **{name: getattr(old, name) for name in kept})


def _copy_of(grade: Grade, case: Case) -> Grade:
    values: dict[str, Any] = {field.attname: getattr(grade, field.attname) for field in Grade._meta.fields}
    return Grade(**values | {"id": None, "case_id": case.pk})


def _create(
    actor: Actor,
    evaluation: Evaluation,
    snapshot: Snapshot,
    run_settings: RunSettings,
    purpose: Run.Purpose,
    parent: Run | None = None,
) -> Run:
    wake_a_worker()
    return evaluation.runs.create(
        number=(evaluation.runs.aggregate(last=Max("number"))["last"] or 0) + 1,
        snapshot=snapshot,
        settings=run_settings,
        purpose=purpose,
        parent=parent,
        started_by=person(actor),
    )


def _settings_for(config: FlowConfig, scenarios: Sequence[Scenario]) -> RunSettings:
    external = config.external
    is_judged = any(check.reply for scenario in scenarios for check in scenario.checks)
    frozen = RunSettings(
        agent_model="" if external else config.model or settings.AGENT_MODEL,
        customer_model=settings.CUSTOMER_MODEL if any(scenario.is_improvised for scenario in scenarios) else "",
        judge_model=settings.JUDGE_MODEL if is_judged else "",
        prompt_version=PROMPT_VERSION,
        concurrency=min(external.concurrency, settings.CONCURRENCY) if external else settings.CONCURRENCY,
        turn_timeout=settings.TURN_TIMEOUT,
        external_version=external.version if external else None,
    )
    if frozen.models and settings.MODEL_PROVIDER is None:
        raise Refusal(NO_PROVIDER)
    return frozen


def _refuse_old_external_version(snapshot: Snapshot) -> None:
    if snapshot.config.external and snapshot.config.external != snapshot.flow.draft.config.external:
        raise Refusal(_("An external agent's old versions cannot be played again. Run the current one."))
