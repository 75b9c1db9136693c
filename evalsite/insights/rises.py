"""Applies the test for rising topics to a flow's conversations, stores the result, and announces each rise once."""

from collections import defaultdict
from datetime import timedelta

from django.db import transaction
from django.db.models import Count
from django.dispatch import Signal
from django.utils import timezone

from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.flows.models import Flow
from evalsite.insights.models import Topic, TopicSet, TopicStatus
from evalsite.insights.periods import Period, position_among
from evalsite.insights.rising import HISTORY_DAYS, WINDOWS, Rise, rising_topics
from evalsite.workspaces.sharing import editors_of

# A topic that rises again within this time is still in the same rise.
SAME_RISE = timedelta(days=max(WINDOWS))

# Sent inside the transaction, with `topic`, `rise` and `text`.
topic_rose = Signal()


def find_rises(flow: Flow, history: Period) -> dict[int, Rise]:
    """By topic id. Conversations count on their own days, whenever they were imported."""
    days = [part.first for part in history.parts(history.days)]
    # People mostly move the latest conversations, which would look like a rise.
    read = flow.conversations.filter(history.narrow().condition(flow), placement__is_pinned=False)
    counts: defaultdict[int, list[int]] = defaultdict(lambda: [0] * len(days))
    totals = [0] * len(days)
    rows = read.annotate(day=position_among(days)).values_list("placement__topic", "day").annotate(Count("pk"))
    for topic, day, count in rows:
        totals[day] += count
        if topic:
            counts[topic][day] = count
    return rising_topics(counts, totals)


def update_rises(flow: Flow) -> None:
    # The days must be those of the pages, which show a rise only within their period.
    with timezone.override(flow.workspace.zone):
        history = Period.latest(flow, HISTORY_DAYS)
        rises = find_rises(flow, history)
    with transaction.atomic():
        TopicSet.lock(flow.pk)
        TopicStatus.objects.filter(topic__flow=flow).exclude(topic__in=rises).exclude(rise=None).update(rise=None)
        for topic in flow.topics.filter(pk__in=rises):
            status = TopicStatus.objects.get_or_create(topic=topic)[0]
            is_known = status.rising_on and history.last - status.rising_on <= SAME_RISE
            status.rise, status.rising_on = rises[topic.pk], history.last
            status.save(update_fields=["rise", "rising_on"])
            # A rise in an old export is shown, but it is no news.
            if history.is_current and not is_known:
                _announce(topic, rises[topic.pk])


def _announce(topic: Topic, rise: Rise) -> None:
    text = _rise_message(topic, rise)
    for editor in editors_of(topic.flow):
        editor.notifications.create(text=text, link=topic.get_absolute_url())
    topic_rose.send(Topic, topic=topic, rise=rise, text=text)


def _rise_message(topic: Topic, rise: Rise) -> StoredMessage:
    return stored(
        "topic.rising",
        "The topic “%(name)s” is rising: %(count)s conversations in %(days)s days, against a usual %(expected)s.",
        name=topic.name,
        count=rise.count,
        days=rise.days,
        expected=round(rise.expected),
    )
