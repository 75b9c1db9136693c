"""A real conversation as its source recorded it. `rules` decides who the AI agent is and what a handoff is."""

import re
from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from evalsite.core.frozen_models import FrozenModel, Value, Values
from evalsite.core.text import label_key
from evalsite.inbox.labels import NO_LABELS, Labels

MAX_PARTS = 2000
MAX_CHARACTERS = 100_000

Source = Literal["table", "openai", "intercom", "zendesk", "chatwoot", "otlp"]
State = Literal["open", "closed"]
RecordedEnding = Literal["resolved", "abandoned", "handoff"]
# "unknown" is an author whose role the source does not give: the customer, a teammate or the AI agent.
Speaker = Literal["customer", "agent", "teammate", "note", "unknown"]


class Part(FrozenModel):
    """A message, a call to a tool, a retrieval, or an activity such as an assignment.

    A retrieval has its query as `text`, and a list of titles and texts as `result`.
    """

    kind: Speaker | Literal["call", "retrieval", "activity"]
    # The source's own id. If every part has one, payloads are merged by it.
    id: str = ""
    at: datetime | None = None
    text: str = ""
    attachments: list[str] = Field(default_factory=list)
    # Stays the same from file to file, as in "zendesk:123". An unknown speaker has one.
    author: str = ""
    author_name: str = ""
    tool: str = ""
    arguments: Values = Field(default_factory=dict)
    result: Value = None
    error: str | None = None
    # The source marks its text as redacted or deleted.
    redacted: bool = False


class Customer(FrozenModel):
    # The customer's `Part.author` keys, which identify their parts of kind "unknown".
    authors: list[str] = Field(default_factory=list)
    names: list[str] = Field(default_factory=list)
    attributes: Values = Field(default_factory=dict)


class RecordedConversation(FrozenModel):
    source: Source
    # In the order in which they happened.
    parts: list[Part] = Field(default_factory=list)
    subject: str = ""
    customer: Customer = Field(default_factory=Customer)
    state: State | None = None
    ending: RecordedEnding | None = None
    # When the source last changed it. An older payload never overrules a newer one's state.
    updated_at: datetime | None = None
    # Ids of parts that were made private after sending. The change may be imported before the part itself.
    private_ids: list[str] = Field(default_factory=list)
    # Ids of Zendesk comments that were replaced by the same messages from the conversation log.
    replaced_ids: list[str] = Field(default_factory=list)
    # No model is given these.
    labels: Labels = Field(default_factory=lambda: NO_LABELS)


# Not a bare "note", which is as often the customer's own, such as where to leave a parcel.
NOTE_KEY = re.compile(
    "(?:internal|private|agent|staff|admin|work)(?:note|comment|remark|memo)s?$"
    "|(?:notas?|comentarios?|observac(?:ao|oes|ion|iones)|anotac(?:ao|oes|ion|iones))(?:intern|privad)[oa]s?$"
)


def without_notes(value: Any) -> Any:
    """The attributes, less any key such as `internal_notes`, at any depth."""
    if isinstance(value, dict):
        return {name: without_notes(item) for name, item in value.items() if not NOTE_KEY.search(label_key(name))}
    return [without_notes(item) for item in value] if isinstance(value, list) else value
