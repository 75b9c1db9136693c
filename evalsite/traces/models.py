"""The tokens that may send a flow's traces, and the spans that were received."""

from django.db import models
from django.db.models import Q
from django.utils.translation import gettext_lazy as _

from evalsite.core.models import PydanticField
from evalsite.flows.models import Flow, PartOfFlow
from evalsite.jobs.deleted_rows import NotDeleted
from evalsite.traces.spans import Span
from evalsite.workspaces.access import Level, accessible
from evalsite.workspaces.models import User

MAX_TOKEN_NAME = 100


class TraceToken(models.Model):
    """A secret that can send traces to one flow, and do nothing else. Revoking it deletes the row."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="trace_tokens", verbose_name=_("flow"))
    name = models.CharField(_("name"), max_length=MAX_TOKEN_NAME)
    secret_hash = models.CharField(max_length=64, unique=True, editable=False)
    created_at = models.DateTimeField(_("created"), auto_now_add=True)
    last_used_at = models.DateTimeField(_("last used"), null=True)

    objects = NotDeleted["TraceToken"]()

    class Meta:
        verbose_name = _("trace token")
        verbose_name_plural = _("trace tokens")
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return Q(flow__in=accessible(Flow, user, level))


class ReceivedSpan(PartOfFlow):
    """A span, kept for a few days: see `evalsite.traces.retention`. Of two with the same ids, the first is kept."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="spans", verbose_name=_("flow"), db_index=False)
    trace_id = models.CharField(max_length=32)
    span_id = models.CharField(max_length=16)
    kind = models.CharField(_("kind"), max_length=20)
    # Evalsite started its trace: in a case, a “Try it” chat or a test message.
    is_simulated = models.BooleanField()
    # As `Conversation.id_hash`, of the conversation id that the span names. Empty if it names none.
    conversation_hash = models.CharField(max_length=64, blank=True)
    received_at = models.DateTimeField()
    span = PydanticField[Span](Span, sparse=True, verbose_name=_("content"))

    class Meta:
        constraints = [models.UniqueConstraint(fields=["flow", "trace_id", "span_id"], name="span_once")]
        indexes = [
            models.Index(fields=["flow", "is_simulated", "received_at"], name="span_arrival"),
            models.Index(fields=["flow", "conversation_hash"], name="span_conversation"),
        ]

    def __str__(self) -> str:
        return self.span_id
