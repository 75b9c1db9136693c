"""Previews and imports a stored upload."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from django.db import transaction
from django.db.models import QuerySet

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import require_stored, stored
from evalsite.inbox.importers.files import preview_file, read_file
from evalsite.inbox.importers.types import ImportAnswers, ImportPreview, ImportQuestion
from evalsite.inbox.ingest import ingest
from evalsite.inbox.models import Upload
from evalsite.jobs.cascade import delete_in_batches
from evalsite.jobs.leases import MAX_ATTEMPTS, Lease
from evalsite.workspaces.access import SYSTEM_ACTOR

# Up to this size a file is imported while its uploader waits.
MAX_BYTES_WITHOUT_WORKER = 512 * 1024
MOST_SKIPS_KEPT = 200
WORKER_STOPPED = stored(
    "upload.worker_stopped", "Its worker stopped %(count)s times while importing it.", count=MAX_ATTEMPTS
)
NOT_IMPORTED = stored("upload.not_imported", "The file was not imported.")
PARTLY_STORED = stored(
    "upload.partly_stored",
    "Only part of the file could be stored. The server’s disk may be full. Upload the file again.",
)


def preview_upload(upload: Upload, answers: ImportAnswers) -> ImportPreview | None:
    """Previews the upload. If the file cannot be read at all, marks it as refused and returns None."""
    try:
        with _temporary_file(upload) as path:
            return preview_file(path, answers, upload.flow.workspace.zone, upload.flow.workspace.language)
    except UserError as error:
        waiting = Upload.objects.filter(pk=upload.pk, status=Upload.Status.PREVIEW)
        _finish(upload, waiting, status=Upload.Status.REFUSED, message=require_stored(error.reason))
        return None


def import_file(upload: Upload, lease: Lease[Upload]) -> None:
    """Imports the whole file. A worker that takes over starts again, which is safe since importing is idempotent."""
    reported = time.monotonic()

    def report(share: float) -> None:
        nonlocal reported
        if time.monotonic() > reported + 0.5:
            reported = time.monotonic()
            lease.save(percent=int(100 * share))

    try:
        if upload.lease_attempts > MAX_ATTEMPTS:
            raise UserError(WORKER_STOPPED)
        with _temporary_file(upload) as path:
            found = read_file(path, upload.answers, report, upload.flow.workspace.zone, upload.flow.workspace.language)
            outcome = ingest(SYSTEM_ACTOR, upload.flow, found, replace=upload.answers.replace, before_write=lease.save)
        kept = outcome.model_copy(update={"skips": outcome.skips[:MOST_SKIPS_KEPT]})
        _finish(upload, lease.held(), status=Upload.Status.DONE, outcome=kept)
    except ImportQuestion as question:
        answers = upload.answers
        if question.values:
            # The preview shows only the start of the file, so it must be told which values to ask about.
            unanswered = getattr(answers, question.about) | dict.fromkeys(question.values)
            answers = answers.changed(**{question.about: unanswered})
        lease.save(status=Upload.Status.PREVIEW, answers=answers, message=question.reason, percent=0)
    except UserError as error:
        _finish(upload, lease.held(), status=Upload.Status.REFUSED, message=require_stored(error.reason))


def _finish(upload: Upload, held: QuerySet[Upload], **fields: object) -> None:
    with transaction.atomic():
        if not held.update(percent=100, **fields):
            return
        if upload.lease_attempts and upload.size > MAX_BYTES_WITHOUT_WORKER and upload.uploaded_by:
            upload.refresh_from_db()
            result = upload.outcome.summary if upload.outcome else NOT_IMPORTED
            text = stored("upload.notify", "%(file)s: %(result)s", file=upload.name, result=result)
            upload.uploaded_by.notifications.create(text=text, link=upload.get_absolute_url())
    delete_in_batches(upload.chunks.all())


@contextmanager
def _temporary_file(upload: Upload) -> Iterator[Path]:
    """Writes the upload to a temporary file. Raises a UserError if any of it is missing."""
    pieces = upload.chunks.order_by("pk").values_list("data", flat=True)
    # Unbuffered, so that a full disk shows here and not when the file is closed.
    with tempfile.NamedTemporaryFile(prefix="evalsite-upload-", buffering=0) as file:
        with suppress(OSError):
            file.writelines(pieces.iterator(chunk_size=4))
        if file.tell() != upload.size:
            raise UserError(PARTLY_STORED)
        yield Path(file.name)
