"""Stores parsed conversations in batches. Storing the same ones twice changes nothing."""

import gc
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from operator import attrgetter

from django.db import connection, transaction
from django.utils import timezone

from evalsite.core.bulk_insert import insert_rows
from evalsite.core.errors import UserError
from evalsite.core.frozen_models import MAX_NAME, fingerprint
from evalsite.core.pacing import Pacer
from evalsite.core.stored_messages import require_stored, stored
from evalsite.core.text import one_line
from evalsite.flows.models import Flow
from evalsite.inbox.assembly.stored_traces import ERASED, add_traces, note_refusal
from evalsite.inbox.importers.fields import within_count
from evalsite.inbox.importers.formats.otlp.problems import FROM_ELSEWHERE, NO_AGENT
from evalsite.inbox.importers.omissions import LeftOut, Omission
from evalsite.inbox.importers.types import ImportItem, ImportOutcome, ParsedConversation, SkippedItem
from evalsite.inbox.indexing import save_fields, set_columns
from evalsite.inbox.labels import Labels
from evalsite.inbox.merge import merge
from evalsite.inbox.models import Author, Conversation, Inbox
from evalsite.inbox.recorded import RecordedConversation
from evalsite.inbox.rules import InboxRules, closing_time
from evalsite.inbox.signals import conversations_changed
from evalsite.workspaces.access import Actor, Level, require_access

BATCH, BATCH_CHARACTERS = 400, 4_000_000
COLUMNS = [field.attname for field in Conversation._meta.concrete_fields if not field.primary_key]
# A negative size is in KiB. A checkpoint writes each index page again, so they are rarer than the usual 1,000 pages.
IMPORT_PRAGMAS = {"mmap_size": 0, "cache_size": -16_000, "wal_autocheckpoint": 8000}
MAX_SKIPS_LISTED = 10_000
USUAL_THRESHOLDS, OBJECTS_BETWEEN_COLLECTIONS = gc.get_threshold(), 100_000
FLOW_DELETED = stored("import.flow_deleted", "The flow has been deleted.")
NOT_STORED = stored("import.labels_only", "It has no messages, and the inbox has no conversation with its id.")


def ingest(
    actor: Actor,
    flow: Flow,
    found: Iterable[ImportItem],
    *,
    replace: bool = False,
    before_write: Callable[[], None] = lambda: None,
    open_for: timedelta | None = None,
) -> ImportOutcome:
    """With `open_for`, a conversation that changes counts as open for at least that long."""
    require_access(actor, Level.EDIT, flow)
    writer, pacer = BatchWriter(flow, replace, open_for), Pacer()
    with _with_own_cache() if connection.vendor == "sqlite" else nullcontext(), _with_rare_collections():
        for batch in _batches(found):
            with pacer, transaction.atomic():
                before_write()
                if not Flow.objects.filter(pk=flow.pk).exists():
                    raise UserError(FLOW_DELETED)
                writer.store(batch)
        while writer.has_calls and writer.unmarked:
            with pacer, transaction.atomic():
                before_write()
                Inbox.lock(flow)
                writer.mark_events()
    counts = Counter(writer.changes.values())
    return ImportOutcome(**counts, skipped=writer.skipped, skips=writer.skips, left_out=writer.left_out)


def retention_cutoff(retention_days: int | None) -> datetime | None:
    return timezone.now() - timedelta(days=retention_days) if retention_days else None


@dataclass
class BatchWriter:
    flow: Flow
    replace: bool = False
    open_for: timedelta | None = None
    # By id hash, the old fingerprint of each replaced conversation. Only its first payload replaces; later ones merge.
    replaced: dict[str, str] = field(default_factory=dict)
    # "created", "updated" or "unchanged" by pk, since one file may hold several payloads of a conversation.
    changes: dict[int, str] = field(default_factory=dict)
    skips: list[SkippedItem] = field(default_factory=list)
    skipped: int = 0
    left_out: LeftOut = field(default_factory=LeftOut)
    has_calls: bool = False
    # By id hash, the labels of the batch's changed conversations.
    labels: dict[str, Labels] = field(default_factory=dict)
    # Rows that get `has_events` if any conversation in the file turns out to have a tool call.
    unmarked: set[int] = field(default_factory=set)

    def store(self, batch: list[ImportItem]) -> None:
        rules = Inbox.lock(self.flow).rules()
        if traces := [trace for item in batch if isinstance(item, ParsedConversation) for trace in item.traces]:
            others = [item for item in batch if isinstance(item, SkippedItem) or not item.traces]
            batch = others + add_traces(self.flow, traces)
        parsed = [item for item in batch if isinstance(item, ParsedConversation)]
        hashes = {item.id: fingerprint(item.id) for item in parsed}
        rows = {row.id_hash: row for row in self.flow.conversations.filter(id_hash__in=hashes.values())}
        changed: dict[str, Conversation] = {}
        self.left_out = self.left_out.plus(omission for item in parsed for omission in item.omissions)
        for item in batch:
            if isinstance(item, SkippedItem):
                self._skip(item)
                continue
            row = rows.get(hashes[item.id]) or Conversation(
                flow_id=self.flow.pk, id_hash=hashes[item.id], source_id=item.id
            )
            try:
                if self._merge_into(row, item, rules):
                    rows[row.id_hash] = changed[row.id_hash] = row
                elif row.pk:
                    self.changes.setdefault(row.pk, "unchanged")
            except UserError as refusal:
                self._skip(SkippedItem(item.where, require_stored(refusal.reason)))
                if item.recorded.source == "otlp":
                    note_refusal(self.flow, row.id_hash, require_stored(refusal.reason))
        self._save(list(changed.values()))
        self.unmarked |= {row.pk for row in rows.values() if row.pk in self.changes and not row.has_events}
        if self.has_calls:
            self.mark_events()

    def mark_events(self) -> None:
        """Marks one batch, since the first tool call may come after most of a large file."""
        ids = [self.unmarked.pop() for _ in range(min(BATCH, len(self.unmarked)))]
        Conversation.objects.filter(pk__in=ids).update(has_events=True)

    def _merge_into(self, row: Conversation, item: ParsedConversation, rules: InboxRules) -> bool:
        """Merges the item into the row, without saving. Returns False if nothing changed."""
        new = item.recorded
        if row.erased_at:
            raise UserError(ERASED)
        if item.is_labels_only:
            return self._add_labels(row, new.labels)
        # Only chat logs count: a helpdesk names a call, but has neither its arguments nor its result.
        self.has_calls |= new.source == "openai" and any(part.kind == "call" for part in new.parts)
        starts_over = self.replace and row.id_hash not in self.replaced
        if starts_over:
            self.replaced[row.id_hash] = row.recorded.fingerprint() if row.recorded else ""
        recorded = self._within_limits(_merged(None if starts_over else row.recorded, new))
        if recorded == row.recorded and item.has_events in (None, row.has_events):
            return False
        said = [part for part in recorded.parts if part.kind not in ("call", "retrieval", "activity")]
        times = [part.at for part in said if part.at] or [recorded.updated_at or timezone.now()]
        if (oldest := retention_cutoff(self.flow.workspace.retention_days)) and max(times) < oldest:
            raise UserError(stored("import.past_retention", "It is older than the workspace keeps conversations."))
        row.recorded, row.started_at, row.last_at, row.message_count = recorded, min(times), max(times), len(said)
        row.closes_at, self.labels[row.id_hash] = closing_time(recorded, row.last_at), set_columns(row)
        if self.open_for and row.closes_at:
            row.closes_at = max(row.closes_at, timezone.now() + self.open_for)
        row.has_events = self.has_calls or (row.has_events and not starts_over)
        row.has_events = row.has_events if item.has_events is None else item.has_events
        openings = (part.text for part in said if part.text and rules.role_of(part, recorded) == "customer")
        # The title is never taken from an internal note, since titles are copied to results.
        others = (part.text for part in said if part.text and part.kind != "note")
        row.title = one_line(next(openings, None) or recorded.subject or next(others, ""), MAX_NAME)
        row.classify(rules)
        return True

    def _add_labels(self, row: Conversation, labels: Labels) -> bool:
        if not (old := row.recorded):
            raise UserError(NOT_STORED)
        merged = old.labels.updated(labels, removes_tags=self.replace)
        row.recorded = self._within_limits(old.model_copy(update={"labels": merged}))
        if row.recorded != old:
            self.labels[row.id_hash] = set_columns(row)
        return bool(row.recorded != old)

    def _within_limits(self, recorded: RecordedConversation) -> RecordedConversation:
        labels, lost = recorded.labels.within_limits()
        if not lost:
            return recorded
        self.left_out = self.left_out.plus(Omission("fields", name) for name in lost)
        return recorded.model_copy(update={"labels": labels})

    def _save(self, rows: list[Conversation]) -> None:
        for row in (row for row in rows if row.pk):
            row.save()
            if self.changes.get(row.pk) != "created":
                before = self.replaced.get(row.id_hash)
                is_as_before = before and row.recorded and row.recorded.fingerprint() == before
                self.changes[row.pk] = "unchanged" if is_as_before else "updated"
        created = self._insert({row.id_hash: row for row in rows if not row.pk})
        self.changes |= dict.fromkeys(created, "created")
        save_fields(self.flow, {row.pk: self.labels.pop(row.id_hash) for row in rows}, created)
        if rows:
            conversations_changed.send(Conversation, flow=self.flow, ids=[row.pk for row in rows])
        unknown_authors = {
            part.author: one_line(part.author_name, MAX_NAME)
            for recorded in filter(None, (row.recorded for row in rows))
            for part in recorded.parts
            if part.kind == "unknown" and part.author not in recorded.customer.authors
        }
        authors = (Author(flow=self.flow, key=key[:300], name=name) for key, name in unknown_authors.items())
        Author.objects.bulk_create(authors, ignore_conflicts=True)

    def _insert(self, rows: dict[str, Conversation]) -> list[int]:
        """Takes new rows by id hash. Sets their ids, and returns those."""
        insert_rows(Conversation, COLUMNS, map(attrgetter(*COLUMNS), rows.values()))
        for id_hash, pk in self.flow.conversations.filter(id_hash__in=rows).values_list("id_hash", "pk"):
            rows[id_hash].pk = pk
        return [row.pk for row in rows.values()]

    def _skip(self, item: SkippedItem) -> None:
        if item.why == NO_AGENT:
            # Such as health checks, which would bury the other skips.
            self.left_out = self.left_out.plus([Omission("content", "other_traces")])
            return
        self.skipped += 1
        if len(self.skips) < MAX_SKIPS_LISTED:
            self.skips.append(item)


def _merged(old: RecordedConversation | None, new: RecordedConversation) -> RecordedConversation:
    """One that is built from all its traces replaces the old one, but never one that another source has added to."""
    if new.source == "otlp":
        within_count(new.parts)
        if old and old.source != "otlp":
            raise UserError(FROM_ELSEWHERE)
        # A rating may have come from a file of its own.
        return new.model_copy(update={"labels": old.labels.updated(new.labels)}) if old else new
    if old and old.source == "otlp":
        return merge(old, new).model_copy(update={"source": new.source})
    return merge(old, new) if old else new


def _batches(found: Iterable[ImportItem]) -> Iterator[list[ImportItem]]:
    batch: list[ImportItem] = []
    characters = 0
    for item in found:
        batch.append(item)
        characters += sum(len(part.text) for part in item.recorded.parts) if isinstance(item, ParsedConversation) else 0
        if len(batch) >= BATCH or characters >= BATCH_CHARACTERS:
            yield batch
            batch, characters = [], 0
    if batch:
        yield batch


@contextmanager
def _with_rare_collections() -> Iterator[None]:
    """A batch's many objects have no cycles, but would keep Python's garbage collector busy."""
    gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    try:
        yield
    finally:
        gc.set_threshold(*USUAL_THRESHOLDS)


@contextmanager
def _with_own_cache() -> Iterator[None]:
    """Swaps SQLite's mmap, which would grow this process by all that it writes, for a cache that holds a batch."""
    with connection.cursor() as cursor:
        usual = {name: cursor.execute(f"PRAGMA {name}").fetchone()[0] for name in IMPORT_PRAGMAS}
        try:
            for name, value in IMPORT_PRAGMAS.items():
                cursor.execute(f"PRAGMA {name}={value}")
            yield
        finally:
            for name, value in usual.items():
                cursor.execute(f"PRAGMA {name}={value}")
