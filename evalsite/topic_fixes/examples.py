"""Chooses the conversations that the Operator works from."""

from collections.abc import Mapping, Sequence
from datetime import timedelta

from django.db.models import Count, Max, Q, QuerySet

from evalsite.assistant.contents import Problem
from evalsite.core.text import words
from evalsite.inbox.failures import FAILED, UNSATISFIED
from evalsite.inbox.filters import ConversationFilter
from evalsite.inbox.models import Conversation
from evalsite.insights.models import Topic
from evalsite.topic_fixes.failures import conversations_in, sample_ids

EXAMPLES, ANSWERS = 6, 12
# Older answers may state a policy that has changed since.
RECENT = timedelta(days=30)


def problem_of(topic: Topic, evaluation_id: int | None) -> Problem:
    """Tests come from failures if there are any. At least half have a teammate's answer, if that many do."""
    conversations = conversations_in(topic, ConversationFilter())
    failed = conversations.filter(FAILED, agent_spoke=True)
    counts = failed.aggregate(all=Count("pk"), answered=Count("pk", filter=Q(teammate_spoke=True)))
    share = max(counts["answered"] / (counts["all"] or 1), 0.5)
    examples = _varied(failed.filter(teammate_spoke=True), round(share * EXAMPLES))
    examples = _varied(failed.filter(teammate_spoke=False), EXAMPLES, examples)
    # A teammate's answer is no model if the customer was unhappy, unless there is no other.
    answered = conversations.filter(teammate_spoke=True)
    liked = answered.exclude(UNSATISFIED)
    return Problem(
        topic_id=topic.pk,
        name=topic.name,
        examples=examples or _varied(conversations, EXAMPLES),
        answered=_varied(liked, ANSWERS) or _varied(answered, ANSWERS),
        evaluation_id=evaluation_id,
    )


def _varied(conversations: QuerySet[Conversation], count: int, taken: Sequence[int] = ()) -> list[int]:
    if (latest := conversations.aggregate(at=Max("last_at"))["at"]) is None:
        return list(taken)
    sample = sample_ids(conversations.filter(last_at__gte=latest - RECENT))
    rows = Conversation.objects.filter(pk__in=[*sample, *taken]).order_by("-placement__similarity", "pk")
    return most_varied(dict(rows.values_list("pk", "title")), count, taken)


def most_varied(texts: Mapping[int, str], count: int, first: Sequence[int] = ()) -> list[int]:
    """Adds to `first` the key of the text that shares the fewest words with any that is taken, until it has `count`."""
    left = {key: {word for word in words(text) if word.isalpha()} for key, text in texts.items()}
    taken = {key: left.pop(key) for key in first}

    def likeness(key: int) -> float:
        return max((len(left[key] & other) / (len(left[key] | other) or 1) for other in taken.values()), default=0)

    while left and len(taken) < count:
        key = min(left, key=likeness)
        taken[key] = left.pop(key)
    return list(taken)
