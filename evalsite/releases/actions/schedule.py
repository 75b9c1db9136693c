"""Set an evaluation's schedule, start its runs, compare each with earlier ones, and report what broke."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, time, timedelta
from uuid import UUID

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone
from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import StoredMessage, require_stored, stored
from evalsite.releases.actions.confirm import CRASHED, advance_confirmation, confirm_suspects
from evalsite.releases.broke_or_fixed import ChangeClass, SimulationDiff
from evalsite.releases.comparison import Comparison, compare_runs, effective_pair, headline_of, previous_full_run
from evalsite.releases.models import Schedule
from evalsite.releases.significance import MOST_CASES_PER_SIMULATION
from evalsite.workspaces.access import SYSTEM_ACTOR, Actor, Level, require_access
from evalsite.workspaces.sharing import editors_of
from evaluations.actions.edit_evaluation import lock_evaluation
from evaluations.actions.start_run import check_repeats, start_run
from evaluations.models import Evaluation, Run

BASELINES_KEPT = 7
# A failing simulation may be confirmed against every baseline.
MOST_CASES_TO_TRACE = BASELINES_KEPT * MOST_CASES_PER_SIMULATION
# Sent inside the transaction: the first with `comparison`, the second with `evaluation` and `link`.
schedule_regressed, schedule_failed = Signal(), Signal()


@transaction.atomic
def set_schedule(actor: Actor, evaluation: Evaluation, *, days: str, at: time, target: str, repeats: int) -> Schedule:
    require_access(actor, Level.EDIT, evaluation)
    if target == Schedule.Target.PUBLISHED:
        require_access(actor, Level.READ, evaluation.flow)
    check_repeats(repeats)
    if evaluation.sampling:
        raise UserError(_("A live evaluation has no schedule. A monitor grades real conversations as they arrive."))
    saved = Schedule.objects.select_for_update().filter(evaluation=evaluation).first()
    schedule = saved or Schedule(evaluation=evaluation)
    if saved and saved.target != target:
        schedule.pending = None
        schedule.baselines.clear()
    schedule.days, schedule.time, schedule.target, schedule.repeats = days, at, target, repeats
    schedule.next_at, schedule.has_reported_fault = next_time(schedule, timezone.now()), False
    schedule.save()
    return schedule


def remove_schedule(actor: Actor, evaluation: Evaluation) -> None:
    require_access(actor, Level.EDIT, evaluation)
    Schedule.objects.filter(evaluation=evaluation).delete()


def next_time(schedule: Schedule, after: datetime) -> datetime:
    zone = schedule.evaluation.workspace.zone
    days = (after.astimezone(zone).date() + timedelta(days=ahead) for ahead in range(8))
    moments = (datetime.combine(day, schedule.time, zone) for day in days if str(day.weekday()) in schedule.days)
    return next(moment for moment in moments if moment.timestamp() > after.timestamp())


@transaction.atomic
def skip_failed_schedule(pk: int) -> None:
    for schedule in Schedule.objects.select_for_update().filter(pk=pk):
        schedule.pending, schedule.next_at = None, next_time(schedule, timezone.now())
        _report_fault(schedule, CRASHED, schedule.evaluation.get_absolute_url())
        schedule.save()


def start_scheduled_run(schedule: Schedule) -> None:
    evaluation = schedule.evaluation
    schedule.next_at = next_time(schedule, timezone.now())
    snapshot = evaluation.flow.published if schedule.target == Schedule.Target.PUBLISHED else None
    try:
        if schedule.target == Schedule.Target.PUBLISHED and snapshot is None:
            raise UserError(stored("schedule.nothing_published", "The flow has no baseline."))
        schedule.pending = start_run(SYSTEM_ACTOR, evaluation, snapshot=snapshot, repeats=schedule.repeats)
    except UserError as refusal:
        _report_fault(schedule, require_stored(refusal.reason), evaluation.get_absolute_url())


def report_scheduled_run(schedule: Schedule) -> None:
    """Compare the pending run and notify the editors. It stays pending while its suspects are being confirmed."""
    run = schedule.pending
    if run is None or run.status == Run.Status.CANCELLED:
        schedule.pending = None
        return
    lock_evaluation(schedule.evaluation)
    earlier = list(schedule.baselines.all())
    # On the first scheduled run, only an earlier run of the same snapshot is a fair baseline.
    if not earlier and (same_snapshot := previous_full_run(run, of_same_snapshot=True)):
        earlier = [same_snapshot]
        schedule.baselines.add(same_snapshot)
    comparisons = []
    for comparison in _confirmed_comparisons(run, earlier or [run]):
        if comparison.is_confirming or comparison.old.is_evaluating or comparison.new.is_evaluating:
            return
        comparisons.append(comparison)
    schedule.pending = None
    broken = [it for it in comparisons if any(row.diff.is_confirmed_regression for row in it.rows)]
    for comparison in broken:
        _notify_editors(schedule, comparison.headline, comparison.url)
        schedule_regressed.send(Schedule, comparison=comparison)
    in_doubt = [it for it in comparisons if it.suspects or (it is comparisons[0] and it.is_incomplete)]
    if in_doubt and not broken:
        # The run does not become a baseline, so a break that errors hide now is found next time.
        cause = run.message if run.status == Run.Status.ERROR else in_doubt[0].problem
        link = in_doubt[0].url if earlier else run.get_absolute_url()
        _report_fault(schedule, cause or headline_of(in_doubt[0].rows, is_incomplete=True), link)
        return
    schedule.has_reported_fault = False
    if run.status == Run.Status.COMPLETED:
        schedule.baselines.set([run, *earlier][:BASELINES_KEPT])


def _confirmed_comparisons(run: Run, baselines: list[Run]) -> Iterator[Comparison]:
    """Compare the run with the latest baseline, and start confirming the suspects.

    A gradual fall (3 of 3, 2 of 3, 0 of 3) may show no break at any step. So a simulation that always fails now is also
    compared with older baselines, back to one where its result was steady.
    """
    traced: set[UUID] | None = None
    for baseline in baselines:
        comparison = _compare(baseline, run, traced)
        if comparison.suspects and not comparison.has_confirmation:
            advance_confirmation(confirm_suspects(SYSTEM_ACTOR, baseline, run, traced))
            comparison = _compare(baseline, run, traced)
        yield comparison
        if not (traced := {row.key for row in comparison.rows if _fails_now_and_was_unsteady(row.diff)}):
            return


def _compare(baseline: Run, run: Run, only: set[UUID] | None) -> Comparison:
    comparison = compare_runs(*effective_pair(baseline, run))
    return replace(comparison, rows=[row for row in comparison.rows if only is None or row.key in only])


def _fails_now_and_was_unsteady(diff: SimulationDiff) -> bool:
    before, now = (diff.initial or diff).before, diff.after
    if before is None or now is None or diff.is_regression or diff.change == ChangeClass.NOT_COMPARED:
        return False
    return now.always_fails and not before.always_fails


def _report_fault(schedule: Schedule, cause: StoredMessage, link: str) -> None:
    """Notify the editors that the evaluation could not be tested. It notifies again only after a run has worked."""
    if not schedule.has_reported_fault:
        schedule.has_reported_fault = True
        _notify_editors(schedule, stored("schedule.failed", "It could not be tested. %(cause)s", cause=cause), link)
        schedule_failed.send(Schedule, evaluation=schedule.evaluation, link=link)


def _notify_editors(schedule: Schedule, news: StoredMessage, link: str) -> None:
    text = stored("schedule.notify", "Scheduled run of “%(name)s”: %(news)s", name=schedule.evaluation.name, news=news)
    for editor in editors_of(schedule.evaluation.flow):
        editor.notifications.create(text=text, link=link)
