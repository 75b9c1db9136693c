"""Has the judge's model read the candidate pairs that it has not read before, up to a limit."""

import asyncio
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from asgiref.sync import async_to_sync
from django.conf import settings
from django.db import transaction

from evalsite.article_health.candidates import Place
from evalsite.article_health.contradictions import Answer, Excerpt, answer_key, ask
from evalsite.article_health.findings import Details, Mention, Review
from evalsite.article_health.models import MAX_CALLS, CachedAnswer, HealthCheck
from evalsite.article_health.sentences import passage_around, sentences_of
from evalsite.core.batches import in_batches
from evalsite.core.errors import CallFailed, ConfigurationError
from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.jobs.leases import Lease
from evalsite.knowledge.article_list import ArticleList
from evalsite.knowledge.articles import ArticleEntry
from evalsite.llm.calls.recording import recording
from evalsite.llm.config import ProviderConfig, Role
from evalsite.llm.providers.model_roles import model_roles_of
from scorecards.preview import open_judge
from usage.spending_cap import stop_at_cap
from usage.tokens import TokensByRole, metered

BATCH = 10
UNUSABLE = stored(
    "health.unusable_answer",
    "Some of the model's answers were unreadable, or quoted words that are not in the article.",
)


@dataclass(frozen=True)
class Pair:
    entries: tuple[ArticleEntry, ArticleEntry]
    excerpts: tuple[Excerpt, Excerpt]

    def details(self, answer: Answer) -> Details:
        sides = zip(self.entries, (it.text for it in self.excerpts), answer.quotes, strict=True)
        mentions = [
            Mention.of(entry, before=text[:start], quote=text[start:end], after=text[end:])
            for entry, text, (start, end) in sides
        ]
        return Details(articles=mentions, reason=answer.reason)


class Reviewer:
    def __init__(self, check: HealthCheck, lease: Lease[HealthCheck]) -> None:
        self.check, self.lease, self.language = check, lease, check.flow.workspace.language
        self.roles = model_roles_of(check.flow.workspace_id)
        self.model, self.cache = self.roles.models["judge"], CachedAnswer.objects.filter(flow=check.flow_id)
        self.answers: dict[str, Answer | None] = dict(self.cache.values_list("key", "answer"))
        self.tokens: TokensByRole = {}
        self.problem: StoredMessage | None = None

    def review(self, articles: ArticleList, places: Sequence[tuple[Place, Place]]) -> tuple[list[Details], Review]:
        """The confirmed contradictions, and how many of the pairs have an answer."""
        pairs = {answer_key(it.excerpts, self.model, self.language): it for it in _pairs(articles, places)}
        # Those that got an unusable answer come last, or they could use up every check's calls.
        waiting = sorted((key for key in pairs if not self.answers.get(key)), key=self.answers.__contains__)
        try:
            self._ask_about({key: pairs[key] for key in waiting[: MAX_CALLS - self.check.calls]})
        except (ConfigurationError, CallFailed) as failure:
            self.problem = failure.reason
        for stale in in_batches(self.answers.keys() - pairs.keys(), 500):
            self.cache.filter(key__in=stale).delete()
        answered = [(pair, answer) for key, pair in pairs.items() if (answer := self.answers.get(key))]
        review = Review(
            model=self.model,
            pairs=len(pairs),
            answered=len(answered),
            calls=self.check.calls,
            tokens=sum(it.input_tokens + it.output_tokens for it in self.tokens.values()),
            problem=self.problem,
        )
        return [pair.details(answer) for pair, answer in answered if answer.quotes], review

    def _ask_about(self, pairs: dict[str, Pair]) -> None:
        keys, size = list(pairs), min(BATCH, settings.CONCURRENCY)
        for start in range(0, len(keys), size):
            batch, providers = keys[start : start + size], self.roles.providers("judge")
            stop_at_cap(self.check.flow.workspace)
            self.check.calls += len(batch)
            self.lease.save(stage=HealthCheck.Stage.MODEL, percent=100 * start // len(keys), calls=self.check.calls)
            asking = self._ask(providers, {key: pairs[key] for key in batch})
            with recording("article_health", self.check.flow.workspace_id, self.check.flow_id):
                results = async_to_sync(self.lease.unless_lost)(asking)
            failures = [it for it in results if isinstance(it, BaseException)]
            with transaction.atomic():
                self.lease.save()
                for key, answer in zip(batch, results, strict=True):
                    if not isinstance(answer, BaseException):
                        self.cache.update_or_create(flow=self.check.flow, key=key, defaults={"answer": answer})
                        self.answers[key], self.problem = answer, self.problem if answer else UNUSABLE
            for failure in failures:
                if not isinstance(failure, CallFailed) or len(failures) == size:
                    raise failure
                self.problem = failure.reason

    async def _ask(
        self, providers: dict[Role, ProviderConfig], pairs: dict[str, Pair]
    ) -> list[Answer | BaseException | None]:
        async with open_judge(providers, self.model, self.language) as judge:
            model = metered(judge.model, "judge", self.tokens)
            calls = (ask(model, it.excerpts, self.language, is_retry=key in self.answers) for key, it in pairs.items())
            return await asyncio.gather(*calls, return_exceptions=True)


def _pairs(articles: ArticleList, places: Sequence[tuple[Place, Place]]) -> list[Pair]:
    sentences = lru_cache(500)(lambda entry: sentences_of(articles.read(entry)))

    def excerpt(place: Place) -> Excerpt:
        return Excerpt(title=place.entry.title, text=passage_around(sentences(place.entry), place.number))

    return [Pair((one.entry, other.entry), (excerpt(one), excerpt(other))) for one, other in places]
