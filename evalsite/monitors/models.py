"""Monitors, the rule that each follows, and their result for each conversation."""

from datetime import date
from typing import Annotated, Any, Self

from django.db import models
from django.db.models import Case as SqlCase
from django.db.models import F, Q, When
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from pydantic import Field, StringConstraints, model_validator

from evalsite.core.frozen_models import FrozenModel, Real, TrimmedText, Whole
from evalsite.core.models import PydanticField
from evalsite.core.stored_messages import StoredMessage
from evalsite.core.validation_errors import UserErrorAt
from evalsite.flows.models import Flow
from evalsite.inbox.filters import ConversationFilter
from evalsite.inbox.models import Conversation
from evalsite.jobs.deleted_rows import NotDeleted
from evalsite.workspaces.access import Level, accessible
from evalsite.workspaces.models import User
from evaluations.models import Case, Evaluation, Run
from scorecards.criteria import MAX_DESCRIPTION, Points, ScorecardSnapshot, Subject
from scorecards.score_formula import Quality

INTERVALS = {15: _("Every 15 minutes"), 60: _("Every hour"), 24 * 60: _("Every day"), 7 * 24 * 60: _("Every week")}
HASH_DIGITS = 8
# What a rule's filter may have. Topics are not among these, since they change as conversations arrive.
FILTER_KEYS = ("words", "ending", "least_messages", "rating", "channel", "language", "agent_version", "tags", "fields")
# Matches results whose conversation has gained a message since grading, even if only an internal note.
HAS_NEW_MESSAGES = ~Q(seen_last_at=F("conversation__last_at"), seen_message_count=F("conversation__message_count"))


class MonitorRule(FrozenModel):
    """Which conversations a monitor grades, how often, and when it alerts or asks for a review."""

    subject: Subject = "agent"
    since: date | None = None
    percent: Annotated[Real, Field(ge=0.01, le=100)] = 100
    filter: ConversationFilter = ConversationFilter()
    question: Annotated[TrimmedText, StringConstraints(max_length=MAX_DESCRIPTION)] = ""
    every_minutes: Whole = Field(default=60, ge=1)
    # The keys of the criteria that a person rates instead of the judge.
    by_person: list[str] = []
    auto_review: bool = False
    alert_below: Points | None = None
    alert_window: Whole = Field(default=20, ge=1, le=1000)

    @model_validator(mode="after")
    def _auto_review_needs_the_judge(self) -> Self:
        if self.auto_review and self.by_person:
            raise UserErrorAt(["auto_review"], _("Auto-review needs every criterion to be rated by the judge."))
        return self

    def condition(self, flow: Flow) -> Q:
        narrowed = self.filter.changed(state="closed", spoke=self.subject, from_date=self.since)
        if self.percent == 100:
            return narrowed.condition(flow)
        # Sample by the hash of the id. A new random draw at each check would end up selecting every conversation.
        cut = int(self.percent / 100 * 16**HASH_DIGITS)
        return narrowed.condition(flow) & Q(id_hash__lt=f"{cut:0{HASH_DIGITS}x}")


IS_GRADED = Q(case__status=Case.Status.DONE, case__is_left_out=False)
IS_UNREVIEWED = Q(is_reviewed=False, case__is_erased=False)
IS_DOUBTFUL = Q(case__quality__in=[Quality.FAILED, Quality.UNDECIDED]) | Q(case__unrated__gt=0)


def current(results: "models.QuerySet[MonitorResult]") -> models.QuerySet[Any]:
    """Return those that are not replaced, annotated with `score` and `quality` after any review."""
    counted = {
        name: SqlCase(When(has_answers=False, then=F(f"case__{name}")), default=F(f"reviewed_{name}"))
        for name in ("score", "quality")
    }
    return results.filter(is_replaced=False).annotate(**counted)


def graded(results: "models.QuerySet[MonitorResult]") -> models.QuerySet[Any]:
    """Return those that count, annotated as `current` does."""
    return current(results).filter(IS_GRADED)


class Monitor(models.Model):
    """A rule for grading real conversations. A hidden Evaluation holds its name, scorecard and runs."""

    evaluation = models.OneToOneField(
        Evaluation, models.CASCADE, primary_key=True, related_name="monitor", verbose_name=_("name")
    )
    rule = PydanticField[MonitorRule](MonitorRule, verbose_name=_("rule"))
    is_paused = models.BooleanField(_("paused"), default=False)
    next_check_at = models.DateTimeField(_("next check"), default=timezone.now)
    checked_at = models.DateTimeField(_("last checked"), null=True)
    problem = PydanticField[StoredMessage | None](StoredMessage, null=True, verbose_name=_("why the last check failed"))
    # Set while the score stays below the mark, so that it alerts only once.
    alerted_at = models.DateTimeField(_("alerted"), null=True)
    has_reported_fault = models.BooleanField(default=False, editable=False)

    objects = NotDeleted["Monitor"]()

    class Meta:
        verbose_name = _("monitor")
        verbose_name_plural = _("monitors")

    def __str__(self) -> str:
        return self.evaluation.name

    def get_absolute_url(self) -> str:
        return reverse("monitor", args=[self.pk])

    @property
    def flow(self) -> Flow:
        return self.evaluation.flow

    @property
    def fault(self) -> StoredMessage | None:
        """The reason why the monitor cannot grade, if any."""
        latest = self.evaluation.runs.first()
        return self.problem or (latest.message if latest and latest.status == Run.Status.ERROR else None)

    def scorecard_snapshot(self) -> ScorecardSnapshot | None:
        """Return the criteria that a check would use now, or None if the scorecard has been deleted."""
        scorecard, rule = self.evaluation.scorecard_snapshot(), self.rule
        return scorecard and scorecard.changed(subject=rule.subject, by_person=rule.by_person, question=rule.question)

    def graded(self) -> models.QuerySet[Any]:
        """Return each conversation's latest result, annotated with `score` and `quality` after any review."""
        return graded(self.results.all())

    def queue(self) -> models.QuerySet[Any]:
        """Return the results that wait for review. With auto-review, only failed, undecided or partly rated ones."""
        waiting = self.graded().filter(IS_UNREVIEWED)
        return waiting.filter(IS_DOUBTFUL) if self.rule.auto_review else waiting

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return Q(evaluation__flow__in=accessible(Flow, user, level))


class MonitorResult(models.Model):
    """One grading of a conversation by a monitor. If it is graded again, this row is kept and marked as replaced."""

    monitor = models.ForeignKey(Monitor, models.CASCADE, related_name="results", verbose_name=_("monitor"))
    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="+", verbose_name=_("conversation"))
    case = models.OneToOneField(Case, models.CASCADE, related_name="monitor_result", verbose_name=_("case"))
    # The time of the conversation's last message. Trends use this, not the time of grading.
    at = models.DateTimeField(_("time"))
    day = models.DateField(_("day"))
    is_replaced = models.BooleanField(_("graded again since"), default=False)
    # The conversation's `last_at` and `message_count` when this result was last known to be up to date.
    seen_last_at = models.DateTimeField(editable=False)
    seen_message_count = models.PositiveIntegerField(editable=False)
    # The reviewer who has it open. The queue gives it to nobody else until `reserved_until`.
    reserved_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", editable=False)
    reserved_until = models.DateTimeField(null=True, editable=False)
    # These four are computed from the case's answers. `is_reviewed` means that every criterion has an answer.
    has_answers = models.BooleanField(default=False, editable=False)
    is_reviewed = models.BooleanField(_("reviewed"), default=False)
    reviewed_score = models.FloatField(_("score after review"), null=True)
    reviewed_quality = models.CharField(_("quality after review"), max_length=20, blank=True)
    # Raised by every change to its answers or its conversation, so that its day's stored totals no longer match.
    revision = models.PositiveIntegerField(default=0, db_default=0, editable=False)

    class Meta:
        verbose_name = _("monitored conversation")
        verbose_name_plural = _("monitored conversations")
        ordering = ["-at", "-pk"]
        constraints = [
            models.UniqueConstraint(
                fields=["monitor", "conversation"], condition=Q(is_replaced=False), name="counted_once"
            )
        ]
        indexes = [
            models.Index(fields=["monitor", "at"], name="monitor_results_in_order"),
            models.Index(fields=["monitor", "day", "is_replaced", "revision", "id"], name="monitor_results_by_day"),
        ]

    def __str__(self) -> str:
        return str(self.case)

    def get_absolute_url(self) -> str:
        return reverse("review", args=[self.pk])

    def replacement(self) -> "MonitorResult | None":
        return self.monitor.results.filter(conversation=self.conversation_id).latest("pk") if self.is_replaced else None

    def current_reviewer(self) -> User | None:
        is_reserved = self.reserved_until and self.reserved_until > timezone.now() and not self.is_reviewed
        return self.reserved_by if is_reserved else None

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return Q(monitor__in=accessible(Monitor, user, level))


class DayTotals(models.Model):
    """What a monitor's current results of one day add up to. Read them through `day_totals.daily_totals`."""

    monitor = models.ForeignKey(Monitor, models.CASCADE, related_name="+", db_index=False)
    day = models.DateField()
    # Identifies the results that were counted, and their revisions.
    fingerprint = models.CharField(max_length=80)
    # `day_totals.AGGREGATES` defines each of these.
    unfinished = models.PositiveIntegerField()
    left_out = models.PositiveIntegerField()
    unrated = models.PositiveIntegerField()
    graded = models.PositiveIntegerField()
    answered = models.PositiveIntegerField()
    reviewed = models.PositiveIntegerField()
    unreviewed = models.PositiveIntegerField()
    doubtful = models.PositiveIntegerField()
    failed = models.PositiveIntegerField()
    scored = models.PositiveIntegerField()
    mean_score = models.FloatField(null=True)
    # JSON lists, which are parsed only for the days that a chart shows.
    ratings = models.TextField()
    customer_ratings = models.TextField()

    class Meta:
        default_permissions = ()
        constraints = [models.UniqueConstraint(fields=["monitor", "day"], name="one_total_a_day")]

    def __str__(self) -> str:
        return str(self.day)
