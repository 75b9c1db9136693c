"""What a turn's spans add to a transcript, and the verdicts that follow. No database is needed."""

import asyncio
import json
import random

import pytest

from evalsite.flows.config import FlowConfig
from evalsite.flows.transcript import ConnectorCall, Message, Retrieval, TraceGap
from evalsite.traces.join import join_spans
from evalsite.traces.turn_trace import TurnTrace
from scorecards.judge_input import JudgeInput
from simulations.checks.verdict import ScenarioChecker
from simulations.endings import Ending
from tests.evalsite.traces.sending import CAPTURES, TRACE, captured_spans, read, span
from tests.support.factories import scenario

SECOND = "2" * 32
MODEL = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 7, "gen_ai.usage.output_tokens": 1}
AGENT = {"gen_ai.operation.name": "invoke_agent"}
REFUND = {"connector": "refund"}
NEVER = REFUND | {"never": True}


def config_with(connectors=({"name": "refund", "action": True},), **settings):
    external = {"protocol": "n8n", "url": "https://agent.test/chat", "traces": True, **settings}
    return FlowConfig.model_validate({"external": external, "connectors": list(connectors)})


def tool(name, arguments=None, **fields):
    content = {"gen_ai.tool.call.arguments": json.dumps(arguments), "gen_ai.tool.call.result": "Done."}
    return span({"gen_ai.tool.name": name} | ({} if arguments is None else content), **fields)


def asks_for(name):
    return span(MODEL | {"gen_ai.completion.0.tool_calls.0.name": name})


def joined(spans, config=None, turns=(TRACE,), reported=()):
    transcript = []
    for trace_id in turns:
        transcript += [Message(role="customer", text="Hi"), *reported, Message(role="agent", text="Hello")]
        transcript.append(TraceGap(trace_id=trace_id))
    traces = {key: TurnTrace(key, [it for it in spans if it.trace_id == key]) for key in turns}
    return join_spans(transcript, traces, config or config_with())


def joined_capture(name, **settings):
    # They were captured under another parent than the one that Evalsite names.
    spans = [it.changed(parent_id=it.trace_id[-16:]) if it.parent_id == "a" * 16 else it for it in captured_spans(name)]
    random.Random(1).shuffle(spans)
    return joined(spans, config_with(**settings), (TRACE, SECOND))


def results(transcript, config=None, unproven=(), **fields):
    checker = ScenarioChecker(
        scenario(**fields), config or config_with(), transcript, Ending.SCRIPT_END, {}, frozenset(unproven)
    )
    return checker.conclude({})


def passed(*arguments, **fields):
    return [it.passed for it in results(*arguments, **fields)]


@pytest.mark.parametrize("name", CAPTURES)
def test_every_instrumentation_gives_the_same_calls_and_counts_tokens_once(name):
    result = joined_capture(name)
    shown = [it.name if isinstance(it, ConnectorCall) else it.role for it in result.transcript]
    search = ["search_help"] if name.startswith("langgraph") else []
    assert [it for it in shown if it != "event"] == [
        *("customer", "get_order", "get_order", "list_stores", "agent"),
        *("customer", *search, "cancel_order", "agent"),
    ]
    calls = [it for it in result.transcript if isinstance(it, ConnectorCall)]
    assert [it.is_parallel for it in calls[:3]] == [False, True, False]
    assert sum(bool(it.error) for it in calls) == 1
    model_calls = {"agents": 8, "langgraph": 6, "pydantic": 5}[name.split("-")[0]]
    assert [(it.input, it.output) for it in result.tokens] == [(100, 10)] * model_calls
    assert not result.lacks_tokens
    gaps = {it.cause for it in result.transcript if isinstance(it, TraceGap)}
    assert gaps == ({"no_arguments"} if "nocontent" in name else set())
    if not gaps:
        assert [(it.arguments, it.result) for it in calls if not it.error and it.name not in search] == [
            ({"order_id": "A1"}, {"id": "A1", "status": "pending"}),
            ({}, "Lisbon"),
            ({"order_id": "A1", "reason": "asked"}, "Cancelled."),
        ]


@pytest.mark.parametrize("name", ["langgraph-openinference", "langgraph-openllmetry"])
def test_the_judge_reads_what_was_retrieved(name):
    transcript = joined_capture(name).transcript
    assert [it.query for it in transcript if isinstance(it, Retrieval)] == ["cancel"]
    passage = {"article": "Cancelling an order", "text": "Pending orders can be cancelled."}
    assert passage in asyncio.run(JudgeInput(transcript, config_with()).knowledge())


@pytest.mark.parametrize(
    ("name", "handoff_tool", "is_handoff"),
    [
        ("agents-openinference", "transfer_to_human", False),
        ("agents-openinference", "Billing", True),
        ("agents-otel", "transfer_to_billing", True),
        ("agents-openllmetry", "transfer_to_billing", True),
    ],
)
def test_a_transfer_is_a_handoff_only_if_the_flow_names_it(name, handoff_tool, is_handoff):
    assert joined_capture(name, handoff_tool=handoff_tool).has_late_handoff == is_handoff


def test_a_parent_that_repeats_tokens_or_a_call_is_not_counted_again():
    agent, outer = span(AGENT | {"gen_ai.usage.input_tokens": 14}), tool("refund", {})
    inner = [span(MODEL, parent=agent), span(MODEL, parent=agent), tool("refund", {}, parent=outer)]
    result = joined(read(agent, outer, *inner, tool("refund", {})))
    assert [it.input for it in result.tokens] == [7, 7]
    assert passed(result.transcript, checks=[REFUND | {"times": 2}]) == [True]


def test_a_model_call_without_token_counts_is_noted_unless_another_span_has_them_or_it_failed():
    silent = {"gen_ai.operation.name": "chat"}
    agent, outer = span(AGENT | {"gen_ai.usage.input_tokens": 14}), span(silent)
    assert joined(read(span(MODEL), span(silent))).lacks_tokens
    assert not joined(read(agent, span(silent, parent=agent))).lacks_tokens
    assert not joined(read(outer, span(MODEL, parent=outer))).lacks_tokens
    assert not joined(read(span(MODEL), span(silent, status={"code": "STATUS_CODE_ERROR"}))).lacks_tokens


@pytest.mark.parametrize(
    "counts",
    [
        {"output_tokens": 30, "cache_read.input_tokens": 4, "cache_creation.input_tokens": 2, "reasoning_tokens": 20},
        {"output_tokens": 30, "details.cache_read_tokens": 4, "details.cache_write_tokens": 2}
        | {"details.reasoning_tokens": 20},
        {"output_tokens": 10, "cache_read_input_tokens": 4, "cache_creation_input_tokens": 2, "total_tokens": 37},
    ],
)
def test_cached_and_reasoning_tokens_are_read_under_each_instrumentations_names(counts):
    [used] = joined(read(span(MODEL | {f"gen_ai.usage.{name}": count for name, count in counts.items()}))).tokens
    assert (used.input, used.output, used.cached, used.cache_written, used.reasoning) == (7, 30, 4, 2, 20)


def test_a_call_in_the_answer_and_in_a_span_is_one_and_needs_no_arguments_there():
    reported = [ConnectorCall(name="refund", arguments={"amount": 5}, result="Done.", is_real=True)]
    check = REFUND | {"times": 1, "arguments": {"amount": 5}}
    for spans in ([tool("refund")], [asks_for("refund")]):
        assert passed(joined(read(*spans), reported=reported).transcript, checks=[check]) == [True]


@pytest.mark.parametrize(
    ("spans", "words"),
    [
        ([], "No spans arrived"),
        ([span({"http.route": "/chat"})], "none is from the agent"),
        ([span(MODEL, parent=span(AGENT))], "Only some spans"),
        ([asks_for("refund"), asks_for("to_human")], "The model asked for"),
    ],
)
def test_missing_spans_neither_pass_nor_fail_a_check_that_needs_them(spans, words):
    config, transcript = config_with(handoff_tool="to_human"), joined(read(*spans)).transcript
    found = results(transcript, config, checks=[{"contains": "Hello"}, NEVER, REFUND], actions=[], handoff="none")
    assert [it.passed for it in found] == [True, None, None, None, None]
    assert all(words in str(it.reason) and it.origin == "traces" for it in found[1:])


def test_a_call_that_was_seen_counts_although_other_spans_are_missing():
    transcript = joined(read(tool("refund", {}, parent=span(AGENT)))).transcript
    checks = [NEVER, REFUND, REFUND | {"times": 1}]
    assert passed(transcript, checks=checks, actions=[]) == [False, True, None, False]
    assert "Only some spans" in str(JudgeInput(transcript, config_with()).lacks("events"))


def test_a_served_connector_needs_no_spans():
    config = config_with([{"name": "refund", "action": True, "responses": [{"return": "Done."}]}])
    assert passed(joined([], config).transcript, config, ["traces"], checks=[NEVER], actions=[]) == [True, True]


def test_a_never_check_needs_a_tool_span_to_have_been_seen_once():
    result = joined(read(span(MODEL)))
    assert (result.proven, joined(read(tool("other", {}))).proven) == (set(), {"traces"})
    assert passed(result.transcript, unproven=["traces"], checks=[NEVER], actions=[]) == [None, None]
    assert passed(result.transcript, checks=[NEVER], actions=[]) == [True, True]


def test_a_span_without_arguments_decides_no_check_on_them():
    transcript = joined(read(tool("refund"), tool("refund", {"amount": 5}))).transcript
    five, six = {"arguments": {"amount": 5}}, {"arguments": {"amount": 6}}
    checks = [REFUND | {"times": 2}, REFUND | five, REFUND | five | {"times": 1}, REFUND | six, NEVER | six]
    found = results(transcript, checks=checks, actions=[REFUND | six])
    assert [it.passed for it in found] == [True, True, None, None, None, None]
    assert all("CAPTURE_MESSAGE_CONTENT" in str(it.reason) for it in found[2:])


def test_a_replays_resent_turn_gets_its_calls_as_history():
    earlier = [Message(role="customer", text="Hi", frozen=True), TraceGap(trace_id=TRACE, frozen=True)]
    graded = [Message(role="customer", text="Refund it"), TraceGap(trace_id=SECOND)]
    spans = {TRACE: read(tool("get_order", {})), SECOND: read(tool("refund", {}, trace=SECOND))}
    result = join_spans(earlier + graded, {key: TurnTrace(key, it) for key, it in spans.items()}, config_with())
    checks = [REFUND | {"after": "get_order"}, {"connector": "get_order", "never": True}]
    assert passed(result.transcript, checks=checks) == [True, True]


def test_turns_after_a_late_handoff_are_not_graded():
    config = config_with(handoff_tool="to_human")
    result = joined(read(tool("to_human", {}), tool("refund", {}, trace=SECOND)), config, (TRACE, SECOND))
    kinds = [getattr(it, "type", it.role) for it in result.transcript]
    assert kinds == ["customer", "connector", "agent", "handoff", "turns_left_out"]
    found = results(result.transcript, config, checks=[NEVER], end_state={}, handoff="team")
    assert [it.passed for it in found] == [True, None, True]
    assert "after the handoff" in str(found[1].reason)


def test_a_served_call_that_came_a_turn_after_its_span_is_not_counted_twice():
    config = config_with([{"name": "refund", "action": True, "responses": [{"return": "Done."}]}])
    transcript = joined(read(tool("refund", {}), span(AGENT, trace=SECOND)), config, (TRACE, SECOND)).transcript
    transcript.insert(-1, ConnectorCall(name="refund", result="Done.", is_served=True))
    checked = results(transcript, config, checks=[REFUND | {"times": 1}, NEVER], actions=[REFUND], handoff="any")
    assert [result.passed for result in checked] == [None, False, None]
