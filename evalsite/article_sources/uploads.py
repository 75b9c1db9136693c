"""Reads a sync's uploaded files, and saves their articles to the draft. An upload never removes an article."""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import count

from django.db import transaction
from django.db.models.functions import Left

from evalsite.article_sources.items import EXCERPT, article_of, counts_of, fill_in_old_texts, item_of, replace_items
from evalsite.article_sources.models import Outcome, Sync, SyncItem
from evalsite.core.errors import UserError
from evalsite.core.stored_messages import stored
from evalsite.core.text import name_key
from evalsite.flows.article_actions import update_articles
from evalsite.flows.models import Draft
from evalsite.jobs.leases import Lease
from evalsite.knowledge.article_list import ArticleList
from evalsite.knowledge.articles import MAX_ARTICLES, TOO_MANY, article_name
from evalsite.knowledge.sources.files import read_article_files
from evalsite.knowledge.sources.found import Finding, FoundArticle, LeftOut
from evalsite.workspaces.access import SYSTEM_ACTOR

NO_ARTICLE = stored("articles.files_empty", "The files hold no article.")


def read_upload(sync: Sync, lease: Lease[Sync], on_progress: Callable[[int], object]) -> None:
    """Leaves the sync with its preview, or ready to save if it has none."""
    reported_at = time.monotonic()

    def report(share: float) -> None:
        nonlocal reported_at
        if time.monotonic() > reported_at + 0.5:
            lease.save(percent=int(100 * share))
            on_progress(int(100 * share))
            reported_at = time.monotonic()

    files = [(file.name, bytes(file.data)) for file in sync.files.all()]
    findings = read_article_files(files, sync.flow.workspace.language, report)
    draft = Draft.objects.get(flow=sync.flow).config.articles
    items = _compared([item_of(sync, found) for found in _with_unique_names(findings, draft)], draft)
    if len(draft) + sum(item.outcome == Outcome.ADDED for item in items) > MAX_ARTICLES:
        raise UserError(TOO_MANY)
    with transaction.atomic():
        lease.save()
        sync.files.all().delete()
        sync.counts = replace_items(sync, items)
        if all(item.outcome == Outcome.LEFT_OUT for item in items):
            sync.status, sync.error = Sync.Status.FAILED, NO_ARTICLE
        elif sync.changed_the_draft:
            sync.status = Sync.Status.PREVIEW if sync.has_preview else Sync.Status.SAVING
        else:
            sync.status = Sync.Status.DONE
        lease.save(status=sync.status, error=sync.error, counts=sync.counts, percent=100)


@transaction.atomic
def save_upload(sync: Sync, lease: Lease[Sync]) -> None:
    draft = Draft.objects.select_for_update().get(flow=sync.flow).config.articles
    lease.save()
    # The draft may have changed since the preview.
    items = list(sync.items.all())
    previewed = [(item.outcome, item.old_title, item.old_body) for item in items]
    _compared(items, draft)
    update_articles(SYSTEM_ACTOR, sync.flow, [article_of(it) for it in items if it.outcome != Outcome.LEFT_OUT])
    is_as_previewed = previewed == [(item.outcome, item.old_title, item.old_body) for item in items]
    counts = counts_of(sync) if is_as_previewed else replace_items(sync, items)
    counts[Outcome.UNCHANGED.value] = counts.get(Outcome.UNCHANGED, 0) + sync.counts.get(Outcome.UNCHANGED, 0)
    sync.items.filter(outcome=Outcome.ADDED).update(body=Left("body", EXCERPT))
    lease.save(status=Sync.Status.DONE, counts=counts)


def _with_unique_names(findings: list[Finding], draft: ArticleList) -> Iterator[Finding]:
    """Drops exact repeats. A different text under a title that the upload has used gets a number."""
    locales = Counter(title for title, _locale in {(name_key(it.title), it.locale) for it in _articles(findings)})
    given = {name_key(article_name(it.title, it.locale)) for it in _articles(findings)}
    numbers: dict[str, Iterator[int]] = {}
    seen: set[tuple[str, str]] = set()
    for found in findings:
        if isinstance(found, LeftOut):
            yield found
            continue
        key = name_key(article_name(found.title, found.locale))
        if (key, found.body) in seen:
            continue
        seen.add((key, found.body))
        if key in numbers:
            titles = (f"{found.title} ({number})" for number in numbers[key])
            found = replace(
                found, title=next(it for it in titles if name_key(article_name(it, found.locale)) not in given)
            )
        elif locales[name_key(found.title)] == 1 and not draft.entry_named(key) and draft.entry_named(found.title):
            # It replaces the draft's article of that title, which has no locale.
            found = replace(found, locale="")
        numbers.setdefault(key, count(2))
        yield found


def _articles(findings: list[Finding]) -> Iterator[FoundArticle]:
    return (found for found in findings if isinstance(found, FoundArticle))


def _compared(items: list[SyncItem], draft: ArticleList) -> list[SyncItem]:
    """Sets each item's outcome, by the draft's article of the same title and locale."""
    changed = []
    for item in items:
        if item.outcome == Outcome.LEFT_OUT:
            continue
        if not (entry := draft.entry_named(item.name)):
            item.outcome = Outcome.ADDED
        elif entry.body_hash == article_of(item).entry().body_hash:
            item.outcome = Outcome.UNCHANGED
        else:
            item.outcome = Outcome.CHANGED
            changed.append((item, entry))
    fill_in_old_texts(changed, draft)
    return items
