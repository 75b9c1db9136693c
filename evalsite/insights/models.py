"""A flow's topics in two levels, each conversation's topic, and the vectors that they are found from."""

from typing import Self

from django.db import models
from django.db.models import Q
from django.db.models.functions import Now
from django.urls import reverse
from django.utils.translation import gettext_lazy as _

from evalsite.core.models import PydanticField
from evalsite.core.stored_messages import StoredMessage
from evalsite.flows.models import Flow, PartOfFlow
from evalsite.inbox.models import Conversation
from evalsite.insights.rising import Rise
from evalsite.jobs.models import LeasedModel
from evaluations.models import Simulation

MAX_TOPIC_NAME = 80
MAX_DESCRIPTION = 500


class TopicSet(PartOfFlow, LeasedModel):
    """The state of a flow's topics. Whatever changes topics or their conversations locks this row."""

    class Stage(models.TextChoices):
        READING = "reading", _("Reading the conversations.")
        GROUPING = "grouping", _("Grouping the conversations.")
        NAMING = "naming", _("Naming the topics.")

    flow = models.OneToOneField(Flow, models.CASCADE, related_name="+", verbose_name=_("flow"))
    # When a worker should next bring the topics up to date. None while nothing has changed.
    due_at = models.DateTimeField(null=True, editable=False)
    # Empty unless an update is running.
    stage = models.CharField(max_length=20, choices=Stage, blank=True, editable=False)
    percent = models.PositiveSmallIntegerField(_("progress"), default=0)
    # Why the latest update stopped. The topics are then as they were before it.
    error = PydanticField[StoredMessage | None](StoredMessage, null=True, verbose_name=_("error"))
    # Why some topics are named from key words.
    notice = PydanticField[StoredMessage | None](StoredMessage, null=True, verbose_name=_("message"))
    embedding_model = models.TextField(_("embedding model"), blank=True, editable=False)
    updated_at = models.DateTimeField(_("changed"), null=True, editable=False)
    # The key of the model that made the vectors, and its `Space`.
    embedding_key = models.CharField(max_length=16, blank=True, editable=False)
    space = models.BinaryField(null=True)
    # Hashes of the clauses that recur beside all kinds of questions.
    boilerplate = models.JSONField(default=list, editable=False)
    # Conversations read since boilerplate was last looked for, and questions grouped since the last survey.
    unlearnt = models.PositiveIntegerField(default=0, editable=False)
    unsurveyed = models.PositiveIntegerField(default=0, editable=False)
    # Counts edits and erasures. An update that sees it change starts its grouping again.
    version = models.PositiveIntegerField(default=0, editable=False)
    # When a chat model was last asked about the topics that it had failed to name.
    names_retried_at = models.DateTimeField(null=True, editable=False)

    queue, task = "topics", "evalsite.insights.tasks.update_topic_set"

    class Meta:
        verbose_name = _("set of topics")
        verbose_name_plural = _("sets of topics")

    def __str__(self) -> str:
        return str(self.flow)

    @classmethod
    def pending(cls) -> Q:
        return Q(due_at__lte=Now()) | ~Q(stage="")

    @classmethod
    def of(cls, flow: Flow) -> Self:
        return cls.objects.filter(flow=flow).first() or cls(flow=flow)

    @classmethod
    def lock(cls, flow_id: int) -> Self:
        return cls.objects.select_for_update().get_or_create(flow_id=flow_id)[0]

    @property
    def is_updating(self) -> bool:
        return bool(self.stage or (self.due_at and not self.error))


class NamedBy(models.TextChoices):
    NOBODY = "nobody", _("Not named yet")
    KEY_WORDS = "key_words", _("Named from key words")
    MODEL = "model", _("Named by a model")
    PERSON = "person", _("Named by a person")


class TopicGroup(PartOfFlow):
    """The broader of the two levels. A group with no topic is deleted."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="topic_groups", verbose_name=_("flow"))
    name = models.CharField(_("name"), max_length=MAX_TOPIC_NAME)
    named_by = models.CharField(max_length=20, choices=NamedBy, default=NamedBy.KEY_WORDS, editable=False)

    class Meta:
        verbose_name = _("group of topics")
        verbose_name_plural = _("groups of topics")

    def __str__(self) -> str:
        return self.name


class Topic(PartOfFlow):
    """What some customers ask about. Updates never change its id."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="topics", verbose_name=_("flow"))
    group = models.ForeignKey(TopicGroup, models.CASCADE, related_name="topics", verbose_name=_("group"))
    name = models.CharField(_("name"), max_length=MAX_TOPIC_NAME)
    description = models.CharField(_("description"), max_length=MAX_DESCRIPTION, blank=True)
    named_by = models.CharField(max_length=20, choices=NamedBy, default=NamedBy.KEY_WORDS, editable=False)
    # What a person who added it expects customers to write.
    examples = PydanticField[list[str]](list[str], default=list, verbose_name=_("examples"))
    # A person added or changed it, so it stays even when it has no conversations.
    is_edited = models.BooleanField(default=False, editable=False)
    # The last answer of `answering_articles`, and a hash of what it depended on.
    article = models.TextField(blank=True, editable=False)
    article_key = models.CharField(max_length=16, blank=True, editable=False)
    created_at = models.DateTimeField(_("created"), auto_now_add=True)

    class Meta:
        verbose_name = _("topic")
        verbose_name_plural = _("topics")

    def __str__(self) -> str:
        return self.name

    def get_absolute_url(self) -> str:
        return reverse("topic", args=[self.pk])


class MergedTopic(PartOfFlow):
    """Leads from the id of a topic that was merged into another to that one, so that old links still open."""

    id = models.BigIntegerField(primary_key=True)
    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+")
    into = models.ForeignKey(Topic, models.CASCADE, related_name="+")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.pk)


class Centre(models.Model):
    """The mean vector of some of a topic's conversations. A merged topic has several."""

    topic = models.ForeignKey(Topic, models.CASCADE, related_name="centres")
    # None until the next update, after one of its conversations was erased or the model changed.
    vector = models.BinaryField(null=True)
    # It stands for what a person wrote, and stays near the vector of that, which is `anchor`.
    is_anchored = models.BooleanField(default=False)
    anchor = models.BinaryField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.pk)


class ConversationVector(models.Model):
    """The vector of what a conversation's customer asked. The text itself is not kept."""

    class State(models.IntegerChoices):
        UNREAD = 0
        # A change to the conversation makes it UNREAD again, so the worker knows that what it read is out of date.
        READING = 1
        READ = 2

    conversation = models.OneToOneField(Conversation, models.CASCADE, primary_key=True, related_name="+")
    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+", db_index=False)
    state = models.PositiveSmallIntegerField(choices=State, default=State.UNREAD)
    # It has been read, and has yet to be placed.
    is_new = models.BooleanField(default=False)
    # A hash of the question.
    key = models.BigIntegerField(null=True)
    centre = models.ForeignKey(Centre, models.SET_NULL, null=True, related_name="members")
    # A person merged, split or added its topic, so no topic that is found later takes it.
    is_fixed = models.BooleanField(default=False)
    # None if the customer asked nothing.
    vector = models.BinaryField(null=True)

    class Meta:
        default_permissions = ()
        indexes = [models.Index(fields=["flow", "state", "is_new", "conversation"], name="vectors_to_read")]

    def __str__(self) -> str:
        return str(self.pk)


class ConversationTopic(PartOfFlow):
    """A conversation's topic. An erased conversation has no row, and neither has one that no update has read yet."""

    conversation = models.OneToOneField(Conversation, models.CASCADE, primary_key=True, related_name="placement")
    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+")
    # None if the customer asked nothing, or nothing like any topic.
    topic = models.ForeignKey(Topic, models.SET_NULL, null=True, related_name="placements")
    # The cosine to the topic's centre. The highest are its most typical conversations.
    similarity = models.FloatField(default=0)
    # A person chose the topic, so no update changes it.
    is_pinned = models.BooleanField(default=False)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.pk)


class TopicStatus(models.Model):
    """Whether the latest update found a topic to be rising."""

    topic = models.OneToOneField(Topic, models.CASCADE, primary_key=True, related_name="status")
    rise = PydanticField[Rise | None](Rise, null=True)
    # The latest day on which it was rising. It outlasts the rise, so that one rise is announced once.
    rising_on = models.DateField(null=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.pk)


class SimulationTopic(models.Model):
    """The topic that a simulation's opening is nearest to, or the one that it was made from."""

    simulation = models.OneToOneField(Simulation, models.CASCADE, primary_key=True, related_name="topic_match")
    topic = models.ForeignKey(Topic, models.SET_NULL, null=True, related_name="+")
    # It was made from the topic, so no update changes it.
    is_pinned = models.BooleanField(default=False)
    # The simulation's `updated_at` when it was matched, and a hash of the topics that there were then.
    seen_updated_at = models.DateTimeField()
    topics_key = models.CharField(max_length=16, blank=True)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.pk)
