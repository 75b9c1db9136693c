"""Parses Chatwoot's conversations and messages, from its API and its webhooks."""

import re
from itertools import chain

from evalsite.core.errors import UserError
from evalsite.core.html_text import from_html, is_html
from evalsite.core.stored_messages import stored
from evalsite.inbox.importers import fields
from evalsite.inbox.importers.fields import Fields, first, form_answers, inside, label, objects, string, with_options
from evalsite.inbox.importers.json_records import JsonRecord, RecordContext
from evalsite.inbox.importers.omissions import Omission
from evalsite.inbox.importers.read_labels import make_labels
from evalsite.inbox.importers.roles import FileMeanings
from evalsite.inbox.importers.types import ParsedConversation, RoleMeaning
from evalsite.inbox.labels import Labels
from evalsite.inbox.recorded import Customer, Part, RecordedConversation, State

# The API numbers these, and webhooks name them.
TYPES = {"0": "incoming", "1": "outgoing", "2": "activity", "3": "template"}
BOTS = ("agentbot", "captainassistant")
STATES: dict[str, State] = {"open": "open", "pending": "open", "snoozed": "open", "resolved": "closed"}
MENTION = re.compile(r"\[(@[^\[\]]++)\]\(mention://[^()\s\[]*+\)")


def recognises(record: Fields) -> bool:
    return (
        _is_message(record)
        or ("inbox_id" in record and "meta" in record)
        or any(map(_is_message, objects(record.get("messages"))[:1]))
        or ("event" in record and ("account" in record or "conversation" in record))
    )


def _is_message(record: Fields) -> bool:
    # A chat log's message may have a type too, but it gives its role as a word and does not name its conversation.
    is_from_a_log = isinstance(record.get("sender"), str) and not first(record, "conversation_id", "conversation")
    return "message_type" in record and "role" not in record and not is_from_a_log


def parse(item: JsonRecord, file_meanings: FileMeanings) -> ParsedConversation:
    record, context = item.record, item.context
    about = inside(record, "conversation")
    if _is_message(record):
        listed, named = [record], record.get("conversation_id")
    elif "event" in record and "messages" not in record:
        raise UserError(fields.OTHER_EVENT)
    else:
        about = about or record
        # A list of conversations gives each one's last message, and the last that is not an activity.
        listed, last = fields.messages(record.get("messages")), inside(record, "last_non_activity_message")
        # Add it only if it is missing: at the front, it would sort before others of the same second.
        if last and not (last.get("id") and any(each.get("id") == last["id"] for each in listed)):
            listed = [last, *listed]
        named = next((each["conversation_id"] for each in listed if each.get("conversation_id")), None)
    # Messages name their conversation by the number that the dashboard shows.
    conversation_id = fields.conversation_id(about.get("display_id") or named or about.get("id"))
    parts = {part.id or place: part for place, part in enumerate(chain.from_iterable(map(_parts, listed)))}
    status, updated_at = about.get("status"), fields.timestamp(first(about, "updated_at", "last_activity_at"))
    for message in listed:
        if not about.get("status") and (change := inside(message, "content_attributes", "activity").get("status")):
            status, updated_at = change, fields.timestamp(message.get("created_at"))
    subjects = [inside(about, "additional_attributes").get("mail_subject")]
    subjects += [inside(message, "content_attributes", "email").get("subject") for message in listed]
    labels, omissions = _labels(about)
    recorded = RecordedConversation(
        source="chatwoot",
        parts=fields.in_time_order(fields.within_count(list(parts.values()))),
        subject=label(next(filter(None, subjects), "")),
        customer=_customer(about, listed, context),
        state=STATES.get(string(status)),
        updated_at=updated_at if status else None,
        labels=labels,
    )
    return ParsedConversation(conversation_id, item.where, recorded, omissions)


def _labels(about: Fields) -> tuple[Labels, list[Omission]]:
    """The rating is not among these, since it is a survey's answer among the messages."""
    # The API has it under "meta", and webhooks at the top, as in "Channel::WebWidget".
    channel = string(inside(about, "meta").get("channel") or about.get("channel")).removeprefix("Channel::")
    details = inside(about, "additional_attributes")
    given = {
        "tags": about.get("labels"),
        "channel": re.sub("(?<=[a-z])(?=[A-Z])", "_", channel),
        "language": first(details, "conversation_language", "browser_language"),
    }
    team = inside(about, "meta", "team").get("name")
    return make_labels(
        given, [("priority", about.get("priority")), ("team", team), ("inbox_id", about.get("inbox_id"))]
    )


def _type(message: Fields) -> str:
    written = string(message.get("message_type")).lower()
    if (name := TYPES.get(written, written)) not in TYPES.values():
        reason = stored("import.chatwoot_type", "“%(type)s” is not a type of Chatwoot message.", type=label(written))
        raise UserError(reason)
    return name


def _sender(message: Fields) -> Fields:
    # In older webhooks the sender is always a teammate, and the customer is the contact.
    return (_type(message) == "incoming" and inside(message, "contact")) or inside(message, "sender")


def _parts(message: Fields) -> list[Part]:
    """Returns the message and any answer to its buttons or form, which Chatwoot stores in the same message."""
    part = _part(message)
    attributes = inside(message, "content_attributes")
    if not (answer := _submitted_answer(attributes)):
        return [part]
    # A rating asks for no reply, so it is not a turn of the customer's.
    is_rating = any(inside(each, "csat_survey_response") for each in _submitted(attributes))
    kind: RoleMeaning = "note" if part.kind == "note" else "activity" if is_rating else "customer"
    return [part, Part(kind=kind, id=part.id and f"{part.id}#answer", at=part.at, text=fields.within_length(answer))]


def _submitted(attributes: Fields) -> list[Fields]:
    # A satisfaction survey submits one object, and forms submit a list.
    return objects([submitted := attributes.get("submitted_values")]) + objects(submitted)


def _submitted_answer(attributes: Fields) -> str:
    form_fields = {string(item.get("name")): item for item in objects(attributes.get("items"))}
    answers = [("", string(attributes.get("submitted_email")))]
    for each in _submitted(attributes):
        if survey := inside(each, "csat_survey_response"):
            rating = string(survey.get("rating"))
            answers += [("", rating and f"{rating}/5"), ("", string(survey.get("feedback_message")))]
        elif name := string(each.get("name")):
            field, value = form_fields.get(name, {}), string(each.get("value"))
            labels = {string(option.get("value")): option.get("label") for option in objects(field.get("options"))}
            answers.append((label(field.get("label") or name), string(labels.get(value)) or value))
        else:
            answers.append(("", string(first(each, "title", "value"))))
    return form_answers(answers)


def _part(message: Fields) -> Part:
    message_type, sender = _type(message), _sender(message)
    sender_type = re.sub("[^a-z]", "", label(sender.get("type") or message.get("sender_type")).lower())
    sender_id = label(sender.get("id") or message.get("sender_id"))
    text, images = _text(message)
    text = with_options(text, objects(inside(message, "content_attributes").get("items")))
    attachments = [_attachment_name(each) for each in objects(message.get("attachments"))] + images
    kind: RoleMeaning
    if message_type != "activity" and message.get("private") in (True, "true"):
        kind = "note"
    elif message_type in ("activity", "template") or not (text or attachments):
        kind, text = "activity", text or fields.plain_words(label(message.get("content_type")) or message_type)
    elif message_type == "incoming":
        kind, sender_type = "customer", "contact"
    else:
        # A "user" is on the team, but an AI agent may answer with a user's token.
        kind = "agent" if sender_type in BOTS else "unknown"
    author = fields.author_key("chatwoot", sender_type or ("user" if sender_id else "automation"), sender_id)
    return Part(
        kind=kind,
        id=fields.identifier(message.get("id")),
        at=fields.timestamp(message.get("created_at")),
        text=fields.within_length(text),
        attachments=attachments,
        author="" if kind == "activity" else author,
        author_name=label(first(sender, "name", "available_name")),
        redacted=inside(message, "content_attributes").get("deleted") is True,
    )


def _text(message: Fields) -> tuple[str, list[str]]:
    email = inside(message, "content_attributes", "email")
    text = fields.body(message.get("content")) or fields.body(inside(email, "text_content").get("full"))
    html = text if is_html(text) else "" if text else fields.body(inside(email, "html_content").get("full"))
    return from_html(html)[:2] if html else (MENTION.sub(r"\1", text), [])


def _attachment_name(attachment: Fields) -> str:
    name = fields.file_name(attachment.get("data_url")) or label(first(attachment, "fallback_title", "file_type"))
    return name or "file"


def _customer(about: Fields, listed: list[Fields], context: RecordContext) -> Customer:
    contact = inside(context.side_loads, "meta", "contact")
    people = [inside(about, "meta", "sender"), contact, *objects(contact.get("payload"))]
    people += [_sender(each) if _type(each) == "incoming" else inside(each, "contact") for each in listed]
    known = dict(inside(about, "custom_attributes"))
    for message in listed:
        if submitted := label(inside(message, "content_attributes").get("submitted_email")):
            known["email"] = submitted
    for person in people:
        known |= inside(person, "custom_attributes")
        details = {"email": label(person.get("email")), "phone": label(person.get("phone_number"))}
        known |= {name: detail for name, detail in details.items() if detail}
    names = fields.distinct(label(person.get("name")) for person in people)
    return Customer(names=names, attributes=fields.attributes(known))
