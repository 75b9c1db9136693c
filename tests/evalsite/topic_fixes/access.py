"""This package's rows of the tables in test_every_url."""

from django.utils import timezone

from evalsite.assistant.models import Thread
from evalsite.insights.models import Topic
from evalsite.topic_fixes.causes import Cause, Diagnosis
from evalsite.topic_fixes.models import ConversationDiagnosis, DiagnosisJob, TopicFix, TopicThread
from tests.support.expected_statuses import ABSENT, ACTION, DONE, NO_METHOD, SIGN_IN

BACK_TO_TOPIC = [SIGN_IN, ABSENT, DONE, DONE, DONE]
PAGES = {
    "topic_causes": ("topic", BACK_TO_TOPIC, ACTION),
    "topic_operator": ("topic", NO_METHOD, ACTION),
    "topic_before_after": ("topic", BACK_TO_TOPIC, ACTION),
    "forget_topic_fix": ("topicfix", NO_METHOD, ACTION),
}
ADMIN = {}


def furnish(built):
    """Adds one row of each of its models."""
    topic = Topic.objects.filter(flow=built.flow).first()
    diagnosis = Diagnosis(cause=Cause.OTHER, why="Hidden", quote="Hidden")
    ConversationDiagnosis.objects.create(conversation=built.flow.conversations.first(), diagnosis=diagnosis)
    DiagnosisJob.objects.create(topic=topic)
    TopicFix.objects.create(flow=built.flow, topic=topic, day=timezone.localdate())
    TopicThread.objects.create(topic=topic, thread=Thread.objects.filter(flow=built.flow).first())
