"""The tokens that an external agent reports in its answers."""

import asyncio
import json

import pytest

from evalsite.flows.external_agent import ExternalAgent
from evalsite.flows.transcript import Message
from evalsite.llm.calls.tokens import CallTokens
from tests.evalsite.flows.vendors import END, Dify, Streaming, dify_stream
from tests.support.model_server import RawResponse, completion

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
