"""The Responses protocol. The history is sent each time, unless the connection says that the agent keeps it."""

import json
from functools import partial
from typing import Annotated, Literal

from yarl import URL

from evalsite.core.json_values import parse_json
from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.core.translation import gettext_lazy as _
from evalsite.flows.protocols.openai_chat import StreamSettings, wrong_address_or_model
from evalsite.flows.protocols.responses.items import read_items
from evalsite.flows.protocols.responses.output import Output
from evalsite.flows.protocols.shared.answer_body import END_MARK, AnswerBody, StreamedText
from evalsite.flows.protocols.shared.base import AgentProtocol
from evalsite.flows.protocols.shared.client import AgentHttp, AgentRequest, AgentResponse, AgentSession
from evalsite.flows.protocols.shared.failures import ErrorAnswer
from evalsite.flows.protocols.shared.setting_fields import SettingField
from evalsite.llm.chat import Json

NO_CONVERSATIONS = stored(
    "responses.no_conversations",
    "The agent does not create conversations at /conversations. "
    "Check its address, or choose another way for it to remember.",
)


class ResponsesSettings(StreamSettings):
    memory: Annotated[
        Literal["history", "previous_response", "conversation"],
        SettingField(
            _("How it remembers the conversation"),
            choices={
                "history": _("It is sent the whole history each time"),
                "previous_response": _("It is sent the previous response's id"),
                "conversation": _("It is sent the id of a conversation that it created"),
            },
        ),
    ] = "history"


class Responses(AgentProtocol):
    connection: ResponsesSettings

    label = stored("protocol.responses", "OpenAI Responses")
    address_hint = (_("Its base address, to which Evalsite adds /responses:"), "https://staging.example.com/v1")
    settings = ("model", "key_header", "stream", "memory", "lists_calls", "handoff_tool")
    # Whichever way it remembers, the first request can hold a replay's earlier turns.
    sends_history = True
    reports_retrievals = True

    async def send(self, request: AgentRequest, http: AgentHttp) -> AgentResponse:
        session, memory = request.session, self.connection.memory
        if memory == "conversation" and session.given_id is None:
            url = self._url("conversations")
            with http.preparing():
                created = await http.ask("POST", url, {}, _read_id, setup_problem=_no_conversations)
            if created.session_id is None:
                return AgentResponse(problem=created.problem or NO_CONVERSATIONS)
            session.given_id = created.session_id
        items = self._input(request)
        body: Json = {"input": items, "stream": self.connection.stream, "user": session.own_id}
        body |= {"model": self.connection.model} if self.connection.model else {}
        if memory != "history" and session.given_id is not None:
            body["conversation" if memory == "conversation" else "previous_response_id"] = session.given_id
        read = partial(self._read, request, items)
        return await http.ask("POST", self._url("responses"), body, read, setup_problem=wrong_address_or_model)

    @property
    def expects_session_id(self) -> bool:
        return self.connection.memory != "history"

    def _url(self, name: str) -> str:
        url = URL(self.connection.url)
        return str(url.with_path(f"{url.path.rstrip('/').removesuffix('/responses')}/{name}", keep_query=True))

    def _input(self, request: AgentRequest) -> list[Json]:
        state = request.session.state
        if "items" in state:
            return [*state["items"], {"role": "user", "content": request.text}]
        attributes = json.dumps(dict(request.attributes), ensure_ascii=False)
        return [{"role": "system", "content": f"This customer: {attributes}"}] * bool(
            request.attributes
        ) + request.as_chat

    async def _read(self, request: AgentRequest, sent: list[Json], body: AnswerBody) -> AgentResponse:
        output = Output(StreamedText(body.sent_at))
        try:
            if await body.is_event_stream():
                async for _name, event in body.json_events():
                    if event != END_MARK:
                        output.add_event(event)
            else:
                output.add_response(parse_json(await body.text()))
            response = read_items(output.items, self.connection.handoff_tool, output.words.first_word_ms)
        except (LookupError, TypeError, AttributeError) as error:
            raise ValueError("not a response") from error
        response.calls = output.calls
        response.problem = output.problem or response.problem
        if not response.problem:
            self._remember(request.session, sent, output)
        return response

    def _remember(self, session: AgentSession, sent: list[Json], output: Output) -> None:
        # The history includes calls and their results, without which the agent would forget what it looked up.
        session.state["items"] = [*sent, *output.items] if self.connection.memory == "history" else []
        if self.connection.memory == "previous_response":
            session.given_id = _id_of(output.responses[-1])


def _id_of(created: object) -> str | None:
    found = created.get("id") if isinstance(created, dict) else None
    return found if isinstance(found, str) and found else None


async def _read_id(body: AnswerBody) -> AgentResponse:
    return AgentResponse(session_id=_id_of(parse_json(await body.text())))


def _no_conversations(error: ErrorAnswer) -> StoredMessage | None:
    return NO_CONVERSATIONS if error.is_wrong_address else None
