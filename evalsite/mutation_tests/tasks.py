"""The django-q2 tasks that advance a test of the tests, and that draft a simulation for a miss."""

from datetime import timedelta
from typing import Any

from django.core.exceptions import PermissionDenied
from django.db import transaction
from django.db.models.functions import Now
from django.http import Http404
from django.utils import translation

from evalsite.core.errors import StorableError, UserError
from evalsite.core.stored_messages import require_stored, stored
from evalsite.flows.models import Draft
from evalsite.jobs.leases import GAVE_UP, MAX_ATTEMPTS, Lease, run_with_lease
from evalsite.mutation_tests.actions import end_test
from evalsite.mutation_tests.models import MutationTest, Suggestion
from evalsite.mutation_tests.rounds import Round
from evalsite.mutation_tests.suggestions import draft_scenario, start_proof
from evaluations.models import Run

# The end of a round's last run wakes the test. This is for a worker that died in between.
LOOK_AGAIN_AFTER = timedelta(minutes=1)
NO_ACCESS = stored("mutation.no_access", "Whoever started this may no longer edit the flow.")


def on_run_ended(run: Run, **_signal: Any) -> None:
    if run.purpose == Run.Purpose.BROKEN_VARIANT:
        # After the commit, or two runs that end at once would each see the other as still running.
        transaction.on_commit(lambda: _wake_test_of(run), robust=True)


def _wake_test_of(run: Run) -> None:
    for test in MutationTest.objects.filter(played__run=run, status=MutationTest.Status.RUNNING):
        if not test.runs.filter(status=Run.Status.EVALUATING).exists():
            MutationTest.objects.filter(pk=test.pk).update(next_step_at=Now())
            test.enqueue()


def advance_test(test_id: int) -> None:
    run_with_lease(MutationTest, test_id, _advance)


def _advance(test: MutationTest, lease: Lease[MutationTest]) -> None:
    if test.lease_attempts > MAX_ATTEMPTS:
        end_test(test, MutationTest.Status.ERROR, GAVE_UP)
        return
    with transaction.atomic(), translation.override(test.flow.workspace.language):
        list(Draft.objects.select_for_update().filter(flow=test.flow_id).values_list("pk"))
        lease.save(next_step_at=Now() + LOOK_AGAIN_AFTER)
        if test.runs.filter(status=Run.Status.EVALUATING).exists():
            return
        try:
            step = Round(test)
            needed = step.decide_variants()
            with transaction.atomic():
                for variant, trials in needed.items():
                    step.play(variant, trials)
        except UserError as refusal:
            end_test(test, MutationTest.Status.ERROR, require_stored(refusal.reason))
        except (PermissionDenied, Http404):
            end_test(test, MutationTest.Status.ERROR, NO_ACCESS)
        else:
            if not needed:
                end_test(test, MutationTest.Status.COMPLETED)


def draft_suggestion(suggestion_id: int) -> None:
    run_with_lease(Suggestion, suggestion_id, _draft)


def _draft(suggestion: Suggestion, lease: Lease[Suggestion]) -> None:
    flow = suggestion.variant.test.flow
    try:
        if suggestion.lease_attempts > MAX_ATTEMPTS:
            raise UserError(GAVE_UP)
        scenario = draft_scenario(suggestion, lease)
        with transaction.atomic(), translation.override(flow.workspace.language):
            unbroken, broken = start_proof(suggestion, scenario)
            lease.save(is_drafting=False, scenario=scenario, unbroken_run=unbroken, broken_run=broken)
    except (StorableError, UserError) as failure:
        lease.save(is_drafting=False, problem=require_stored(failure.reason))
    except (PermissionDenied, Http404):
        lease.save(is_drafting=False, problem=NO_ACCESS)
