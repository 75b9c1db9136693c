"""Workers that die, tasks that come twice, and leases that pass on."""

import os
import signal
import subprocess

import pytest
from django.db import transaction
from django.db.models.functions import Now

from evaluations.engine.leases import claim, free_runs
from evaluations.engine.shift import serve_runs
from evaluations.models import Grade, Run
from evaluations.start import start_run
from flows.config import FlowConfig
from tests.support.factories import EvaluationFactory, FlowFactory, scenario
from tests.support.model_server import last_heard, passes_everything
from tests.support.running import eventually, finish, in_background, outcomes
from workspaces.access import SHELL

pytestmark = pytest.mark.django_db(transaction=True)


def started(flow, count, **fields):
    scenarios = [scenario(says=[str(number)], **fields) for number in range(1, count + 1)]
    return start_run(SHELL, EvaluationFactory(flow=flow, scenarios=scenarios))


def has_ended(run):
    run.refresh_from_db()
    return not run.is_evaluating


def children_of(pid):
    listed = subprocess.run(["pgrep", "-P", str(pid)], capture_output=True, text=True, check=False)
    return [int(child) for child in listed.stdout.split()]


def test_a_run_finishes_after_its_workers_are_killed_in_mid_case(model, flow, spawn):
    model.agent = lambda request: model.hang() if last_heard(request) in "34" else "Hello."
    supervisor = spawn("worker", OPENAI_BASE_URL=model.base_url)
    run = started(flow, 4)
    eventually(lambda: outcomes(run) == ["passed", "passed", "running", "running"] and len(model.requests) == 4)

    (cluster,) = children_of(supervisor.pid)
    os.killpg(cluster, signal.SIGKILL)
    model.released.set()

    eventually(lambda: has_ended(run))
    assert (run.status, outcomes(run)) == ("completed", ["passed"] * 4)
    assert [(case.attempts, case.tokens["agent"].calls) for case in run.cases.all()] == [(1, 1), (1, 1), (2, 1), (2, 1)]
    assert (Grade.objects.count(), len(model.requests)) == (4, 6)


def test_a_worker_that_is_told_to_stop_hands_its_run_over(model, flow, spawn):
    model.agent = model.hang
    supervisor, run = spawn("worker", OPENAI_BASE_URL=model.base_url), started(flow, 2)
    eventually(lambda: len(model.requests) == 2)
    supervisor.terminate()
    assert supervisor.wait(30) == 0
    assert list(free_runs()) == [run]
    assert [(case.status, case.attempts) for case in run.cases.all()] == [("waiting", 0)] * 2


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
