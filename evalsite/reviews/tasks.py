"""The django-q2 task that runs a judge test: it rates reviewed cases again, a batch at a time."""

import asyncio
import logging
from contextlib import AsyncExitStack

from asgiref.sync import async_to_sync
from django.conf import settings
from django.db import transaction

from evalsite.core.errors import ConfigurationError
from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.flows.config import FlowConfig
from evalsite.flows.indexing.indexes import index_of_snapshot
from evalsite.jobs.leases import MAX_ATTEMPTS, Lease, LeaseLost, run_with_lease
from evalsite.knowledge.search import ArticleIndex
from evalsite.llm.calls.recording import recording
from evalsite.llm.providers.model_roles import providers_by_role
from evalsite.reviews.models import JudgeChange, JudgeTest, JudgeTestRating
from evalsite.reviews.scales import choice_of
from evaluations.judge_inputs import JudgeInputBuilder, current_privacy
from evaluations.models import Case, Grade
from scorecards.criteria import ScorecardSnapshot, Subject
from scorecards.grade_result import GradeResult
from scorecards.judge import Judge
from scorecards.judge_input import JudgeInput
from scorecards.preview import open_judge
from simulations.endings import Ending
from simulations.grading import grade
from usage.spending_cap import stop_at_cap

BATCH = 10
logger = logging.getLogger(__name__)


def run_judge_test(test_id: int) -> None:
    run_with_lease(JudgeTest, test_id, lambda test, lease: _end(test, lease, _rate_or_fail(test, lease)))


def _rate_or_fail(test: JudgeTest, lease: Lease[JudgeTest]) -> StoredMessage | None:
    """Rate the remaining cases. Return the error that stopped it, if any."""
    if test.lease_attempts > MAX_ATTEMPTS:
        return stored("judge_test.worker_stopped", "Its worker stopped %(count)s times.", count=MAX_ATTEMPTS)
    try:
        _rate_all(test, lease)
    except LeaseLost:
        raise
    except ConfigurationError as fault:
        return fault.reason
    except Exception:
        logger.exception("Judge test %s failed unexpectedly", test.pk)
        return stored(
            "judge_test.crashed", "An unexpected error stopped this judge test. The worker's log has the details."
        )
    return None


def _rate_all(test: JudgeTest, lease: Lease[JudgeTest]) -> None:
    proposal, language = test.proposal, test.flow.workspace.language
    providers = providers_by_role({"judge": proposal.provider} if proposal.provider else {})
    knowledge: dict[int, tuple[FlowConfig, ArticleIndex]] = {}

    def judge_input_of(case: Case) -> JudgeInput | None:
        run, (is_erased, masked) = case.run, current_privacy(case)
        if run.snapshot_id not in knowledge:
            knowledge[run.snapshot_id] = run.snapshot.config, index_of_snapshot(run.snapshot)
        subject: Subject = run.scorecard_snapshot.subject if run.scorecard_snapshot else "agent"
        return None if is_erased else JudgeInputBuilder(*knowledge[run.snapshot_id], subject).of(case, masked=masked)

    async def rate(inputs: dict[JudgeTestRating, JudgeInput]) -> dict[JudgeTestRating, GradeResult]:
        async with open_judge(providers, proposal.model, language) as judge, AsyncExitStack() as stack:
            for _config, index in knowledge.values():
                stack.push_async_callback(index.aclose)
            results = await asyncio.gather(*(_rate(judge, proposal, it.grade, inputs[it]) for it in inputs))
        return dict(zip(inputs, results, strict=True))

    waiting = test.ratings.filter(is_done=False).select_related("grade__case__run")
    while batch := list(waiting[: min(BATCH, settings.CONCURRENCY)]):
        stop_at_cap(test.flow.workspace)
        inputs = {rating: judge_input for rating in batch if (judge_input := judge_input_of(rating.grade.case))}
        with recording("judge_test", test.flow.workspace_id, test.flow_id, test.started_by_id):
            results = async_to_sync(lease.unless_lost)(rate(inputs))
        with transaction.atomic():
            lease.save()
            for rating in batch:
                _save(rating, results.get(rating))


async def _rate(judge: Judge, proposal: JudgeChange, old: Grade, judge_input: JudgeInput) -> GradeResult:
    """Grade the case again on the proposed criterion or, if there is none, on the reply check that `old` graded."""
    scenario, ending = old.case.scenario, Ending(old.case.ending)
    if criterion := proposal.edited:
        return (await grade(judge, None, judge_input, ending, ScorecardSnapshot(criteria=[criterion]), {})).criteria[0]
    graded = await grade(judge, scenario, judge_input, ending, None, {})
    return next(check for check in graded.checks if check.definition_hash == old.hash_in(scenario))


def _save(rating: JudgeTestRating, result: GradeResult | None) -> None:
    # The judge may have been reading the conversation while it was erased.
    is_kept = Case.objects.select_for_update(no_key=True).filter(pk=rating.grade.case_id, is_erased=False).exists()
    fields = {"choice": choice_of(result), "reason": result.reason if is_kept else None} if result else {}
    JudgeTestRating.objects.filter(pk=rating.pk).update(is_done=True, **fields)


@transaction.atomic
def _end(test: JudgeTest, lease: Lease[JudgeTest], fault: StoredMessage | None) -> None:
    lease.save(status=JudgeTest.Status.ERROR if fault else JudgeTest.Status.COMPLETED, message=fault)
    if test.started_by:
        failed = stored("judge_test.notify_failed", "Your judge test was stopped by an error.")
        done = stored("judge_test.notify_done", "Your judge test is done.")
        test.started_by.notifications.create(text=failed if fault else done, link=test.get_absolute_url())
