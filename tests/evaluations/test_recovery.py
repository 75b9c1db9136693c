"""Tasks that come twice, and leases that pass on. Real processes are killed in tests/faults."""

from datetime import timedelta

import pytest
from django.db import transaction
from django.db.models.functions import Now

from evaluations.engine.leases import claim, free_runs
from evaluations.engine.places import has_free_place, playing_place
from evaluations.engine.presence import Presence
from evaluations.engine.shift import serve_runs
from evaluations.models import Cluster, Grade, Run
from evaluations.start import start_run
from flows.config import FlowConfig
from tests.support.factories import EvaluationFactory, FlowFactory, UserFactory, scenario
from tests.support.model_server import last_heard, passes_everything
from tests.support.pages import Browser
from tests.support.running import eventually, finish, in_background, outcomes
from workspaces.access import SHELL

pytestmark = pytest.mark.django_db(transaction=True)


def started(flow, count, **fields):
    scenarios = [scenario(says=[str(number)], **fields) for number in range(1, count + 1)]
    return start_run(SHELL, EvaluationFactory(flow=flow, scenarios=scenarios))


def has_ended(run):
    run.refresh_from_db()
    return not run.is_evaluating


def test_a_task_delivered_twice_plays_each_case_once(model, flow):
    run = started(flow, 10)
    with in_background(serve_runs, serve_runs, lambda: finish(run)):
        pass
    serve_runs()
    assert outcomes(run) == ["passed"] * 10
    assert (Grade.objects.count(), len(model.requests)) == (10, 10)


def test_a_small_run_does_not_wait_behind_a_large_one(model, flow):
    model.agent = model.hang
    large = started(flow, 3)
    with in_background(serve_runs):
        eventually(lambda: len(model.requests) == 3)
        model.agent = "Hello."
        small = started(flow, 1)
        eventually(lambda: has_ended(small))
        assert not has_ended(large)
        model.released.set()
    assert has_ended(large)


def test_a_process_that_lost_its_lease_writes_nothing(model, flow):
    model.agent = model.hang
    run = started(flow, 1)
    with in_background(serve_runs):
        eventually(lambda: model.requests)
        with transaction.atomic():
            Run.objects.update(lease_until=Now())
            assert claim(free_runs())
        model.released.set()
    assert (outcomes(run), run.cases.get().transcript) == (["running"], None)


def test_a_conversation_that_was_saved_is_judged_and_not_played_again(model, flow):
    model.judge = model.hang
    run = started(flow, 1, checks=[{"reply": "Greets"}])
    with in_background(serve_runs):
        eventually(lambda: model.asked("judge"))
        model.judge = passes_everything
        Run.objects.update(lease_until=Now(), lease_holder=None)
    assert (outcomes(finish(run)), len(model.asked("agent"))) == (["passed"], 1)


def test_a_case_that_keeps_killing_its_worker_plays_alone_and_is_given_up(model, flow):
    run = started(flow, 3)
    run.cases.filter(position=1).update(status="running", attempts=2)
    run.cases.filter(position=2).update(status="running", attempts=3)
    assert outcomes(finish(run)) == ["passed", "error", "passed"]
    assert [last_heard(request) for request in model.requests] == ["3", "1"]


def test_an_interrupted_conversation_with_an_external_agent_is_not_repeated(model, settings):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    config = FlowConfig(external={"protocol": "openai", "url": model.base_url, "model": "agent"})
    run = started(FlowFactory(config=config), 2, checks=[{"contains": "hello"}])
    run.cases.filter(position=1).update(status="running", attempts=1)
    assert outcomes(finish(run)) == ["error", "passed"]
    assert [last_heard(request) for request in model.requests] == ["2"]


def test_a_long_shift_lets_its_cases_end_and_hands_over(model, flow, settings, monkeypatch):
    monkeypatch.setattr("evaluations.engine.shift.SHIFT_SECONDS", 0)
    settings.CONCURRENCY = 1
    run = started(flow, 5)
    serve_runs()
    assert "waiting" in outcomes(run)
    assert "running" not in outcomes(run)
    assert (outcomes(finish(run)), len(model.requests)) == (["passed"] * 5, 5)


def test_a_stall_longer_than_the_lease_repeats_nothing_if_nobody_took_over(model, flow):
    model.agent = model.hang
    run = started(flow, 1)
    with in_background(lambda: finish(run)):
        eventually(lambda: model.requests)
        Run.objects.update(lease_until=Now())
        eventually(lambda: not free_runs().exists())
        model.released.set()
    assert (outcomes(run), len(model.requests), run.cases.get().attempts) == (["passed"], 1, 1)


def test_runs_take_at_most_three_workers(model, flow):
    with playing_place(), playing_place(), playing_place():
        run = started(flow, 1)
        serve_runs()
        assert list(free_runs()) == [run]
    assert has_free_place()


def test_health_names_a_run_that_nobody_takes(model, flow, client):
    admin, presence = Browser(UserFactory(is_superuser=True)), Presence()
    presence.show()
    run = started(flow, 1)
    assert (client.get("/healthz/workers").status_code, admin.open("health").texts("h1")) == (
        200,
        ["Evalsite is working."],
    )
    Run.objects.update(lease_until=Now() - timedelta(minutes=1))
    assert client.get("/healthz/workers").content == b"a run is waiting for a worker\n"
    assert run.evaluation.name in admin.open("health").texts("#waiting")[0]
    Cluster.objects.update(seen_at=Now() - timedelta(minutes=1))
    assert (client.get("/healthz/workers").status_code, client.get("/healthz").status_code) == (503, 200)
    assert "Silent" in admin.open("health").texts("#workers")[0]
