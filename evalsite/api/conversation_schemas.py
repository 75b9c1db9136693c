"""The JSON of real conversations and monitors' scores, and the query that filters them."""

from datetime import datetime
from typing import Annotated, Any, Literal, Self

from django.utils.translation import gettext as _
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    StringConstraints,
    ValidationError,
    ValidatorFunctionWrapHandler,
    field_validator,
)

from evalsite.core.errors import UserError
from evalsite.core.frozen_models import MAX_NAME
from evalsite.exports.monitor_scores import ScoredConversation
from evalsite.flows.transcript import transcript_json
from evalsite.inbox.filters import MAX_CONDITIONS, ConversationFilter
from evalsite.inbox.importers.read_labels import all_labels
from evalsite.inbox.labels import Rating
from evalsite.inbox.rules import InboxRules
from evalsite.reviews.answers import ReviewedGrade
from evalsite.reviews.scales import choice_of

Quality = Literal["passed", "failed", "undecided"]
NamedValue = Annotated[str, StringConstraints(max_length=2 * MAX_NAME + 1, pattern=r"^[^\x00]*$")]


class FilterQuery(ConversationFilter):
    """The inbox's filters. A query has no mappings, so each of `fields` is one text."""

    model_config = ConfigDict(extra="ignore")

    fields: list[NamedValue] = Field(  # type: ignore[assignment]
        [], max_length=MAX_CONDITIONS, description="`NAME=VALUE`. Repeat it for several, as with `tags` and `without`."
    )

    @field_validator("topic", mode="wrap")
    @classmethod
    def _one_error_for_a_wrong_topic(cls, value: Any, handler: ValidatorFunctionWrapHandler) -> Any:
        try:
            return handler(value)
        except ValidationError:
            raise UserError(_("This must be a topic's id, or `none`.")) from None

    def as_filter(self) -> ConversationFilter:
        fields = {name.strip(): value.strip() for name, _equals, value in (it.partition("=") for it in self.fields)}
        if len(fields) < len(self.fields) or not all(0 < len(it) <= MAX_NAME for it in (*fields, *fields.values())):
            reason = _("fields: Give each field once, as NAME=VALUE, with at most %(limit)s characters on each side.")
            raise UserError(reason % {"limit": MAX_NAME})
        return ConversationFilter.model_validate(self.model_dump() | {"fields": fields})


class ConversationsTopic(BaseModel):
    id: int
    name: str
    group: str


class ConversationsCustomer(BaseModel):
    names: list[str]
    attributes: dict[str, Any]


class ListedConversation(BaseModel):
    id: int
    source_id: str = Field(description="Its id in the file, helpdesk or traces that it came from.")
    title: str
    started_at: datetime
    last_at: datetime
    closed: bool
    ending: Literal["resolved", "abandoned", "handoff", "unknown"]
    message_count: int
    failed: bool = Field(description="By a monitor's verdict, the customer's rating or its ending.")
    score: float | None = Field(description="The lowest, after review, of the monitors that grade the AI agent.")
    quality: Quality | None
    topic: ConversationsTopic | None
    rating: Rating | None
    channel: str
    language: str
    agent_version: str
    tags: list[str]
    fields: dict[str, str]
    customer: ConversationsCustomer
    transcript: list[dict[str, Any]] | None = Field(description="In a list, null unless `transcripts` is true.")

    @classmethod
    def of(cls, row: Any, rules: InboxRules | None, **more: Any) -> Self:
        """Takes a row of `with_details`. Without the inbox's rules it has no transcript."""
        labels, customer = all_labels(row.recorded), row.recorded.customer
        copied = ("id", "source_id", "title", "started_at", "last_at", "ending", "message_count", "score")
        return cls(
            **{name: getattr(row, name) for name in copied},
            **dict(labels, tags=labels.tags or []),
            closed=row.is_closed,
            failed=bool(row.has_failed),
            quality=row.quality or None,
            topic=row.topic_id and ConversationsTopic(id=row.topic_id, name=row.topic_name, group=row.group_name),
            customer=ConversationsCustomer(names=customer.names, attributes=customer.attributes),
            transcript=transcript_json(row.transcript(rules)) if rules else None,
            **more,
        )


class CriterionScore(BaseModel):
    key: str
    name: str
    status: Literal["graded", "not_applicable", "not_evaluated"]
    value: float | None = Field(description="From 0 to 100. A reviewer's rating counts, and else the judge's.")
    rating: str | None
    reviewed: bool
    judge_rating: str | None
    judge_reason: str

    @classmethod
    def of(cls, item: ReviewedGrade, reason: str) -> Self:
        counted = item.result
        return cls(
            key=item.grade.key,
            name=str(item.grade.name),
            status=counted.status,
            value=counted.value,
            rating=item.choice or None,
            reviewed=item.counted is not None,
            judge_rating=choice_of(item.grade) or None,
            judge_reason=reason,
        )


class MonitorScore(BaseModel):
    id: int = Field(description="A conversation that is graded again gets a new one.")
    monitor: int
    conversation: int | None = Field(description="Null if it was erased. Its ratings still count.")
    source_id: str | None
    at: datetime = Field(description="The time of the last message that was graded.")
    score: float | None = Field(description="After any review.")
    quality: Quality | None
    judge_score: float | None
    reviewed: bool = Field(description="A person has rated every criterion.")
    criteria: list[CriterionScore]

    @classmethod
    def of(cls, scored: ScoredConversation) -> Self:
        result, conversation = scored.result, scored.conversation
        return cls(
            id=result.pk,
            monitor=result.monitor_id,
            conversation=conversation.pk if conversation else None,
            source_id=conversation.source_id if conversation else None,
            at=result.at,
            score=result.score,
            quality=result.quality or None,
            judge_score=result.case.score,
            reviewed=result.is_reviewed,
            criteria=[CriterionScore.of(item, scored.reason(item)) for item in scored.ratings.values()],
        )


class WholeConversation(ListedConversation):
    scores: list[MonitorScore] = Field(description="Each monitor's current result.")


class ListedMonitor(BaseModel):
    id: int
    name: str
    flow: str
    paused: bool
    subject: Literal["agent", "teammate"]
