"""OpenAI's Chat Completions. It keeps no session, so the whole conversation is sent each time."""

import json
from dataclasses import dataclass, field, replace
from typing import Annotated

from yarl import URL

from evalsite.core.json_values import as_text, parse_json
from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.core.text import name_key
from evalsite.core.translation import gettext_lazy as _
from evalsite.flows.protocols.shared.answer_body import CUT_OFF, END_MARK, AnswerBody, StreamedText
from evalsite.flows.protocols.shared.base import AgentProtocol, ConnectionSettings
from evalsite.flows.protocols.shared.cards import card_text, cards_in
from evalsite.flows.protocols.shared.client import AgentHttp, AgentRequest, AgentResponse
from evalsite.flows.protocols.shared.failures import ErrorAnswer, failed_while_answering
from evalsite.flows.protocols.shared.setting_fields import SettingField
from evalsite.flows.transcript import Handoff, Reasoning
from evalsite.flows.turns import CUT_SHORT
from evalsite.llm.calls.tokens import ReportedCall, calls_in
from evalsite.llm.chat import Json
from evalsite.llm.chat_completions import read_completion

PATH = "/chat/completions"
TEXT_FIELDS = ("refusal", "reasoning_content", "reasoning")
TEXT_PARTS = ("text", "output_text", "refusal")
THINKING_PARTS = ("thinking", "reasoning", "redacted_thinking")
FILE_PARTS = ("image", "image_url", "file", "audio")


class StreamSettings(ConnectionSettings):
    stream: Annotated[
        bool, SettingField(_("Ask for a stream"), _("The time to the first word of each reply is then recorded."))
    ] = False


class OpenAiChat(AgentProtocol):
    connection: StreamSettings

    label = stored("protocol.openai", "OpenAI-compatible")
    address_hint = (_("Its base address, to which Evalsite adds /chat/completions:"), "https://staging.example.com/v1")
    settings = ("model", "key_header", "stream", "handoff_tool")
    rejects_unknown_tools = True
    sends_history = True

    async def send(self, request: AgentRequest, http: AgentHttp) -> AgentResponse:
        url, messages = URL(self.connection.url), request.as_chat
        url = url.with_path(url.path.rstrip("/").removesuffix(PATH) + PATH, keep_query=True)
        if request.attributes:
            attributes = json.dumps(dict(request.attributes), ensure_ascii=False)
            messages.insert(0, {"role": "system", "content": f"This customer: {attributes}"})
        body: Json = {"model": self.connection.model or "default", "messages": messages, "user": request.session.own_id}
        # Some agents stream unless they are told not to.
        body["stream"] = self.connection.stream
        return await http.ask("POST", str(url), body, self._read, setup_problem=wrong_address_or_model)

    async def _read(self, body: AnswerBody) -> AgentResponse:
        try:
            if (await body.start()).startswith("{"):
                answer = parse_json(await body.text())
                return replace(_read_choice(self.connection, answer["choices"][0]), calls=calls_in(answer))
            stream = await _read_stream(body)
            response = _read_choice(self.connection, stream.choice, stream.words.first_word_ms)
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError("not a chat completion") from error
        response.calls = stream.reported
        if stream.error is not None:
            response.problem = failed_while_answering(stream.error)
        elif not stream.has_ended:
            response.problem = CUT_OFF
        return response


def wrong_address_or_model(error: ErrorAnswer) -> StoredMessage | None:
    if not error.is_wrong_address:
        return None
    return stored(
        "agent.wrong_model",
        "The external agent answered %(status)s. Check its address and model name.",
        status=error.status,
    )


def _read_choice(connection: ConnectionSettings, choice: Json, first_word_ms: int | None = None) -> AgentResponse:
    message, response = choice["message"], AgentResponse()
    text, thinking, files = _content(message)
    plain = choice | {"message": message | {"content": "", "tool_calls": _calls(message), "function_call": None}}
    completion = read_completion(parse_json(json.dumps({"choices": [plain]})))
    if reasoning := completion.reasoning or thinking:
        response.entries.append(Reasoning(text=reasoning))
    response.add_reply("\n".join(filter(None, [text, completion.refusal, cards_in(message)])), files, first_word_ms)
    handoff_tool = name_key(connection.handoff_tool)
    if completion.cut_off:
        response.problem = CUT_SHORT
    elif handoff := next((call for call in completion.calls if handoff_tool == name_key(call.name) != ""), None):
        response.entries.append(Handoff(to="team", text=handoff.raw_arguments))
    elif completion.calls:
        # An unknown tool may be the handoff tool under another name, so the turn fails.
        response.problem = stored(
            "agent.asked_for_tool",
            "The agent asked Evalsite to run its tool %(name)s. "
            "If that means a handoff, enter it as the flow's handoff tool.",
            name=completion.calls[0].name,
        )
    return response


def _content(message: Json) -> tuple[str, str, list[str]]:
    """The text that the customer reads or hears, the model's thinking, and the kinds of the files that are attached."""
    content = message.get("content") or (message.get("audio") or {}).get("transcript") or ""
    texts, thoughts, files = [], [], []
    for part in [{"text": content}] if isinstance(content, str) else content:
        kind = part.get("type") or "text"
        if kind in THINKING_PARTS:
            thoughts.append(card_text(part.get(kind) or part.get("text")))
        elif kind in TEXT_PARTS:
            texts.append(part.get("text") or part.get("refusal") or "")
        elif kind in FILE_PARTS:
            files.append(kind.removesuffix("_url"))
        else:
            texts.append(f"\n{card_text(part)}\n")
    return "".join(texts), "".join(thoughts), files


def _calls(message: Json) -> list[Json]:
    """The message's tool calls as function calls, including custom tools and the older `function_call`."""
    functions = [call.get("function") or call["custom"] for call in message.get("tool_calls") or []]
    functions += filter(None, [message.get("function_call")])
    return [
        {"function": {"name": function["name"], "arguments": function.get("arguments") or function.get("input")}}
        for function in functions
    ]


@dataclass
class StreamedCompletion:
    """The first choice of a stream, as far as it has arrived."""

    words: StreamedText
    content: list[Json] = field(default_factory=list)
    texts: dict[str, list[str]] = field(default_factory=dict)
    calls: list[Json] = field(default_factory=list)
    finish_reason: str | None = None
    has_ended: bool = False
    error: object = None
    reported: list[ReportedCall] = field(default_factory=list)

    @property
    def choice(self) -> Json:
        message = {name: "".join(pieces) for name, pieces in self.texts.items()}
        calls = [{"function": call} for call in self.calls]
        filled = message | {"content": self.content, "tool_calls": calls}
        return {"message": filled, "finish_reason": self.finish_reason}

    def add(self, chunk: Json) -> None:
        if error := chunk.get("error"):
            self.error = error
            return
        # Some servers repeat the usage so far in every chunk. A chunk that only gives it has no choices.
        self.reported = calls_in(chunk) or self.reported
        for choice in chunk.get("choices") or []:
            if not choice.get("index"):
                self._add_delta(choice.get("delta") or {})
                self.finish_reason = choice.get("finish_reason") or self.finish_reason
                self.has_ended |= bool(self.finish_reason)

    def _add_delta(self, delta: Json) -> None:
        if content := delta.get("content"):
            self.content += content if isinstance(content, list) else [{"type": "text", "text": content}]
        self.words.add(_content(delta)[0] + (delta.get("refusal") or ""))
        for name in TEXT_FIELDS:
            self.texts.setdefault(name, []).append(delta.get(name) or "")
        for piece in delta.get("tool_calls") or []:
            self._add_to_call(piece.get("index"), piece.get("id"), piece.get("function") or {})
        if function := delta.get("function_call"):
            self._add_to_call(None, None, function)

    def _add_to_call(self, index: int | None, call_id: str | None, function: Json) -> None:
        """Adds a piece to the call with its index. Some servers use one index for all, so a new id starts a call."""
        call = next((call for call in reversed(self.calls) if call["index"] == index), None)
        if call is None or (call_id and call["id"] != call_id and function.get("name")):
            call = {"index": index, "id": call_id, "name": "", "arguments": ""}
            self.calls.append(call)
        if (name := function.get("name") or "") != call["name"]:
            call["name"] += name
        call["arguments"] += as_text(function.get("arguments") or "")


async def _read_stream(body: AnswerBody) -> StreamedCompletion:
    stream, is_stream = StreamedCompletion(StreamedText(body.sent_at)), False
    async for _name, chunk in body.json_events():
        is_stream = True
        if chunk == END_MARK:
            stream.has_ended = True
        else:
            stream.add(chunk)
    if not is_stream:
        raise ValueError("not a stream")
    return stream
