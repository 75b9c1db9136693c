"""The base class of every protocol, and the connection settings that protocols read."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import AfterValidator, BeforeValidator, Field

from evalsite.core.errors import UserError
from evalsite.core.frozen_models import FrozenModel, OptionalName, Real, Text, Values, Whole
from evalsite.core.http.addresses import checked_url
from evalsite.core.stored_messages import DisplayText, StoredMessage
from evalsite.core.translation import gettext as _
from evalsite.core.translation import gettext_lazy
from evalsite.core.validation_errors import Path
from evalsite.flows.protocols.shared.client import AgentHttp, AgentRequest, AgentResponse, AgentSession
from evalsite.flows.protocols.shared.headers import checked_headers
from evalsite.flows.protocols.shared.json_paths import checked_path
from evalsite.flows.protocols.shared.request_template import checked_template, parse_template
from evalsite.flows.protocols.shared.setting_fields import SettingField

# The settings that count only once the agent has been seen to use them: see `evalsite.flows.connection_evidence`.
CALLS_PATH, HANDOFF_PATH, HANDOFF_TOOL, HANDOFF_TEXT = "calls_path", "handoff_path", "handoff_tool", "handoff_text"
# Both are the setting `traces`: a tool's span proves the first, and a retrieval's the second.
TRACES, TRACED_RETRIEVALS = "traces", "traced_retrievals"
LISTS_CALLS = "lists_calls"
# It also stands for the retrievals that a protocol lists in a place of its own.
ARTICLES_PATH = "articles_path"
# Evidence under this setting records that the agent has replied. No check depends on it.
REPLY_PATH = "reply_path"


def _header_name(name: str) -> str:
    if not all(letter.isascii() and (letter.isalnum() or letter in "-_") for letter in name):
        raise UserError(_("A header's name has only letters without accents, digits, - and _, such as X-Api-Key."))
    return name


Address = Annotated[Text, AfterValidator(checked_url)]
HeaderName = Annotated[OptionalName, AfterValidator(_header_name)]
JsonPath = Annotated[OptionalName, AfterValidator(checked_path)]


class ConnectionSettings(FrozenModel):
    """The settings that shared code reads. A protocol adds its own in a subclass, listed in `registry.py`."""

    protocol: str
    url: Address
    model: OptionalName = ""
    version: OptionalName = ""
    concurrency: Whole = Field(default=5, ge=1, le=500)
    # Empty for `Authorization: Bearer`.
    key_header: HeaderName = ""
    headers: Annotated[
        Values,
        AfterValidator(checked_headers),
        SettingField(
            gettext_lazy("Other headers"),
            gettext_lazy("Sent with every request, and stored as plain text. One that looks secret becomes the key."),
            add_label=gettext_lazy("Add a header"),
        ),
    ] = {}
    request: Annotated[Values, BeforeValidator(parse_template), AfterValidator(checked_template)] = {}
    reply_path: JsonPath = ""
    session_path: JsonPath = ""
    calls_path: JsonPath = ""
    lists_calls: Annotated[
        bool,
        SettingField(
            gettext_lazy("Its answers list the tool calls that it made"),
            gettext_lazy("As OpenAI's Agents SDK and Google's ADK do. Connector checks can then be evaluated."),
            group="answer",
        ),
    ] = False
    articles_path: Annotated[
        JsonPath,
        SettingField(
            gettext_lazy("Path to the retrieved articles"),
            gettext_lazy("Such as sources. Each is a title, an address or an id, or has one. Article checks need it."),
            group="answer",
        ),
    ] = ""
    handoff_tool: OptionalName = ""
    handoff_path: JsonPath = ""
    handoff_value: OptionalName = ""
    handoff_text: OptionalName = ""
    traces: Annotated[
        bool,
        SettingField(
            gettext_lazy("It sends traces"),
            gettext_lazy(
                "Checks and the judge then see what its spans show. The Traces tab has the steps to set that up."
            ),
        ),
    ] = False
    trace_delay: Annotated[
        Real,
        Field(ge=0.05, le=120),
        SettingField(
            gettext_lazy("Seconds that a span may be held"),
            gettext_lazy("Exporters send spans in batches, by default every 5 seconds. Grading waits for them."),
        ),
    ] = 5
    quiet_seconds: Annotated[
        Real,
        Field(gt=0, le=60),
        SettingField(
            gettext_lazy("Seconds of quiet that end a turn"),
            gettext_lazy("Make it longer than the longest pause between two of the agent's messages."),
            group="later",
            only_with=("replies", ("callback", "polling")),
        ),
    ] = 3


@dataclass
class AgentProtocol(ABC):
    connection: ConnectionSettings

    label: ClassVar[StoredMessage]
    # Shown under the form's address field: some advice, and an example.
    address_hint: ClassVar[tuple[DisplayText, str]]
    # Shown under the form's key field.
    key_hint: ClassVar[DisplayText] = ""
    # The optional connection settings that apply. The form hides the others, and validation refuses them.
    settings: ClassVar[tuple[str, ...]]
    # Whether a call to any tool but the handoff tool fails the turn. A mistyped handoff tool then cannot go unnoticed.
    rejects_unknown_tools: ClassVar[bool] = False
    # Its own settings by which it reports a handoff. Each needs evidence, as the shared ones do.
    handoff_settings: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    async def send(self, request: AgentRequest, http: AgentHttp) -> AgentResponse:
        """Sends the customer's message and reads the answer. Raises TurnFailed or ConfigurationError."""

    async def read_later(self, request: AgentRequest, http: AgentHttp) -> list[AgentResponse]:
        """If the agent `answers_later`: what has come since the last call, in order and each once. It must not wait.

        It is also called between turns and after the last. `request.session` has `state` and `is_new` for it.
        """
        return []

    def read_callback(self, body: str, turn_id: str, request: AgentRequest) -> list[AgentResponse]:
        """If the agent `answers_by_callback`: reads a body that it posted. Raises ValueError for another format."""
        return []

    def can_look(self, session: AgentSession) -> bool:
        """Whether the session holds what `read_later` needs. It may not until the first request is answered."""
        return self.answers_by_callback or session.given_id is not None or not self.expects_session_id

    def key_headers(self, key: str) -> dict[str, str]:
        return {self.connection.key_header: key} if self.connection.key_header else {"Authorization": f"Bearer {key}"}

    def validate(self) -> None:  # noqa: B027
        """Raises UserErrorAt if the connection lacks something that this protocol needs."""

    def validate_url(self, url: str, place: Path) -> None:  # noqa: B027
        """Raises UserErrorAt `place` if this protocol cannot use an endpoint's address."""

    @property
    def sends_session_id(self) -> bool:
        return True

    @property
    def sends_history(self) -> bool:
        """Whether each request holds the whole conversation. If not, the agent keeps its own session."""
        return False

    @property
    def reports_calls(self) -> bool:
        return bool(self.connection.calls_path or self.connection.lists_calls)

    @property
    def reports_retrievals(self) -> bool:
        return bool(self.connection.articles_path)

    @property
    def reports_handoffs(self) -> bool:
        return bool(self.connection.handoff_tool or self.connection.handoff_path or self.connection.handoff_text)

    @property
    def answers_later(self) -> bool:
        """Whether messages may come after the answer to the request."""
        return self.answers_by_callback

    @property
    def says_when_done(self) -> bool:
        """Whether an agent that answers later is expected to mark the end of each turn."""
        return False

    @property
    def look_seconds(self) -> float:
        """The longest pause between two looks for later messages."""
        return 0.2 if self.answers_by_callback else 1

    @property
    def answers_by_callback(self) -> bool:
        """Whether the agent posts its answers to the case's reply address."""
        return False

    @property
    def expects_session_id(self) -> bool:
        """Whether the agent chooses the session's id, and so must give it in its first answer."""
        return False

    @property
    def replay_problem(self) -> StoredMessage | None:
        """Why the agent can neither be given a replay's history nor keep a session, or None if it can."""
        return None
