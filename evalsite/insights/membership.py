"""Writes which conversations belong to which topics. Callers hold the lock of the flow's TopicSet."""

from collections.abc import Mapping

from django.db.models import Exists, F, OuterRef

from evalsite.core.batches import in_batches
from evalsite.inbox.models import Conversation
from evalsite.insights.models import Centre, ConversationTopic, ConversationVector, Topic, TopicGroup, TopicSet


def lock_for_edit(flow_id: int) -> None:
    """Locks the flow's topics, and makes a running update discard what it worked out before this."""
    TopicSet.objects.filter(pk=TopicSet.lock(flow_id).pk).update(version=F("version") + 1)


def save_topics(flow_id: int, places: Mapping[int, tuple[int | None, float]], *, is_pinned: bool = False) -> None:
    """Saves each conversation's topic and similarity, by the conversation's id."""
    for ids in in_batches(places):
        kept = Conversation.objects.filter(pk__in=ids, erased_at=None).values_list("pk", flat=True)
        rows = [
            ConversationTopic(pk=pk, flow_id=flow_id, topic_id=topic, similarity=similarity, is_pinned=is_pinned)
            for pk in kept
            for topic, similarity in [places[pk]]
        ]
        changed = ["topic", "similarity", "is_pinned"]
        ConversationTopic.objects.bulk_create(
            rows, update_conflicts=True, unique_fields=["conversation"], update_fields=changed
        )


def delete_empty_topics(flow_id: int) -> None:
    """Deletes the centres, topics and groups that have nothing left, unless a person made or changed them."""
    topics = Topic.objects.filter(flow=flow_id)
    members = ConversationVector.objects.filter(centre=OuterRef("pk"))
    Centre.objects.filter(~Exists(members), topic__flow=flow_id, is_anchored=False).delete()
    placed = ConversationTopic.objects.filter(topic=OuterRef("pk"))
    topics.filter(~Exists(placed), centres=None, is_edited=False).delete()
    delete_empty_groups(flow_id)


def delete_empty_groups(flow_id: int) -> None:
    TopicGroup.objects.filter(flow=flow_id, topics=None).delete()
