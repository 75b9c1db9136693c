"""Reads, writes and deletes a flow's article versions and chunks. Writers hold the lock on the flow's draft."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import TypeVar

from django.db.models import QuerySet

from evalsite.core.batches import in_batches
from evalsite.core.text import name_key, without_accents
from evalsite.knowledge.article_list import ArticleList, chunk_json
from evalsite.knowledge.articles import Article
from evalsite.knowledge.models import ArticleChunk, ArticleEdit, ArticleVersion, HashedJson

Row = TypeVar("Row", bound=HashedJson)


def search_text(text: str) -> str:
    return without_accents(name_key(text))


@dataclass(frozen=True)
class StoredArticles:
    flow_id: int

    def chunks(self, hashes: Collection[str]) -> dict[str, str]:
        return self._contents(ArticleChunk, hashes)

    def versions(self, hashes: Collection[str]) -> dict[str, str]:
        return self._contents(ArticleVersion, hashes)

    def save(self, articles: ArticleList) -> ArticleList:
        """Adds the chunks and versions that the flow lacks, and returns the list as it is now stored."""
        chunks = {key: articles.chunk(key) for key in self._missing(ArticleChunk, articles.chunk_hashes)}
        versions = self._missing(ArticleVersion, [entry.version for entries in chunks.values() for entry in entries])
        for batch in in_batches(versions):
            ArticleVersion.objects.bulk_create(self._versions(articles.load(batch)), ignore_conflicts=True)
        new = (ArticleChunk(flow_id=self.flow_id, hash=key, content=chunk_json(run)) for key, run in chunks.items())
        ArticleChunk.objects.bulk_create(new, ignore_conflicts=True)
        return articles.saved_to(self)

    def new_versions(self, articles: Iterable[Article]) -> list[ArticleVersion]:
        """Unsaved rows for the articles that the flow lacks. They may be saved without the lock, ahead of `save`."""
        by_hash = {article.entry().version: article for article in articles}
        return self._versions({version: by_hash[version] for version in self._missing(ArticleVersion, by_hash)})

    def delete_all(self) -> None:
        for model in (ArticleEdit, ArticleChunk, ArticleVersion):
            model._default_manager.filter(flow_id=self.flow_id).delete()

    def _versions(self, articles: Mapping[str, Article]) -> list[ArticleVersion]:
        return [
            ArticleVersion(
                flow_id=self.flow_id,
                hash=version,
                content=article.as_json(),
                search_text=search_text(f"{article.title} {article.body}"),
            )
            for version, article in articles.items()
        ]

    def _rows(self, model: type[Row], hashes: Iterable[str]) -> Iterator[QuerySet[Row]]:
        return (model._default_manager.filter(flow_id=self.flow_id, hash__in=batch) for batch in in_batches(hashes))

    def _contents(self, model: type[Row], hashes: Collection[str]) -> dict[str, str]:
        return dict(pair for rows in self._rows(model, hashes) for pair in rows.values_list("hash", "content"))

    def _missing(self, model: type[Row], hashes: Collection[str]) -> list[str]:
        known = {key for rows in self._rows(model, hashes) for key in rows.values_list("hash", flat=True)}
        return [key for key in hashes if key not in known]
