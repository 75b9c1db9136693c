"""Actions on an inbox: uploading and importing a file, and changing and applying its rules."""

from collections.abc import Callable, Collection
from contextlib import suppress

from django.core.files import File
from django.db import DatabaseError, transaction
from django.db.models import Q

from evalsite.core.errors import UserError
from evalsite.core.frozen_models import MAX_NAME
from evalsite.core.pacing import Pacer
from evalsite.core.text import one_line, storable
from evalsite.core.translation import gettext_lazy as _
from evalsite.flows.models import Flow
from evalsite.inbox.importers.types import MAX_BYTES, MAX_MEGABYTES, ImportAnswers
from evalsite.inbox.indexing import INDEXED_COLUMNS, save_fields, set_columns
from evalsite.inbox.models import Conversation, Inbox, Upload, UploadChunk
from evalsite.inbox.signals import conversations_changed
from evalsite.inbox.uploads import MAX_BYTES_WITHOUT_WORKER, PARTLY_STORED, import_file
from evalsite.jobs.cascade import delete_in_batches
from evalsite.jobs.deletions import deleting, hide_and_purge
from evalsite.jobs.leases import run_with_lease
from evalsite.jobs.models import NO_LEASE
from evalsite.workspaces.access import Actor, Level, require_access, user_of

RECLASSIFY_BATCH = 200
DERIVED_COLUMNS = ("ending", "agent_spoke", "teammate_spoke", *INDEXED_COLUMNS)
CHUNK = 1024 * 1024
TOO_LARGE = _("The file is larger than %(limit)s MB. Split it, and import the parts.") % {"limit": MAX_MEGABYTES}


def create_upload(actor: Actor, flow: Flow, file: File) -> Upload:
    """Stores an uploaded file in the database, ready for its preview."""
    require_access(actor, Level.EDIT, flow)
    if file.size > MAX_BYTES:
        raise UserError(TOO_LARGE)
    name = one_line(storable(file.name or ""), MAX_NAME)
    # It counts as refused until its last chunk is stored, so that a crash cannot leave a partial file importable.
    upload = Upload(flow=flow, name=name, size=file.size, uploaded_by=user_of(actor))
    upload.status, upload.message = Upload.Status.REFUSED, PARTLY_STORED
    try:
        upload.save()
        # One write per chunk, so that SQLite's single writer is not held for long.
        pacer = Pacer()
        for piece in file.chunks(CHUNK):
            with pacer:
                upload.chunks.create(data=piece)
        upload.status, upload.message = Upload.Status.PREVIEW, None
        upload.save(update_fields=["status", "message"])
    except (DatabaseError, OSError):
        # If the disk is too full even to delete them, `delete_abandoned_uploads` does it later.
        with suppress(DatabaseError):
            delete_in_batches(UploadChunk.objects.filter(upload_id=upload.pk))
        raise UserError(PARTLY_STORED) from None
    return upload


def start_import(actor: Actor, upload: Upload, answers: ImportAnswers) -> None:
    require_access(actor, Level.EDIT, upload)
    waiting = Upload.objects.filter(pk=upload.pk, status=Upload.Status.PREVIEW)
    if not waiting.update(status=Upload.Status.QUEUED, answers=answers, message=None, **NO_LEASE):
        raise UserError(_("This file is being imported already."))
    if upload.size > MAX_BYTES_WITHOUT_WORKER:
        upload.enqueue()
    else:
        run_with_lease(Upload, upload.pk, import_file)


@deleting()
def discard_upload(actor: Actor, upload: Upload) -> None:
    """Deletes the upload, which stops its import. Conversations already imported stay."""
    require_access(actor, Level.EDIT, upload)
    hide_and_purge(Upload.objects.filter(pk=upload.pk), "flow")


@transaction.atomic
def change_rules(
    actor: Actor, flow: Flow, handoff_tools: Collection[str], ai_authors: Collection[int], others: Collection[int] = ()
) -> None:
    """Sets the handoff tools and AI authors (by pk). A small inbox is reclassified at once, a large one later."""
    require_access(actor, Level.EDIT, flow)
    inbox = Inbox.lock(flow)
    before = inbox.rules()
    flow.authors.filter(pk__in=[*ai_authors, *others]).update(is_ai=Q(pk__in=ai_authors) if ai_authors else False)
    inbox.handoff_tools = list(dict.fromkeys(handoff_tools))
    if inbox.rules() != before:
        inbox.resorted_until = 0
    inbox.save()
    if reclassify_batch(flow):
        inbox.enqueue()


@transaction.atomic
def reclassify_batch(flow: Flow, before_write: Callable[[], None] = lambda: None) -> bool:
    """Classifies and indexes the next batch of conversations again. Returns True if more remain."""
    before_write()
    inbox = Inbox.lock(flow)
    if inbox.resorted_until is None:
        return False
    rules, remaining = inbox.rules(), flow.conversations.filter(pk__gt=inbox.resorted_until, erased_at=None)
    ids = list(remaining.order_by("pk").values_list("pk", flat=True)[:RECLASSIFY_BATCH])
    labels, changed = {}, []
    for conversation in Conversation.objects.filter(pk__in=ids).only("source_id", "recorded", *DERIVED_COLUMNS):
        before = [getattr(conversation, name) for name in DERIVED_COLUMNS]
        conversation.classify(rules)
        labels[conversation.pk] = set_columns(conversation)
        if [getattr(conversation, name) for name in DERIVED_COLUMNS] != before:
            conversation.save(update_fields=DERIVED_COLUMNS)
            changed.append(conversation.pk)
    save_fields(flow, labels)
    if changed:
        conversations_changed.send(Conversation, flow=flow, ids=changed)
    inbox.resorted_until = ids[-1] if len(ids) == RECLASSIFY_BATCH else None
    inbox.save()
    return inbox.resorted_until is not None
