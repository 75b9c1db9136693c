"""The last step of an update: names new topics and groups from key words, and then has a chat model improve them."""

import asyncio
from collections.abc import Callable, Mapping
from datetime import timedelta
from itertools import count
from typing import TypeVar

from asgiref.sync import async_to_sync
from django.conf import settings
from django.db import transaction
from django.db.models import Count, Q
from django.utils import timezone, translation
from django.utils.translation import gettext as _

from evalsite.core.batches import in_batches
from evalsite.core.errors import CallFailed, ConfigurationError
from evalsite.core.stored_messages import StoredMessage, stored, with_detail
from evalsite.core.text import name_key, one_line
from evalsite.flows.models import Flow
from evalsite.insights.conversation_text import sample_questions
from evalsite.insights.grouping.key_words import key_word_names
from evalsite.insights.grouping.naming_prompts import GROUP_PROMPT, TOPIC_PROMPT, Name, ask_for_name
from evalsite.insights.models import MAX_DESCRIPTION, MAX_TOPIC_NAME, NamedBy, Topic, TopicGroup, TopicSet
from evalsite.jobs.leases import Lease
from evalsite.llm.calls.recording import recording
from evalsite.llm.config import ProviderConfig, Role
from evalsite.llm.providers.model_roles import model_roles_of
from scorecards.preview import open_judge
from usage.spending_cap import stop_at_cap

Named = TypeVar("Named", Topic, TopicGroup)
SAMPLES, TOPICS_SHOWN, BATCH = 8, 20, 8
RETRY_AFTER = timedelta(minutes=50)
FROM_KEY_WORDS = stored("topics.key_words", "Some topics are named from key words, because no chat model named them.")
UNUSABLE = stored("topics.unusable_name", "The model's answer was unreadable.")
NO_CHAT_MODEL = stored("topics.no_chat_model", "Choose a model for the judge on the workspace's Models page.")
PROVISIONAL = (NamedBy.NOBODY, NamedBy.KEY_WORDS)


def samples_of(topic: Topic, flow: Flow) -> list[str]:
    """Always masked, since a name outlasts the conversations that it came from."""
    return sample_questions(topic, flow, SAMPLES, frozenset(TopicSet.of(flow).boilerplate), masked=True)


def key_words_of(flow: Flow, samples: Mapping[int, list[str]]) -> dict[int, Name]:
    found = key_word_names(samples)
    with translation.override(flow.workspace.language):
        return {pk: Name(name or _("Unnamed topic"), "") for pk, name in found.items()}


def save_name(row: Topic | TopicGroup, name: Name, named_by: NamedBy) -> None:
    """Numbers the name if another has it. One that a person gave meanwhile stays. The caller holds the lock."""
    rows = type(row).objects.filter(flow=row.flow_id)
    taken = set(map(name_key, rows.exclude(pk=row.pk).values_list("name", flat=True)))
    numbered = (one_line(name.name, MAX_TOPIC_NAME - 6) + f" ({number})" * (number > 1) for number in count(1))
    fields = {"name": next(it for it in numbered if name_key(it) not in taken), "named_by": named_by}
    if isinstance(row, Topic):
        fields["description"] = one_line(name.description, MAX_DESCRIPTION)
    rows.filter(pk=row.pk, named_by__in=PROVISIONAL).update(**fields)


class Namer:
    def __init__(self, flow: Flow, lease: Lease[TopicSet]) -> None:
        self.flow, self.lease, self.roles = flow, lease, model_roles_of(flow.workspace_id)
        self.problem: StoredMessage | None = None
        self.samples: dict[tuple[int, int], list[str]] = {}

    def name_all(self) -> None:
        """A model that fails leaves the key words, and a notice that says why."""
        state, now = TopicSet.of(self.flow), timezone.now()
        retries = not state.names_retried_at or state.names_retried_at < now - RETRY_AFTER
        wanted = Q(named_by__in=PROVISIONAL if retries else [NamedBy.NOBODY])
        topics, groups = list(self.flow.topics.filter(wanted)), list(self.flow.topic_groups.filter(wanted))
        self._name_from_key_words(topics, groups)
        try:
            self._name_by_model(topics, TOPIC_PROMPT, self._samples)
            self._name_by_model(groups, GROUP_PROMPT, _topic_names)
        except (ConfigurationError, CallFailed) as failure:
            self.problem = failure.reason
        notice = with_detail(FROM_KEY_WORDS, self.problem) if self.problem else state.notice
        remain = any(rows.filter(named_by__in=PROVISIONAL) for rows in (self.flow.topics, self.flow.topic_groups))
        self.lease.save(notice=notice if remain else None, names_retried_at=now if retries else state.names_retried_at)

    def _samples(self, topic: Topic) -> list[str]:
        """They are read again after an erasure, which changes the version, so that no erased text is sent."""
        if (key := (topic.pk, TopicSet.of(self.flow).version)) not in self.samples:
            self.samples[key] = samples_of(topic, self.flow)
        return self.samples[key]

    def _name_from_key_words(self, topics: list[Topic], groups: list[TopicGroup]) -> None:
        unnamed = [topic for topic in topics if topic.named_by == NamedBy.NOBODY]
        names = key_words_of(self.flow, {topic.pk: self._samples(topic) for topic in unnamed})
        with transaction.atomic():
            self.lease.save()
            for topic in unnamed:
                save_name(topic, names[topic.pk], NamedBy.KEY_WORDS)
            for group in groups:
                if group.named_by == NamedBy.NOBODY and (listed := _topic_names(group)):
                    shared = key_word_names({group.pk: listed})[group.pk]
                    save_name(group, Name(shared or listed[0], ""), NamedBy.KEY_WORDS)

    def _name_by_model(self, rows: list[Named], prompt: str, samples: Callable[[Named], list[str]]) -> None:
        if rows and not (providers := self.roles.providers("judge")):
            raise ConfigurationError(NO_CHAT_MODEL)
        batches = list(in_batches(rows, min(BATCH, settings.CONCURRENCY)))
        for done, batch in enumerate(batches):
            stop_at_cap(self.flow.workspace, "judge")
            asked = {row: list(dict.fromkeys(texts)) for row in batch if (texts := samples(row))}
            with recording("topics", self.flow.workspace_id, self.flow.pk):
                answers = async_to_sync(self.lease.unless_lost)(self._ask(providers, prompt, list(asked.values())))
            with transaction.atomic():
                self.lease.save(percent=100 * done // len(batches))
                for row, answer in zip(asked, answers, strict=True):
                    if isinstance(answer, Name):
                        save_name(row, answer, NamedBy.MODEL)
            failures = [answer or CallFailed(UNUSABLE) for answer in answers if not isinstance(answer, Name)]
            for failure in failures:
                # A model that fails a whole batch is not asked about the rest.
                if not isinstance(failure, CallFailed) or len(failures) == min(BATCH, settings.CONCURRENCY):
                    raise failure
                self.problem = failure.reason

    async def _ask(
        self, providers: dict[Role, ProviderConfig], prompt: str, samples: list[list[str]]
    ) -> list[Name | BaseException | None]:
        language = self.flow.workspace.language
        async with open_judge(providers, self.roles.models["judge"], language) as judge:
            calls = (ask_for_name(judge.model, prompt, texts, language) for texts in samples)
            return await asyncio.gather(*calls, return_exceptions=True)


def _topic_names(group: TopicGroup) -> list[str]:
    largest = Topic.objects.filter(group=group).annotate(size=Count("placements")).order_by("-size", "pk")
    return list(largest.values_list("name", flat=True)[:TOPICS_SHOWN])
