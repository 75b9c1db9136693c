"""Cuts a span down to what a conversation needs of it, which is kept for as long as the conversation."""

from itertools import takewhile

from evalsite.traces.spans import Span, SpanMessage

MOST_EARLIER_MESSAGES = 100
# The resource's attributes that become a conversation's labels, with their names there.
RESOURCE_LABELS = {
    "service.version": "agent_version",
    "deployment.environment.name": "environment",
    "deployment.environment": "environment",
}
# OpenTelemetry's instrumentation of the OpenAI Agents SDK writes other items as text, in their Python form.
PYTHON_ITEMS = ("ResponseFunctionToolCall(", "ResponseReasoningItem(")


def outline(span: Span) -> Span:
    """The span without system prompts, reasoning, and the tool calls that its history repeats."""
    inputs = [kept for message in span.inputs if (kept := _spoken(message))][-MOST_EARLIER_MESSAGES - 1 :]
    results = takewhile(lambda message: message.role == "tool", reversed(span.inputs))
    inputs += [message for message in results if any(part.result is not None for part in message.parts)][::-1]
    outputs = [_only(message, "text", "tool_call") for message in span.outputs if message.role == "assistant"]
    resource = {key: value for key, value in span.resource.items() if key in RESOURCE_LABELS}
    changes = {"inputs": inputs, "outputs": outputs, "resource": resource, "tokens": None, "model": ""}
    return span.model_copy(update=changes)


def _spoken(message: SpanMessage) -> SpanMessage | None:
    if message.role == "system":
        # An empty one shows that content is recorded.
        return SpanMessage(role="system") if message.text else None
    if message.role not in ("user", "assistant") or any(part.type == "tool_call" for part in message.parts):
        return None
    kept = _only(message, "text", "attachment")
    return kept if kept.parts else None


def _only(message: SpanMessage, *types: str) -> SpanMessage:
    parts = [part for part in message.parts if part.type in types and not part.text.startswith(PYTHON_ITEMS)]
    return message if len(parts) == len(message.parts) else SpanMessage(role=message.role, parts=parts)
