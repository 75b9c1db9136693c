"""Factories for topics, for tests that need some without finding them."""

import factory
from factory.django import DjangoModelFactory

from evalsite.insights.models import ConversationTopic, NamedBy, Topic, TopicGroup, TopicSet
from tests.support.factories import FlowFactory


class TopicGroupFactory(DjangoModelFactory):
    class Meta:
        model = TopicGroup
        skip_postgeneration_save = True

    name = factory.Sequence("Group {}".format)
    flow = factory.SubFactory(FlowFactory)
    named_by = NamedBy.MODEL
    # A flow with topics always has this row, which edits lock.
    topic_set = factory.PostGeneration(lambda group, *_args: TopicSet.objects.get_or_create(flow=group.flow))


class TopicFactory(DjangoModelFactory):
    class Meta:
        model = Topic

    name = factory.Sequence("Topic {}".format)
    flow = factory.SubFactory(FlowFactory)
    group = factory.SubFactory(TopicGroupFactory, flow=factory.SelfAttribute("..flow"))
    named_by = NamedBy.MODEL


def place(topic, *conversations, similarity=0.8):
    """Puts stored conversations in a topic, or in none."""
    for conversation in conversations:
        values = {"flow_id": conversation.flow_id, "topic": topic, "similarity": similarity}
        ConversationTopic.objects.update_or_create(conversation=conversation, defaults=values)
