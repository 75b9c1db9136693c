"""Finds the topics of the demo's traffic, and why the two that fail most do."""

from evalsite.demo.conversations import NEW_VERSION
from evalsite.flows.models import Flow
from evalsite.insights.actions.topics import update_topics
from evalsite.llm.providers.embeddings import embedding_model_of
from evalsite.topic_fixes.actions import mark_fixed, start_diagnosis
from evalsite.topic_fixes.failures import TopicFailures
from evalsite.topic_fixes.tasks import diagnose_failures
from evalsite.workspaces.models import User


def find_topics(admin: User, flow: Flow) -> None:
    if embedding_model_of(flow.workspace_id) is None:
        return
    update_topics(admin, flow)
    for topic in flow.topics.filter(name__in=["Charged twice", "Refund requests"]):
        diagnose_failures(start_diagnosis(admin, TopicFailures(topic)).pk)
    for topic in flow.topics.filter(name="Warranty length"):
        mark_fixed(admin, topic, None, NEW_VERSION)
