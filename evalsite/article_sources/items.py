"""Stores what a reader found as a sync's items, and compares them with the draft's articles."""

from collections.abc import Iterable
from dataclasses import asdict

from django.db import transaction
from django.db.models import Count

from evalsite.article_sources.models import Outcome, Sync, SyncItem
from evalsite.core.batches import in_batches
from evalsite.core.pacing import Pacer
from evalsite.jobs.leases import Lease
from evalsite.knowledge.article_list import ArticleList
from evalsite.knowledge.articles import Article, ArticleEntry
from evalsite.knowledge.models import ArticleVersion
from evalsite.knowledge.sources.found import Finding, LeftOut
from evalsite.knowledge.storage import StoredArticles

BATCH = 500
# An added article is in the draft, so its item keeps only the start.
EXCERPT = 400


def item_of(sync: Sync, found: Finding) -> SyncItem:
    if isinstance(found, LeftOut):
        fields = {"key": found.key, "place": found.place, "why": found.why, "cause": found.cause}
        return SyncItem(sync=sync, outcome=Outcome.LEFT_OUT, **fields)
    return SyncItem(sync=sync, **asdict(found))


def article_of(item: SyncItem, source: str = "") -> Article:
    origin = {"source": source, "source_id": item.key} if source else {}
    return Article(title=item.title, body=item.body, locale=item.locale, url=item.url, **origin)


def store_texts_early(sync: Sync, lease: Lease[Sync]) -> None:
    """Stores the articles' versions a batch at a time, which shortens the transaction that puts them in the draft."""
    items = sync.items.exclude(outcome__in=[Outcome.LEFT_OUT, Outcome.UNCHANGED])
    source, pacer = sync.source.name if sync.source else "", Pacer()
    for ids in in_batches(items.values_list("pk", flat=True), BATCH):
        rows = StoredArticles(sync.flow_id).new_versions(article_of(item, source) for item in items.filter(pk__in=ids))
        with pacer, transaction.atomic():
            lease.save()
            ArticleVersion.objects.bulk_create(rows, ignore_conflicts=True)


def fill_in_old_texts(pairs: list[tuple[SyncItem, ArticleEntry]], draft: ArticleList) -> None:
    old = draft.load(entry.version for _item, entry in pairs)
    for item, entry in pairs:
        item.old_title, item.old_body = entry.title, old[entry.version].body


def replace_items(sync: Sync, items: Iterable[SyncItem]) -> dict[str, int]:
    """Saves these in place of the sync's items, and returns their counts. Unchanged articles are only counted."""
    kept, unchanged = [], 0
    for item in items:
        item.pk, unchanged = None, unchanged + (item.outcome == Outcome.UNCHANGED)
        kept += [] if item.outcome == Outcome.UNCHANGED else [item]
    sync.items.all().delete()
    SyncItem.objects.bulk_create(kept, BATCH)
    return counts_of(sync) | {Outcome.UNCHANGED.value: unchanged}


def counts_of(sync: Sync) -> dict[str, int]:
    return dict(sync.items.order_by().values_list("outcome").annotate(Count("pk")))
