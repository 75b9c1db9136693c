"""A run from start to end, on the real engine."""

import json
import threading

import pytest

from evalsite.core.errors import UserError
from evalsite.flows.actions import delete_flow, edit_draft, publish
from evalsite.flows.config import FlowConfig
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.edit_evaluation import change_simulation, delete_evaluation, delete_simulation
from evaluations.actions.end_run import cancel_run
from evaluations.actions.retry_or_regrade import retry_errors
from evaluations.actions.start_run import start_run
from evaluations.models import Run
from evaluations.result_json import result_json
from tests.support.factories import EvaluationFactory, scenario
from tests.support.model_server import call, failure, last_user_message, passes_everything, says
from tests.support.running import eventually, finish, in_background, outcomes, run_now

pytestmark = pytest.mark.django_db(transaction=True)


def numbered(flow, count, **fields):
    return EvaluationFactory(flow=flow, scenarios=[scenario(says=[str(n)], **fields) for n in range(1, count + 1)])


def test_a_draft_edited_after_run_changes_nothing_in_that_run(model, flow):
    model.agent = [call("get_order", order_id="A1"), "It is here."]
    run = start_run(SYSTEM_ACTOR, numbered(flow, 1, checks=[{"connector": "get_order"}]))
    assert model.requests == []
    edit_draft(SYSTEM_ACTOR, flow, lambda config: FlowConfig(instructions="EDITED", model="other"))

    assert outcomes(finish(run)) == ["passed"]
    assert "You answer for a shop." in json.dumps(model.requests)
    assert "EDITED" not in json.dumps(model.requests)


def test_simulations_edited_or_deleted_during_a_run_change_neither_it_nor_old_results(model, flow, settings):
    settings.CONCURRENCY = 1
    evaluation = numbered(flow, 3, checks=[{"contains": "Sorry"}])
    old = run_now(evaluation)
    before = result_json(old)
    model.agent, run = model.hang, start_run(SYSTEM_ACTOR, evaluation)
    with in_background(lambda: finish(run)):
        eventually(lambda: len(model.requests) == 4)
        _first, second, third = evaluation.simulations.all()
        change_simulation(SYSTEM_ACTOR, second, scenario(says=["Changed"], checks=[{"contains": "absent"}]))
        delete_simulation(SYSTEM_ACTOR, third)
        model.released.set()
    assert [(case.title, case.outcome) for case in run.cases.all()] == [(title, "passed") for title in "123"]
    assert result_json(old) == before


def test_equal_content_gives_the_same_snapshot_and_an_earlier_one_can_be_run(model, flow):
    evaluation, published = numbered(flow, 1), publish(SYSTEM_ACTOR, flow)
    edit_draft(SYSTEM_ACTOR, flow, lambda config: config.changed(instructions="New"))
    assert start_run(SYSTEM_ACTOR, evaluation).snapshot.number == 2
    assert start_run(SYSTEM_ACTOR, evaluation, snapshot=published).snapshot == published
    edit_draft(SYSTEM_ACTOR, flow, lambda config: published.config)
    assert start_run(SYSTEM_ACTOR, evaluation).snapshot == published


def test_cases_share_nothing_and_attributes_reach_every_turn(model, flow, settings):
    settings.CONCURRENCY = 1
    first = scenario(says=["My order is 111"], attributes={"name": "Ana"})
    second = scenario(says=["What was my order?", "Well?"], attributes={"name": "Bia"})
    run_now(EvaluationFactory(flow=flow, scenarios=[first, second]))
    sent = [json.dumps(request) for request in model.requests]
    assert [("111" in text, "Ana" in text, "Bia" in text) for text in sent] == [
        (True, True, False),
        (False, False, True),
        (False, False, True),
    ]


def test_conversations_are_in_flight_together_up_to_the_limit(model, flow, settings):
    settings.CONCURRENCY, model.agent = 20, model.hang
    run = start_run(SYSTEM_ACTOR, numbered(flow, 30))
    with in_background(lambda: finish(run)):
        eventually(lambda: len(model.requests) >= 20)
        assert outcomes(run) == ["running"] * 20 + ["waiting"] * 10
        model.released.set()
    assert outcomes(run) == ["passed"] * 30


def test_one_cases_error_never_stops_the_run(model, flow):
    model.customer = lambda request: says("") if '"2"' in last_user_message(request) else says("Thanks", "satisfied")
    run = run_now(numbered(flow, 3, follow_up="Thank them."))
    assert (run.status, outcomes(run)) == ("completed", ["passed", "error", "passed"])
    assert run.cases.all()[1].why == "Simulated customer: The simulated customer wrote nothing."


def test_a_fault_that_would_hit_every_case_stops_the_run_and_says_what_to_do(model, flow, settings):
    settings.CONCURRENCY, model.agent = 2, failure(429, "insufficient_quota")
    run = run_now(numbered(flow, 20))
    assert (run.status, outcomes(run)) == ("error", ["cancelled"] * 20)
    assert "billing" in str(run.message)
    assert len(model.requests) <= 2


def test_an_empty_evaluation_is_refused(model, flow):
    with pytest.raises(UserError, match="no simulations"):
        start_run(SYSTEM_ACTOR, numbered(flow, 0))
    assert not Run.objects.exists()


def test_a_missing_model_is_a_message_that_says_what_to_set(flow):
    with pytest.raises(UserError, match="set OPENAI_API_KEY"):
        start_run(SYSTEM_ACTOR, numbered(flow, 1))


def test_cancel_after_two_of_ten_keeps_the_two_and_starts_no_more(model, flow, settings):
    settings.CONCURRENCY, model.agent = 1, ["Hello.", "Hello.", model.hang]
    run = start_run(SYSTEM_ACTOR, numbered(flow, 10))
    with in_background(lambda: finish(run)):
        eventually(lambda: len(model.requests) == 3 and outcomes(run).count("passed") == 2)
        cancel_run(SYSTEM_ACTOR, run)
        model.released.set()
    assert (finish(run).status, outcomes(run)) == ("cancelled", ["passed"] * 2 + ["cancelled"] * 8)
    assert len(model.requests) == 3
    for again in (cancel_run, retry_errors):
        with pytest.raises(UserError):
            again(SYSTEM_ACTOR, run)


def test_running_one_simulation_is_a_partial_run(model, flow):
    evaluation = numbered(flow, 3)
    run = run_now(evaluation, only=evaluation.simulations.last())
    assert (run.purpose, [case.title for case in run.cases.all()]) == ("partial", ["3"])


def test_running_the_only_simulation_is_a_full_run(model, flow):
    evaluation = numbered(flow, 1)
    assert run_now(evaluation, only=evaluation.simulations.get()).purpose == "full"


def test_retrying_errors_makes_a_child_that_plays_only_what_it_must(model, flow):
    model.agent = lambda request: failure(400) if last_user_message(request) == "2" else "Hello."
    model.judge = lambda request: "Hmm." if '"3"' in last_user_message(request) else passes_everything(request)
    parent = run_now(numbered(flow, 3, checks=[{"reply": "Greets"}]))
    before = result_json(parent)
    model.agent, model.judge, model.requests = "Hello.", passes_everything, []

    child = finish(retry_errors(SYSTEM_ACTOR, parent))
    assert (outcomes(parent), outcomes(child)) == (["passed", "error", "error"], ["passed"] * 3)
    assert (child.parent, child.snapshot, result_json(parent)) == (parent, parent.snapshot, before)
    assert ([last_user_message(request) for request in model.asked("agent")], len(model.asked("judge"))) == (["2"], 2)
    assert [case.grades.count() for case in child.cases.all()] == [1, 1, 1]


def test_whoever_started_a_run_is_notified_once(model, flow, lead):
    evaluation = numbered(flow, 2)
    run = run_now(evaluation, lead)
    assert [(str(item.text), item.link) for item in lead.notifications.all()] == [
        (f"{evaluation.name}: 2 of 2 passed.", run.get_absolute_url())
    ]


def test_a_running_evaluation_cannot_be_deleted_but_a_finished_flow_can(model, flow):
    run = start_run(SYSTEM_ACTOR, numbered(flow, 1))
    with pytest.raises(UserError, match="is running"):
        delete_evaluation(SYSTEM_ACTOR, run.evaluation)
    with pytest.raises(UserError, match="is running"):
        delete_flow(SYSTEM_ACTOR, flow)
    finish(run)
    delete_flow(SYSTEM_ACTOR, flow)
    assert not Run.objects.exists()


def test_runs_started_at_the_same_moment_share_a_snapshot_and_get_their_own_numbers(model, flow):
    evaluation, together = numbered(flow, 1), threading.Barrier(6)
    with in_background(*[lambda: (together.wait(), start_run(SYSTEM_ACTOR, evaluation))] * 6):
        pass
    assert sorted(evaluation.runs.values_list("number", flat=True)) == [1, 2, 3, 4, 5, 6]
    assert flow.snapshots.count() == 1


def test_whatever_a_model_writes_can_be_stored(model, flow):
    model.agent = [call("get_order", **{"order\x00": "\ud800", "big": 10**30}), "100% \x00 \udc00 %(x)s"]
    run = run_now(numbered(flow, 1, checks=[{"contains": "%(x)s"}, {"reply": "50% off"}]))
    (case,) = result_json(run)["cases"]
    assert (case["verdict"], case["transcript"][-1]["text"]) == ("passed", "100% \ufffd \ufffd %(x)s")
    assert case["transcript"][1]["arguments"] == {"order\ufffd": "\ufffd", "big": 10**30}


def test_one_moderated_message_does_not_stop_the_run(model, flow, settings):
    settings.CONCURRENCY, model.agent = 1, [failure(403, message="Your input was flagged by moderation."), "Hello."]
    assert outcomes(run_now(numbered(flow, 2))) == ["error", "passed"]


def test_an_error_that_would_recur_is_not_retried(model, flow):
    run = run_now(numbered(flow, 1, checks=[{"procedure": "Gone"}]))
    with pytest.raises(UserError):
        retry_errors(SYSTEM_ACTOR, run)
