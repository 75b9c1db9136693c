"""Erases real conversations from the inbox and from old results. Their scores are kept."""

import time
from collections.abc import Sequence

from django.db import connection, transaction
from django.db.models import QuerySet
from django.dispatch import Signal
from django.utils import timezone

from evalsite.core.pacing import PAUSE_SECONDS
from evalsite.core.stored_messages import stored, verbatim
from evalsite.flows.models import Flow
from evalsite.inbox.assembly.stored_traces import copies_of_traces, erase_traces
from evalsite.inbox.models import Conversation, ConversationField, Inbox, Upload, UploadChunk
from evalsite.inbox.search import mentioning
from evalsite.jobs.cascade import delete_in_batches
from evalsite.jobs.deleted_rows import not_deleted
from evalsite.jobs.deletions import deleting, hide_and_purge
from evalsite.traces.retention import erase_spans
from evalsite.workspaces.access import Actor, Level, require_access
from evalsite.workspaces.audit import Kind, audit
from evaluations.models import Case, Grade, Simulation

CHECKPOINT_WAIT_MILLISECONDS = 200
ERASED = stored("score.erased", "Not scored: the conversation was erased.")
# Sent inside the transaction with the conversations' `ids`, so that other apps can erase their copies.
erasing = Signal()


def erase_conversation(actor: Actor, conversation: Conversation, replays: Sequence[Simulation] = ()) -> None:
    erase_several(actor, conversation.flow, [conversation], replays)


def erase_several(
    actor: Actor, flow: Flow, conversations: Sequence[Conversation], replays: Sequence[Simulation] = ()
) -> None:
    """Erase a flow's conversations. Also delete `replays`, and any upload in preview, which may contain them."""
    authors = _erase_and_audit(actor, flow, conversations, replays)
    # A discarded upload may hold their text, so it cannot wait for a worker.
    delete_in_batches(UploadChunk.objects.exclude(not_deleted(UploadChunk)))
    # It searches the whole inbox for each author, which is too slow to hold a lock for.
    forget_authors(flow, authors)
    transaction.on_commit(truncate_write_ahead_log)


@deleting()
def _erase_and_audit(
    actor: Actor, flow: Flow, conversations: Sequence[Conversation], replays: Sequence[Simulation]
) -> set[str]:
    for conversation in conversations:
        require_access(actor, Level.EDIT, conversation)
    ids = [pk for conversation in conversations for pk in (conversation.pk, *copies_of_traces(conversation))]
    authors = erase_conversations(flow, ids)
    for replay in replays:
        require_access(actor, Level.EDIT, replay)
        # The audit log names it by id, since its title holds the customer's words.
        name = replay.evaluation.name
        text = stored("audit.replay_deleted", "Deleted replay %(number)s of “%(name)s”.", number=replay.pk, name=name)
        audit(actor, flow.workspace, Kind.DELETION, text)
        replay.delete()
    for conversation in conversations:
        # The audit log uses our id, since the source's id may be a phone number.
        names: dict[str, int | str] = {"number": conversation.pk, "flow": flow.name}
        text = stored("audit.conversation_erased", "Erased conversation %(number)s of the flow “%(flow)s”.", **names)
        audit(actor, flow.workspace, Kind.ERASURE, text)
    hide_and_purge(waiting_uploads(flow), "flow")
    return authors


def waiting_uploads(flow: Flow) -> QuerySet[Upload]:
    return flow.uploads.filter(status=Upload.Status.PREVIEW)


def erase_conversations(flow: Flow, ids: Sequence[int]) -> set[str]:
    """Erase the conversations' text, and return the keys of their unclassified authors."""
    Inbox.lock(flow)
    saved = Conversation.objects.filter(pk__in=ids, erased_at=None).values_list("recorded", flat=True)
    authors = {part.author for recorded in filter(None, saved) for part in recorded.parts if part.kind == "unknown"}
    names = list(Conversation.objects.filter(pk__in=ids).values_list("id_hash", "source_id"))
    erase_spans(flow, names)
    erase_traces(flow, [id_hash for id_hash, _source_id in names])
    texts = {"source_id": "", "title": "", "search_words": "", "recorded": None}
    texts |= {"rating": None, "channel": "", "language": "", "agent_version": ""}
    unpickable = {"closes_at": None, "agent_spoke": False, "teammate_spoke": False}
    Conversation.objects.filter(pk__in=ids, erased_at=None).update(erased_at=timezone.now(), **texts, **unpickable)
    ConversationField.objects.filter(conversation__in=ids).delete()
    erase_case_texts(Case.objects.filter(conversation__in=ids))
    erasing.send(Conversation, ids=ids)
    return authors


def forget_authors(flow: Flow, keys: set[str]) -> None:
    """Delete the authors who appear in no other conversation, since an unclassified one may be the customer."""
    for author in flow.authors.filter(key__in=keys).exclude(is_ai=True):
        if not flow.conversations.filter(mentioning(author.key), erased_at=None).exists():
            author.delete()


def erase_case_texts(cases: QuerySet[Case]) -> None:
    if cases.update(is_erased=True, title="", title_key=b"", transcript=[], facts=None, final_records=None):
        # A provider's error may quote what it was sent.
        note = stored("score.erased_criterion", "A criterion was not evaluated.")
        cases.filter(unrated__gt=0).update(quality_note=note)
        Grade.objects.filter(case__in=cases).update(reason=verbatim(""), turns=[])


def truncate_write_ahead_log() -> None:
    """Empty SQLite's write-ahead log, which would still hold the erased text."""
    if connection.vendor != "sqlite":
        return
    with connection.cursor() as cursor:
        [usual] = cursor.execute("PRAGMA busy_timeout").fetchone()
        end = time.monotonic() + usual / 1000
        # It keeps writers out while it waits for readers, such as a backup, so it waits a little at a time.
        cursor.execute(f"PRAGMA busy_timeout={CHECKPOINT_WAIT_MILLISECONDS}")
        try:
            while cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0] and time.monotonic() < end:
                time.sleep(2 * PAUSE_SECONDS)
        finally:
            cursor.execute(f"PRAGMA busy_timeout={usual}")
