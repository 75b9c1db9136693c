"""Stores conversations with only the columns that the table of topics reads."""

from datetime import timedelta
from uuid import uuid4

from django.utils import timezone

from evalsite.inbox.models import Conversation
from evalsite.insights.models import ConversationTopic


def traffic(topic, count=1, *, flow=None, days_ago=1, **columns):
    """Adds conversations to a topic. With `flow` in place of a topic, they have none."""
    flow, at = flow or topic.flow, timezone.now() - timedelta(days=days_ago)
    usual = {"started_at": at, "last_at": at, "closes_at": at, "ending": "unknown", "agent_spoke": True}
    ids = [uuid4().hex for _ in range(count)]
    made = Conversation.objects.bulk_create(
        Conversation(flow=flow, id_hash=id, source_id=id, title=f"Chat {id}", **usual | columns) for id in ids
    )
    ConversationTopic.objects.bulk_create(ConversationTopic(conversation=row, flow=flow, topic=topic) for row in made)
    return made
