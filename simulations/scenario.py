"""A simulation's content: what the customer says, the context, and the checks."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from evalsite.core.errors import UserError
from evalsite.core.frozen_models import (
    MAX_NAME,
    FilledText,
    FrozenModel,
    Name,
    OptionalName,
    Text,
    UniqueKeys,
    Value,
    Values,
    Whole,
)
from evalsite.core.text import name_key, one_line
from evalsite.core.translation import gettext as _
from evalsite.core.validation_errors import UserErrorAt
from evalsite.flows.connectors import CannedResponse
from evalsite.flows.records.operations import Fields
from evalsite.flows.transcript import ConnectorCall, Message, TranscriptEntry
from simulations.checks.actions import ExpectedAction
from simulations.checks.end_state import EndState
from simulations.checks.handoff import ExpectedHandoff
from simulations.checks.switch import Switch
from simulations.personas import PersonaOrName

DEFAULT_TURNS, MAX_TURNS = 10, 50
MAX_ACTIONS = 200
CHECK_KINDS = ("reply", "contains", "procedure", "switch", "connector", "article")


class Check(FrozenModel):
    """One item of `checks`, as it is stored and written in suite files. `simulations.checks` evaluates it."""

    reply: FilledText | None = None
    contains: FilledText | None = None
    procedure: Name | None = None
    switch: Switch | None = None
    connector: Name | None = None
    arguments: Values = {}
    # Which calls count: those that succeeded, those that did not, or by default every attempt.
    succeeded: bool | None = None
    times: Whole | None = Field(default=None, ge=0, le=1000)
    after: Name | None = None
    # Its title or, for an external agent, whatever that reports it by.
    article: FilledText | None = None
    never: bool = False

    @model_validator(mode="after")
    def _has_one_kind(self) -> Self:
        if sum(getattr(self, kind) is not None for kind in CHECK_KINDS) != 1:
            raise UserError(_("A check has exactly one of: %(kinds)s.") % {"kinds": ", ".join(CHECK_KINDS)})
        if self.arguments and self.connector is None:
            raise UserErrorAt(("arguments",), _("Only a connector check has arguments."))
        for name in ("succeeded", "times", "after"):
            if getattr(self, name) is not None and self.connector is None:
                raise UserErrorAt((name,), _("Only a connector check has this."))
        return self

    @model_validator(mode="after")
    def _counts_only_what_must_happen(self) -> Self:
        if self.never and self.times is not None:
            raise UserErrorAt(("times",), _("A call that must never happen has no number of times."))
        return self

    @model_validator(mode="after")
    def _follows_another_connector(self) -> Self:
        if self.after and not self.never and name_key(self.after) == name_key(self.connector or ""):
            raise UserErrorAt(("after",), _("Choose another connector: the first call cannot come after itself."))
        return self

    @property
    def kind(self) -> str:
        return next(kind for kind in CHECK_KINDS if getattr(self, kind) is not None)


class EarlierTurn(FrozenModel):
    """A message from before the simulation starts or, with the role `event`, a connector call."""

    role: Literal["customer", "agent", "teammate", "event"]
    text: Text = ""
    connector: Name | None = None
    arguments: Values = {}
    result: Value = Field(default=None, alias="return")

    @model_validator(mode="after")
    def _is_a_message_or_a_call(self) -> Self:
        is_call = self.role == "event"
        if is_call != (self.connector is not None) or is_call == bool(self.text.strip()):
            raise UserError(_("A customer's or agent's turn has “text”. An event has “connector” instead."))
        return self

    def entry(self) -> TranscriptEntry:
        if self.role == "event":
            return ConnectorCall(name=self.connector or "", arguments=self.arguments, result=self.result, frozen=True)
        return Message(role=self.role, text=self.text, frozen=True)


class Scenario(FrozenModel):
    title: OptionalName = ""
    history: list[EarlierTurn] = []
    # In a replay: what the agent really did next. No model sees it.
    original: list[EarlierTurn] = []
    says: list[FilledText] = Field(default=[], max_length=MAX_TURNS)
    follow_up: Text = ""
    max_turns: Whole = Field(default=DEFAULT_TURNS, ge=1, le=MAX_TURNS)
    persona: PersonaOrName | None = None
    attributes: Values = {}
    connectors: Annotated[dict[Name, list[CannedResponse]], UniqueKeys] = {}
    # Rows that are laid over the flow's, by table.
    records: dict[Name, list[Values]] = {}
    # The rows that the simulated customer is told: by table, the values that their fields have.
    customer_records: dict[Name, Fields] = {}
    # For these two, None is not checked, and an empty one allows nothing.
    actions: list[ExpectedAction] | None = Field(default=None, max_length=MAX_ACTIONS)
    end_state: EndState | None = None
    # In a generated scenario: the actions that its writer expects. Nobody has approved them, so they are not checked.
    suggested_actions: list[ExpectedAction] | None = Field(default=None, max_length=MAX_ACTIONS)
    handoff: ExpectedHandoff | None = None
    handoff_to: Name | None = None
    checks: list[Check] = []
    # Set after a rename or masking: the hash of the new content, and the earlier fingerprint that it keeps.
    kept_fingerprint: tuple[str, str] | None = None

    @model_validator(mode="after")
    def _can_be_played(self) -> Self:
        if not (self.says or self.is_improvised or self.opens_unanswered):
            raise UserError(_("The customer has nothing to say. Give a message, or follow-up instructions."))
        return self

    @model_validator(mode="after")
    def _names_a_team_or_workflow(self) -> Self:
        if self.handoff_to and self.handoff not in ("team", "workflow"):
            raise UserErrorAt(("handoff_to",), _("Only a handoff to a team or a workflow can name one."))
        return self

    @model_validator(mode="after")
    def _says_which_records(self) -> Self:
        for table in (table for table, fields in self.customer_records.items() if not fields):
            raise UserErrorAt(
                ("customer_records", table), _("Say which records are the customer's, by a field's value.")
            )
        return self

    @property
    def is_improvised(self) -> bool:
        return bool(self.follow_up.strip())

    @property
    def opens_unanswered(self) -> bool:
        """Whether the history ends with the customer, so that the agent speaks first."""
        speakers = [turn.role for turn in self.history if turn.role != "event"]
        return speakers[-1:] == ["customer"]

    @property
    def original_entries(self) -> list[tuple[None, TranscriptEntry]]:
        """The original turns for display. They have no turn numbers, since the judge never saw them."""
        return [(None, turn.entry().changed(frozen=False)) for turn in self.original]

    @property
    def needs_a_check(self) -> bool:
        return bool(self.original) and self.handoff_is_default

    @property
    def display_title(self) -> str:
        openings = [turn.text for turn in self.history if turn.role == "customer"] + self.says + [self.follow_up]
        return self.title or one_line(openings[0], MAX_NAME)

    @property
    def expects_an_effect(self) -> bool:
        """Whether `actions` or `end_state` asks for something, and not only that nothing happens."""
        return bool(self.actions) or any((self.end_state or {}).values())

    @property
    def handoff_is_default(self) -> bool:
        return self.handoff is None and not self.checks and not self.expects_an_effect

    @property
    def handoff_check(self) -> ExpectedHandoff:
        return "none" if self.handoff_is_default else self.handoff or "any"

    def fingerprint(self) -> str:
        """The hash by which results are compared. It survives a new title, and a rename in the flow."""
        content = self.content_hash()
        return self.kept_fingerprint[1] if self.kept_fingerprint and self.kept_fingerprint[0] == content else content

    def content_hash(self) -> str:
        return FrozenModel.fingerprint(self.model_copy(update={"title": ""}))

    def as_same_test_as(self, other: "Scenario") -> Self:
        content, kept = self.content_hash(), other.fingerprint()
        return self.model_copy(update={"kept_fingerprint": None if content == kept else (content, kept)})

    def replacing(self, stored: "Scenario") -> Self:
        """Prepare to be saved over `stored`, keeping its fingerprint unless the content differs."""
        return self.model_copy(update={"kept_fingerprint": stored.kept_fingerprint})

    def brief(self) -> dict[str, Any]:
        written = self.model_dump(mode="json", exclude_defaults=True, exclude={"kept_fingerprint"})
        return written | {"persona": self.persona.name} if self.persona and self.persona.is_built_in else written
