"""What the judge is shown: the messages, and for some criteria also the events and what the agent knew."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from flows.config import FlowConfig
from flows.knowledge import Knowledge, Passage
from flows.transcript import (
    ConnectorCall,
    Entry,
    Handoff,
    InvalidCall,
    Message,
    ProcedureStart,
    ProcedureSwitch,
    Retrieval,
    Transcript,
    numbered,
    spoken,
)
from gateway.chat import Json
from records.phrases import Phrase
from records.phrases import phrase as _
from scorecards.criteria import Evidence

UNSEEN_TOOLS = (
    "This agent's tool calls and their results were not recorded. Facts about this customer's own account or orders "
    "may have come from them, so do not count those as made up."
)


@dataclass(frozen=True)
class Dossier:
    """One conversation, with the flow that held it where that is known."""

    transcript: Transcript
    config: FlowConfig = field(default_factory=FlowConfig)
    articles: Knowledge = field(default_factory=lambda: Knowledge([]))
    attributes: Mapping[str, Any] = field(default_factory=dict)
    # False for an agent that reports only its messages.
    has_events: bool = True

    def lacks(self, evidence: Evidence) -> Phrase | None:
        if self.has_events or evidence == "messages":
            return None
        if evidence == "events":
            return _("It needs the agent's connector calls and procedures, which this conversation does not record.")
        if not self.config.articles:
            return _("It needs articles or connector results to check against, and this conversation has neither.")
        return None

    @property
    def had_tools(self) -> bool:
        audiences = self.config.audiences_of(self.attributes)
        return bool(self.config.connectors) or any(item.audience in audiences for item in self.config.procedures)

    def conversation(self, *, with_events: bool) -> list[Json]:
        rows: list[Json] = []
        for turn, entry in numbered(self.transcript):
            earlier = {"earlier": True} if entry.frozen else {}
            if turn and isinstance(entry, Message):
                rows.append({"turn": turn, "from": entry.role, "text": entry.text, **earlier})
            elif isinstance(entry, Handoff):
                # The customer sees a handoff happen, so it belongs with the messages.
                where = {"name": entry.name} if with_events and entry.name else {}
                rows.append({"event": f"The agent passed the customer to a {entry.to}.", **where, **earlier})
            elif with_events and (event := _event(entry)):
                rows.append(event | earlier)
        return rows

    def knowledge(self) -> list[Json]:
        """What is the same for every customer comes first, for caching."""
        config, audiences = self.config, self.config.audiences_of(self.attributes)
        started = {entry.name for entry in self.transcript if isinstance(entry, ProcedureStart | ProcedureSwitch)}
        procedures = [item for item in config.procedures if item.audience in audiences]
        rows: list[Json] = [
            {"note": "" if self.has_events else UNSEEN_TOOLS},
            {"instructions": config.instructions},
            *({"connector": item.name, "does": item.description} for item in config.connectors),
            {"teams": config.teams},
            {"workflows": config.workflows},
            *({"guidance": rule.text} for rule in config.guidance if rule.audience in audiences),
            *({"procedure": item.name, "when": item.when} for item in procedures),
            *({"steps_of": item.name, "steps": item.steps} for item in procedures if item.name in started),
            {"customer_attributes": dict(self.attributes)},
            *({"article": item.article.title, "text": item.text} for item in self._passages(audiences)),
        ]
        return [row for row in rows if any(row.values())]

    def _passages(self, audiences: set[str | None]) -> list[Passage]:
        """Those that the agent read. Where that is not recorded, those that best match each message."""
        if self.has_events:
            finds = (found for entry in self.transcript if isinstance(entry, Retrieval) for found in entry.articles)
            places = [(found.title, found.passage) for found in finds]
        else:
            matches = (item for said in spoken(self.transcript) for item in self.articles.search(said.text, audiences))
            places = [(item.article.title, item.number) for item in matches]
        return [self.articles.by_place[place] for place in dict.fromkeys(places) if place in self.articles.by_place]


def _event(entry: Entry) -> Json | None:
    if isinstance(entry, ConnectorCall):
        outcome = {"error": entry.error} if entry.error else {"result": entry.result}
        return {"event": "The agent called a connector.", "name": entry.name, "arguments": entry.arguments, **outcome}
    if isinstance(entry, ProcedureStart | ProcedureSwitch):
        return {"event": "The agent started a procedure.", "name": entry.name}
    if isinstance(entry, InvalidCall):
        return {"event": "The agent made an unusable call, which did nothing.", "name": entry.name}
    return None
