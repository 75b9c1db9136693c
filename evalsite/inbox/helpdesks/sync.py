"""Syncs a helpdesk. Each conversation is saved in one transaction with the cursor, so a crash loses nothing."""

import logging
import time
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.utils import timezone

from evalsite.core.encryption import decrypted
from evalsite.core.errors import ConfigurationError, StorableError, UserError
from evalsite.core.frozen_models import fingerprint
from evalsite.core.stored_messages import StoredMessage, require_stored, stored
from evalsite.flows.models import Flow
from evalsite.inbox.helpdesks import api
from evalsite.inbox.helpdesks.models import Helpdesk
from evalsite.inbox.helpdesks.readers import READERS, Reader
from evalsite.inbox.helpdesks.source import Cursor
from evalsite.inbox.importers.fields import Fields
from evalsite.inbox.importers.json_conversations import SIMULATED, parse_records
from evalsite.inbox.importers.json_records import NO_CONTEXT, JsonRecord
from evalsite.inbox.importers.omissions import Omission
from evalsite.inbox.importers.types import ImportItem, ImportOutcome, ParsedConversation, SkippedItem
from evalsite.inbox.ingest import ingest, retention_cutoff
from evalsite.inbox.models import Inbox
from evalsite.inbox.recorded import RecordedConversation
from evalsite.inbox.revisions import DESCRIPTION, OPENING, comment_id
from evalsite.jobs.leases import GAVE_UP, MAX_ATTEMPTS, Lease, LeaseLost
from evalsite.workspaces.access import SYSTEM_ACTOR
from evalsite.workspaces.sharing import editors_of

SKIPS_KEPT = 50
FROM_ANOTHER_ACCOUNT = stored(
    "helpdesk.id_taken", "The inbox has another account's conversation with this id. Sync this account to another flow."
)


def place_of(listed: api.ListedConversation) -> StoredMessage:
    return stored("place.conversation", "conversation %(id)s", id=listed.id)


def parse_payload(flow: Flow, listed: api.ListedConversation, payload: Fields) -> ImportItem:
    [found] = parse_records([JsonRecord(place_of(listed), payload, NO_CONTEXT)])
    if isinstance(found, ParsedConversation):
        row = flow.conversations.filter(id_hash=fingerprint(found.id)).first()
        known = row.recorded if row and row.recorded and row.recorded.source == found.recorded.source else None
        message_ids = _ids(known, without_kind="activity") - {"", OPENING, DESCRIPTION} if known else set()
        # A sandbox reuses ids. This payload is complete, so it must share a message with the stored conversation.
        if message_ids and message_ids.isdisjoint(_ids(found.recorded)):
            return SkippedItem(found.where, FROM_ANOTHER_ACCOUNT)
    return found


def _ids(recorded: RecordedConversation, without_kind: str = "") -> set[str]:
    """The parts' ids in the helpdesk. A chat has its transcript comment's, in whichever form it was read."""
    return {*recorded.replaced_ids, *(comment_id(part.id) for part in recorded.parts if part.kind != without_kind)}


def add_outcomes(first: ImportOutcome, second: ImportOutcome) -> ImportOutcome:
    counts = {name: count + getattr(second, name) for name, count in first.counts.items()}
    named = second.left_out.names.items()
    left_out = first.left_out.plus(Omission(kind, name) for kind, names in named for name in names)
    return ImportOutcome(**counts, skips=[*first.skips, *second.skips][:SKIPS_KEPT], left_out=left_out)


logger = logging.getLogger(__name__)

# After this long a sync releases its lease, so that other helpdesks get a turn. It is then queued again.
TURN_SECONDS = 60
# A pass starts this long before the last one did, since a change takes a while to reach a helpdesk's listings.
OVERLAP_SECONDS = 300
MARKS_KEPT, MISSED_KEPT = 300, 200
# After this many failures the editors are notified, or the one conversation that causes them is skipped.
MAX_FAILURES = 5
CRASHED = stored("helpdesk.crashed", "The sync failed unexpectedly. The server's log says why.")
GONE = stored("helpdesk.conversation_deleted", "It was deleted in the helpdesk.")


class HelpdeskSync:
    def __init__(self, helpdesk: Helpdesk, lease: Lease[Helpdesk]) -> None:
        self.helpdesk, self.flow, self.lease = helpdesk, helpdesk.flow, lease

    def run(self) -> None:
        deadline = time.monotonic() + TURN_SECONDS
        try:
            if self.helpdesk.lease_attempts > MAX_ATTEMPTS:
                raise UserError(GAVE_UP)
            source, token = self.helpdesk.source, decrypted(self.helpdesk.encrypted_token)
            client = api.HelpdeskApi(source, token, settings.PRIVATE_HOSTS, before_request=self._save)
            reader = READERS[source.service](client)
            while not self._sync_page(reader):
                if time.monotonic() > deadline:
                    self._reschedule(timedelta())
                    break
        except api.HelpdeskRateLimited as limit:
            wait = timedelta(seconds=limit.seconds)
            self._reschedule(wait, limited_until=timezone.now() + wait)
        except (StorableError, UserError) as fault:
            self._fail(require_stored(fault.reason), needs_a_person=isinstance(fault, ConfigurationError))
        except LeaseLost:
            raise
        except Exception:
            logger.exception("The sync of helpdesk %s failed unexpectedly", self.helpdesk.pk)
            self._fail(CRASHED, needs_a_person=False)

    def _sync_page(self, reader: Reader) -> bool:
        """Syncs the next page of the listing. Returns True if it was the last."""
        page = self._listing(reader)
        for listed in page.listed:
            if listed.mark not in self.helpdesk.cursor.done:
                self._store(listed, self._fetch(reader, listed))
        cursor = self.helpdesk.cursor
        if page.is_last:
            # What changed during the pass may have moved to a page that was read already. The next pass has it.
            since = (cursor.began or cursor.since) - OVERLAP_SECONDS
            cursor = Cursor(since=since, after=page.after, lacks_ai_tickets=cursor.lacks_ai_tickets)
            success = {"succeeded_at": timezone.now(), "failures": 0, "has_reported_fault": False}
            self._reschedule(timedelta(minutes=self.helpdesk.minutes), cursor=cursor, **success)
        elif page.after == cursor.after:
            raise api.UnexpectedResponse
        else:
            self._save(cursor=cursor.changed(after=page.after))
        return page.is_last

    def _listing(self, reader: Reader) -> api.ListingPage:
        cursor = self.helpdesk.cursor
        if not cursor.began and (oldest := retention_cutoff(self.flow.workspace.retention_days)):
            cursor = cursor.changed(since=max(cursor.since, int(oldest.timestamp())))
        try:
            page = reader.page(cursor)
        except api.BadRequest:
            # The helpdesk's cursor may have expired. `since` is enough to resume from.
            self._save(cursor=cursor.changed(after=""))
            raise
        if cursor.lacks_ai_tickets and not page.lacks_ai_tickets:
            # Zendesk lists them now, so go back for those that were passed.
            self._save(cursor=Cursor.at_start_of(self.helpdesk.first_day, self.flow.workspace.zone))
            return self._listing(reader)
        if page.lacks_ai_tickets:
            self._save(cursor=(cursor := cursor.changed(lacks_ai_tickets=True)))
        if not cursor.began:
            self._save(cursor=cursor.changed(began=reader.api.clock), outcome=ImportOutcome())
        return page

    def _fetch(self, reader: Reader, listed: api.ListedConversation) -> ImportItem:
        try:
            return parse_payload(self.flow, listed, reader.payload(listed))
        except api.HelpdeskNotFound:
            return SkippedItem(place_of(listed), GONE)
        except api.UnreadableConversation as fault:
            return SkippedItem(place_of(listed), require_stored(fault.reason))
        except api.TokenRefused:
            raise
        except (StorableError, UserError) as fault:
            cursor = self.helpdesk.cursor
            if cursor.tries + 1 >= MAX_FAILURES:
                return SkippedItem(place_of(listed), require_stored(fault.reason))
            self._save(cursor=cursor.changed(tries=cursor.tries + 1))
            raise

    @transaction.atomic
    def _store(self, listed: api.ListedConversation, found: ImportItem) -> None:
        helpdesk = self.helpdesk
        # Lock the inbox first, as saving the settings does, to avoid a deadlock.
        Inbox.lock(self.flow)
        self._save()
        outcome = add_outcomes(helpdesk.outcome, ingest(SYSTEM_ACTOR, self.flow, [found]))
        missed = [(id, why) for id, why in helpdesk.missed.items() if id != listed.id]
        # A skip does not reset the count, since the helpdesk may be failing for every conversation.
        failures = helpdesk.failures if isinstance(found, SkippedItem) else 0
        if isinstance(found, SkippedItem) and found.why not in (GONE, SIMULATED):
            missed.append((listed.id, found.why))
            if not helpdesk.missed:
                text = stored(
                    "helpdesk.notify_unreadable",
                    "The helpdesk sync of “%(flow)s” could not read a conversation.",
                    flow=self.flow.name,
                )
                self._notify_editors(text)
        cursor = helpdesk.cursor.changed(done=[*helpdesk.cursor.done, listed.mark][-MARKS_KEPT:], tries=0)
        # Progress clears the count of crashes, so a long sync is not given up for surviving several restarts.
        kept = dict(missed[-MISSED_KEPT:])
        self._save(cursor=cursor, outcome=outcome, missed=kept, failures=failures, lease_attempts=1)

    @transaction.atomic
    def _fail(self, reason: StoredMessage, *, needs_a_person: bool) -> None:
        """Records a failure and backs off. Editors are notified once, or a dead token would look like a quiet week."""
        helpdesk, failures = self.helpdesk, self.helpdesk.failures + 1
        should_notify = not helpdesk.has_reported_fault and (needs_a_person or failures >= MAX_FAILURES)
        wait = timedelta(minutes=60 if needs_a_person else min(2 ** (failures - 1), 60))
        reported = helpdesk.has_reported_fault or should_notify
        self._reschedule(wait, error=reason, failed_at=timezone.now(), failures=failures, has_reported_fault=reported)
        if should_notify:
            text = stored(
                "helpdesk.notify_failing",
                "The helpdesk sync of “%(flow)s” fails. %(cause)s",
                flow=self.flow.name,
                cause=reason,
            )
            self._notify_editors(text)

    def _notify_editors(self, text: StoredMessage) -> None:
        for editor in editors_of(self.flow):
            editor.notifications.create(text=text, link=self.helpdesk.get_absolute_url())

    def _reschedule(self, wait: timedelta, **fields: object) -> None:
        self._save(next_at=timezone.now() + wait, **fields)

    def _save(self, **fields: object) -> None:
        self.lease.save(**fields)
        for name, value in fields.items():
            setattr(self.helpdesk, name, value)
