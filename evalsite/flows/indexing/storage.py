"""Finds, builds and loads the stored segments of one list of articles."""

import threading
from collections.abc import Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING
from uuid import UUID

import Stemmer
from cachetools import LRUCache, cached

from evalsite.flows.indexing.models import StoredSegment
from evalsite.flows.models import Flow
from evalsite.knowledge.article_list import ArticleList
from evalsite.knowledge.search.method import SearchMethod
from evalsite.llm.providers.embeddings import cached_vectors, embedder_for

if TYPE_CHECKING:
    from evalsite.knowledge.search.segments import Segment
    from evalsite.llm.embeddings.embedder import Vectors

ARTICLES_PER_SEGMENT = 250
# Long articles go in smaller segments, so that building one takes little memory.
CHARACTERS_PER_SEGMENT = 1_000_000
# Once a list is spread over more little-used segments than this, their articles are put together.
MOST_SMALL_SEGMENTS = 8
CACHED_MEGABYTES = 256

# Called with the number of articles that are done, and the number to do.
OnProgress = Callable[[int, int], object]


class Segments:
    """The segments of one kind that hold these articles: their keywords, or with a `method` their vectors."""

    def __init__(self, flow: Flow, articles: ArticleList, method: SearchMethod | None = None) -> None:
        self.flow, self.articles, self.method = flow, articles, method
        # Another version of the stemmer may give other stems.
        self.kind = f"vectors {method.ranking} {method.model.key}" if method else f"keywords 1 {Stemmer.version()}"
        self._choose()

    def _choose(self) -> None:
        """Takes the segments that hold most of the articles first, and notes what each one adds."""
        rows = StoredSegment.objects.filter(flow=self.flow, kind=self.kind).values_list("pk", "versions")
        versions = [entry.version for entry in self.articles.entries]
        left, self.chosen = set(versions), dict[UUID, set[str]]()
        offers = [(pk, left.intersection(held.split())) for pk, held in rows]
        for pk, held in sorted(offers, key=lambda offer: (-len(offer[1]), offer[0])):
            if added := held & left:
                self.chosen[pk] = added
                left -= added
        self.missing = [version for version in versions if version in left]

    def load(self) -> list["Segment"]:
        """Builds first whatever is missing."""
        while True:
            self.complete()
            try:
                return [_load(pk) for pk in self.chosen]
            except StoredSegment.DoesNotExist:
                # The clean-up has just deleted one.
                self._choose()

    def complete(self, on_progress: OnProgress = max, *, rate_limit_seconds: float | None = None) -> None:
        if self.missing:
            self._build(self.missing, on_progress, rate_limit_seconds)

    def merge_small(self) -> None:
        small = [versions for versions in self.chosen.values() if len(versions) < ARTICLES_PER_SEGMENT / 10]
        if len(small) > MOST_SMALL_SEGMENTS:
            self._build(sorted(set().union(*small)), max, None)

    def _build(self, versions: Sequence[str], on_progress: OnProgress, rate_limit_seconds: float | None) -> None:
        from evalsite.knowledge.search.keywords import keyword_segment
        from evalsite.knowledge.search.meaning import vector_segment

        embedder = self.method and embedder_for(self.method.model, rate_limit_seconds=rate_limit_seconds)
        done = 0

        def embed(count: int, texts: Sequence[str]) -> "Vectors":
            def report(embedded: int) -> None:
                on_progress(done + count * embedded // len(texts), len(versions))

            assert embedder
            return cached_vectors(self.flow.workspace_id, embedder, texts, "document", report, self.flow.pk)

        while done < len(versions):
            on_progress(done, len(versions))
            loaded, batch, size = self.articles.load(versions[done : done + ARTICLES_PER_SEGMENT]), {}, 0
            for version, article in loaded.items():
                if size < CHARACTERS_PER_SEGMENT:
                    batch[version], size = article, size + len(article.body)
            segment = vector_segment(batch, partial(embed, len(batch))) if embedder else keyword_segment(batch)
            fields = {"versions": " ".join(batch), "arrays": segment.to_bytes()}
            StoredSegment.objects.create(flow=self.flow, kind=self.kind, **fields)
            done += len(batch)
        self._choose()


@cached(LRUCache(CACHED_MEGABYTES * 2**20, getsizeof=lambda segment: segment.size), lock=threading.Lock())
def _load(pk: UUID) -> "Segment":
    from evalsite.knowledge.search.segments import Segment

    versions, arrays = StoredSegment.objects.values_list("versions", "arrays").get(pk=pk)
    return Segment.from_bytes(versions.split(), bytes(arrays))
