"""Why each failed conversation failed, the work of finding that out, and a topic's fixes and threads."""

from django.db import models
from django.db.models import Q

from evalsite.assistant.flow_parts import FlowEdit
from evalsite.assistant.models import Thread
from evalsite.core.frozen_models import MAX_NAME
from evalsite.core.models import PydanticField
from evalsite.core.stored_messages import StoredMessage
from evalsite.flows.models import Flow, PartOfFlow
from evalsite.inbox.models import Conversation
from evalsite.insights.models import Topic
from evalsite.jobs.models import LeasedModel
from evalsite.topic_fixes.causes import Diagnosis
from evalsite.workspaces.models import User


class ConversationDiagnosis(models.Model):
    """It belongs to the conversation, so it stays right when topics are merged or split."""

    conversation = models.OneToOneField(Conversation, models.CASCADE, primary_key=True, related_name="+")
    diagnosis = PydanticField[Diagnosis](Diagnosis)

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.pk)


class DiagnosisJob(LeasedModel):
    """The reading of a topic's failed conversations."""

    topic = models.OneToOneField(Topic, models.CASCADE, related_name="+")
    is_running = models.BooleanField(default=False)
    conversation_ids = PydanticField[list[int]](list[int], default=list)
    percent = models.PositiveSmallIntegerField(default=0)
    error = PydanticField[StoredMessage | None](StoredMessage, null=True)
    started_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")

    queue, task = "operator", "evalsite.topic_fixes.tasks.diagnose_failures"

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.topic)

    @classmethod
    def pending(cls) -> Q:
        return Q(is_running=True)


class TopicThread(models.Model):
    """The Operator thread in which a user works on a topic, so that a fix finds the tests and article before it."""

    thread = models.OneToOneField(Thread, models.CASCADE, primary_key=True, related_name="about_topic")
    topic = models.ForeignKey(Topic, models.CASCADE, related_name="+")

    class Meta:
        default_permissions = ()

    def __str__(self) -> str:
        return str(self.thread)


class TopicFix(PartOfFlow):
    """A change that should mend a topic. The traffic before it is compared with the traffic after it."""

    flow = models.ForeignKey(Flow, models.CASCADE, related_name="+")
    topic = models.ForeignKey(Topic, models.CASCADE, related_name="fixes")
    # None for a fix that was made outside Evalsite.
    change = PydanticField[FlowEdit | None](FlowEdit, null=True)
    # The day on which it reached customers, or the agent version that has it. Neither is set until it is published.
    day = models.DateField(null=True)
    agent_version = models.CharField(max_length=MAX_NAME, blank=True)

    class Meta:
        default_permissions = ()
        ordering = ["-pk"]

    def __str__(self) -> str:
        return str(self.topic)

    @property
    def is_live(self) -> bool:
        return bool(self.day or self.agent_version)
