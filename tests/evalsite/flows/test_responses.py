"""OpenAI's Responses. The openai package's own types validate what the test server sends and receives."""

import json
from itertools import count

import pytest
from openai.types.responses import Response, ResponseStreamEvent
from openai.types.responses.response_create_params import ResponseCreateParams
from pydantic import TypeAdapter

from evalsite.core.errors import ConfigurationError
from evalsite.flows.actions import edit_draft
from evalsite.flows.config import FlowConfig
from evalsite.flows.credentials import save_key
from evalsite.flows.transcript import ConnectorCall
from evalsite.workspaces.access import SYSTEM_ACTOR
from tests.support.external_agent import play_external, replies
from tests.support.factories import EvaluationFactory, scenario
from tests.support.model_server import RawResponse
from tests.support.running import run_now
from tests.support.web_server import WebServer
from usage.tokens import TokenUse

NEVER_VOUCHER = [{"contains": "voucher", "never": True}]
EVENT, REQUEST = TypeAdapter(ResponseStreamEvent), TypeAdapter(ResponseCreateParams)
streamed_or_not = pytest.mark.parametrize("stream", [True, False], ids=["streamed", "whole"])
ids = count(1)


def item(kind, **fields):
    return {"type": kind, "id": f"item_{next(ids)}", "status": "completed"} | fields


def message(text, annotations=()):
    content = [{"type": "output_text", "text": text, "annotations": list(annotations)}]
    return item("message", role="assistant", content=content)


def function_call(name, call_id="call_1", **arguments):
    return item("function_call", name=name, call_id=call_id, arguments=json.dumps(arguments))


def output_of(output, call_id="call_1"):
    return item("function_call_output", call_id=call_id, output=output)


def response(*output, **fields):
    usage = {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110}
    usage["input_tokens_details"] = {"cached_tokens": 20, "cache_write_tokens": 0}
    usage["output_tokens_details"] = {"reasoning_tokens": 4}
    whole = {"id": f"resp_{next(ids)}", "object": "response", "created_at": 1, "model": "shop", "status": "completed"}
    whole |= {"output": list(output), "parallel_tool_calls": True, "tool_choice": "auto", "tools": [], "usage": usage}
    Response.model_validate(whole | fields)
    return whole | fields


def events_of(whole):
    yield {"type": "response.created", "response": whole | {"output": [], "status": "in_progress", "usage": None}}
    for place, each in enumerate(whole["output"]):
        text = each["content"][0].get("text", "") if each["type"] == "message" else ""
        for start in range(0, len(text), 4):
            delta = {"delta": text[start : start + 4], "item_id": each["id"], "content_index": 0, "logprobs": []}
            yield {"type": "response.output_text.delta", "output_index": place} | delta
        yield {"type": "response.output_item.done", "output_index": place, "item": each}
    yield {"type": f"response.{whole['status']}", "response": whole}


def streamed(events):
    numbered = [event | {"sequence_number": number} for number, event in enumerate(events)]
    for event in numbered:
        EVENT.validate_python(event)
    body = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in numbered)
    return RawResponse(200, body, {"Content-Type": "text/event-stream"})


class ResponsesServer(WebServer):
    """Remembers as OpenAI does. `instead` is a response, or an HTTP answer, to send in place of what it heard."""

    key = "hush/key+0123"

    def __init__(self):
        super().__init__(self._answer)
        self.instead, self.before, self.stored, self.bodies = None, [], {}, []

    def config(self, **settings):
        return FlowConfig(external={"protocol": "responses", "url": f"{self.url}/v1"} | settings)

    def _answer(self, request):
        if request.headers["Authorization"] != f"Bearer {self.key}":
            return RawResponse(401, {"error": {"code": "invalid_api_key"}})
        if request.path == "/v1/conversations":
            self.stored[created := f"conv_{next(ids)}"] = []
            return RawResponse(200, {"id": created, "object": "conversation", "created_at": 1, "metadata": {}})
        if request.path != "/v1/responses":
            return RawResponse(404)
        self.bodies.append(body := json.loads(request.body))
        earlier = body.get("conversation") or body.get("previous_response_id")
        items = (self.stored[earlier] if earlier else []) + body["input"]
        heard = " + ".join(each["content"] for each in items if each.get("role") == "user")
        whole = self.instead or response(*self.before, message(f"Heard: {heard}"))
        if isinstance(whole, RawResponse):
            return whole
        self.stored[body.get("conversation") or whole["id"]] = items + whole["output"]
        return streamed(events_of(whole)) if body["stream"] else RawResponse(200, whole)


@pytest.fixture
def server():
    with ResponsesServer() as server:
        yield server


def play(server, answer, settings=None, **fields):
    server.instead = answer
    return play_external(server, settings, says=["Hi"], **fields)


def calls_in(played):
    return [(it.name, it.arguments, it.result, it.error) for it in played.transcript if isinstance(it, ConnectorCall)]


@streamed_or_not
@pytest.mark.parametrize("memory", ["history", "previous_response", "conversation"])
def test_each_way_to_remember_gives_the_agent_each_turn_once_and_takes_a_replay(server, memory, stream):
    server.before = [function_call("get_order", id="A1"), output_of("pending")]
    history = [{"role": "customer", "text": "Before"}, {"role": "agent", "text": "Yes?"}]
    settings = {"memory": memory, "stream": stream, "model": "shop"}
    played = play_external(server, settings, history=history, says=["One", "Two"], attributes={"plan": "club"})
    assert replies(played) == ["Yes?", "Heard: Before + One", "Heard: Before + One + Two"]
    assert (played.transcript[-1].first_word_ms is not None) == stream
    kinds = [each.get("role") or each["type"] for each in list(server.stored.values())[-1]]
    assert kinds == ["system", "user", "assistant", *2 * ["user", "function_call", "function_call_output", "assistant"]]
    assert len(server.bodies[-1]["input"]) == (8 if memory == "history" else 1)
    REQUEST.validate_python(server.bodies[-1])


@streamed_or_not
def test_items_become_calls_retrievals_and_reasoning(server, stream):
    refused = {"type": "mcp_tool_execution_error", "content": [{"type": "text", "text": "It has shipped."}]}
    cited = {"type": "file_citation", "file_id": "f2", "filename": "Returns.pdf", "index": 0}
    answer = response(
        item("reasoning", summary=[{"type": "summary_text", "text": "No voucher here."}]),
        item("mcp_list_tools", server_label="shop", tools=[]),
        function_call("get_order", id="A1"),
        function_call("get_order", "call_2", id="A2"),
        output_of([{"type": "input_text", "text": "voucher"}], "call_2"),
        output_of('{"status": "shipped"}'),
        item("mcp_call", name="cancel", server_label="shop", arguments='{"id": "A1"}', error=refused, status="failed"),
        item("file_search_call", queries=["cancel"], results=[{"filename": "Orders.md"}, {"filename": "Orders.md"}]),
        item("file_search_call", queries=["return"]),
        item("web_search_call", action={"type": "search", "query": "post"}),
        message("It has shipped.", [cited]),
        item("message", role="assistant", content=[{"type": "refusal", "refusal": "I cannot cancel it."}]),
    )
    checks = [*NEVER_VOUCHER, {"connector": "cancel", "succeeded": True, "never": True}]
    played = play(server, answer, {"stream": stream, "lists_calls": True}, checks=checks)
    assert (played.verdict, replies(played)) == ("passed", ["It has shipped.", "I cannot cancel it."])
    assert calls_in(played) == [
        ("get_order", {"id": "A1"}, {"status": "shipped"}, None),
        ("get_order", {"id": "A2"}, "voucher", None),
        ("cancel", {"id": "A1"}, None, "It has shipped."),
        ("web_search", {"type": "search", "query": "post"}, None, None),
    ]
    searches = [(it.query, [found.title for found in it.articles]) for it in played.transcript if hasattr(it, "query")]
    assert searches == [("cancel", ["Orders.md"]), ("return", ["Returns.pdf"])]
    assert played.transcript[1].text == "No voucher here."


def test_never_called_is_not_evaluated_unless_the_connection_says_that_calls_are_listed(server):
    assert play(server, None, checks=[{"connector": "refund", "never": True}]).verdict == "error"


def test_a_call_left_to_the_caller_is_a_handoff_or_an_error(server):
    settings = {"lists_calls": True, "handoff_tool": "transfer"}
    assert play(server, response(function_call("transfer")), settings, handoff="team").verdict == "passed"
    ran = response(function_call("transfer"), output_of("ok"), message("One moment."))
    assert play(server, ran, settings, handoff="team").verdict == "passed"
    played = play(server, response(message("Refunding."), function_call("refund")), settings, checks=NEVER_VOUCHER)
    assert (played.verdict, calls_in(played)) == ("error", [])
    assert "asked Evalsite to run its tool refund" in str(played.failure.reason)


@streamed_or_not
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (response(message("Take a"), status="incomplete", incomplete_details={"reason": "content_filter"}), "cut off"),
        (response(status="failed", error={"code": "server_error", "message": "No model."}), "answering. No model."),
        (response(item("mcp_approval_request", name="refund", server_label="s", arguments="{}")), "approval to call"),
        (response(), "empty"),
        (RawResponse(200, response(status="queued")), "it is “queued”"),
        (RawResponse(200, {"choices": []}), "no reply in the format"),
        (RawResponse(200, {"output": ["text"]}), "no reply in the format"),
    ],
)
def test_a_response_that_is_not_complete_is_an_error(server, stream, answer, cause):
    played = play(server, answer, {"stream": stream}, checks=NEVER_VOUCHER)
    assert (played.verdict, cause in str(played.failure.reason)) == ("error", True)


def test_a_stream_that_stops_or_fails_keeps_what_came(server):
    events = list(events_of(response(message("Take a voucher."))))[:3]
    error = {"type": "error", "code": None, "message": "Overloaded."}
    for last, cause in [([], "stream stopped"), ([error], "Overloaded.")]:
        played = play(server, streamed(events + last), checks=NEVER_VOUCHER)
        assert (played.verdict, replies(played), cause in str(played.failure.reason)) == ("error", ["Take a v"], True)


def test_a_stream_that_relays_several_responses_is_read_whole(server):
    first, second = events_of(response(function_call("get_order"))), list(events_of(response(message("Pending."))))
    ran = {"type": "response.output_item.done", "output_index": 1, "item": output_of("pending")}
    played = play(server, streamed([*first, ran, *second]))
    assert (calls_in(played), replies(played)) == ([("get_order", {}, "pending", None)], ["Pending."])
    assert play(server, streamed([*second, second[0]]), checks=NEVER_VOUCHER).verdict == "error"


def test_a_last_event_that_does_not_repeat_the_output_loses_nothing(server):
    *events, last = events_of(response(message("Pending.")))
    assert replies(play(server, streamed([*events, last | {"response": response()}]))) == ["Pending."]


def test_an_agent_that_cannot_remember_as_the_connection_says_is_named(server):
    with pytest.raises(ConfigurationError, match="does not create conversations"):
        play(server, None, {"memory": "conversation", "url": server.url})
    nameless = RawResponse(200, {"output": [message("Hello.")]})
    assert "no session id" in str(play(server, nameless, {"memory": "previous_response"}).failure.reason)


@pytest.mark.django_db(transaction=True)
def test_never_called_passes_only_once_a_call_has_been_listed(flow, server, settings):
    settings.PRIVATE_HOSTS = [server.host]
    edit_draft(SYSTEM_ACTOR, flow, lambda _old: server.config(lists_calls=True))
    save_key(SYSTEM_ACTOR, flow, server.url, server.key)
    never = scenario(says=["One", "Two"], checks=[{"connector": "refund", "never": True}])
    evaluation = EvaluationFactory(flow=flow, scenarios=[never])
    case = run_now(evaluation).cases.get()
    assert (case.verdict, "not yet been seen to list a tool call" in case.why) == ("error", True)
    server.before = [function_call("get_order"), output_of("pending")]
    case = run_now(evaluation).cases.get()
    used = TokenUse(calls=2, input_tokens=200, output_tokens=20, cached_tokens=40, reasoning_tokens=8)
    assert (case.verdict, case.tokens) == ("passed", {"agent": used})
