"""Parses Intercom's conversations, from its API and its webhooks."""

from datetime import datetime

from evalsite.core.errors import UserError
from evalsite.core.html_text import from_html
from evalsite.inbox.importers import fields
from evalsite.inbox.importers.fields import Fields, inside, label, objects, string
from evalsite.inbox.importers.json_records import JsonRecord
from evalsite.inbox.importers.omissions import Omission
from evalsite.inbox.importers.read_labels import make_labels
from evalsite.inbox.importers.roles import FileMeanings
from evalsite.inbox.importers.types import ParsedConversation
from evalsite.inbox.labels import Labels
from evalsite.inbox.recorded import Customer, Part, RecordedConversation, RecordedEnding, Speaker, State
from evalsite.inbox.revisions import OPENING

CUSTOMERS = ("user", "lead", "contact", "visitor")
# Pieces of part types such as "note_and_reopen", whose text the customer never sees.
INTERNAL = ("note", "summary", "side_conversation")
STATES: dict[str, State] = {"open": "open", "snoozed": "open", "closed": "closed"}
# "negative_feedback" is left out: it does not say whether a teammate took over.
ENDINGS: dict[str, RecordedEnding] = {
    "assumed_resolution": "resolved",
    "confirmed_resolution": "resolved",
    "escalated": "handoff",
    "routed_to_team": "handoff",
    "procedure_handoff": "handoff",
    "abandoned": "abandoned",
}
# The Messenger's conversations have the origin "conversation". Old payloads give none, only the opening's own type.
CHANNELS = {"conversation": "messenger", "conversation_message": ""}


def recognises(record: Fields) -> bool:
    return "messages" not in record and (
        record.get("type") in ("conversation", "notification_event")
        or "conversation_parts" in record
        or "conversation_message" in record
        or "delivered_as" in inside(record, "source")
    )


def parse(item: JsonRecord, file_meanings: FileMeanings) -> ParsedConversation:
    record = item.record
    if record.get("type") == "notification_event":
        record = inside(record, "data", "item", "conversation") or inside(record, "data", "item")
        if record.get("type") != "conversation":
            raise UserError(fields.OTHER_EVENT)
    opening = inside(record, "source") or inside(record, "conversation_message")
    later = fields.messages(_listed(record, "conversation_parts"))
    first = _part(opening, OPENING, fields.timestamp(record.get("created_at")))
    parts = [_part(each, fields.identifier(each.get("id")), fields.timestamp(each.get("created_at"))) for each in later]
    is_open = record.get("open")
    labels, omissions = _labels(record, opening)
    recorded = RecordedConversation(
        source="intercom",
        parts=fields.within_count([first] * (first.kind != "activity" or first.redacted) + fields.in_time_order(parts)),
        subject=label(from_html(string(opening.get("subject")))[0] or record.get("title")),
        customer=_customer(record, [inside(each, "author") for each in (opening, *later)]),
        state=STATES.get(string(record.get("state")) or ("" if is_open is None else "open" if is_open else "closed")),
        ending=ENDINGS.get(string(inside(record, "ai_agent").get("resolution_state"))),
        updated_at=fields.timestamp(record.get("updated_at")),
        labels=labels,
    )
    return ParsedConversation(fields.conversation_id(record.get("id")), item.where, recorded, omissions)


def _labels(record: Fields, opening: Fields) -> tuple[Labels, list[Omission]]:
    """A customer may rate both Fin and the teammate who took over. Fin's rating counts, and the other is a field."""
    of_fin, of_all = inside(record, "ai_agent"), inside(record, "conversation_rating")
    is_fins = of_fin.get("rating") is not None
    origin = string(opening.get("type"))
    given = {
        "rating": (of_fin if is_fins else of_all).get("rating"),
        "rating_comment": of_fin.get("rating_remark") if is_fins else of_all.get("remark"),
        "tags": _listed(record, "tags"),
        "channel": CHANNELS.get(origin, origin),
    }
    others = {
        "priority": None if record.get("priority") == "none" else record.get("priority"),
        "team_assignee_id": record.get("team_assignee_id") or None,
        "conversation_rating": of_all.get("rating") if is_fins else None,
    }
    return make_labels(given, others.items(), "1-5")


def _listed(record: Fields, name: str) -> object:
    """Returns the list under `name`. Intercom wraps it in an object of that name, which export tools may drop."""
    return inside(record, name).get(name) if isinstance(record.get(name), dict) else record.get(name)


def _part(part: Fields, part_id: str, at: datetime | None) -> Part:
    part_type, author = string(part.get("part_type")), inside(part, "author")
    action = inside(part, "event_details", "action")
    if part_type == "custom_action_finished" and (tool := label(action.get("name"))):
        outcome = label(action.get("result")) or None
        result, error = (None, outcome) if outcome == "failed" else (outcome, None)
        return Part(kind="call", id=part_id, at=at, tool=tool, result=result, error=error)
    text, images = from_html(fields.body(part.get("body")))[:2]
    files = [label(each.get("name")) or fields.file_name(each.get("url")) for each in objects(part.get("attachments"))]
    attachments, name = [each or "file" for each in files] + images, label(author.get("name"))
    redacted = part.get("redacted") is True
    if not text and not attachments:
        what = "Redacted message" if redacted else fields.plain_words(part_type or "event")
        text = ": ".join(filter(None, [what, label(action.get("name"))]))
        return Part(kind="activity", id=part_id, at=at, text=text, author_name=name, redacted=redacted)
    return Part(
        kind="note" if any(word in part_type for word in INTERNAL) else _speaker(author),
        id=part_id,
        at=at,
        text=fields.within_length(text),
        attachments=attachments,
        author=fields.author_key("intercom", label(author.get("type")), label(author.get("id"))),
        author_name=name,
        redacted=redacted,
    )


def _speaker(author: Fields) -> Speaker:
    if author.get("type") in CUSTOMERS:
        return "customer"
    # A "bot" may be a plain workflow, and an "admin" may be an AI agent that answers through the API.
    return "agent" if author.get("from_ai_agent") is True or author.get("is_ai_answer") is True else "unknown"


def _customer(record: Fields, authors: list[Fields]) -> Customer:
    people = [inside(record, "user"), *objects(_listed(record, "contacts"))]
    people += [author for author in authors if author.get("type") in CUSTOMERS]
    known = dict(inside(record, "custom_attributes"))
    for person in reversed(people):
        known |= inside(person, "custom_attributes")
        known |= {name: label(person[name]) for name in ("email", "phone") if person.get(name)}
    names = fields.distinct(label(person.get("name")) for person in people)
    return Customer(names=names, attributes=fields.attributes(known))
