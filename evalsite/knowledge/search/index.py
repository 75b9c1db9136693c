"""Searches one list of articles. `evalsite.flows.indexing` gives the stored index of a draft or a snapshot."""

import asyncio
from collections.abc import Awaitable, Callable, Collection, Iterable, Sequence
from contextlib import AbstractContextManager, aclosing, nullcontext
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from asgiref.sync import async_to_sync

from evalsite.core.errors import CallFailed
from evalsite.core.stored_messages import stored, with_detail
from evalsite.core.text import words
from evalsite.knowledge.article_list import ArticleList
from evalsite.knowledge.articles import Article, ArticleEntry, article_name
from evalsite.knowledge.search.passages import Passage, passages_of

if TYPE_CHECKING:
    from evalsite.knowledge.search.ranking import Ranking
    from evalsite.llm.embeddings.embedder import Embedder

RESULTS = 3
NOT_SEARCHED = stored("search.failed", "The articles could not be searched, because the embedding model failed.")


@dataclass(frozen=True)
class Question:
    text: str
    # None stands for everyone.
    audiences: Collection[str | None] = (None,)
    locale: str = ""


class ArticleIndex:
    """Given only articles, it indexes them in memory and searches by keyword.

    A search raises CallFailed or ConfigurationError if its question cannot be embedded.
    """

    def __init__(
        self,
        articles: Sequence[Article],
        ranking: "Ranking | None" = None,
        embedder: "Embedder | None" = None,
        in_thread: Callable[[Callable[[], Any]], Awaitable[Any]] | None = None,
        recording: Callable[[], AbstractContextManager[object]] = nullcontext,
    ) -> None:
        """`in_thread` runs a database query away from the event loop. Articles that are in memory need none.

        `recording` records the embedder's calls in `search_now`.
        """
        self.articles = articles if isinstance(articles, ArticleList) else ArticleList(articles)
        self.embedder, self.in_thread, self._ranking, self.recording = embedder, in_thread, ranking, recording

    async def aclose(self) -> None:
        if self.embedder:
            await self.embedder.aclose()

    async def search(self, question: Question) -> list[Passage]:
        """The best passages among the articles that this customer may read."""
        return (await self.search_all([question]))[0]

    async def search_all(self, questions: Sequence[Question], limit: int = RESULTS) -> list[list[Passage]]:
        texts = list(dict.fromkeys(it.text for it in questions if words(it.text)))
        if not (texts and self.articles):
            return [[] for _question in questions]
        try:
            vectors = dict(zip(texts, await self.embedder.embed(texts, "query"), strict=True)) if self.embedder else {}
        except CallFailed as failure:
            raise CallFailed(with_detail(NOT_SEARCHED, failure.reason)) from None

        def rank() -> list[list[tuple[ArticleEntry, int]]]:
            return [
                self.ranking.best(it.text, vectors.get(it.text), it.audiences, it.locale, limit) for it in questions
            ]

        # Ranking a large help centre must not hold up the loop, which also renews leases.
        found = await asyncio.to_thread(rank) if self.in_thread else rank()
        passages = await self._passages_of(entry for places in found for entry, _number in places)
        return [[passages[entry.version][number - 1] for entry, number in places] for places in found]

    def search_now(self, questions: Sequence[Question], limit: int = RESULTS) -> list[list[Passage]]:
        """`search_all`, for code that runs outside an event loop."""

        async def search() -> list[list[Passage]]:
            async with aclosing(self):
                return await self.search_all(questions, limit)

        with self.recording():
            return async_to_sync(search)()

    async def passages_at(self, places: Iterable[tuple[str, str, int]]) -> list[Passage]:
        """The passages with these titles, locales and numbers, once each. Those that do not exist are left out."""
        named = (((title, locale), number) for title, locale, number in dict.fromkeys(places))
        entries = [(self.articles.entry_named(article_name(*name)), name[0], number) for name, number in named]
        known = [(entry, number) for entry, title, number in entries if entry and entry.title == title]
        passages = await self._passages_of(entry for entry, _number in known)
        return [it for entry, number in known for it in passages[entry.version] if it.number == number]

    @property
    def ranking(self) -> "Ranking":
        if self._ranking is None:
            from evalsite.knowledge.search.keywords import keyword_segment
            from evalsite.knowledge.search.ranking import Ranking

            entries = self.articles.entries
            self._ranking = Ranking(entries, [keyword_segment(self.articles.load(it.version for it in entries))])
        return self._ranking

    async def _passages_of(self, entries: Iterable[ArticleEntry]) -> dict[str, list[Passage]]:
        versions = {entry.version for entry in entries}

        def load() -> dict[str, list[Passage]]:
            return {version: passages_of(article) for version, article in self.articles.load(versions).items()}

        return await self.in_thread(load) if self.in_thread and versions else load()
