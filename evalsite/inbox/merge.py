"""Merges a new import of a conversation into the stored one. An older or shorter import removes nothing.

Messages are matched by their ids or, where they have none, aligned by their text and time.
"""

from collections import defaultdict, deque
from collections.abc import Iterable
from datetime import datetime, timedelta
from typing import NamedTuple

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import stored
from evalsite.core.text import name_key, words
from evalsite.inbox import revisions
from evalsite.inbox.importers.fields import in_time_order
from evalsite.inbox.importers.formats.zendesk.messaging import without_repeated_chats
from evalsite.inbox.importers.quoted_mail import without_quoted_history
from evalsite.inbox.recorded import MAX_PARTS, Part, RecordedConversation
from evalsite.inbox.revisions import DESCRIPTION, OPENING, REDACTION, age_of, hidden_length, is_redaction

# After a longer gap, a repeated id is more likely another file that also numbers its conversations from 1.
MAX_GAP = timedelta(days=7)
SPOKEN = ("customer", "agent", "teammate", "unknown")

# The same part in two copies of a conversation. None where a copy lacks it.
_Pair = tuple[Part | None, Part | None]


class _Line(NamedTuple):
    part: Part
    # Without the role, which a user may have mapped differently.
    wording: str
    is_redacted: bool
    # False for notes and activities, which a file may omit, and for calls if either file has none.
    is_required: bool


def _align(old: RecordedConversation, new: RecordedConversation) -> list[_Pair] | None:
    """Returns (old part, new part) pairs in order, or None if they are different conversations."""
    have_calls = all(any(part.kind == "call" for part in each.parts) for each in (old, new))
    required = (*SPOKEN, "call") if have_calls else SPOKEN
    olds, news = ([_line(part, required) for part in each.parts] for each in (old, new))
    if (pairs := _align_as_subsequence(olds, news)) is not None:
        return pairs
    if (pairs := _align_as_subsequence(news, olds)) is not None:
        return [(old_part, new_part) for new_part, old_part in pairs]
    are_timed = old.source == new.source and _is_timed(old) and _is_timed(new)
    return _align_by_time(old, new, olds, news) if are_timed else None


def _line(part: Part, required: Iterable[str]) -> _Line:
    wording = f"{part.tool}:{' '.join(words(part.text)) or part.text}"
    return _Line(part, wording, bool(REDACTION.search(part.text)), part.kind in required)


def _same(one: _Line, other: _Line) -> bool:
    if one.wording == other.wording:
        return True
    if not (one.is_redacted or other.is_redacted) or "call" in (one.part.kind, other.part.kind):
        return False
    return is_redaction(one.part.text, of=other.part.text) or is_redaction(other.part.text, of=one.part.text)


def _align_as_subsequence(short: list[_Line], long: list[_Line]) -> list[_Pair] | None:
    """Succeeds if `long` has every required line of `short`, in order, from the same first customer message."""
    pairs: list[_Pair] = []
    start, optional = 0, list[_Line]()
    for line in short:
        if not line.is_required:
            optional.append(line)
            continue
        place = next((place for place in range(start, len(long)) if _same(line, long[place])), None)
        if place is None:
            return None
        between = _interleaved(optional, long[start:place])
        if not start and any(not mine and theirs and theirs.kind == "customer" for mine, theirs in between):
            return None
        pairs += [*between, (line.part, long[place].part)]
        start, optional = place + 1, []
    return pairs + _interleaved(optional, long[start:])


def _interleaved(optional: list[_Line], lines: list[_Line]) -> list[_Pair]:
    pairs: list[_Pair] = []
    start = 0
    for extra in optional:
        place = next((place for place in range(start, len(lines)) if _same(extra, lines[place])), None)
        if place is None:
            pairs.append((extra.part, None))
        else:
            pairs += [*((None, line.part) for line in lines[start:place]), (extra.part, lines[place].part)]
            start = place + 1
    return pairs + [(None, line.part) for line in lines[start:]]


def _is_timed(recorded: RecordedConversation) -> bool:
    times = {part.at for part in recorded.parts}
    # A chat log may have one time for the whole conversation, and then it holds the whole conversation.
    is_dated_whole = recorded.source == "openai" and len(times) == 1 < len(recorded.parts)
    return bool(times) and None not in times and not is_dated_whole


def _at(line: _Line) -> datetime:
    assert line.part.at
    return line.part.at


def _align_by_time(
    old: RecordedConversation, new: RecordedConversation, olds: list[_Line], news: list[_Line]
) -> list[_Pair] | None:
    """Aligns exports that each cover some days. Within its days, the new one must have every stored message."""
    waiting: defaultdict[datetime, deque[_Line]] = defaultdict(deque)
    for line in news:
        waiting[_at(line)].append(line)
    first, last = min(waiting), max(waiting)
    timed: list[tuple[datetime, _Pair]] = []
    for line in olds:
        match = next((other for other in waiting.get(_at(line), ()) if _same(line, other)), None)
        if match:
            waiting[_at(line)].remove(match)
        elif line.is_required and first <= _at(line) <= last:
            return None
        timed.append((_at(line), (line.part, match.part if match else None)))
    if not any(new_part for _time, (_old_part, new_part) in timed):
        gap = min(abs(_at(line) - end) for line in olds for end in (first, last))
        ended = old if max(map(_at, olds)) < first else new if last < min(map(_at, olds)) else None
        if gap > MAX_GAP or not _may_continue(old, new, ended):
            return None
    timed += [(_at(line), (None, line.part)) for lines in waiting.values() for line in lines]
    return [pair for _time, pair in sorted(timed, key=lambda each: each[0])]


def _may_continue(old: RecordedConversation, new: RecordedConversation, earlier: RecordedConversation | None) -> bool:
    """Whether one export may continue the other: not for another customer, nor for an unknown one after the end."""
    before, after = _identity(old), _identity(new)
    if shared := before.keys() & after.keys():
        return all(before[detail] & after[detail] for detail in shared)
    return not (earlier and (earlier.ending in ("resolved", "abandoned") or earlier.state == "closed"))


def _identity(recorded: RecordedConversation) -> dict[str, set[str]]:
    customer = recorded.customer
    known = {name: {name_key(str(value))} for name, value in customer.attributes.items() if name in ("email", "phone")}
    return known | ({"name": set(map(name_key, customer.names))} if customer.names else {})


TOO_LONG = stored(
    "import.merged_too_long", "With what the inbox holds of it, it has over %(limit)s messages.", limit=MAX_PARTS
)
ID_IN_USE = stored(
    "import.id_taken",
    "The inbox has a different conversation with this id. Give this one another id, "
    "or import again and choose to replace what is there.",
)


def merge(old: RecordedConversation, new: RecordedConversation) -> RecordedConversation:
    if old == new:
        return old
    have_ids = old.source == new.source and all(part.id for part in (*old.parts, *new.parts))
    whole = _merge_by_id(old, new) if have_ids else _merge_by_text(old, new)
    if len(whole.parts) > MAX_PARTS:
        raise UserError(TOO_LONG)
    return whole


def _merge_by_id(old: RecordedConversation, new: RecordedConversation) -> RecordedConversation:
    age = age_of(new, old)
    parts = {part.id: part for part in old.parts}
    for part in new.parts:
        parts[part.id] = revisions.merge_part(parts.get(part.id, part), part, age)
    whole = _merge_details(old, new, prefers_old=age == "older")
    in_order = without_repeated_chats(revisions.without_description(list(parts.values())), whole.replaced_ids)
    if all(part.at for part in in_order):
        in_order.sort(key=lambda part: (part.id != OPENING, part.at))
    last = next((part.id for part in reversed(in_order) if part.kind in SPOKEN), None)
    # If only a ticket's description is stored, its comments cannot be told to be new.
    has_new_message = last is not None and all(part.id not in (last, DESCRIPTION) for part in old.parts)
    in_order = without_quoted_history(revisions.with_notes(in_order, whole.private_ids))
    subject = max(old.subject or new.subject, new.subject, key=hidden_length)
    state = revisions.merge_state(old, new, has_new_message)
    return whole.model_copy(update={"parts": in_order, "subject": subject, "state": state})


def _merge_by_text(old: RecordedConversation, new: RecordedConversation) -> RecordedConversation:
    if (pairs := _align(old, new)) is None:
        raise UserError(ID_IN_USE)
    said = [pair for pair in pairs if any(part and part.kind in SPOKEN for part in pair)]
    old_has_last, new_has_last = map(bool, said[-1]) if said else (True, True)
    is_behind = age_of(new, old) == "older" or not new_has_last
    earlier, later = (new, old) if is_behind else (old, new)
    if is_behind:
        state, ending = old.state, old.ending
    elif not old_has_last:
        # A new message cancels the recorded ending.
        state, ending = new.state, new.ending
    else:
        state, ending = revisions.merge_state(old, new, has_new_message=False), new.ending or old.ending
    parts = [_part(pair, is_behind) for pair in pairs]
    # A note that only one table has can be placed only by its time.
    parts = in_time_order(parts) if later.source == "table" else parts
    subject = max(later.subject or earlier.subject, earlier.subject, key=hidden_length)
    whole = _merge_details(old, new, is_behind)
    return whole.model_copy(update={"parts": parts, "subject": subject, "state": state, "ending": ending})


def _part(pair: _Pair, prefers_old: bool) -> Part:
    chosen, *others = filter(None, pair if prefers_old else reversed(pair))
    for other in others:
        chosen = revisions.with_privacy_of(chosen, other)
        chosen = chosen if chosen.at or not other.at else chosen.model_copy(update={"at": other.at})
    return chosen


def _merge_details(old: RecordedConversation, new: RecordedConversation, prefers_old: bool) -> RecordedConversation:
    """Merges the fields that do not depend on how the parts are matched."""
    earlier, later = (new, old) if prefers_old else (old, new)
    return RecordedConversation(
        source=later.source,
        customer=revisions.merge_customer(old.customer, new.customer, prefers_old),
        labels=revisions.merge_labels(old, new),
        ending=later.ending or earlier.ending,
        updated_at=later.updated_at or earlier.updated_at,
        private_ids=sorted({*old.private_ids, *new.private_ids}),
        replaced_ids=sorted({*old.replaced_ids, *new.replaced_ids}),
    )
