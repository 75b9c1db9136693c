"""Keeps topics in step with the inbox: changed conversations are read again, and erased ones leave nothing behind."""

from collections.abc import Sequence

from django.dispatch import receiver

from evalsite.flows.models import Flow
from evalsite.inbox.models import Conversation
from evalsite.inbox.signals import conversations_changed
from evalsite.insights.membership import delete_empty_topics, lock_for_edit
from evalsite.insights.models import Centre, ConversationTopic, ConversationVector, TopicSet
from evalsite.insights.scheduling import mark_due
from evaluations.actions.erase_conversation import erasing

# A batch of this many is an import, whose user is waiting, and not live traffic.
MANY_CHANGES = 10


@receiver(conversations_changed)
def note_changes(flow: Flow, ids: Sequence[int], **_signal: object) -> None:
    TopicSet.lock(flow.pk)
    ConversationVector.objects.filter(pk__in=ids).update(state=ConversationVector.State.UNREAD)
    mark_due(flow.pk, can_wait=len(ids) < MANY_CHANGES)


@receiver(erasing)
def erase_derived_data(ids: Sequence[int], **_signal: object) -> None:
    """Deletes the conversations' vectors, the means that they were part of, and topics that only they had."""
    for flow_id in sorted(set(Conversation.objects.filter(pk__in=ids).values_list("flow", flat=True))):
        lock_for_edit(flow_id)
        vectors = ConversationVector.objects.filter(pk__in=ids, flow=flow_id)
        Centre.objects.filter(pk__in=vectors.values("centre")).update(vector=None)
        vectors.delete()
        ConversationTopic.objects.filter(pk__in=ids, flow=flow_id).delete()
        delete_empty_topics(flow_id)
        if not ConversationVector.objects.filter(flow=flow_id).exists():
            TopicSet.objects.filter(flow=flow_id).update(boilerplate=[])
        mark_due(flow_id, can_wait=True)
