"""Destinations, deliveries and their payloads, which never hold a conversation's words or a provider's error."""

from datetime import datetime
from typing import Any
from uuid import uuid4

from django.conf import settings
from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from pydantic import Field

from evalsite.core.frozen_models import FrozenModel
from evalsite.core.models import PydanticField
from evalsite.core.stored_messages import StoredMessage
from evalsite.flows.models import Flow
from evalsite.jobs.models import LeasedModel
from evalsite.workspaces.access import Level, accessible
from evalsite.workspaces.models import User, Workspace, for_workspace_admins
from evalsite.workspaces.unique_names import NamedModel

FORMAT = 1


class Topic(models.TextChoices):
    RUN = "run", _("A finished run")
    REGRESSION = "regression", _("A regression, or a scheduled run that could not be made")
    MONITOR = "monitor", _("A monitor's alert")
    RISING = "rising", _("A rising topic")
    DIGEST = "digest", _("A weekly digest of real conversations")
    QUOTA = "quota", _("The quota, when it is nearly or fully used")


def public_url(path: str) -> str | None:
    return f"{settings.PUBLIC_URL}{path}" if settings.PUBLIC_URL and path else None


class PayloadLine(FrozenModel):
    text: StoredMessage
    path: str = ""
    is_heading: bool = False

    @property
    def url(self) -> str | None:
        return public_url(self.path)


class NotificationPayload(FrozenModel):
    type: str
    text: StoredMessage
    path: str
    # What follows the text in a long notification.
    lines: list[PayloadLine] = []
    data: dict[str, Any] = {}
    at: datetime = Field(default_factory=timezone.now)

    @property
    def url(self) -> str | None:
        return public_url(self.path)

    def as_json(self) -> dict[str, Any]:
        heading = {"format": FORMAT, "type": self.type, "timestamp": self.at.isoformat()}
        text = "\n".join(map(str, [self.text, *(line.text for line in self.lines)]))
        return heading | {"text": text, "url": self.url, "data": self.data}


class DeliveryAttempt(FrozenModel):
    at: datetime = Field(default_factory=timezone.now)
    problem: StoredMessage | None = None


class Destination(NamedModel):
    """A webhook or list of e-mail addresses. Its readers need no account, so only admins may see or edit it."""

    class Kind(models.TextChoices):
        EMAIL = "email", _("E-mail")
        SLACK = "slack", _("Slack-compatible webhook")
        TEAMS = "teams", _("Microsoft Teams workflow")
        SIGNED = "signed", _("Signed JSON webhook")

    name_scope = "workspace"

    workspace = models.ForeignKey(Workspace, models.CASCADE, related_name="destinations", verbose_name=_("workspace"))
    kind = models.CharField(_("kind"), max_length=20, choices=Kind)
    topics = PydanticField[list[str]](list[str], default=list, verbose_name=_("what is sent"))
    # Empty for all flows. `actions.detach_destinations` keeps the destination when its flow is deleted.
    flow = models.ForeignKey(Flow, models.CASCADE, null=True, related_name="+", verbose_name=_("flow"))
    recipients = PydanticField[list[str]](list[str], default=list, verbose_name=_("e-mail addresses"))
    # Whoever has a webhook's address can post to it, so only its origin is ever shown.
    origin = models.TextField(_("address"), blank=True)
    encrypted_url = models.TextField(blank=True, editable=False)
    encrypted_secret = models.TextField(blank=True, editable=False)
    # The error that the admins were told of, for each failing e-mail address, or under "" for a webhook.
    reported_failures = PydanticField[dict[str, StoredMessage]](dict[str, StoredMessage], default=dict, editable=False)

    class Meta:
        verbose_name = _("destination")
        verbose_name_plural = _("destinations")
        ordering = ["pk"]
        constraints = [models.UniqueConstraint(fields=["workspace", "name_hash"], name="destination_name")]

    def get_absolute_url(self) -> str:
        return reverse("destination", args=[self.pk])

    @property
    def topic_labels(self) -> list[str]:
        return [str(topic.label) for topic in Topic if topic in self.topics]

    @property
    def latest(self) -> "Delivery | None":
        return self.deliveries.first()

    permission_filter = staticmethod(for_workspace_admins)


class Delivery(LeasedModel):
    """One notification for one webhook or mailbox. These rows are both the queue and the log."""

    class Status(models.TextChoices):
        WAITING = "waiting", _("Waiting")
        DELIVERED = "delivered", _("Delivered")
        FAILED = "failed", _("Failed")

    destination = models.ForeignKey(
        Destination, models.CASCADE, related_name="deliveries", verbose_name=_("destination")
    )
    recipient = models.CharField(_("e-mail address"), max_length=320, blank=True)
    # The same in every attempt, so that a receiver can drop a repeat.
    message_id = models.UUIDField(default=uuid4, editable=False)
    # Identifies the event, so that one that is detected twice is sent once.
    key = models.CharField(max_length=100, default=uuid4, editable=False)
    news = PydanticField[NotificationPayload](NotificationPayload, verbose_name=_("content"))
    status = models.CharField(_("status"), max_length=20, choices=Status, default=Status.WAITING)
    attempts = PydanticField[list[DeliveryAttempt]](list[DeliveryAttempt], default=list, verbose_name=_("attempts"))
    next_at = models.DateTimeField(_("next attempt"), default=timezone.now)
    created_at = models.DateTimeField(_("created"), auto_now_add=True, db_index=True)

    queue, task = "deliveries", "evalsite.notifications.tasks.send_delivery"

    class Meta:
        verbose_name = _("delivery")
        verbose_name_plural = _("deliveries")
        ordering = ["-pk"]
        constraints = [models.UniqueConstraint(fields=["destination", "key", "recipient"], name="sent_once")]
        indexes = [models.Index(fields=["status", "next_at"], name="deliveries_due")]

    def __str__(self) -> str:
        return str(self.news.text)

    def get_absolute_url(self) -> str:
        return self.destination.get_absolute_url()

    @classmethod
    def pending(cls) -> Q:
        return Q(status=cls.Status.WAITING, next_at__lte=timezone.now())

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return Q(destination__in=accessible(Destination, user))
