"""Parses a JSON record that holds a list of chat messages, or a question and its answer."""

from collections.abc import Iterable
from typing import Any

from evalsite.core.errors import UserError
from evalsite.core.json_values import decoded
from evalsite.core.text import label_key
from evalsite.inbox.importers import fields
from evalsite.inbox.importers.fields import Fields, first, inside, label, string
from evalsite.inbox.importers.formats.chat_log import messages
from evalsite.inbox.importers.formats.chat_log.content_blocks import CallBlock, ResultBlock, TextBlock
from evalsite.inbox.importers.formats.chat_log.record_labels import is_labels_only, see_rating, take_labels
from evalsite.inbox.importers.json_records import JsonRecord
from evalsite.inbox.importers.omissions import Omission, TrackedObject
from evalsite.inbox.importers.ratings import ScaleFinder
from evalsite.inbox.importers.roles import HUMAN, MOST_ROLE_WORDS, FileMeanings, meanings, usual_role
from evalsite.inbox.importers.types import ImportAnswers, ParsedConversation
from evalsite.inbox.importers.visibility import Visibilities
from evalsite.inbox.importers.vocabulary import ENDINGS, HEADINGS, STATES
from evalsite.inbox.recorded import Customer, Part, RecordedConversation

NAMES = ("name", "first_name", "last_name", "full_name", "customer_name", "nome", "nombre")
INSTRUCTIONS = ("system", "developer")


def recognises(record: Fields) -> bool:
    return bool(messages.message_keys(record)) or is_labels_only(record)


def find_meanings(records: Iterable[Fields], answers: ImportAnswers) -> FileMeanings:
    """Works out what the file's role words and note marks mean. A late record may explain an earlier one."""
    words: dict[str, None] = {}
    beside_human: set[str] = set()
    visibilities, scales = Visibilities(answers), ScaleFinder(answers.rating_scale)
    for record in records:
        see_rating(record, scales)
        try:
            listed = _messages(record)
        except UserError:
            # `parse` reports this record as skipped.
            continue
        own: dict[str, None] = {}
        tools: set[str] = set()
        for _name, message in listed:
            role = messages.role_of(message)
            calls = fields.objects(message.get("tool_calls"))
            tools.update(label((inside(call, "function") or call).get("name")) for call in calls)
            is_a_tool = label_key(role) in (*messages.RESULT_ROLES, *messages.CALL_ROLES) or role in tools
            # Instructions that come before anyone has written are never a reply.
            if role and not is_a_tool and (own or label_key(role) not in INSTRUCTIONS):
                own[role] = None
            for mark in messages.visibility_marks(message):
                visibilities.see(*mark)
        if len(words) < MOST_ROLE_WORDS:
            words |= own
            beside_human.update(own if any(label_key(word) in HUMAN for word in own) else ())
    roles = meanings([word for word in words if label_key(word) != "developer"], answers, beside_human)
    return FileMeanings(roles, visibilities, scales)


def parse(item: JsonRecord, file_meanings: FileMeanings) -> ParsedConversation:
    record = item.record
    if not messages.message_keys(record):
        return _labels_only(item, file_meanings)
    keys, transcript = TrackedObject(record), _Transcript(file_meanings)
    for name, message in _messages(record):
        keys.take(name)
        transcript.add(message, keys.child(message, name))
    if not transcript.parts:
        raise UserError(fields.NO_MESSAGES)
    metadata, customer, attributes = (_object(keys, name) for name in ("metadata", "customer", "attributes"))
    known = {**metadata, **customer, **inside(customer, "attributes"), **attributes}
    known = {name: value for name, value in known.items() if name not in ("attributes", "ending", "outcome")}
    names = [label(known.get(name)) for name in NAMES]
    state, ending = keys.take("state", "status"), keys.take("ending", "outcome") or first(metadata, "ending", "outcome")
    parts, started = transcript.parts, fields.timestamp(keys.take(*messages.TIMES))
    if started and not any(part.at for part in parts):
        parts = [part.model_copy(update={"at": started}) for part in parts]
    recorded = RecordedConversation(
        source="openai",
        parts=parts,
        subject=label(keys.take("subject", "title")),
        customer=Customer(names=fields.distinct(names), attributes=fields.attributes(known)),
        state=STATES.get(label_key(string(state))),
        ending=ENDINGS.get(label_key(string(ending))),
        updated_at=fields.timestamp(keys.take("updated_at", "updatedAt")),
    )
    for name, given, read in (("state", state, recorded.state), ("ending", ending, recorded.ending)):
        transcript.omissions += [Omission("values", name)] if given is not None and not read else []
    # Hash before applying the file's own role meanings, so that correcting a role keeps the same id.
    conversation_id = fields.identifier(keys.take(*messages.IDS)) or recorded.fingerprint()[:32]
    if changes := transcript.changes:
        parts = [part.model_copy(update=changes[at]) if at in changes else part for at, part in enumerate(parts)]
        recorded = recorded.model_copy(update={"parts": parts})
    labels, lost = take_labels(record, keys, file_meanings.rating_scale)
    recorded = recorded.model_copy(update={"labels": labels})
    omissions = list(dict.fromkeys([*transcript.omissions, *lost, *keys.omissions(), *item.context.omissions]))
    return ParsedConversation(conversation_id, item.where, recorded, omissions, messages.is_one_turn(record))


def _labels_only(item: JsonRecord, file_meanings: FileMeanings) -> ParsedConversation:
    keys = TrackedObject(item.record)
    # Beside a conversation's id, a bare "id" is the rating's own.
    conversation_id = fields.conversation_id(keys.take(*messages.IDS[2:], *messages.IDS))
    keys.discard("id")
    labels, lost = take_labels(item.record, keys, file_meanings.rating_scale)
    recorded = RecordedConversation(source="openai", labels=labels)
    return ParsedConversation(conversation_id, item.where, recorded, [*lost, *keys.omissions()], is_labels_only=True)


def _object(keys: TrackedObject, name: str) -> Fields:
    return inside(keys.take(name)) if inside(keys.unread, name) else {}


def _messages(record: Fields) -> list[tuple[str, Fields]]:
    """Returns (the key that holds it, message) for each message."""
    found: list[tuple[str, Fields]] = []
    for name in messages.message_keys(record):
        if isinstance(value := record[name], str) and name != "messages":
            value = [{"role": "user" if label_key(name) in HEADINGS["question"] else "assistant", "content": value}]
        found += [(name, message) for message in fields.messages(value)]
    return found


class _Transcript:
    """Turns messages into parts, and gives each call its result."""

    def __init__(self, file_meanings: FileMeanings) -> None:
        self.file_meanings = file_meanings
        # These use each role word's usual meaning. `changes` holds, by index, where this file differs.
        self.parts: list[Part] = []
        self.changes: dict[int, Fields] = {}
        self.omissions: list[Omission] = []
        # The id and index of each call that has no result yet.
        self.waiting: list[tuple[str, int]] = []

    def add(self, written: Fields, keys: TrackedObject) -> None:
        role = messages.role_of(written)
        is_activity = (self.file_meanings.roles.get(role) or "activity") == "activity"
        if label_key(role) in INSTRUCTIONS and (not self.parts or is_activity):
            self.omissions.append(Omission("content", "instructions"))
            keys.unread.clear()
            return
        tools = [self.parts[place].tool for _id, place in self.waiting] if usual_role(role) == "unknown" else []
        message = messages.read_message(written, role, keys, self.omissions, tools)
        is_note = self.file_meanings.visibilities.is_note(messages.visibility_marks(written))
        if message.starts_a_round:
            self.waiting = []
        texts: list[TextBlock] = []
        for event in message.events:
            if isinstance(event, TextBlock):
                texts.append(event)
                continue
            self._add_text(message, texts, is_note)
            texts = []
            if isinstance(event, CallBlock):
                self._add_call(message, event)
            else:
                self._add_result(message, event)
        self._add_text(message, texts, is_note)

    def _add_text(self, message: messages.LoggedMessage, texts: list[TextBlock], is_note: bool) -> None:
        text = fields.within_length("\n".join(each.text for each in texts if each.text))
        attachments = [each.attachment for each in texts if each.attachment]
        if not text and not attachments:
            return
        usual = usual_role(message.role)
        kind = "note" if is_note else self.file_meanings.roles.get(message.role) or usual
        if kind != usual:
            self.changes[len(self.parts)] = _speaker(kind, message)
        self._append(Part(at=message.at, text=text, attachments=attachments, **_speaker(usual, message)))

    def _add_call(self, message: messages.LoggedMessage, call: CallBlock) -> None:
        if call.outcome is None:
            self.waiting.append((call.id, len(self.parts)))
        arguments = _arguments(call.arguments)
        self._append(Part(kind="call", at=message.at, tool=call.name, arguments=arguments, **call.outcome or {}))

    def _add_result(self, message: messages.LoggedMessage, result: ResultBlock) -> None:
        """Attaches a result to the first waiting call with its id, or else with its name, or else to the first."""
        if not self.waiting:
            self._add_call(message, CallBlock("", result.name or "tool", None))
        by_id = [each for each in self.waiting if each[0] == result.id]
        by_name = [each for each in by_id or self.waiting if self.parts[each[1]].tool == result.name]
        self.waiting.remove(chosen := (by_name or by_id or self.waiting)[0])
        self.parts[chosen[1]] = self.parts[chosen[1]].model_copy(update=result.outcome)

    def _append(self, part: Part) -> None:
        self.parts.append(part)
        fields.within_count(self.parts)


def _speaker(kind: str, message: messages.LoggedMessage) -> Fields:
    if kind != "unknown":
        return {"kind": kind, "author": "", "author_name": message.name}
    author = fields.author_key("openai", message.role.casefold())
    return {"kind": kind, "author": author, "author_name": message.name or message.role}


def _arguments(value: Any) -> Fields:
    if isinstance(value, str):
        value = decoded(fields.within_length(string(value)))
    # A model sometimes writes arguments that are not an object, or not JSON.
    arguments: Fields = fields.storable_value(value if isinstance(value, dict) else {"input": value} if value else {})
    return arguments
