"""Dify's chat messages API. Answers are streamed, which Agent apps require. Dify chooses the session's id."""

from collections.abc import Iterator
from typing import Annotated, Any

from evalsite.core.frozen_models import Values
from evalsite.core.json_values import as_text, decoded
from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.core.text import one_line
from evalsite.core.translation import gettext_lazy as _
from evalsite.flows.protocols.shared.answer_body import CUT_OFF, AnswerBody, StreamedText
from evalsite.flows.protocols.shared.base import ARTICLES_PATH, AgentProtocol, ConnectionSettings
from evalsite.flows.protocols.shared.client import AgentHttp, AgentRequest, AgentResponse
from evalsite.flows.protocols.shared.failures import ErrorAnswer
from evalsite.flows.protocols.shared.json_answers import reported_call
from evalsite.flows.protocols.shared.json_paths import values_at
from evalsite.flows.protocols.shared.setting_fields import SettingField
from evalsite.flows.reported_documents import reported_document
from evalsite.flows.transcript import ConnectorCall, Reasoning, Retrieval
from evalsite.llm.calls.tokens import calls_in
from evalsite.llm.chat import Json

# Error codes that mean the app is misconfigured, so the run stops.
SETUP_CODES = (
    "app_unavailable",
    "not_chat_app",
    "provider_not_initialize",
    "provider_quota_exceeded",
    "model_currently_not_support",
)
AGENT_EVENTS = {"agent_thought", "agent_message"}
WORKFLOW_EVENTS = {"workflow_started", "workflow_finished", "node_started", "node_finished"}


class DifySettings(ConnectionSettings):
    inputs: Annotated[
        Values,
        SettingField(
            _("Input variables"),
            _("Any that the app requires. A simulation's customer attributes are sent too, and win."),
            add_label=_("Add a variable"),
        ),
    ] = {}
    agent_app: Annotated[
        bool,
        SettingField(
            _("It is an Agent app"),
            _("Only those report their tool calls. Without that, connector checks cannot be evaluated."),
        ),
    ] = False


class Dify(AgentProtocol):
    connection: DifySettings

    label = stored("protocol.dify", "Dify")
    address_hint = (
        _("The app's API key selects the app, at an address such as"),
        "https://api.dify.ai/v1/chat-messages",
    )
    settings = ("inputs", "agent_app", "handoff_tool")
    expects_session_id = reports_retrievals = True

    async def send(self, request: AgentRequest, http: AgentHttp) -> AgentResponse:
        # A text variable refuses a number, while a number variable takes text.
        inputs = {
            name: value if isinstance(value, bool | dict) else as_text(value)
            for name, value in (self.connection.inputs | dict(request.attributes)).items()
            if value is not None
        }
        session = request.session
        body: Json = {"inputs": inputs, "query": request.text, "response_mode": "streaming", "user": session.own_id}
        body |= {"conversation_id": session.given_id} if session.given_id else {}
        return await http.ask("POST", self.connection.url, body, self._read, setup_problem=_setup_problem)

    @property
    def reports_calls(self) -> bool:
        return self.connection.agent_app

    async def _read(self, body: AnswerBody) -> AgentResponse:
        events: list[Json] = []
        answer, is_agent = StreamedText(body.sent_at), False
        async for _name, event in body.json_events():
            if not (isinstance(event, dict) and isinstance(event.get("event"), str)):
                raise ValueError("not one of Dify's events")
            events.append(event)
            is_agent |= event["event"] == "agent_message"
            _add_to_answer(answer, event, is_agent)
        if not events:
            raise ValueError("not a stream")
        session_id = next((as_text(event["conversation_id"]) for event in events if event.get("conversation_id")), None)
        response = AgentResponse(session_id=session_id, problem=_problem(self.connection, events))
        thoughts = (_data(it).get("reasoning") or "" for it in events if it["event"] == "reasoning_chunk")
        if reasoning := "".join(map(as_text, thoughts)).strip():
            response.entries.append(Reasoning(text=reasoning))
        # An app whose citations are switched off sends an empty list, so only a full one is proof.
        if resources := values_at(events, "metadata.retriever_resources"):
            response.entries.append(Retrieval(query="", articles=list(map(reported_document, resources))))
            response.proven.add(ARTICLES_PATH)
        response.entries += _calls(events)
        response.calls = [
            call for it in events if it["event"] == "message_end" for call in calls_in(it.get("metadata"))
        ]
        files = [it for it in events if it["event"] == "message_file" and it.get("belongs_to") != "user"]
        response.add_reply(answer, [as_text(file.get("type") or "file") for file in files])
        return response


def _setup_problem(error: ErrorAnswer) -> StoredMessage | None:
    if error.code not in SETUP_CODES:
        return None
    return stored(
        "dify.misconfigured",
        "The Dify app cannot answer until it is mended in Dify. %(message)s",
        message=error.message,
    )


def _data(event: Json) -> Json:
    return data if isinstance(data := event.get("data"), dict) else {}


def _add_to_answer(answer: StreamedText, event: Json, is_agent: bool) -> None:
    kind, piece = event["event"], as_text(event.get("answer") or "")
    # Moderation replaces the answer so far, and an Agent app's closing `message` repeats all of it.
    if kind == "message_replace" or (kind == "message" and is_agent and piece):
        answer.replace_with(piece)
    elif kind in ("message", "agent_message"):
        answer.add(piece)


def _calls(events: list[Json]) -> Iterator[ConnectorCall]:
    """The agent's tool calls. Dify resends a step as it fills in, with its tools' names joined by semicolons."""
    steps: dict[str, Json] = {}
    for event in (it for it in events if it["event"] == "agent_thought"):
        step = steps.setdefault(as_text(event.get("id") or event.get("position")), {})
        step |= {key: value for key, value in event.items() if value}
    for step in steps.values():
        names = [name.strip() for name in as_text(step.get("tool", "")).split(";") if name.strip()]
        for position, name in enumerate(names):
            # Of a tool that is called twice in a step, Dify keeps only the last call's details.
            known = {} if name in names[position + 1 :] else step
            yield reported_call(name, *(_of_tool(known.get(key), name, names) for key in ("tool_input", "observation")))


def _of_tool(value: Any, name: str, names: list[str]) -> Any:
    if isinstance(value := decoded(value), dict) and name in value:
        return value[name]
    return value if len(names) == 1 else None


def _problem(connection: DifySettings, events: list[Json]) -> StoredMessage | None:
    last = {event["event"]: event for event in events}
    workflow = _data(last.get("workflow_finished", {}))
    if "error" in last or workflow.get("status") in ("failed", "stopped"):
        cause = last["error"].get("message") if "error" in last else workflow.get("error")
        cause = one_line(as_text(cause or ""), 300)
        return stored("dify.failed", "The Dify app failed while it was answering. %(cause)s", cause=cause)
    if "workflow_paused" in last:
        return stored("dify.paused", "The Dify app paused for a person's input, which a simulation cannot give.")
    if "message_end" not in last:
        return CUT_OFF
    if connection.agent_app and last.keys() & WORKFLOW_EVENTS and not last.keys() & AGENT_EVENTS:
        # A Chatflow's tool calls would go unseen, and every check that one is never made would pass.
        # Plain `message` events hide nothing: an annotation or moderation reply is sent before any tool can run.
        return stored(
            "dify.no_tool_calls",
            "This is not a Dify Agent app, so it reports no tool calls. Untick that in the flow's connection.",
        )
    return None
