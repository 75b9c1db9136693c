"""What counts against the quota, and what is given back."""

import pytest
from django.db.models import Sum
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluations.child_runs import retry_errors
from evaluations.editing import delete_evaluation
from evaluations.finish import cancel_run
from evaluations.start import start_run
from tests.support.factories import EvaluationFactory, FlowFactory, GeneratedFactory, scenario
from tests.support.model_server import draft, failure, last_heard, writer
from tests.support.quota import used
from tests.support.running import eventually, finish, in_background, run_now
from usage.models import Entry
from workspaces.access import SHELL

pytestmark = pytest.mark.django_db(transaction=True)

CASES = st.lists(st.sampled_from(["Fine", "Provider fails"]), min_size=1, max_size=3)
STEPS = st.tuples(CASES, st.sampled_from(["play", "cancel", "wait"]), st.booleans())


def saying(flow, *texts):
    scenarios = [scenario(title=f"Case {number}", says=[text]) for number, text in enumerate(texts)]
    return EvaluationFactory(flow=flow, scenarios=scenarios)


def fails_when_told(request):
    return failure(500) if last_heard(request) == "Provider fails" else "Hello."


@settings(max_examples=10)
@given(steps=st.lists(STEPS, min_size=2, max_size=5))
def test_the_ledger_equals_the_cases_that_count(model, steps):
    flow, model.agent, expected, waiting = FlowFactory(), fails_when_told, 0, []
    for texts, then, is_deleted in steps:
        run = start_run(SHELL, saying(flow, *texts))
        assert used(flow.workspace) == expected + len(texts)
        if then == "play":
            finish(run)
            expected += texts.count("Fine")
        elif then == "cancel":
            cancel_run(SHELL, run)
        else:
            waiting.append(run)
            expected += len(texts)
        if is_deleted and then != "wait":
            delete_evaluation(SHELL, run.evaluation)
        ledger = Entry.objects.filter(month__workspace=flow.workspace).aggregate(cases=Sum("cases"))["cases"]
        assert used(flow.workspace) == ledger == expected
    for run in waiting:
        cancel_run(SHELL, run)


def test_retried_calls_count_once_and_a_retry_counts_what_it_plays(flow, model):
    model.agent = [failure(500), failure(429, retry_after="0"), fails_when_told]
    run = run_now(saying(flow, "Fine", "Fine", "Provider fails"))
    assert used(flow.workspace) == 2
    model.agent = "Hello."
    finish(retry_errors(SHELL, run))
    assert used(flow.workspace) == 3


def test_a_cancelled_run_keeps_only_the_cases_that_started(flow, model, settings):
    settings.CONCURRENCY, model.agent = 2, model.hang
    run = start_run(SHELL, saying(flow, *["Fine"] * 5))
    with in_background(lambda: finish(run)):
        eventually(lambda: run.cases.filter(status="running").count() == 2)
        cancel_run(SHELL, run)
    assert used(flow.workspace) == 2


def test_a_bad_key_costs_nothing(flow, model):
    model.agent = failure(401)
    assert (run_now(saying(flow, "Fine", "Fine")).status, used(flow.workspace)) == ("error", 0)


def test_scenarios_that_were_never_written_are_given_back(flow, model):
    model.writer = writer(lambda count: [draft(1), draft(2)])
    assert (run_now(GeneratedFactory(flow=flow)).cases.count(), used(flow.workspace)) == (2, 2)
