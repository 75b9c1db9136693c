"""Filters conversations by their words, dates, ending, rating, score, topic, tags and other fields."""

from collections.abc import Iterator
from datetime import date
from typing import Annotated, Any, Literal, Self

from django.db.models import Exists, OuterRef, Q
from django.utils.http import urlencode
from django.utils.translation import gettext_lazy as _
from pydantic import Field, StringConstraints, model_validator

from evalsite.core.frozen_models import MAX_NAME, FrozenModel, Name, OptionalName, TrimmedText, Whole
from evalsite.core.validation_errors import UserErrorAt
from evalsite.flows.models import Flow
from evalsite.inbox.assembly.models import StoredTrace
from evalsite.inbox.failures import FAILED, NEUTRAL, SATISFIED, UNSATISFIED
from evalsite.inbox.models import ConversationField
from evalsite.inbox.recorded import MAX_PARTS
from evalsite.inbox.sampling import closed, on_days
from evalsite.inbox.search import mentioning

ENDINGS = {
    "resolved": _("Resolved"),
    "abandoned": _("Abandoned"),
    "handoff": _("Handed off"),
    "unknown": _("Ending not recorded"),
}
# The fields that have a column of their own.
COLUMNS = {"channel": _("Channel"), "language": _("Language"), "agent_version": _("Agent version")}
# In `ConversationFilter.without` and for grouping, any other field's name comes after this.
FIELD_PREFIX = "field:"
MAX_CONDITIONS = 10

RATINGS = {
    "satisfied": SATISFIED,
    "neutral": NEUTRAL,
    "unsatisfied": UNSATISFIED,
    "rated": Q(rating__isnull=False),
    "unrated": Q(rating=None),
}
QUALITIES = {
    "passed": Q(quality="passed"),
    "failed": Q(quality="failed"),
    "undecided": Q(quality="undecided"),
    "graded": ~Q(quality=""),
    "scored": Q(score__isnull=False),
    "ungraded": Q(quality=""),
}
SPEAKERS = {
    "agent": Q(agent_spoke=True),
    "agent_alone": Q(agent_spoke=True, teammate_spoke=False),
    "teammate": Q(teammate_spoke=True),
}

Id = Annotated[Whole, Field(ge=1, lt=2**63)]
FieldKey = Annotated[str, StringConstraints(pattern=r"^(channel|language|agent_version|tag|field:[^\x00]{1,250})$")]


class ConversationFilter(FrozenModel):
    words: Annotated[TrimmedText, StringConstraints(max_length=MAX_NAME)] = ""
    ending: Literal["", "resolved", "abandoned", "handoff", "unknown"] = ""
    state: Literal["", "open", "closed"] = ""
    spoke: Literal["", "agent", "agent_alone", "teammate"] = ""
    source: Literal["", "traces", "others"] = ""
    least_messages: Annotated[Whole, Field(ge=1, le=MAX_PARTS)] | None = None
    from_date: date | None = None
    to_date: date | None = None
    rating: Literal["", "satisfied", "neutral", "unsatisfied", "rated", "unrated"] = ""
    quality: Literal["", "passed", "failed", "undecided", "graded", "scored", "ungraded"] = ""
    failed: bool = False
    topic: Id | Literal["none"] | None = None
    topic_group: Id | None = None
    channel: OptionalName = ""
    language: OptionalName = ""
    agent_version: OptionalName = ""
    # A conversation must have all these tags and fields.
    tags: Annotated[list[Name], Field(max_length=MAX_CONDITIONS)] = []
    fields: Annotated[dict[Name, Name], Field(max_length=MAX_CONDITIONS)] = {}
    # It must have no value for these.
    without: Annotated[list[FieldKey], Field(max_length=MAX_CONDITIONS)] = []

    @model_validator(mode="after")
    def _has_days_in_order(self) -> Self:
        if self.from_date and self.to_date and self.to_date < self.from_date:
            raise UserErrorAt(["to_date"], _("The last day cannot be before the first."))
        return self

    def condition(self, flow: Flow) -> Q:
        """A condition for this flow's conversations. It leaves out the erased ones."""
        is_traced = Q(Exists(StoredTrace.objects.filter(flow=OuterRef("flow"), conversation_hash=OuterRef("id_hash"))))
        return Q(
            Q(erased_at=None),
            on_days(self.from_date, self.to_date),
            {"open": ~closed(), "closed": closed()}.get(self.state, Q()),
            SPEAKERS.get(self.spoke, Q()),
            RATINGS.get(self.rating, Q()),
            QUALITIES.get(self.quality, Q()),
            FAILED if self.failed else Q(),
            {"traces": is_traced, "others": ~is_traced}.get(self.source, Q()),
            Q(ending=self.ending) if self.ending else Q(),
            Q(message_count__gte=self.least_messages) if self.least_messages else Q(),
            *self._on_topics(),
            *self._on_fields(flow),
            mentioning(self.words),
        )

    def _on_topics(self) -> Iterator[Q]:
        # By the name of the reverse relation, since the topics' app is in a higher layer.
        if self.topic:
            yield Q(placement__topic=None if self.topic == "none" else self.topic)
        if self.topic_group:
            yield Q(placement__topic__group=self.topic_group)

    def _on_fields(self, flow: Flow) -> Iterator[Q]:
        holders = ConversationField.objects.filter(flow=flow).values("conversation")
        yield Q(**{column: getattr(self, column) for column in COLUMNS if getattr(self, column)})
        for name, value in [*((ConversationField.TAG, tag) for tag in self.tags), *self.fields.items()]:
            yield Q(pk__in=holders.filter(name=name, value=value))
        for key in self.without:
            if key in COLUMNS:
                yield Q(**{key: ""})
            else:
                # Not by flow, or SQLite would go through all the flow's values for each conversation.
                own = ConversationField.objects.filter(conversation=OuterRef("pk"), name=stored_name(key))
                yield ~Q(Exists(own))

    def parameters(self) -> dict[str, Any]:
        """The filter as the parameters of a URL, which `FilterForm` reads back."""
        given: dict[str, Any] = self.brief() | ({"failed": "yes"} if self.failed else {})
        fields = given.pop("fields", {})
        return given | ({"fields-name": list(fields), "fields-value": list(fields.values())} if fields else {})

    def query(self, **others: Any) -> str:
        """The filter as a query string, with any other parameters that are set."""
        return urlencode(self.parameters() | {name: value for name, value in others.items() if value}, doseq=True)


def stored_name(key: str) -> str:
    """The `ConversationField.name` for "tag", or for a key such as "field:plan"."""
    return ConversationField.TAG if key == "tag" else key.removeprefix(FIELD_PREFIX)
