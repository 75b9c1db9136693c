"""Keeps this app's rows in step with erasure, imports, merged topics, the Operator's approvals and publishing."""

from collections.abc import Sequence
from typing import Any
from zoneinfo import ZoneInfo

from django.dispatch import receiver
from django.utils import timezone

from evalsite.assistant.actions import topic_fix_applied, topic_tests_saved
from evalsite.assistant.flow_parts import FlowEdit
from evalsite.core.batches import in_batches
from evalsite.flows.actions import snapshot_published
from evalsite.flows.models import Flow, Snapshot
from evalsite.inbox.signals import conversations_changed
from evalsite.insights.coverage import pin_simulations
from evalsite.insights.models import MergedTopic, Topic
from evalsite.insights.signals import topics_merging
from evalsite.topic_fixes.models import ConversationDiagnosis, TopicFix, TopicThread
from evaluations.actions.erase_conversation import erasing
from evaluations.models import Simulation


@receiver([erasing, conversations_changed])
def forget_diagnoses(ids: Sequence[int], **_signal: Any) -> None:
    """A changed conversation is read again, since its source may have redacted the words that were quoted."""
    for batch in in_batches(ids):
        ConversationDiagnosis.objects.filter(pk__in=batch).delete()


@receiver(topics_merging)
def follow_merge(into: Topic, others: Sequence[Topic], **_signal: Any) -> None:
    TopicFix.objects.filter(topic__in=others).update(topic=into)
    TopicThread.objects.filter(topic__in=others).update(topic=into)


@receiver(topic_tests_saved)
def count_as_coverage(flow: Flow, topic_id: int, simulations: Sequence[Simulation], **_signal: Any) -> None:
    if topic := _topic_now(flow, topic_id):
        pin_simulations(topic, simulations)


@receiver(topic_fix_applied)
def record_fix(flow: Flow, topic_id: int, change: FlowEdit, **_signal: Any) -> None:
    if topic := _topic_now(flow, topic_id):
        TopicFix.objects.create(flow=flow, topic=topic, change=change)


@receiver(snapshot_published)
def date_fixes(flow: Flow, snapshot: Snapshot, **_signal: Any) -> None:
    """Gives today's date to each waiting fix that the snapshot has."""
    waiting = TopicFix.objects.filter(flow=flow, day=None, agent_version="")
    if published := [fix.pk for fix in waiting if fix.change and fix.change.is_in(snapshot.config)]:
        waiting.filter(pk__in=published).update(day=timezone.localdate(timezone=ZoneInfo(flow.workspace.time_zone)))


def _topic_now(flow: Flow, topic_id: int) -> Topic | None:
    """The topic, or the one that it was merged into while a card waited."""
    merged = MergedTopic.objects.filter(flow=flow, pk=topic_id).values_list("into", flat=True).first()
    return flow.topics.filter(pk=merged or topic_id).first()
