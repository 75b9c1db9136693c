"""Gathers a turn's output from a response, or from a stream of its events."""

from dataclasses import dataclass, field

from evalsite.core.json_values import as_text
from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.flows.protocols.shared.answer_body import CUT_OFF, StreamedText
from evalsite.flows.protocols.shared.failures import failed_while_answering
from evalsite.flows.turns import CUT_SHORT
from evalsite.llm.calls.tokens import ReportedCall, calls_in
from evalsite.llm.chat import Json

LAST_EVENTS = ("response.completed", "response.incomplete", "response.failed")
TEXT_EVENTS = ("response.output_text.delta", "response.refusal.delta")


@dataclass
class Output:
    """An agent that relays its model's events sends several responses in one stream, so these add up."""

    words: StreamedText
    responses: list[Json] = field(default_factory=list)
    finished: list[Json] = field(default_factory=list)
    # The items since the last whole response, and the text since the last whole item.
    pending: list[Json] = field(default_factory=list)
    pending_text: list[str] = field(default_factory=list)
    is_open: bool = True
    error: str | None = None

    def add_response(self, response: Json) -> None:
        if not isinstance(response["output"], list | None):
            raise ValueError("not a response")
        self.responses.append(response)
        # Some servers do not repeat at the end what they streamed, or what they ran between two responses.
        listed = response["output"] or []
        known = [_identity(item) for item in listed]
        unlisted = [item for item in self.pending if _identity(item) not in known]
        self.finished += unlisted + listed if listed else self._unfinished
        self.pending, self.pending_text, self.is_open = [], [], False

    def add_event(self, event: Json) -> None:
        kind = event.get("type")
        if kind in LAST_EVENTS:
            self.add_response({"output": None, "status": kind.removeprefix("response.")} | event["response"])
        elif kind == "error" or (kind is None and event.get("error")):
            self.error = _message_of(event.get("error") or event)
        elif kind == "response.output_item.done":
            self.pending, self.pending_text = [*self.pending, event["item"]], []
        elif kind in TEXT_EVENTS:
            self.words.add(event["delta"])
            self.pending_text.append(event["delta"])
        elif not isinstance(kind, str):
            raise ValueError("not an event of a response")
        self.is_open |= kind in ("response.created", *TEXT_EVENTS)

    @property
    def items(self) -> list[Json]:
        return self.finished + self._unfinished

    @property
    def calls(self) -> list[ReportedCall]:
        return [call for response in self.responses for call in calls_in(response)]

    @property
    def problem(self) -> StoredMessage | None:
        last = self.responses[-1] if self.responses else {}
        if self.error is not None:
            return failed_while_answering(self.error)
        if self.is_open:
            return CUT_OFF
        if last.get("error") or last.get("status") == "failed":
            return failed_while_answering(_message_of(last.get("error") or ""))
        if last.get("status") == "incomplete" or any(_is_cut(item) for item in self.finished):
            return CUT_SHORT
        if (status := last.get("status") or "completed") != "completed":
            return stored(
                "responses.unfinished",
                "The agent's response is not complete: it is “%(status)s”.",
                status=as_text(status),
            )
        return None

    @property
    def _unfinished(self) -> list[Json]:
        text = "".join(self.pending_text)
        return self.pending + ([{"type": "message", "role": "assistant", "content": text}] if text else [])


def _identity(item: Json) -> list[object]:
    return [item.get(key) for key in ("type", "id", "call_id")]


def _is_cut(item: Json) -> bool:
    return item.get("type") == "message" and item.get("status") == "incomplete"


def _message_of(error: object) -> str:
    return as_text(error.get("message") or error if isinstance(error, dict) else error)
