"""Conversations in OpenAI's chat format."""

from typing import Any

from inbox.importers import fields
from inbox.importers.fields import Fields, first, inside, label, string
from inbox.importers.vocabulary import ACTIVITY, ENDINGS, SPEAKERS, STATES, key
from inbox.recorded import Customer, Part, Recorded
from records.phrases import Refusal
from records.phrases import phrase as _
from records.values import as_text, decoded

IDS = ("id", "_id", "conversation_id", "conversationId", "thread_id", "session_id", "chat_id", "uuid")
TIMES = ("created_at", "timestamp", "time", "createdAt", "created", "sent_at")
NAMES = ("name", "first_name", "last_name", "full_name", "customer_name", "nome", "nombre")
NEVER_SHOWN = ("reasoning", "thinking", "redacted_thinking")


def recognises(record: Fields) -> bool:
    return "messages" in record


def is_message(value: Any) -> bool:
    """One that names its conversation is a row of some table, and must not be joined to its neighbours."""
    return isinstance(value, dict) and "role" in value and "content" in value and not first(value, *IDS[2:])


def conversation(record: Fields) -> tuple[str, Recorded]:
    parts = _parts(fields.messages(record["messages"]))
    if not parts:
        raise Refusal(fields.NO_MESSAGES)
    metadata, customer = inside(record, "metadata"), inside(record, "customer")
    described = {**metadata, **record}
    known = {**metadata, **customer, **inside(customer, "attributes"), **inside(record, "attributes")}
    known = {name: value for name, value in known.items() if name not in ("attributes", "ending", "outcome")}
    names = [label(known.get(name)) for name in NAMES]
    recorded = Recorded(
        source="openai",
        parts=parts,
        subject=label(first(record, "subject", "title")),
        customer=Customer(names=fields.distinct(names), attributes=fields.attributes(known)),
        state=STATES.get(key(string(first(record, "state", "status")))),
        ending=ENDINGS.get(key(string(first(described, "ending", "outcome")))),
        updated_at=fields.moment(first(record, "updated_at", "updatedAt")),
    )
    started = fields.moment(first(record, *TIMES))
    if started and not any(part.at for part in parts):
        recorded = recorded.model_copy(update={"parts": [part.model_copy(update={"at": started}) for part in parts]})
    return fields.identifier(first(record, *IDS)) or recorded.fingerprint()[:32], recorded


def _parts(messages: list[Fields]) -> list[Part]:
    parts: list[Part] = []
    # The id and place of each call in the latest round that has no result yet.
    waiting: list[tuple[str, int]] = []
    for message in messages:
        if not (role := label(message.get("role"))):
            raise Refusal(_("A message has no role."))
        if (word := key(role)) in ("system", "developer"):
            continue
        text, attachments = _content(
            first(message, "content", "refusal", "text"), is_result=word in ("tool", "function")
        )
        at = fields.moment(first(message, *TIMES))
        if word in ("tool", "function"):
            if not waiting:
                parts.append(Part(kind="call", at=at, tool=label(message.get("name")) or "tool"))
                waiting = [("", len(parts) - 1)]
            ids, call_id = [each for each, _place in waiting], string(message.get("tool_call_id"))
            _id, place = waiting.pop(ids.index(call_id) if call_id in ids else 0)
            parts[place] = parts[place].model_copy(update=_outcome(message, text))
            continue
        if text or attachments:
            kind = SPEAKERS.get(word, "unknown")
            is_unknown = kind == "unknown" and word not in ACTIVITY
            parts.append(
                Part(
                    kind="activity" if word in ACTIVITY else kind,
                    at=at,
                    text=text,
                    attachments=attachments,
                    arguments={},
                    author=fields.author_key("openai", role.casefold()) if is_unknown else "",
                    author_name=label(message.get("name")) or (role if is_unknown else ""),
                )
            )
        if "tool_calls" in message or "function_call" in message:
            calls = fields.messages(message.get("tool_calls")) or fields.objects([message.get("function_call")])
            waiting = [(string(call.get("id")), len(parts) + place) for place, call in enumerate(calls)] or waiting
            for call in calls:
                function = inside(call, "function") or inside(call, "custom") or call
                arguments = _arguments(first(function, "arguments", "args", "input"))
                parts.append(Part(kind="call", at=at, tool=label(function.get("name")) or "tool", arguments=arguments))
        fields.within_count(parts)
    return fields.within_count(parts)


def _content(content: Any, is_result: bool) -> tuple[str, list[str]]:
    if not isinstance(content, dict | list):
        return fields.within_length(fields.body(content)), []
    pieces = content if isinstance(content, list) else [content]
    if is_result and not all(inside(piece).get("type") == "text" for piece in pieces or [None]):
        return fields.within_length(as_text(fields.storable_value(content))), []
    texts, attachments = [], []
    for piece in pieces:
        if not isinstance(piece, dict):
            texts.append(fields.body(piece))
        elif (kind := label(piece.get("type"))) in NEVER_SHOWN:
            continue
        elif "text" in piece or "refusal" in piece:
            text = first(piece, "text", "refusal")
            texts.append(fields.body(text.get("value") if isinstance(text, dict) else text))
        else:
            name = label(inside(piece, "file").get("filename") or piece.get("filename"))
            name = name or fields.file_name(inside(piece, "image_url").get("url") or piece.get("image_url"))
            attachments.append(name or kind.removeprefix("input_").removesuffix("_url") or "file")
    return fields.within_length("\n".join(filter(None, texts))), attachments


def _arguments(value: Any) -> Fields:
    if isinstance(value, str):
        value = decoded(fields.within_length(string(value)))
    # A model sometimes writes arguments that are not an object, or not JSON.
    arguments: Fields = fields.storable_value(value if isinstance(value, dict) else {"input": value} if value else {})
    return arguments


def _outcome(message: Fields, text: str) -> Fields:
    if message.get("is_error") is True or message.get("status") == "error":
        return {"error": text}
    return {"result": decoded(text)}
