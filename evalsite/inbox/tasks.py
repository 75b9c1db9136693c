"""django-q2 tasks: importing an upload, reclassifying an inbox, and deleting abandoned uploads."""

import time
from datetime import timedelta

from django.db import transaction
from django.db.models.functions import Now
from django.urls import reverse

from evalsite.core.pacing import PAUSE_SECONDS
from evalsite.core.stored_messages import stored
from evalsite.inbox.actions import reclassify_batch
from evalsite.inbox.models import Inbox, Upload, UploadChunk
from evalsite.inbox.uploads import import_file
from evalsite.jobs.cascade import delete_in_batches
from evalsite.jobs.deletions import deleting, hide_and_purge
from evalsite.jobs.leases import GAVE_UP, MAX_ATTEMPTS, Lease, run_with_lease
from evalsite.workspaces.sharing import editors_of

ABANDONED_AFTER = timedelta(days=1)


def import_upload(upload_id: int) -> None:
    run_with_lease(Upload, upload_id, import_file)


def reclassify_inbox(inbox_id: int) -> None:
    run_with_lease(Inbox, inbox_id, _reclassify)


def _reclassify(inbox: Inbox, lease: Lease[Inbox]) -> None:
    if inbox.lease_attempts > MAX_ATTEMPTS:
        _give_up(inbox, lease)
        return
    # Each saved batch resets the attempts, so that restarts alone never stop a long job.
    while reclassify_batch(inbox.flow, before_write=lambda: lease.save(lease_attempts=1)):
        # SQLite has one writer at a time, so give the others a turn.
        time.sleep(PAUSE_SECONDS)


@transaction.atomic
def _give_up(inbox: Inbox, lease: Lease[Inbox]) -> None:
    lease.save(resorted_until=None)
    text = stored(
        "inbox.notify_not_reclassified",
        "The new inbox settings of “%(flow)s” were not applied to every conversation. %(cause)s",
        flow=inbox.flow.name,
        cause=GAVE_UP,
    )
    for editor in editors_of(inbox.flow):
        editor.notifications.create(text=text, link=reverse("inbox_settings", args=[inbox.flow_id]))


def delete_abandoned_uploads() -> None:
    """Deletes old uploads that were never imported, and the chunks that a full disk or a crash left behind."""
    old = Upload.workable().filter(created_at__lt=Now() - ABANDONED_AFTER)
    with deleting():
        hide_and_purge(old.filter(status=Upload.Status.PREVIEW), "flow")
    # A file that is still arriving counts as refused.
    ended = old.filter(status=Upload.Status.REFUSED) | Upload.objects.filter(status=Upload.Status.DONE)
    delete_in_batches(UploadChunk.objects.filter(upload__in=ended))
