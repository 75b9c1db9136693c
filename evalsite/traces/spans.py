"""What is kept of a span, in one form for every convention. Its other attributes are never stored."""

from collections.abc import Iterator, Mapping
from datetime import datetime
from typing import Any, Literal

from evalsite.core.frozen_models import FrozenModel

# "transfer" is from one of the agent's sub-agents to another. "step" is any other work of an agent framework, and
# "other" is a span of neither convention, such as an HTTP request.
SpanKind = Literal["model", "tool", "retrieval", "transfer", "agent", "guardrail", "step", "other"]


class Part(FrozenModel):
    type: Literal["text", "reasoning", "tool_call", "tool_result", "attachment"]
    # For an attachment, what kind it is. Its data is not kept.
    text: str = ""
    call_id: str = ""
    name: str = ""
    # None if they were not recorded.
    arguments: dict[str, Any] | None = None
    result: Any = None


class SpanMessage(FrozenModel):
    # Usually system, user, assistant or tool.
    role: str
    parts: list[Part] = []

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if part.type == "text")


class ToolUse(FrozenModel):
    name: str
    call_id: str = ""
    # None if they were not recorded as an object.
    arguments: dict[str, Any] | None = None
    result: Any = None


class Document(FrozenModel):
    title: str = ""
    text: str = ""
    references: tuple[str, ...] = ()


class Tokens(FrozenModel):
    input: int = 0
    output: int = 0
    # The part of `input` that was read from the provider's cache.
    cached: int = 0
    cache_written: int = 0
    # The part of `output` that the model spent on thinking.
    reasoning: int = 0
    # The model, and the host that was called, which together decide the price.
    model: str = ""
    host: str = ""


class Span(FrozenModel):
    # Ids are in lower-case hex. A root has no parent.
    trace_id: str
    span_id: str
    parent_id: str = ""
    name: str = ""
    kind: SpanKind = "other"
    started_at: datetime
    ended_at: datetime
    # Empty unless it failed.
    error: str = ""
    # The instrumentation that made it.
    scope: str = ""
    # Only the `service.*` and `deployment.*` attributes.
    resource: dict[str, str] = {}
    conversation_id: str = ""
    user_id: str = ""
    # What the application says of the conversation, such as its tags and the agent's version.
    metadata: dict[str, str] = {}
    # For a transfer, the sub-agent that takes over.
    agent_name: str = ""
    model: str = ""
    tokens: Tokens | None = None
    inputs: list[SpanMessage] = []
    outputs: list[SpanMessage] = []
    tool: ToolUse | None = None
    query: str = ""
    # None if a retrieval's results were not recorded.
    documents: list[Document] | None = None
    # Whether a guardrail stopped the turn.
    is_triggered: bool = False


def ancestors(span: Span, by_id: Mapping[str, Span]) -> Iterator[Span]:
    """The span's parent, that one's parent and so on, as far as they are in `by_id`. A cycle ends it."""
    seen = {span.span_id}
    while span.parent_id in by_id and span.parent_id not in seen:
        span = by_id[span.parent_id]
        seen.add(span.span_id)
        yield span
