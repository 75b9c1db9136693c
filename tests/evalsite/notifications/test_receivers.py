"""What is announced, to whom, and how often."""

import json
from datetime import time

from django.db import transaction
from django.utils import timezone

from evalsite.flows.actions import publish
from evalsite.monitors.actions import check_now
from evalsite.monitors.tasks import check_monitors
from evalsite.notifications.models import Delivery
from evalsite.releases.actions.check import check_release, confirm_check
from evalsite.releases.actions.schedule import set_schedule
from evalsite.releases.models import Schedule
from evalsite.releases.tasks import advance_schedules
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.end_run import cancel_run, end_run
from evaluations.actions.retry_or_regrade import retry_errors
from evaluations.actions.start_run import start_run
from evaluations.models import Run
from tests.evalsite.releases.conftest import by_the_book, rewrite_returns
from tests.support.conversations import import_conversations, real_conversation
from tests.support.factories import EvaluationFactory, FlowFactory, WorkspaceFactory
from tests.support.model_server import failure
from tests.support.quota import use_quota
from tests.support.running import finish, finish_all, run_now
from usage.ledger import allowance_of


def types(messages):
    return [message["type"] for message in messages]


def test_a_finished_run_and_what_broke_since_the_last(suite, add, heard):
    add()
    first = run_now(suite)
    [finished] = heard()
    assert finished["text"] == "Shop · Basics: 2 of 3 passed."
    assert finished["url"] == f"https://evals.example{first.get_absolute_url()}"
    assert finished["data"]["counts"] == {"total": 3, "passed": 2, "failed": 1, "scored": 0, "errors": 0}
    rewrite_returns(suite.flow)
    run_now(suite)
    _finished, regression = told = heard()
    assert regression["text"].endswith("1: 1 newly failing. What newly fails may be chance, until it is confirmed.")
    assert (regression["data"]["counts"]["broke"], "returned items" in json.dumps(told)) == (1, False)


def test_a_release_check_speaks_once_when_all_of_it_has_ended(suite, add, heard):
    add(topics=["regression"])
    rewrite_returns(suite.flow)
    check = check_release(SYSTEM_ACTOR, suite.flow)
    for run in (check.pairs.get().new, check.pairs.get().old):
        finish(run)
        assert heard() == []
    finish_all()
    [told] = heard()
    assert ("baseline: 1 broke." in told["text"], told["data"]["release_check"]) == (True, check.pk)

    check = check_release(SYSTEM_ACTOR, suite.flow, confirm=False)
    finish_all()
    assert "baseline: 1 newly failing." in heard()[0]["text"]
    confirm_check(SYSTEM_ACTOR, check)
    finish_all()
    assert heard() == []


def test_a_break_that_a_retry_uncovers_in_a_check(suite, model, add, heard):
    add(topics=["regression"])
    run_now(suite)
    rewrite_returns(suite.flow)
    model.agent = lambda request: failure(500) if "60 days" in json.dumps(request) else by_the_book(request)
    check = check_release(SYSTEM_ACTOR, suite.flow)
    finish_all()
    assert heard() == []
    model.agent = by_the_book
    retry_errors(SYSTEM_ACTOR, check.pairs.get().new)
    finish_all()
    assert [told["data"]["release_check"] for told in heard()] == [check.pk]


def test_a_schedule_tells_of_a_break_and_of_not_running(suite, add, heard):
    add(topics=["regression"])
    set_schedule(SYSTEM_ACTOR, suite, days="0", at=time(6), target="published", repeats=1)

    def next_day():
        Schedule.objects.update(next_at=timezone.now())
        advance_schedules()
        for _minute in range(2):
            finish_all()
            advance_schedules()
        return types(heard())

    assert next_day() == []
    rewrite_returns(suite.flow)
    publish(SYSTEM_ACTOR, suite.flow)
    assert next_day() == ["regression.found"]
    use_quota(suite.workspace, allowance_of(suite.workspace).remaining)
    assert (next_day(), next_day()) == (["schedule.failed"], [])


def test_a_monitors_alerts_quote_neither_customer_nor_provider(flow, model, watch, add, heard):
    add()
    import_conversations(flow, real_conversation("Private words", "Poor"))
    monitor = watch(alert_below=50)
    check_monitors()
    import_conversations(flow, real_conversation("Private words", "Good"))
    model.judge = failure(401, message="Private words")
    finish(check_now(SYSTEM_ACTOR, monitor))
    check_monitors()
    assert (types(told := heard()), "Private" in str(told)) == (["monitor.below_mark", "monitor.failed"], False)
    assert (told[0]["data"]["score"], told[0]["data"]["mark"]) == (0, 50)


def test_each_quota_level_once(flow, add, heard):
    add(flow=flow, topics=["quota"])
    for cases in (199, 1, 1, 49):
        use_quota(flow.workspace, cases)
    assert [(told["type"], told["data"]["used"]) for told in heard()] == [
        ("quota.warning", 200),
        ("quota.reached", 250),
    ]


def test_only_those_who_asked_hear_and_only_of_what_was_committed(flow, model, add):
    wanted = [add(), add(flow=flow)]
    add(topics=["quota"])
    add(flow=FlowFactory(workspace=flow.workspace, name="Other"))
    add(workspace=WorkspaceFactory())
    run = start_run(SYSTEM_ACTOR, evaluation := EvaluationFactory(flow=flow))
    with transaction.atomic():
        end_run(Run.objects.all(), run.pk, Run.Status.ERROR)
        assert [it.destination for it in Delivery.objects.order_by("pk")] == wanted
        transaction.set_rollback(True)
    cancel_run(SYSTEM_ACTOR, start_run(SYSTEM_ACTOR, evaluation))
    assert not Delivery.objects.exists()


def test_a_fault_in_announcing_does_not_keep_a_run_from_ending(flow, model, add, monkeypatch, caplog):
    add()
    monkeypatch.setattr("evalsite.notifications.receivers.counts_of", None)
    run = start_run(SYSTEM_ACTOR, EvaluationFactory(flow=flow))
    end_run(Run.objects.all(), run.pk, Run.Status.ERROR)
    assert (Run.objects.get().status, "could not be announced" in caplog.text) == ("error", True)
