"""Runs against a team's own backend: data for each case, its state, and a teardown however the case ends."""

import asyncio
import json
import re
import threading
from pathlib import Path

import pytest
from django.db.models.functions import Now

from evalsite.core.errors import UserError
from evalsite.flows.actions import delete_flow, edit_draft
from evalsite.flows.credentials import SANDBOX, save_key
from evalsite.flows.models import Teardown
from evalsite.jobs.models import NO_LEASE
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.end_run import cancel_run
from evaluations.actions.retry_or_regrade import retry_errors
from evaluations.actions.start_run import start_run
from evaluations.models import Evaluation, Run
from evaluations.result_json import result_json
from evaluations.runner.scheduler import open_scheduler
from tests.support.factories import EvaluationFactory, FlowFactory, UserFactory, WorkspaceFactory, scenario
from tests.support.jobs import run_pending
from tests.support.loopback import LoopbackServer
from tests.support.model_server import RawResponse, call
from tests.support.pages import Browser
from tests.support.quota import cases_used
from tests.support.retail import RETAIL_FIELDS, asking_for, obedient_agent
from tests.support.running import command, finish, in_background, outcomes, run_now
from tests.support.sandbox import CANCELLED, ShopBackend

pytestmark = pytest.mark.django_db(transaction=True)
WHOLE_CASE = ["setup", "state", "cancel", "state", "teardown"]


@pytest.fixture
def shop(settings, model, monkeypatch):
    monkeypatch.setattr("evalsite.flows.sandbox.teardowns.RETRY_PAUSES", (0, 0, 0, 0))
    model.agent = obedient_agent
    with ShopBackend() as server:
        settings.PRIVATE_HOSTS = [server.host]
        yield server


def cancelling(*orders, **fields):
    return scenario(says=[asking_for(*(["cancel_order", {"order_id": key}] for key in orders))], **fields)


def evaluation_on(config, *scenarios):
    scenarios = scenarios or [cancelling("A1", end_state=CANCELLED)]
    return EvaluationFactory(flow=FlowFactory(config=config), scenarios=scenarios)


def pages_of(run):
    return Browser(UserFactory(workspace=run.evaluation.workspace, is_admin=True))


def test_repeats_at_full_concurrency_never_share_an_order(shop, settings):
    settings.CONCURRENCY = 10
    all_at_once = threading.Barrier(10, timeout=30)
    shop.faults["cancel"] = all_at_once.wait
    expected = {"end_state": CANCELLED, "actions": [{"connector": "cancel_order"}]}
    run = run_now(evaluation_on(shop.config(), cancelling("A1", **expected)), repeats=10)
    assert outcomes(run) == ["passed"] * 10
    cases = result_json(run)["cases"]
    ids = {case["case_id"] for case in cases}
    assert len(ids) == 10
    assert all(re.fullmatch("[0-9a-f]{32}", it) and shop.calls_of(it) == WHOLE_CASE for it in ids)
    before, after = ({"id": "A1", "status": status} for status in ("pending", "cancelled"))
    assert cases[0]["changes"] == [{"table": "orders", "key": "A1", "before": before, "after": after}]
    assert (shop.orders, Teardown.objects.count()) == ({}, 0)


def test_a_call_that_got_http_400_passes_no_check_of_its_effect(shop):
    shipped = {"orders": [{"id": "A1", "status": "shipped"}]}
    expectations = [
        {"end_state": CANCELLED},
        {"actions": [{"connector": "cancel_order"}]},
        {"checks": [{"connector": "cancel_order", "succeeded": True}]},
        {"end_state": {}, "actions": [], "title": "Shipped", "attributes": {"plan": "club"}},
    ]
    run = run_now(evaluation_on(shop.config(), *(cancelling("A1", records=shipped, **it) for it in expectations)))
    assert outcomes(run) == ["failed", "failed", "failed", "passed"]
    seed = {"case": run.cases.last().sent_id, "title": "Shipped", "attributes": {"plan": "club"}, "records": shipped}
    assert seed in [json.loads(request.body) for request in shop.received]


def test_an_extra_change_fails_and_a_table_that_is_not_reported_does_not_pass(shop):
    extra, misspelt = cancelling("A1", "A2", end_state=CANCELLED), cancelling(end_state={"order": {"A1": None}})
    assert [case.why for case in run_now(evaluation_on(shop.config(), extra, misspelt)).cases.all()] == [
        "Not expected: A2 in orders changed: status pending → cancelled.",
        "Simulation: The sandbox's state has no table “order”.",
    ]


def test_changes_to_the_flows_own_records_count_beside_the_backends(shop):
    real = shop.config()
    config = real.changed(
        records={"tickets": {"rows": []}}, connectors=[*real.connectors, RETAIL_FIELDS["connectors"][6]]
    )
    says = [asking_for(["cancel_order", {"order_id": "A1"}], ["open_ticket", {"subject": "Hi"}])]
    run = run_now(evaluation_on(config, scenario(says=says, end_state=CANCELLED)))
    assert run.cases.get().why == "Not expected: NEW-1 was added to tickets."


def test_an_external_agent_is_checked_by_its_backend_and_production_is_not(shop):
    right, wrong = scenario(says=["A1"], end_state=CANCELLED), scenario(says=["A2"], end_state={})
    evaluation = evaluation_on(shop.external_config(), right, wrong)
    assert outcomes(run_now(evaluation)) == ["passed", "failed"]
    assert [json.loads(it.body)["case"] for it in shop.received if it.path == "/agent"] == shop.ids("agent")
    shop.received.clear()
    assert outcomes(run_now(evaluation, endpoint="production")) == ["error", "error"]
    assert {request.path for request in shop.received} == {"/production"}


def test_without_a_sandbox_a_real_call_carries_the_id_and_nothing_else_is_called(shop):
    run = run_now(evaluation_on(shop.config().changed(sandbox=None)))
    assert shop.calls_of(run.cases.get().sent_id) == ["cancel"] == [it.path[1:] for it in shop.received]


def test_a_failed_setup_spends_nothing_and_a_retry_starts_clean(shop, model):
    shop.faults["setup"] = lambda: RawResponse(500, {"error": "The database is full."})
    run = run_now(evaluation_on(shop.config(), cancelling("A1", end_state=CANCELLED, checks=[{"reply": "Says so"}])))
    case = run.cases.get()
    assert (case.verdict, case.why) == ("error", "Sandbox: Setup failed. It answered 500. The database is full.")
    assert (model.requests, cases_used(run.evaluation.workspace)) == ([], 0)
    assert shop.calls_of(case.sent_id) == ["setup", "teardown"]
    shop.faults.clear()
    retried = finish(retry_errors(SYSTEM_ACTOR, run)).cases.get()
    assert (retried.verdict, shop.calls_of(retried.sent_id)) == ("passed", WHOLE_CASE)


def test_an_address_that_is_not_allowed_stops_the_run_and_is_not_called(shop, settings):
    settings.PRIVATE_HOSTS = []
    run = run_now(evaluation_on(shop.config()))
    assert (run.status, shop.received) == ("error", [])
    assert str(run.message).startswith("Setup failed. 127.0.0.1 is a private or loopback address.")


@pytest.mark.parametrize("failing_read", [1, 2])
def test_a_failed_state_is_not_evaluated_and_a_retry_plays_the_case_again(shop, failing_read):
    shop.faults["state"] = lambda: len(shop.ids("state")) == failing_read and RawResponse(503, {"error": "Busy."})
    run = run_now(evaluation_on(shop.config(), cancelling("A1", end_state={}, checks=[{"connector": "cancel_order"}])))
    case = run.cases.get()
    assert case.why == "Sandbox: The state could not be read. It answered 503. Busy."
    assert ([grade.outcome for grade in case.grades.all()][:2], shop.orders) == (["passed", "error"], {})
    assert outcomes(finish(retry_errors(SYSTEM_ACTOR, run))) == ["failed"]


def test_a_state_that_cannot_be_trusted_never_passes(shop, monkeypatch, settings):
    monkeypatch.setattr("evalsite.flows.sandbox.client.MAX_MEGABYTES", 1)
    settings.CONCURRENCY = 1
    causes = {
        "<html>": "not valid JSON",
        "": "not valid JSON",
        '{"orders": {"A1": {}, "A1": {}}}': "has a key twice",
        "[]": "an object of tables",
        "{}": "has no table",
        '{"error": "No such case."}': "“error” must be an object",
        '{"orders": [{"id": "A1"}]}': "“orders” must be an object",
        '{"orders": {"A1": {}, "a1": {}}}': "differ only in letter case",
        '{"orders": {}}' + " " * 2**20: "larger than 1 MB",
    }
    shop.faults["state"] = lambda: RawResponse(200, list(causes)[len(shop.ids("setup")) - 1])
    run = run_now(evaluation_on(shop.config(), cancelling(end_state={})), repeats=len(causes))
    for case, cause in zip(run.cases.all(), causes.values(), strict=True):
        assert (case.verdict, cause in case.why) == ("error", True), case.why


def test_teardown_follows_a_timeout(shop, model, settings):
    settings.TURN_TIMEOUT, model.agent = 0.2, model.hang
    case = run_now(evaluation_on(shop.config())).cases.get()
    assert (case.error_origin, shop.calls_of(case.sent_id)[-1], shop.orders) == ("agent", "teardown", {})


def test_a_cancel_waits_for_the_setup_and_then_tears_down_although_the_flow_is_gone(shop):
    run = start_run(SYSTEM_ACTOR, evaluation_on(shop.config()))

    def cancel_and_delete():
        cancel_run(SYSTEM_ACTOR, run)
        delete_flow(SYSTEM_ACTOR, run.evaluation.flow)
        # Long enough for the worker to notice.
        threading.Event().wait(0.6)

    def slow_setup():
        with in_background(cancel_and_delete):
            pass

    shop.faults["setup"] = slow_setup
    asyncio.run(play_until(lambda scheduler: not scheduler.tasks))
    assert (shop.calls_of(*shop.ids("setup")), shop.orders) == (["setup", "teardown"], {})
    assert not Teardown.objects.exists()


async def play_until(condition):
    """Plays the waiting run, and stops in an orderly way once the condition holds."""
    async with open_scheduler() as scheduler, asyncio.timeout(30):
        await scheduler.take(Run.claimable())
        while not condition(scheduler):
            await scheduler.pause(0.02)


def interrupted(shop, model, **sandbox):
    """A run that was stopped after its agent had cancelled the order."""
    model.agent = lambda request: model.hang() if shop.ids("cancel") else obedient_agent(request)
    run = start_run(SYSTEM_ACTOR, evaluation_on(shop.config(**sandbox)))
    asyncio.run(play_until(lambda _scheduler: len(model.requests) == 2))
    model.agent = obedient_agent
    return run


def test_an_orderly_stop_tears_down_and_the_next_worker_starts_clean(shop, model):
    run = interrupted(shop, model)
    assert (shop.orders, run.cases.get().attempts) == ({}, 0)
    assert outcomes(finish(run)) == ["passed"]
    assert list(map(shop.calls_of, shop.ids("setup"))) == [["setup", "state", "cancel", "teardown"], WHOLE_CASE]


def test_without_a_setup_an_interrupted_case_is_not_played_again(shop, model):
    assert outcomes(finish(interrupted(shop, model, setup=""))) == ["error"]
    assert shop.ids("cancel") == shop.ids("teardown") != []


def test_a_teardown_that_a_stop_cuts_off_is_left_to_a_worker(shop, model, monkeypatch):
    monkeypatch.setattr("evaluations.runner.sandbox.GRACE_SECONDS", 0.1)
    shop.faults["teardown"] = lambda: model.hang() and RawResponse(500, {})
    interrupted(shop, model)
    shop.faults.clear()
    assert (len(shop.orders), Teardown.claimable().exists()) == (1, False)
    Teardown.objects.update(lease_until=Now())
    run_pending(Teardown)
    assert (shop.orders, Teardown.objects.count()) == ({}, 0)


def test_a_case_whose_teardown_was_taken_over_has_no_verdict(shop):
    def take_over():
        with in_background(lambda: Teardown.objects.update(**NO_LEASE)):
            pass

    shop.faults["cancel"] = take_over
    case = run_now(evaluation_on(shop.config())).cases.get()
    assert (case.verdict, "torn down while it played" in case.why) == ("error", True)


def test_a_failing_teardown_is_tried_five_times_and_shown_and_changes_no_verdict(shop):
    shop.faults["teardown"] = lambda: RawResponse(500, {"error": "Locked for sandbox-secret."})
    evaluation = evaluation_on(shop.config(key_header="X-Key"))
    save_key(SYSTEM_ACTOR, evaluation.flow, shop.url, "sandbox-secret", SANDBOX)
    browser = pages_of(run := run_now(evaluation))
    assert "It will be tried again." in browser.open("run", run.pk).text
    run_pending(Teardown)
    assert (outcomes(run), len(shop.ids("teardown")), Teardown.objects.get().encrypted_key) == (["passed"], 5, "")
    assert all((it.headers["X-Key"] == "sandbox-secret") == (it.path != "/cancel") for it in shop.received)
    pages = browser.open("run", run.pk), browser.open("flow_section", evaluation.flow_id, "sandbox")
    for page in (*pages, browser.poll(run.cases.get().get_absolute_url())):
        (banner,) = page.texts(".failed-teardowns")
        assert all(words in banner for words in ("failed for 1 case", "answered 500. Locked", "not be tried again"))
        assert "sandbox-secret" not in banner
    assert [it["case_id"] for it in result_json(run)["failed_teardowns"]] == shop.ids("setup")


def test_an_old_snapshot_does_not_call_a_sandbox_that_was_removed(shop):
    run = run_now(evaluation := evaluation_on(shop.config()))
    edit_draft(SYSTEM_ACTOR, evaluation.flow, lambda config: config.changed(sandbox=None))
    with pytest.raises(UserError, match="would call a sandbox address"):
        start_run(SYSTEM_ACTOR, Evaluation.objects.get(), snapshot=Run.objects.get(pk=run.pk).snapshot)


def test_the_manuals_backend_passes_the_manuals_suite(model, settings, tmp_path):
    section = (Path(__file__).parents[2] / "docs/reference/actions.md").read_text().partition("## Your own backend")[2]
    program, suite = (re.search(rf"```{kind}\n(.*?)```", section, re.DOTALL)[1] for kind in ("python", "yaml"))
    exec(program, backend := {"__name__": "backend"})
    model.agent = lambda request: call("cancel_order", order_id="A1") if len(request["messages"]) == 2 else "Done."
    WorkspaceFactory()
    with LoopbackServer(backend["Handler"]) as server:
        settings.PRIVATE_HOSTS = [host := f"127.0.0.1:{server.server_port}"]
        (path := tmp_path / "suite.yaml").write_text(suite.replace("127.0.0.1:9000", host))
        assert command("load", path).status == 0
        assert outcomes(run_now(Evaluation.objects.get(), repeats=2)) == ["passed"] * 4
    assert backend["orders_by_case"] == {}
