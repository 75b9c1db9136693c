"""A sample of a topic's failed conversations, grouped by the causes that have been found for them."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from evalsite.inbox.filters import ConversationFilter
from evalsite.inbox.models import Conversation
from evalsite.insights.models import Topic
from evalsite.topic_fixes.causes import Cause, Diagnosis
from evalsite.topic_fixes.models import ConversationDiagnosis

SAMPLE_SIZE = 60
QUOTES_SHOWN = 3
LABELS = {
    Cause.MISSING_CONTENT: (_("Missing content"), _("The agent had no article with the answer.")),
    Cause.WRONG_CONTENT: (_("Wrong content"), _("The agent said something false or outdated.")),
    Cause.CONNECTOR: (_("A connector"), _("A call failed, or returned bad data.")),
    Cause.PROCEDURE: (_("A procedure"), _("The agent took the wrong steps.")),
    Cause.NEEDLESS_HANDOFF: (_("A needless handoff"), _("The agent could have answered by itself.")),
    Cause.OTHER: (_("Other or unclear"), _("No cause fits, or the conversation does not show one.")),
}


def conversations_in(topic: Topic, narrowing: ConversationFilter) -> QuerySet[Conversation]:
    return topic.flow.conversations.filter(narrowing.changed(topic=topic.pk).condition(topic.flow))


def sample_ids(conversations: QuerySet[Conversation]) -> list[int]:
    """A random sample that changes little as conversations arrive, since it goes by the hash of their ids."""
    return list(conversations.order_by("id_hash").values_list("pk", flat=True)[:SAMPLE_SIZE])


@dataclass(frozen=True)
class CauseGroup:
    cause: Cause
    # By conversation id.
    members: dict[int, Diagnosis]

    @property
    def label(self) -> object:
        return LABELS[self.cause][0]

    @property
    def meaning(self) -> object:
        return LABELS[self.cause][1]

    @property
    def evidence(self) -> list[tuple[str, int]]:
        return Counter(str(found) for it in self.members.values() for found in it.evidence).most_common()

    @property
    def quoted(self) -> list[tuple[int, Diagnosis]]:
        distinct = {it.quote: (pk, it) for pk, it in reversed(self.members.items()) if it.quote}
        return list(distinct.values())[:QUOTES_SHOWN]


@dataclass(frozen=True)
class TopicFailures:
    topic: Topic
    # The period and the filters of the page.
    only: ConversationFilter = field(default_factory=ConversationFilter)

    @property
    def narrowing(self) -> ConversationFilter:
        return self.only.changed(failed=True)

    @cached_property
    def sample(self) -> list[int]:
        return sample_ids(conversations_in(self.topic, self.narrowing))

    @cached_property
    def total(self) -> int:
        is_whole = len(self.sample) < SAMPLE_SIZE
        return len(self.sample) if is_whole else conversations_in(self.topic, self.narrowing).count()

    @cached_property
    def diagnoses(self) -> dict[int, Diagnosis]:
        return dict(
            ConversationDiagnosis.objects.filter(pk__in=self.sample).order_by("pk").values_list("pk", "diagnosis")
        )

    @property
    def unread(self) -> list[int]:
        return [pk for pk in self.sample if pk not in self.diagnoses]

    @cached_property
    def groups(self) -> list[CauseGroup]:
        """The commonest cause first, and the unclear ones last."""
        groups = (
            CauseGroup(cause, {pk: it for pk, it in self.diagnoses.items() if it.cause == cause}) for cause in Cause
        )
        return sorted((it for it in groups if it.members), key=lambda it: (it.cause == Cause.OTHER, -len(it.members)))
