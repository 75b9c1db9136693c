"""Runs and chats with an agent that sends its spans late, through the real OpenTelemetry exporter."""

import json
from decimal import Decimal

import pytest
from django.urls import reverse
from opentelemetry import propagate
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from evalsite.demo.practice_shop import PracticeShop
from evalsite.demo.warehouse import create_voucher_flow
from evalsite.flows.actions import edit_draft
from evalsite.flows.credentials import save_key
from evalsite.flows.transcript import awaited_traces
from evalsite.traces import waiting
from evalsite.traces.actions import make_token
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.end_run import end_run
from evaluations.actions.retry_or_regrade import grade_again, retry_errors
from evaluations.actions.start_run import start_run
from evaluations.costs import run_cost
from evaluations.models import Run
from evaluations.seen_tools import seen_tools
from tests.evalsite.flows.conftest import serve  # noqa: F401
from tests.evalsite.flows.vendors import N8n
from tests.support.factories import EvaluationFactory, FlowFactory, ScorecardFactory, card, criterion, scenario
from tests.support.model_server import RawResponse
from tests.support.running import eventually, finish, outcomes, run_now

# Reading spans while they are written is tested on PostgreSQL.
pytestmark = pytest.mark.django_db(transaction=True)
NEVER_REFUNDS = {"checks": [{"connector": "refund", "never": True}]}


class TracedAgent(N8n):
    """Calls the tool that the customer names first. Only its spans show that. After a handoff it says nothing."""

    provider = None

    def export_to(self, site, flow, delay_ms=50):
        headers = {"Authorization": f"Bearer {make_token(SYSTEM_ACTOR, flow, f'token {id(self.provider)}')}"}
        exporter = OTLPSpanExporter(f"{site}/v1/traces", headers=headers, compression=Compression.Gzip)
        self.stop_exporting()
        self.provider = TracerProvider(shutdown_on_exit=False)
        self.provider.add_span_processor(BatchSpanProcessor(exporter, schedule_delay_millis=delay_ms))

    def stop_exporting(self):
        if self.provider:
            self.provider.shutdown()

    def _answer(self, request):
        name, _space, order = json.loads(request.body)["chatInput"].partition(" ")
        tracer, parent = self.provider.get_tracer("agent"), propagate.extract(request.headers)
        with tracer.start_as_current_span("agent", parent, attributes={"gen_ai.operation.name": "invoke_agent"}):
            model = {"gen_ai.request.model": "gpt-4o-mini", "server.address": "api.openai.com"}
            tracer.start_span("chat", attributes=model | {"gen_ai.usage.input_tokens": 9}).end()
            if order == "uncounted":
                tracer.start_span("chat", attributes=model).end()
            if name != "Hello":
                call = {"gen_ai.tool.name": name, "gen_ai.tool.call.arguments": json.dumps({"order": order})}
                tracer.start_span(name, attributes=call | {"gen_ai.tool.call.result": "Done."}).end()
        if self.instead and self.bodies.count(json.loads(request.body)) == 1:
            return self.instead
        return RawResponse(200, {"output": "" if name == "to_human" else "Done."})


@pytest.fixture
def agent(serve, flow, live_server, settings, monkeypatch):  # noqa: F811
    # On a busy machine, spans may take many times the short delay that these tests allow.
    monkeypatch.setattr(waiting, "GIVE_UP_AFTER", 100)
    settings.PUBLIC_URL = live_server.url
    server = serve(TracedAgent)
    server.export_to(live_server.url, flow)
    connect(flow, server)
    yield server
    server.stop_exporting()


def connect(flow, server, **settings):
    config = server.config(**{"traces": True, "trace_delay": 0.3, "concurrency": 50} | settings)
    edit_draft(SYSTEM_ACTOR, flow, lambda _old: config)
    save_key(SYSTEM_ACTOR, flow, server.url, server.key)


def test_a_429_after_a_tools_span_is_not_sent_again(flow, agent):
    connect(flow, agent, trace_delay=1)
    agent.instead = RawResponse(429, {}, {"Retry-After": "0"})
    cases = [scenario(says=[text], checks=[{"contains": "Done"}]) for text in ("refund A1", "Hello")]
    assert outcomes(run_now(EvaluationFactory(flow=flow, scenarios=cases))) == ["error", "passed"]
    assert sorted(body["chatInput"] for body in agent.bodies) == ["Hello", "Hello", "refund A1"]


def test_a_tools_span_that_comes_after_grading_is_an_error(flow, agent, monkeypatch):
    def refund_in_the_background(*arguments):
        parent = propagate.extract(agent.received[0].headers)
        agent.provider.get_tracer("agent").start_span("late", parent, attributes={"gen_ai.tool.name": "refund"}).end()
        agent.provider.force_flush()
        end_run(*arguments)

    monkeypatch.setattr("evaluations.runner.run_worker.end_run", refund_in_the_background)
    connect(flow, agent, concurrency=1)
    run = run_now(EvaluationFactory(flow=flow, scenarios=[scenario(says=["get_order A1"], **NEVER_REFUNDS)] * 2))
    assert (outcomes(run), "A span of refund" in run.cases.first().why) == (["error", "passed"], True)


def test_fifty_cases_at_once_get_only_their_own_spans(flow, agent):
    def expects(number):
        calls = [{"connector": "get_order", "times": 1}, {"connector": "get_order", "arguments": {"order": number}}]
        return scenario(says=[f"get_order {number}"], checks=calls)

    run = run_now(EvaluationFactory(flow=flow, scenarios=[expects(number) for number in range(50)]))
    assert outcomes(run) == ["passed"] * 50
    assert {case.tokens["agent"].input_tokens for case in run.cases.all()} == {9}
    assert seen_tools(flow) == {"get_order": ["order"]}
    # 450 tokens at the list price of 0.15 a million, which the workspace does not pay.
    assert (run_cost(run).agent.amount, run_cost(run).spent.amount) == (Decimal("0.0000675"), 0)


def test_a_call_whose_span_has_no_token_counts_leaves_the_cost_partly_unknown(flow, agent):
    uncounted = scenario(says=["Hello uncounted"], checks=[{"contains": "Done"}])
    run = run_now(EvaluationFactory(flow=flow, scenarios=[uncounted]))
    assert (outcomes(run), str(run_cost(run).agent)) == (["passed"], "at least USD 0.00000135")


def test_waiting_holds_no_slot_and_a_late_handoff_ends_the_conversation(flow, agent, browser, model):
    connect(flow, agent, concurrency=1, handoff_tool="to_human")
    scenarios = [
        scenario(says=["Hello"], **NEVER_REFUNDS, handoff="none"),
        scenario(says=["Hello", "refund A1"], **NEVER_REFUNDS),
        scenario(says=["to_human"], handoff="team"),
    ]
    evaluation = EvaluationFactory(flow=flow, scenarios=scenarios)
    run = run_now(evaluation)
    first, second, third = run.cases.all()
    assert (outcomes(run), third.ending) == (["passed", "failed", "passed"], "handoff")
    assert third.transcript[0].at < min(first.finished_at, second.finished_at)
    assert "Called refund" in browser.open("case", run.pk, 2).text

    flow.spans.all().delete()
    evaluation.scorecard = ScorecardFactory(workspace=flow.workspace, card=card(criterion()))
    evaluation.save()
    run.refresh_from_db()
    assert outcomes(finish(grade_again(SYSTEM_ACTOR, run))) == outcomes(run)


def test_another_flows_spans_are_never_joined_and_a_retry_plays_again(flow, agent, live_server, browser):
    connect(flow, agent, trace_delay=0.1)
    waiting.GIVE_UP_AFTER = 6
    agent.export_to(live_server.url, other := FlowFactory())
    run = run_now(EvaluationFactory(flow=flow, scenarios=[scenario(says=["refund A1"], **NEVER_REFUNDS)]))
    agent.provider.force_flush()
    assert (outcomes(run), other.spans.count()) == (["error"], 3)
    waiting.GIVE_UP_AFTER = 100
    page = browser.open("case", run.pk, 1)
    assert "Traces: No spans arrived" in page.text
    assert "No span has arrived" in page.follow("Open the Traces tab").text
    agent.export_to(live_server.url, flow)
    assert (outcomes(finish(retry_errors(SYSTEM_ACTOR, run))), len(agent.received)) == (["failed"], 2)


@pytest.mark.faults
def test_the_next_worker_waits_for_the_spans_of_a_killed_one(flow, agent, live_server, spawn, settings):
    connect(flow, agent, trace_delay=2)
    agent.export_to(live_server.url, flow, delay_ms=60_000)
    checks = [[{"connector": "refund", "times": 1, "arguments": {"order": number}}] for number in range(50)]
    scenarios = [scenario(says=[f"refund {number}"], checks=checks[number]) for number in range(50)]
    run = start_run(SYSTEM_ACTOR, EvaluationFactory(flow=flow, scenarios=scenarios))
    variables = {"EVALSITE_PRIVATE_HOSTS": "127.0.0.1", "EVALSITE_LEASE_SECONDS": "2", "EVALSITE_URL": live_server.url}
    worker = spawn("show", run.pk, "--wait", EVALSITE_ENCRYPTION_KEY=settings.ENCRYPTION_KEY, **variables)
    eventually(lambda: all(awaited_traces(case.transcript or []) for case in run.cases.all()))
    worker.kill()
    agent.stop_exporting()
    assert (outcomes(finish(run)), run.status, len(agent.received)) == (["passed"] * 50, Run.Status.COMPLETED, 50)


def test_a_chat_shows_its_spans_once_they_have_settled(flow, agent, browser, client, lead):
    connect(flow, agent, traces=False, trace_delay=5)
    browser.open("traces", flow.pk).follow("Turn them on in the connection.").press("Save", {"traces": "on"})
    page = browser.open("try_it", flow.pk).press("Send", {"text": "refund A1"})
    assert ("Waiting for this turn's spans" in page.text, "Save as a simulation" in page.text) == (True, False)
    connect(flow, agent)
    client.force_login(lead)
    eventually(lambda: client.get(reverse("try_it", args=[flow.pk]), {"spans": 1}).status_code == 200)
    assert "Called refund" in browser.open("try_it", flow.pk).text
    evaluation = EvaluationFactory(flow=flow, scenarios=[scenario(says=["Hello"], **NEVER_REFUNDS)])
    assert outcomes(run_now(evaluation)) == ["passed"]


def test_the_demos_bot_shows_its_fault_only_in_its_spans(flow, lead, live_server, settings, tmp_path):
    settings.PUBLIC_URL, settings.PRIVATE_HOSTS, settings.DATA_DIR = live_server.url, ["127.0.0.1"], tmp_path
    with PracticeShop() as shop:
        run = run_now(create_voucher_flow(lead, flow.workspace, shop.url).evaluations.get())
        shop.shutdown()
    assert outcomes(run) == ["passed", "failed", "passed"]
    assert "amount = 50" in run.cases.get(verdict="failed").why
