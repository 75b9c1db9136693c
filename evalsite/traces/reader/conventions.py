"""Reads what a span's attributes mean, by OpenTelemetry's GenAI conventions and by OpenInference."""

from typing import Any

from evalsite.core.json_values import as_text, decoded
from evalsite.flows.reported_documents import TEXT_KEYS, reported_document
from evalsite.llm.calls.tokens import CallTokens
from evalsite.traces.reader.attributes import (
    Attributes,
    Events,
    as_object,
    as_objects,
    count,
    first,
    label,
    numbered,
    text,
)
from evalsite.traces.reader.messages import input_messages, output_messages, plain_message
from evalsite.traces.spans import Document, SpanKind, Tokens, ToolUse

KIND_KEYS = ("openinference.span.kind", "gen_ai.operation.name", "traceloop.span.kind", "llm.request.type")
KINDS: dict[str, SpanKind] = {
    **dict.fromkeys(("llm", "chat", "generate_content", "text_completion", "completion"), "model"),
    **dict.fromkeys(("tool", "execute_tool"), "tool"),
    **dict.fromkeys(("retriever", "retrieval", "vector_db_retrieve"), "retrieval"),
    **dict.fromkeys(("handoff", "agent_handoff"), "transfer"),
    **dict.fromkeys(("agent", "invoke_agent"), "agent"),
    **dict.fromkeys(("guardrail", "guardrail_check"), "guardrail"),
}
# OpenInference records a transfer as a tool that has no name, in a span called so.
TRANSFER_NAME = "handoff to "
CONVERSATION_KEYS = (
    "gen_ai.conversation.id",
    "session.id",
    "traceloop.association.properties.session_id",
    "traceloop.association.properties.thread_id",
)
USER_KEYS = ("user.id", "enduser.id", "traceloop.association.properties.user_id")
METADATA_KEYS = {"agent_version": "gen_ai.agent.version", "tags": "tag.tags"}
METADATA_PREFIXES = ("metadata.", "traceloop.association.properties.")
# What frameworks put among the application's metadata for their own use.
FRAMEWORK_METADATA = ("langgraph_", "ls_", "lc_", "checkpoint_", "thread_id", "session_id", "user_id", "_")
MOST_METADATA, LONGEST_METADATA = 100, 5000
# These events carry attributes that would otherwise be the span's own.
DETAIL_EVENTS = ("gen_ai.client.inference.operation.details", "gen_ai.content.prompt", "gen_ai.content.completion")
MAX_ERROR = 2000
# Each count's names after "gen_ai.usage.", and last its name after OpenInference's "llm.token_count.".
TOKEN_KEYS = {
    "sent": ("input_tokens", "prompt_tokens", "prompt"),
    "written": ("output_tokens", "completion_tokens", "completion"),
    "total": ("total_tokens", "total"),
    "cached": (
        "cache_read.input_tokens",
        "cache_read_input_tokens",
        "details.cache_read_tokens",
        "prompt_details.cache_read",
    ),
    "cache_written": (
        "cache_creation.input_tokens",
        "cache_write.input_tokens",
        "cache_creation_input_tokens",
        "cache_write_input_tokens",
        "details.cache_write_tokens",
        "prompt_details.cache_write",
    ),
    "reasoning": (
        "reasoning.output_tokens",
        "reasoning_tokens",
        "details.reasoning_tokens",
        "completion_details.reasoning",
    ),
}


def _metadata(attributes: Attributes) -> dict[str, str]:
    """The limits here are wider than the inbox's, which says what it leaves out."""
    found = dict(as_object(attributes.get("metadata")) or {})
    for key in attributes:
        if key.startswith(METADATA_PREFIXES):
            found[key.removeprefix(METADATA_PREFIXES[0]).removeprefix(METADATA_PREFIXES[1])] = attributes[key]
    own = [
        name for name, value in found.items() if not (name.startswith(FRAMEWORK_METADATA) or isinstance(value, dict))
    ]
    texts = {name[:LONGEST_METADATA]: text(found, name) for name in own[:MOST_METADATA]}
    texts |= {name: text(attributes, key) for name, key in METADATA_KEYS.items() if key in attributes}
    return {name: value[:LONGEST_METADATA] for name, value in texts.items() if value}


def span_fields(name: str, attributes: Attributes, events: Events, failure: str | None) -> dict[str, Any]:
    """The fields of a Span that come from its attributes. `failure` is the status message of one that failed."""
    details = {key: value for event, fields in events if event in DETAIL_EVENTS for key, value in fields.items()}
    attributes = {**attributes, **details}
    # Pydantic AI's first format has the events in an attribute.
    events = events + [(label(item, "event.name"), item) for item in as_objects(attributes.get("events"))]
    kind = _kind(name, attributes)
    fields: dict[str, Any] = {
        "kind": kind,
        "conversation_id": label(attributes, *CONVERSATION_KEYS),
        "user_id": label(attributes, *USER_KEYS),
        "metadata": _metadata(attributes),
    }
    if kind == "other":
        return fields
    fields["agent_name"] = label(attributes, "gen_ai.agent.name", "agent.name", "agent_name")
    fields["error"] = "" if failure is None else _error(attributes, events, failure)
    if kind == "tool":
        fields["tool"], reported_error = _tool(name, attributes)
        fields["error"] = reported_error or fields["error"]
    elif kind == "transfer":
        named = name.removeprefix(TRANSFER_NAME) if name.startswith(TRANSFER_NAME) else ""
        fields["agent_name"] = label(attributes, "gen_ai.handoff.to_agent") or named
    elif kind == "retrieval":
        fields |= _retrieval(attributes)
    elif kind == "guardrail":
        fields["is_triggered"] = first(attributes, "gen_ai.guardrail.triggered", "guardrail.triggered") is True
    else:
        fields["inputs"] = input_messages(attributes, events) or plain_message("user", first(attributes, "input.value"))
        answer = first(attributes, "output.value", "final_result")
        fields["outputs"] = output_messages(attributes, events) or plain_message("assistant", answer)
        fields["model"] = label(attributes, "gen_ai.response.model", "gen_ai.request.model", "llm.model_name")
        # An embedding's tokens are not those of the agent's model.
        fields["tokens"] = _tokens(attributes, fields["model"]) if kind in ("model", "agent") else None
    return fields


def _kind(name: str, attributes: Attributes) -> SpanKind:
    stated = [word.lower() for key in KIND_KEYS if (word := label(attributes, key))]
    kind = next((KINDS[word] for word in stated if word in KINDS), None)
    has_tool_name = bool(label(attributes, "gen_ai.tool.name", "tool.name"))
    if kind == "tool" and not has_tool_name and (name == "handoff" or name.startswith(TRANSFER_NAME)):
        return "transfer"
    if kind or stated:
        return kind or "step"
    # Older instrumentations name no operation.
    if label(attributes, "gen_ai.tool.name"):
        return "tool"
    return "model" if label(attributes, "gen_ai.request.model") else "other"


def _error(attributes: Attributes, events: Events, status: str) -> str:
    raised = next((fields for event, fields in reversed(events) if event == "exception"), {})
    said = text(raised, "exception.message") or status or text(raised, "exception.type")
    return (said or label(attributes, "error.type") or "Error")[:MAX_ERROR]


def _tokens(attributes: Attributes, model: str) -> Tokens | None:
    counts = {
        name: count(attributes, *(f"gen_ai.usage.{it}" for it in names), f"llm.token_count.{openinference}")
        for name, (*names, openinference) in TOKEN_KEYS.items()
    }
    tokens = CallTokens.of(**counts)
    return Tokens(**dict(tokens), model=model, host=label(attributes, "server.address")) if tokens else None


def _tool(name: str, attributes: Attributes) -> tuple[ToolUse, str]:
    """The call, and the error that its result reports although the span may not have failed."""
    given = first(attributes, "gen_ai.tool.call.arguments", "tool_arguments", "input.value", "traceloop.entity.input")
    got = first(attributes, "gen_ai.tool.call.result", "tool_response", "output.value", "traceloop.entity.output")
    arguments, result, error = as_object(given), decoded(got), ""
    call_id = label(attributes, "gen_ai.tool.call.id", "tool.id", "tool_call.id")
    # OpenLLMetry records all that LangChain's callbacks were passed, and a decorated function's `args` and `kwargs`.
    if arguments and {"input_str", "kwargs"} <= arguments.keys():
        arguments = as_object(arguments.get("inputs"))
    elif arguments and arguments.keys() == {"args", "kwargs"} and "traceloop.entity.input" in attributes:
        arguments = None if arguments["args"] else as_object(arguments["kwargs"])
    if isinstance(result, dict) and result.keys() == {"output", "kwargs"}:
        result = decoded(result["output"])
    if message := _langchain_tool_message(result):
        call_id, result = call_id or label(message, "tool_call_id"), decoded(message["content"])
        # OpenInference leaves the input out where there are no arguments, and marks one that is hidden.
        arguments = {} if "openinference.span.kind" in attributes and "input.value" not in attributes else arguments
        error = (as_text(result)[:MAX_ERROR] or "Error") if message.get("status") == "error" else ""
    name = label(attributes, "gen_ai.tool.name", "tool.name", "traceloop.entity.name") or name
    return ToolUse(name=name.removeprefix("execute_tool "), call_id=call_id, arguments=arguments, result=result), error


def _langchain_tool_message(result: Any) -> dict[str, Any] | None:
    """LangChain wraps a tool's result in a message, which its instrumentations record whole."""
    for message in (result, result.get("data"), result.get("kwargs")) if isinstance(result, dict) else ():
        if isinstance(message, dict) and message.get("type") == "tool" and {"content", "tool_call_id"} <= set(message):
            return message
    return None


def _retrieval(attributes: Attributes) -> dict[str, Any]:
    asked = first(attributes, "gen_ai.retrieval.query.text", "input.value", "traceloop.entity.input")
    fields = as_object(asked) or {}
    query = text(fields, "query") or ("" if asked is None else as_text(asked))
    flattened = numbered(attributes, "retrieval.documents")
    output = as_object(first(attributes, "output.value", "traceloop.entity.output")) or {}
    listed = decoded(first(attributes, "gen_ai.retrieval.documents") or output.get("documents"))
    if flattened:
        listed = [{key.removeprefix("document."): value for key, value in item.items()} for item in flattened]
    documents = [_document(item) for item in as_objects(listed)] if isinstance(listed, list) else None
    return {"query": query, "documents": documents}


def _document(fields: Attributes) -> Document:
    found = reported_document({**fields, "metadata": as_object(fields.get("metadata"))})
    return Document(title=found.title, text=text(fields, *TEXT_KEYS), references=found.references)
