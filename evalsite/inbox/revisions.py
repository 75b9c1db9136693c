"""Rules for merging two copies of a message or a state. Private or redacted text stays so, whichever comes first."""

import re
from collections.abc import Collection, Iterable
from datetime import timedelta
from typing import Literal

from evalsite.core.text import name_key, words
from evalsite.inbox.labels import Labels
from evalsite.inbox.recorded import Customer, Part, RecordedConversation, State

# The age of a new payload compared with the stored conversation.
Age = Literal["older", "newer", "unknown"]

# A Zendesk ticket repeats its first comment under this id, with a time that may differ by a moment.
DESCRIPTION, MOMENT = "description", timedelta(seconds=2)
# A line of a Zendesk chat transcript has its comment's id, then this and its number.
LINE_MARK = "#line-"
# Intercom may date a conversation's first message after the replies to it.
OPENING = "opening"
REDACTION = re.compile(
    r"(?:(?:[▇█]+|\*{4,}|\[(?:redacted|removed|removido|redigido|oculto|eliminado|censurado)\]) ?)+", re.IGNORECASE
)


def age_of(new: RecordedConversation, old: RecordedConversation) -> Age:
    if not old.updated_at or not new.updated_at or old.updated_at == new.updated_at:
        return "unknown"
    return "newer" if new.updated_at > old.updated_at else "older"


def merge_part(known: Part, part: Part, age: Age) -> Part:
    """Merges two copies of the part with one id."""
    if part == known:
        return known
    if part.text == known.text:
        # A helpdesk's list endpoints return fewer of a part's details than the conversation's own payload.
        fuller = part if _size(part) > _size(known) else known
        chosen = fuller.model_copy(update={"attachments": known.attachments}) if age == "older" else fuller
    elif age == "unknown":
        chosen = part if known.kind == "activity" or part.text.startswith(known.text.rstrip(".… ")) else known
    else:
        chosen = part if age == "newer" else known
    return with_privacy_of(with_privacy_of(chosen, known), part)


def with_privacy_of(chosen: Part, other: Part) -> Part:
    """Returns `chosen`, unless `other` is more redacted. If either is a note, so is the result."""
    if (other.redacted, hidden_length(other.text)) > (chosen.redacted, hidden_length(chosen.text)):
        chosen, other = other, chosen
    return _as_note(chosen) if other.kind == "note" else chosen


def comment_id(part_id: str) -> str:
    """The id of the comment that a transcript's line came from. Any other id is returned as it is."""
    return part_id.partition(LINE_MARK)[0]


def with_notes(parts: Iterable[Part], private_ids: Collection[str]) -> list[Part]:
    private = set(private_ids)
    return [_as_note(part) if comment_id(part.id) in private else part for part in parts]


def without_description(parts: list[Part]) -> list[Part]:
    """Drops a Zendesk ticket's description if the comment that it repeats is present."""
    description = next((part for part in parts if part.id == DESCRIPTION), None)
    comment = description and next((part for part in parts if _repeats(description, part)), None)
    if not description or not comment:
        return parts
    kept = with_privacy_of(comment, comment.model_copy(update={"text": description.text}))
    kept = _as_note(kept) if description.kind == "note" else kept
    return [kept if part is comment else part for part in parts if part is not description]


def hidden_length(text: str) -> int:
    return sum(map(len, REDACTION.findall(text)))


def is_redaction(text: str, of: str) -> bool:
    """Whether `text` is `of` with some stretches blacked out."""
    first, *others = map(name_key, REDACTION.split(text))
    whole = name_key(of)
    if not others or not whole.startswith(first):
        return False
    place = len(first)
    for piece in others[:-1]:
        if (place := whole.find(piece, place)) < 0:
            return False
        place += len(piece)
    return whole[place:].endswith(others[-1])


def merge_state(old: RecordedConversation, new: RecordedConversation, has_new_message: bool) -> State | None:
    """Merges open or closed. Only a newer payload, or one with a new message, reopens a conversation."""
    age = age_of(new, old)
    if age == "older" or (age == "unknown" and old.state == "closed" and not has_new_message):
        return old.state or new.state
    return new.state or old.state


def merge_customer(known: Customer, given: Customer, prefers_known: bool = False) -> Customer:
    # Both are valid already, and validating a large customer again for each payload would be slow.
    return Customer.model_construct(
        authors=list(dict.fromkeys(known.authors + given.authors)),
        names=list(dict.fromkeys(known.names + given.names)),
        attributes=known.attributes | given.attributes | (known.attributes if prefers_known else {}),
    )


def merge_labels(old: RecordedConversation, new: RecordedConversation) -> Labels:
    """Merges ratings, tags and fields. The new payload's count, unless it is known to be older."""
    age = age_of(new, old)
    earlier, later = (new, old) if age == "older" else (old, new)
    return earlier.labels.updated(later.labels, removes_tags=age != "unknown")


def _repeats(description: Part, part: Part) -> bool:
    if part is description or part.kind == "activity":
        return False
    if words(part.text) == words(description.text):
        return True
    # Either may have been redacted since.
    is_then = not (part.at and description.at) or abs(part.at - description.at) <= MOMENT
    return is_then and (is_redaction(part.text, of=description.text) or is_redaction(description.text, of=part.text))


def _as_note(part: Part) -> Part:
    return part if part.kind == "note" else part.model_copy(update={"kind": "note"})


def _size(part: Part) -> int:
    return len(part.model_dump_json(exclude_defaults=True))
