"""The django-q2 tasks that read sources and uploads, start scheduled syncs, and delete old results."""

import logging
from collections.abc import Callable
from contextlib import suppress
from datetime import timedelta

from django.db import transaction
from django.utils import timezone

from evalsite.article_sources.actions import sync_now
from evalsite.article_sources.items import store_texts_early
from evalsite.article_sources.models import Source, Sync
from evalsite.core.errors import UserError
from evalsite.core.stored_messages import StoredMessage, require_stored, stored
from evalsite.jobs.deleted_rows import not_deleted
from evalsite.jobs.deletions import deleting, hide_and_purge
from evalsite.jobs.leases import GAVE_UP, MAX_ATTEMPTS, Lease, LeaseLost, run_with_lease
from evalsite.workspaces.access import SYSTEM_ACTOR
from evalsite.workspaces.sharing import editors_of

logger = logging.getLogger(__name__)

CRASHED = stored("helpdesk.crashed", "The sync failed unexpectedly. The server's log says why.")
# Of each source, and of a flow's uploads.
RESULTS_KEPT = 30
PREVIEW_LASTS = timedelta(days=1)


def run_sync(sync_id: int, on_progress: Callable[[int], object] = int) -> None:
    run_with_lease(Sync, sync_id, lambda sync, lease: _work(sync, lease, on_progress))


def start_scheduled_syncs() -> None:
    for source in Source.objects.filter(not_deleted(Source), next_at__lte=timezone.now()).defer("synced"):
        # It may have been removed meanwhile.
        with suppress(UserError):
            sync_now(SYSTEM_ACTOR, source)


def delete_abandoned_previews() -> None:
    with deleting():
        hide_and_purge(
            Sync.workable().filter(status=Sync.Status.PREVIEW, created_at__lt=timezone.now() - PREVIEW_LASTS), "flow"
        )


def _work(sync: Sync, lease: Lease[Sync], on_progress: Callable[[int], object]) -> None:
    try:
        if sync.lease_attempts > MAX_ATTEMPTS:
            raise UserError(GAVE_UP)
        _advance(sync, lease, on_progress)
    except UserError as refusal:
        _fail(sync, lease, require_stored(refusal.reason))
    except LeaseLost:
        raise
    except Exception:
        logger.exception("Article sync %s failed unexpectedly", sync.pk)
        _fail(sync, lease, CRASHED)
    with transaction.atomic():
        lease.save()
        sync.refresh_from_db()
        if not sync.is_under_way:
            _report_failure(sync)
            _delete_old_results(sync)


def _advance(sync: Sync, lease: Lease[Sync], on_progress: Callable[[int], object]) -> None:
    # The readers load HTTP, workbook and robots.txt libraries, which the timers above do not need.
    if sync.source:
        from evalsite.article_sources.reading import SourceReading
        from evalsite.article_sources.saving import save_sync

        if sync.status == Sync.Status.READING:
            if not SourceReading(sync, sync.source, lease).run():
                return
            lease.save(status=Sync.Status.SAVING)
        store_texts_early(sync, lease)
        save_sync(sync, lease)
    else:
        from evalsite.article_sources.uploads import read_upload, save_upload

        if sync.status == Sync.Status.READING:
            read_upload(sync, lease, on_progress)
        if sync.status == Sync.Status.SAVING:
            store_texts_early(sync, lease)
            save_upload(sync, lease)


@transaction.atomic
def _fail(sync: Sync, lease: Lease[Sync], reason: StoredMessage) -> None:
    """Ends the sync, with the draft as it was."""
    lease.save(status=Sync.Status.FAILED, error=reason, counts={})
    for rows in (sync.files, sync.steps, sync.items):
        rows.all().delete()


def _report_failure(sync: Sync) -> None:
    """Notifies the editors when a scheduled sync starts to fail, since nobody is watching it."""
    if sync.source and sync.error and not sync.started_by_id:
        last = sync.source.syncs.filter(pk__lt=sync.pk).first()
        text = stored(
            "articles.notify_failing",
            "The sync of articles from %(source)s to “%(flow)s” fails. %(cause)s",
            source=sync.name,
            flow=sync.flow.name,
            cause=sync.error,
        )
        for editor in [] if last and last.error else editors_of(sync.flow):
            editor.notifications.create(text=text, link=sync.source.get_absolute_url())


def _delete_old_results(sync: Sync) -> None:
    """Keeps this result, and the latest earlier ones. Of a source, it keeps only those that changed the draft."""
    ended = (Sync.Status.DONE, Sync.Status.PARTIAL, Sync.Status.FAILED)
    earlier = list(Sync.objects.filter(flow=sync.flow, source=sync.source, status__in=ended, pk__lt=sync.pk))
    kept = [old for old in earlier if old.changed_the_draft or not sync.source][:RESULTS_KEPT]
    Sync.objects.filter(pk__in=[old.pk for old in earlier if old not in kept]).delete()
