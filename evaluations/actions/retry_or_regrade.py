"""Retries a run's errors, or grades it again, as a new run. Valid results are copied, and the old run never changes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from django.db import transaction
from django.db.models import Q, QuerySet
from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.flows.turns import ErrorOrigin
from evalsite.inbox.models import Inbox
from evalsite.workspaces.access import Actor, Level, require_access
from evaluations.actions.edit_evaluation import EvaluationSettings, change_evaluation, lock_evaluation
from evaluations.actions.start_run import create_run
from evaluations.models import Case, Evaluation, Grade, Run, RunSettings
from evaluations.replay_masking import mask_in_memory
from evaluations.run_settings import live_settings, require_playable, settings_for, with_current_judge

PLANNED = ("position", "title", "simulation_key", "scenario", "scenario_hash", "persona", "angle", "repeat")
COPIED = ("conversation_id", "facts", "is_erased")
PLAYED = ("sent_id", "transcript", "final_records", "ending", "unproven", "tool_span_count", "play_id", "reply_times")
FINISHED = ("status", "started_at", "finished_at", *Case.RESULTS)


def cases_to_copy(parent: Run) -> list[Case]:
    if parent.settings.is_live:
        # The lock keeps a conversation from being erased while it is copied.
        Inbox.lock(parent.evaluation.flow)
    return list(parent.cases.prefetch_related("grades"))


def _create_child(actor: Actor, evaluation: Evaluation, parent: Run, **fields: Any) -> Run:
    """Create a retry or regrade. The error that stopped the parent is not inherited."""
    fields |= {name: getattr(parent, name) for name in ("snapshot", "generation", "sample", "repeats")}
    message = None if parent.status == Run.Status.ERROR else parent.message
    return create_run(actor, evaluation, parent=parent, message=message, **fields)


def copy_case(old: Case, run: Run, *names: str) -> Case:
    """Copy a case without saving it, with the fields in `names` as well as those that identify it."""
    fields = {name: getattr(old, name) for name in (*PLANNED, *COPIED, *names)}
    is_carried_over = fields.get("transcript") is not None
    original_id = old.transcript_id if is_carried_over else None
    child = Case(run=run, is_carried_over=is_carried_over, original_id=original_id, **fields)
    mask_in_memory(child)
    return child


def save_copies(old_cases: Sequence[Case], children: Sequence[Case], kinds: Sequence[str]) -> None:
    """Save the copies and their grades. A case that will be graded again keeps only evaluated grades of `kinds`."""
    Grade.objects.bulk_create(
        Grade.of(grade.as_result(), child.pk, grade.position)
        for old, child in zip(old_cases, Case.objects.bulk_create(children), strict=True)
        for grade in old.grades.all()
        if child.status == Case.Status.DONE
        or (child.is_carried_over and grade.kind in kinds and grade.status != Grade.Status.NOT_EVALUATED)
    )


@transaction.atomic
def retry_errors(actor: Actor, parent: Run) -> Run:
    """Play the cases that ended in error and judge what was not evaluated, on the same snapshot and criteria."""
    require_access(actor, Level.EDIT, parent)
    evaluation = lock_evaluation(parent.evaluation)
    old_cases = cases_to_copy(parent)
    if not can_retry(parent):
        raise UserError(_("Only a run that ended with errors, and was not cancelled, can be retried."))
    # Only a retry of the latest full run becomes the evaluation's latest result.
    is_latest = evaluation.runs.filter(purpose=Run.Purpose.FULL).first() == parent
    purpose = Run.Purpose.FULL if is_latest else Run.Purpose.PARTIAL
    retried = set(parent.cases.needing_retry().values_list("pk", flat=True))
    played_again = set(_to_play_again(parent).values_list("pk", flat=True))
    run = _create_child(
        actor,
        evaluation,
        parent,
        cases_to_play=len(played_again),
        settings=_retry_settings(parent, old_cases),
        scorecard_snapshot=parent.scorecard_snapshot,
        purpose=parent.purpose if parent.purpose in Run.COMPARISON_ONLY else purpose,
    )
    children = [
        copy_case(
            old,
            run,
            *(PLAYED if old.is_fully_played and old.pk not in played_again else ()),
            *(() if old.pk in retried else FINISHED),
        )
        for old in old_cases
    ]
    save_copies(old_cases, children, Grade.Kind.values)
    return run


def _retry_settings(parent: Run, cases: Sequence[Case]) -> RunSettings:
    """Use the current models and limits, since a wrong model name or time limit may have caused the errors."""
    played: RunSettings = parent.settings
    if played.is_live and parent.scorecard_snapshot:
        return live_settings(parent.snapshot, parent.scorecard_snapshot)
    require_playable(parent.snapshot)
    if parent.purpose in (Run.Purpose.CONFIRM, *Run.VARIANTS):
        # A confirmation or a variant must play exactly the agent that it was comparing.
        return played
    scenarios = [case.scenario for case in cases if case.scenario]
    today = settings_for(parent.snapshot, scenarios, parent.scorecard_snapshot, endpoint=played.endpoint)
    # The copied results were graded with the parent's prompts.
    today = today.changed(prompt_version=played.prompt_version)
    return today.canned() if parent.purpose == Run.Purpose.VERIFICATION else today


def can_retry(run: Run) -> bool:
    if run.group:
        # A retry would play alone, at another time than the runs that it is compared with.
        return False
    # Cancelling is final, also for the unplayed cases that a regrade copied.
    is_complete = run.status == Run.Status.COMPLETED and not run.cases.filter(status=Case.Status.CANCELLED).exists()
    return (is_complete or run.status == Run.Status.ERROR) and run.cases.needing_retry().exists()


def cases_to_retry(run: Run) -> int:
    """Count the cases that a retry would play again. Judging a stored transcript uses no quota."""
    return _to_play_again(run).count()


def _to_play_again(run: Run) -> QuerySet[Case]:
    # A state that could not be read is gone, since its case has been torn down. So are spans that never came.
    is_lost = Q(error_origin__in=[ErrorOrigin.SANDBOX, ErrorOrigin.TRACES])
    # What the agent did before it was set up to use the test data, or to send its tools' spans, was never seen.
    lacking = run.cases.filter(error_origin=ErrorOrigin.CONNECTION).values_list("pk", "unproven")
    is_unseen = Q(pk__in=[pk for pk, unproven in lacking if unproven])
    return run.cases.needing_retry().filter(Q(ending__in=Case.CUT_SHORT) | is_lost | is_unseen)


@transaction.atomic
def grade_again(actor: Actor, parent: Run) -> Run:
    """Rate the stored transcripts on the current criteria. Nothing is played, and evaluated checks are kept."""
    require_access(actor, Level.EDIT, parent)
    evaluation = lock_evaluation(parent.evaluation)
    old_cases, scorecard_snapshot = cases_to_copy(parent), evaluation.scorecard_snapshot()
    if scorecard_snapshot is None:
        raise UserError(_("This evaluation has no scorecard to grade with. Add one first."))
    if not can_grade_again(parent):
        raise UserError(_("Only a run that has ended, and that completed a conversation, can be graded again."))
    run = _create_child(
        actor,
        evaluation,
        parent,
        cases_to_play=0,
        settings=with_current_judge(parent.snapshot, parent.settings),
        scorecard_snapshot=scorecard_snapshot,
        purpose=Run.Purpose.REGRADE,
    )
    children = [copy_case(old, run, *PLAYED, *(() if old.is_fully_played else FINISHED)) for old in old_cases]
    save_copies(old_cases, children, [Grade.Kind.CHECK])
    return run


@transaction.atomic
def score_handoffs(actor: Actor, parent: Run) -> Run:
    """Make the evaluation score handoffs from now on, and grade this run again with them."""
    require_access(actor, Level.EDIT, parent)
    evaluation = lock_evaluation(parent.evaluation)
    change_evaluation(actor, evaluation, replace(EvaluationSettings.of(evaluation), scores_handoffs=True))
    return grade_again(actor, parent)


def can_grade_again(run: Run) -> bool:
    fully_played = run.cases.exclude(ending__in=Case.CUT_SHORT)
    return not run.is_evaluating and run.purpose not in Run.COMPARISON_ONLY and fully_played.exists()
