"""Parses Zendesk's tickets, comments and audits, from its API, its exports and its webhooks."""

from datetime import datetime
from typing import Any

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import stored
from evalsite.inbox.importers import fields
from evalsite.inbox.importers.fields import Fields, first, inside, label, objects, string
from evalsite.inbox.importers.formats.zendesk import messaging
from evalsite.inbox.importers.formats.zendesk.ticket_labels import is_satisfaction_rating, ticket_labels
from evalsite.inbox.importers.json_records import JsonRecord
from evalsite.inbox.importers.read_labels import make_labels
from evalsite.inbox.importers.roles import FileMeanings
from evalsite.inbox.importers.types import ParsedConversation
from evalsite.inbox.recorded import Customer, Part, RecordedConversation, State
from evalsite.inbox.revisions import DESCRIPTION, with_notes, without_description

WEBHOOK = "zen:event-type:"
COMMENTS = ("Comment", "VoiceComment", "FacebookComment")
PRIVACY_CHANGE = "CommentPrivacyChange"
STATES: dict[str, State] = {
    **dict.fromkeys(("new", "open", "pending", "hold"), "open"),
    **dict.fromkeys(("solved", "closed", "archived", "deleted"), "closed"),
}
NO_TICKET_ID = stored(
    "import.no_ticket_id",
    "These Zendesk comments do not say which ticket they belong to. Add a “ticket_id”, or export audits.",
)


def recognises(record: Fields) -> bool:
    return "messages" not in record and (
        string(record.get("type")).startswith(WEBHOOK)
        or _is_ticket(record)
        or _is_audit(record)
        or _is_comment(record)
        or _is_ticket(inside(record, "ticket"))
        or _is_audit(inside(record, "audit"))
        or any(map(_is_comment, objects(record.get("comments"))))
    )


def _is_ticket(record: Fields) -> bool:
    return "requester_id" in record or ("requester" in record and "status" in record)


def _is_audit(record: Fields) -> bool:
    return "ticket_id" in record and ("events" in record or "child_events" in record)


def _is_comment(record: Fields) -> bool:
    return "author_id" in record and "public" in record


class _People:
    """A ticket's users. Comments have no role, so the customers are the requester and any known end user."""

    def __init__(self, ticket: Fields, side_loaded: dict[str, Fields], embedded: list[Fields]) -> None:
        self.side_loaded = side_loaded
        embedded = [*embedded, *(inside(ticket, role) for role in ("requester", "submitter", "assignee"))]
        self.embedded = {label(user.get("id")): user for user in embedded + objects(ticket.get("collaborator")) if user}
        self.requester = label(_user_id(ticket, "requester"))
        self.mail_from = inside(ticket, "via", "source", "from") if _submitter(ticket) == self.requester else {}
        copied = [ids for name in ("collaborator_ids", "email_cc_ids") if isinstance(ids := ticket.get(name), list)]
        self.involved = [self.requester, *self.embedded, *(label(user_id) for ids in copied for user_id in ids)]
        self.transcripts: list[Part] = []

    def user(self, user_id: str) -> Fields:
        return self.side_loaded.get(user_id) or self.embedded.get(user_id, {})

    def is_customer(self, user_id: str) -> bool:
        user = self.user(user_id)
        is_end_user = user.get("role") == "end-user" or user.get("is_staff") is False
        return bool(user_id) and (user_id == self.requester or is_end_user)

    def part(self, comment: Fields, user_id: str, at: datetime | None) -> Part:
        self.involved.append(user_id)
        text, holds_a_chat = messaging.comment_text(comment), messaging.is_transcript(comment | {"author_id": user_id})
        # An account may keep transcripts private, but the customer took part in the chat all the same.
        is_private = first(comment, "public", "is_public") in (False, "false") and not holds_a_chat
        part = Part(
            kind="note" if is_private else "customer" if self.is_customer(user_id) else "unknown",
            id=fields.identifier(comment.get("id")),
            at=at,
            text=fields.within_length(text),
            attachments=[label(each.get("file_name")) or "file" for each in objects(comment.get("attachments"))],
            author=fields.author_key("zendesk", user_id),
            author_name=label(self.user(user_id).get("name")),
        )
        if holds_a_chat:
            self.transcripts.append(part)
        return part

    def customer(self) -> Customer:
        ids = [user_id for user_id in fields.distinct(self.involved) if self.is_customer(user_id)]
        main = self.user(ids[0]) if ids else {}
        names = [label(user.get("name")) for user in (*map(self.user, ids), self.mail_from)]
        known = {
            **inside(main, "user_fields"),
            "email": label(main.get("email") or self.mail_from.get("address")),
            "phone": label(main.get("phone") or self.mail_from.get("phone")),
        }
        return Customer(
            authors=[fields.author_key("zendesk", user_id) for user_id in ids],
            names=fields.distinct(names),
            attributes=fields.attributes(known),
        )


def parse(item: JsonRecord, file_meanings: FileMeanings) -> ParsedConversation:
    record, context = item.record, item.context
    if is_satisfaction_rating(record):
        labels, omissions = make_labels({"rating": record})
        rated = RecordedConversation(source="zendesk", labels=labels)
        ticket_id = fields.conversation_id(record["ticket_id"])
        return ParsedConversation(ticket_id, item.where, rated, omissions, is_labels_only=True)
    if string(record.get("type")).startswith(WEBHOOK):
        record = _from_webhook(record)
    audits = [record] if _is_audit(record) else objects([record.get("audit")]) + objects(record.get("audits"))
    comments = [record] if _is_comment(record) else fields.messages(record.get("comments"))
    log = fields.messages(record.get("conversation_log"))
    comments = comments or messaging.logged_comments(log)
    ticket = record if _is_ticket(record) else inside(record, "ticket")
    ticket_id = ticket.get("id") or _ticket_id(record, [*audits, *comments])
    ticket = ticket or context.tickets.get(string(ticket_id), {})
    people = _People(ticket, context.users, objects(record.get("users")))
    status, updated_at = ticket.get("status"), fields.timestamp(ticket.get("updated_at"))
    parts: list[Part] = []
    for audit in audits:
        at = fields.timestamp(first(audit, "created_at", "timestamp"))
        changes = _read_audit(audit, at, people, parts)
        if changes.get("status") and (not status or (at and updated_at and at > updated_at)):
            status, updated_at = changes["status"], at
    for comment in comments:
        parts.append(people.part(comment, label(comment.get("author_id")), fields.timestamp(comment.get("created_at"))))
    parts = [part for part in parts if part.text or part.attachments]
    description = {"id": DESCRIPTION, "body": ticket.get("description"), "public": ticket.get("is_public")}
    opening = people.part(description, _submitter(ticket), fields.timestamp(ticket.get("created_at")))
    private_ids = _made_private(audits)
    # A comment may be there twice: in its audit as it was sent, and in the list as it is now.
    notes = [*private_ids, *(part.id for part in parts if part.id and part.kind == "note")]
    labels, omissions = ticket_labels(ticket, audits, people.user(people.requester))
    recorded = RecordedConversation(
        source="zendesk",
        parts=without_description([opening, *parts] if opening.text else parts),
        subject=label(ticket.get("subject")),
        customer=people.customer(),
        state=STATES.get(string(status).lower()),
        updated_at=updated_at,
        private_ids=private_ids,
        labels=labels,
    )
    if (logged := messaging.logged_messages(log)) or people.transcripts or messaging.is_messaging(ticket):
        recorded = messaging.with_chats(recorded, people.transcripts, logged)
    parts = fields.in_time_order(fields.within_count(with_notes(recorded.parts, notes)))
    recorded = recorded.model_copy(update={"parts": parts})
    return ParsedConversation(fields.conversation_id(ticket_id), item.where, recorded, omissions)


def _made_private(audits: list[Fields]) -> list[str]:
    events = (event for audit in audits for event in objects(first(audit, "events", "child_events")))
    changes = (event for event in events if first(event, "event_type", "type") == PRIVACY_CHANGE)
    ids = {fields.identifier(event.get("comment_id")) for event in changes if event.get("public") not in (True, "true")}
    return sorted(ids - {""})


def _ticket_id(record: Fields, members: list[Fields]) -> Any:
    named = {string(member.get("ticket_id")) for member in members}
    if ticket_id := record.get("ticket_id") or (named.pop() if len(named) == 1 else None):
        return ticket_id
    if "comments" in record and record.get("id"):
        return record["id"]
    raise UserError(NO_TICKET_ID)


def _user_id(ticket: Fields, role: str) -> Any:
    return ticket.get(f"{role}_id") or inside(ticket, role).get("id")


def _submitter(ticket: Fields) -> str:
    return label(_user_id(ticket, "submitter") or _user_id(ticket, "requester"))


def _read_audit(audit: Fields, at: datetime | None, people: _People, parts: list[Part]) -> Fields:
    """Appends the audit's comments and events to `parts`, and returns the ticket fields that it changed."""
    events = fields.messages(first(audit, "events", "child_events"))
    changes = {name: value for event in events for name, value in _changes(event).items()}
    people.requester = people.requester or label(changes.get("requester_id"))
    for event in events:
        event_type = string(first(event, "event_type", "type"))
        if event_type in COMMENTS:
            author_id = label(event.get("author_id") or first(audit, "author_id", "updater_id"))
            parts.append(people.part(event, author_id, at))
        # "Create" events only repeat the ticket. A notification's body is a template, so only its type is kept.
        elif event_type not in ("", "Create"):
            changed = (f"{fields.plain_words(key)}: {label(new)}".rstrip(": ") for key, new in _changes(event).items())
            text = label(", ".join(changed)) or fields.plain_words(event_type)
            parts.append(Part(kind="activity", id=fields.identifier(event.get("id")), at=at, text=text))
    return changes


def _changes(event: Fields) -> Fields:
    if first(event, "event_type", "type") not in ("Create", "Change"):
        return {}
    if "field_name" in event:
        return {label(event["field_name"]): event.get("value")}
    # The incremental export writes the field as a key of the event.
    return {name: event[name] for name in ("status", "requester_id", "assignee_id", "priority") if name in event}


def _from_webhook(record: Fields) -> Fields:
    if not string(record["type"]).startswith(f"{WEBHOOK}ticket."):
        raise UserError(fields.OTHER_EVENT)
    # Other events about a comment, such as its redaction, do not hold the whole of it.
    comment = inside(record, "event", "comment") if string(record["type"]).endswith(".comment_added") else {}
    author = inside(comment, "author")
    comments = [{**comment, "author_id": author.get("id"), "created_at": record.get("time")}] if comment else []
    payload = {"ticket": inside(record, "detail"), "comments": comments, "users": [author]}
    if string(record["type"]).endswith(".csat_received"):
        rating = {"satisfaction_rating": inside(record, "event", "satisfaction_score")}
        return payload | {"ticket": inside(record, "detail") | rating}
    if string(record["type"]).endswith(".comment_made_private"):
        comment_id = fields.identifier(inside(record, "event", "comment").get("id"))
        change = {"id": f"private-{comment_id}", "type": PRIVACY_CHANGE, "comment_id": comment_id}
        return payload | {"audit": {"created_at": record.get("time"), "events": [change]}}
    return payload
