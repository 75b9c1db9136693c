from typing import Self

from django.db import models
from django.db.models import Q
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.core.frozen_models import MAX_NAME
from evalsite.core.models import PydanticField
from evalsite.core.stored_messages import StoredMessage
from evalsite.core.text import name_key
from evalsite.flows.models import Flow, PartOfFlow
from evalsite.flows.transcript import Transcript
from evalsite.inbox.importers.types import ImportAnswers, ImportOutcome
from evalsite.inbox.recorded import RecordedConversation
from evalsite.inbox.rules import DEFAULT_HANDOFF_TOOLS, InboxRules
from evalsite.jobs.models import LeasedModel
from evalsite.workspaces.access import Level, accessible
from evalsite.workspaces.models import User


def default_handoff_tools() -> list[str]:
    return list(DEFAULT_HANDOFF_TOOLS)


class Inbox(PartOfFlow, LeasedModel):
    """A flow's settings for its real conversations. Whatever changes, copies or erases them locks this row."""

    flow = models.OneToOneField(Flow, models.CASCADE, related_name="+", verbose_name=_("flow"))
    handoff_tools = PydanticField[list[str]](list[str], default=default_handoff_tools, verbose_name=_("handoff tools"))
    # After the rules change, or an upgrade, conversations with a higher id than this have yet to be reclassified.
    resorted_until = models.BigIntegerField(null=True, editable=False)

    queue, task = "imports", "evalsite.inbox.tasks.reclassify_inbox"

    class Meta:
        verbose_name = _("inbox")
        verbose_name_plural = _("inboxes")

    def __str__(self) -> str:
        return str(self.flow)

    @classmethod
    def pending(cls) -> Q:
        return Q(resorted_until__isnull=False)

    @classmethod
    def of(cls, flow: Flow) -> Self:
        return cls.objects.filter(flow=flow).first() or cls(flow=flow)

    @classmethod
    def lock(cls, flow: Flow) -> Self:
        return cls.objects.select_for_update().get_or_create(flow=flow)[0]

    def rules(self) -> InboxRules:
        authors = Author.objects.filter(flow=self.flow_id, is_ai=True).values_list("key", flat=True)
        return InboxRules(frozenset(authors), frozenset(self.handoff_tools))


class Author(PartOfFlow):
    """An author whom the source does not identify as the AI agent or a teammate, so a user must."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="authors", verbose_name=_("flow"))
    key = models.CharField(_("key"), max_length=300)
    name = models.CharField(_("name"), max_length=MAX_NAME, blank=True)
    is_ai = models.BooleanField(_("is the AI agent"), null=True)

    class Meta:
        verbose_name = _("author")
        verbose_name_plural = _("authors")
        constraints = [models.UniqueConstraint(fields=["flow", "key"], name="author_key")]

    def __str__(self) -> str:
        return self.name or self.key

    @property
    def label(self) -> str:
        """The name with the key, since two authors may share a name."""
        is_only_a_name = name_key(self.key.partition(":")[2]) == name_key(self.name)
        return f"{self.name} ({self.key})" if self.name and not is_only_a_name else str(self)


class Conversation(PartOfFlow):
    """A real conversation. An erased one stays as an empty row, to count in usage and block a new import."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="conversations", verbose_name=_("flow"), db_index=False)
    id_hash = models.CharField(max_length=64, editable=False)
    source_id = models.CharField(_("id in its source"), max_length=MAX_NAME, blank=True)
    title = models.CharField(_("title"), max_length=MAX_NAME, blank=True)
    started_at = models.DateTimeField(_("started"))
    last_at = models.DateTimeField(_("last message"))
    closes_at = models.DateTimeField(_("closed from"), null=True)
    erased_at = models.DateTimeField(_("erased"), null=True)
    ending = models.CharField(_("ending"), max_length=20)
    message_count = models.PositiveIntegerField(_("messages"), default=0)
    agent_spoke = models.BooleanField(_("the AI agent spoke"), default=False)
    teammate_spoke = models.BooleanField(_("a teammate spoke"), default=False)
    # Its file recorded tool calls, so a call that is missing here was really not made.
    has_events = models.BooleanField(_("tool calls were recorded"), default=False)
    # The customer's rating, from 0 (the worst on its scale) to 100 (the best). `recorded` has the original.
    rating = models.FloatField(_("customer's rating"), null=True)
    channel = models.CharField(_("channel"), max_length=MAX_NAME, blank=True)
    language = models.CharField(_("language"), max_length=MAX_NAME, blank=True)
    agent_version = models.CharField(_("agent version"), max_length=MAX_NAME, blank=True)
    # The worst current result, after review, of the monitors that grade the AI agent. The monitors keep both.
    score = models.FloatField(_("score"), null=True)
    quality = models.CharField(_("quality"), max_length=20, blank=True)
    search_words = models.TextField(editable=False)
    recorded = PydanticField[RecordedConversation | None](
        RecordedConversation, sparse=True, null=True, verbose_name=_("content")
    )

    BULKY = ("search_words", "recorded")

    class Meta:
        verbose_name = _("conversation")
        verbose_name_plural = _("conversations")
        constraints = [models.UniqueConstraint(fields=["flow", "id_hash"], name="conversation_id")]
        indexes = [
            # It has every column that is filtered or grouped on, so that counting never reads the bulky rows.
            models.Index(
                fields=[
                    *("flow", "last_at", "id", "started_at", "closes_at", "ending", "agent_spoke", "teammate_spoke"),
                    *("message_count", "rating", "score", "quality", "channel", "language", "agent_version"),
                    "erased_at",
                ],
                condition=Q(erased_at=None),
                name="inbox_listing",
            ),
            models.Index(fields=["flow", "channel", "language", "agent_version"], name="inbox_choices"),
            models.Index(fields=["flow", "agent_spoke", "last_at", "closes_at"], name="inbox_sampling"),
        ]

    def __str__(self) -> str:
        return gettext("Erased conversation") if self.erased_at else self.title or self.source_id

    def get_absolute_url(self) -> str:
        return reverse("conversation", args=[self.pk])

    @property
    def is_closed(self) -> bool:
        return self.closes_at is not None and self.closes_at <= timezone.now()

    def transcript(self, rules: InboxRules) -> Transcript:
        return rules.transcript(self.recorded) if self.recorded else []

    def classify(self, rules: InboxRules) -> None:
        """Sets the ending and who spoke, without saving."""
        assert self.recorded
        roles, self.ending = rules.roles(self.recorded), rules.ending(self.recorded)
        self.agent_spoke, self.teammate_spoke = "agent" in roles, "teammate" in roles


class ConversationField(PartOfFlow):
    """One of a conversation's tags or other fields, copied from its content so that SQL can filter and group by it."""

    TAG = ""

    conversation = models.ForeignKey(Conversation, models.CASCADE, related_name="fields")
    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+", db_index=False)
    # A tag has no name.
    name = models.CharField(max_length=MAX_NAME, blank=True)
    value = models.CharField(max_length=MAX_NAME)

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["flow", "name", "value", "conversation"], name="inbox_fields")]

    def __str__(self) -> str:
        return f"{self.name}: {self.value}" if self.name else self.value


class Upload(LeasedModel):
    """An uploaded file. Its bytes stay in the database, where any worker can read them, until its import ends."""

    class Status(models.TextChoices):
        PREVIEW = "preview", _("Waiting for you")
        QUEUED = "queued", _("Importing")
        DONE = "done", _("Imported")
        REFUSED = "refused", _("Not imported")

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="uploads", verbose_name=_("flow"))
    name = models.CharField(_("file"), max_length=MAX_NAME)
    size = models.PositiveIntegerField(_("bytes"))
    status = models.CharField(_("status"), max_length=20, choices=Status, default=Status.PREVIEW)
    answers = PydanticField[ImportAnswers](ImportAnswers, default=ImportAnswers, verbose_name=_("how to read it"))
    message = PydanticField[StoredMessage | None](StoredMessage, null=True, verbose_name=_("message"))
    outcome = PydanticField[ImportOutcome | None](ImportOutcome, null=True, verbose_name=_("outcome"))
    percent = models.PositiveSmallIntegerField(_("progress"), default=0)
    uploaded_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+", verbose_name=_("uploaded by"))
    created_at = models.DateTimeField(_("created"), auto_now_add=True)

    queue, task = "imports", "evalsite.inbox.tasks.import_upload"

    class Meta:
        verbose_name = _("upload")
        verbose_name_plural = _("uploads")
        ordering = ["-pk"]

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("upload", args=[self.pk])

    @classmethod
    def pending(cls) -> Q:
        return Q(status=cls.Status.QUEUED)

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return Q(flow__in=accessible(Flow, user, Level.EDIT))


class UploadChunk(models.Model):
    upload = models.ForeignKey(Upload, models.CASCADE, related_name="chunks", verbose_name=_("upload"))
    data = models.BinaryField()

    class Meta:
        verbose_name = _("piece of an upload")
        verbose_name_plural = _("pieces of uploads")

    def __str__(self) -> str:
        return str(self.upload)

    @staticmethod
    def permission_filter(user: User, level: Level) -> Q:
        return Q(upload__in=accessible(Upload, user))
