"""The tokens that an external agent reports in its answers."""

import asyncio
import json

import pytest

from evalsite.flows.actions import edit_draft
from evalsite.flows.config import FlowConfig
from evalsite.flows.external_agent import ExternalAgent
from evalsite.flows.transcript import Message
from evalsite.llm.calls.tokens import CallTokens
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.costs import agent_figures_by_simulation
from tests.evalsite.flows.vendors import END, Dify, Streaming, dify_stream
from tests.support.factories import EvaluationFactory, scenario
from tests.support.model_server import RawResponse, completion, last_user_message
from tests.support.running import run_now
from tests.support.web_server import WebServer

USAGE = {"prompt_tokens": 10, "completion_tokens": 2}
CHUNKS = [
    {"choices": [{"delta": {"content": "Hi"}}], "usage": USAGE | {"completion_tokens": 1}},
    {"choices": [{"delta": {"content": "."}, "finish_reason": "stop"}], "usage": USAGE},
]
STREAM = RawResponse(
    200, "".join(f"data: {json.dumps(it)}\n\n" for it in CHUNKS), {"Content-Type": "text/event-stream"}
)


@pytest.mark.parametrize(
    ("vendor", "answer"),
    [
        (Streaming, completion(content="Hi.")),
        (Streaming, STREAM),
        (Dify, dify_stream({"event": "message", "answer": "Hi."}, END | {"metadata": {"usage": USAGE}})),
    ],
)
def test_an_answers_usage_counts_once(vendor, answer):
    with vendor() as server:
        server.instead = answer
        agent = ExternalAgent(server.config().external, server.key, [server.host], {}, asyncio.Event(), "case-1")
        asyncio.run(agent.answer([Message(role="customer", text="Hello")], bool))
    assert [call.tokens for call in agent.session.calls] == [CallTokens(input=10, output=2)]


@pytest.mark.django_db(transaction=True)
def test_a_conversation_in_which_one_answer_gives_no_usage_has_no_whole_cost(flow, settings):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    flow.workspace.prices.create(model="127.0.0.1", input=1000, output=1000, currency="USD")

    def answer(request):
        usage = {"usage": USAGE} if last_user_message(json.loads(request.body)) == "Counted" else {}
        return RawResponse(200, {"choices": [{"message": {"content": "Hi."}, "finish_reason": "stop"}]} | usage)

    scripts = (["Counted", "Counted"], ["Counted", "Not counted"], ["Not counted"])
    with WebServer(answer) as server:
        edit_draft(SYSTEM_ACTOR, flow, lambda _old: FlowConfig(external={"protocol": "openai", "url": server.url}))
        run = run_now(EvaluationFactory(flow=flow, scenarios=[scenario(says=says) for says in scripts]))
    costs = [str(it.cost) for it in agent_figures_by_simulation(run).values()]
    assert costs == ["USD 0.024", "at least USD 0.012", "unknown"]
    assert ["agent" in case.tokens for case in run.cases.all()] == [True, True, False]
