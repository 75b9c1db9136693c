"""A transcript as chat messages for the built-in agent."""

import json
from collections.abc import Sequence

from flows.config import PROCEDURE_TOOL, SEARCH_TOOL
from flows.connectors import result_for_model
from flows.prompt import Briefing, steps_text
from flows.transcript import ConnectorCall, Message, ProcedureStart, ProcedureSwitch, Transcript
from gateway.chat import Json, ToolCall


class History:
    def __init__(self, transcript: Transcript, briefing: Briefing) -> None:
        self.messages: list[Json] = []
        self.calls = 0
        for entry in transcript:
            if isinstance(entry, Message) and entry.role != "note":
                self.add_text("user" if entry.role == "customer" else "assistant", entry.text)
            elif isinstance(entry, ConnectorCall):
                self._add_past_call(entry.name, entry.arguments, result_for_model(entry))
            elif isinstance(entry, ProcedureStart | ProcedureSwitch) and entry.name in briefing.procedures:
                label = briefing.procedure_choices.labels[entry.name]
                self._add_past_call(PROCEDURE_TOOL, {"name": label}, steps_text(briefing.procedures[entry.name]))

    def add_text(self, role: str, text: str) -> None:
        self.messages.append({"role": role, "content": text})

    def add_calls(self, calls: Sequence[ToolCall], results: Sequence[str], echo: Json) -> None:
        """Ids are made here, by position: those that models and recordings give may repeat or be too long."""
        # Nine letters and digits is the one form that every provider accepts.
        ids = [f"call{self.calls + position:05}" for position in range(len(calls))]
        self.calls += len(calls)
        if not self.messages or self.messages[-1]["role"] != "assistant":
            self.messages.append({"role": "assistant", "content": None})
        self.messages[-1] |= echo | {"tool_calls": list(map(_wire_call, ids, calls))}
        for call_id, result in zip(ids, results, strict=True):
            self.messages.append({"role": "tool", "tool_call_id": call_id, "content": result})

    @property
    def has_calls(self) -> bool:
        return any("tool_calls" in message for message in self.messages)

    def forget_searches(self) -> list[str]:
        """Drops the steps whose only calls are searches, and returns what the agent said in them.

        A step with another call stays whole, since providers may have signed it.
        """
        steps = [
            message
            for message in self.messages
            if {call["function"]["name"] for call in message.get("tool_calls", [])} == {SEARCH_TOOL}
        ]
        dropped = {call["id"] for step in steps for call in step["tool_calls"]}
        self.messages = [message for message in self.messages if _call_id(message) not in dropped]
        return [step["content"] for step in steps if step["content"]]

    def _add_past_call(self, name: str, arguments: Json, result: str) -> None:
        self.add_calls([ToolCall(name, json.dumps(arguments))], [result], {})


def _call_id(message: Json) -> str | None:
    """The call that a message answers, or the first that it makes."""
    return message["tool_calls"][0]["id"] if "tool_calls" in message else message.get("tool_call_id")


def _wire_call(call_id: str, call: ToolCall) -> Json:
    # Servers parse earlier calls, and refuse the request if a name or arguments are malformed.
    name = "".join(letter for letter in call.name if letter.isascii() and (letter.isalnum() or letter in "_-"))
    function = {"name": name[:64] or "unknown", "arguments": json.dumps(call.arguments or {}, ensure_ascii=False)}
    return {"id": call_id, "type": "function", "function": function, **call.extra}
