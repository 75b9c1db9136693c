"""This package's rows of the tables in test_every_url."""

from evalsite.insights.models import TopicSet
from tests.support.expected_statuses import ACTION, EDITORS, NO_METHOD, READERS, RESULT
from tests.support.topics import TopicFactory

PAGES = {
    "topics": ("flow", READERS, READERS),
    "topic": ("topic", READERS, READERS),
    "update_topics": ("flow", NO_METHOD, ACTION),
    "new_topic": ("flow", EDITORS, EDITORS),
    "move_conversations": ("flow", ACTION, ACTION),
    "edit_topic": ("topic", EDITORS, EDITORS),
    "merge_topics": ("topic", EDITORS, EDITORS),
    "split_topic": ("topic", EDITORS, EDITORS),
    "edit_topic_group": ("topicgroup", EDITORS, EDITORS),
}
ADMIN = {"insights.topicset": RESULT, "insights.topicgroup": RESULT, "insights.topic": RESULT}


def furnish(built):
    """Adds one row of each of its models."""
    TopicSet.objects.get_or_create(flow=built.flow)
    TopicFactory(flow=built.flow, name="Hidden", group__name="Hidden")
