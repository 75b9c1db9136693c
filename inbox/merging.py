"""Adding a payload to what is known of a conversation. An older or shorter version takes nothing away."""

from inbox.recorded import MAX_PARTS, Customer, Part, Recorded
from records.phrases import Refusal
from records.phrases import phrase as _
from records.text import words

# A Zendesk ticket repeats its first comment under this id.
DESCRIPTION = "description"
# Intercom may date a conversation's first message after the replies to it.
OPENING = "opening"


def merged(old: Recorded, new: Recorded) -> Recorded:
    if old == new:
        return old
    if old.source == new.source and all(part.id for part in (*old.parts, *new.parts)):
        return _added_up(old, new)
    if old.parts and new.parts and _opening(old) != _opening(new):
        raise Refusal(_("The inbox has another conversation with this id: it opens with a different message."))
    if len(new.parts) < len(old.parts):
        return old
    # A recorded ending holds only for as long as nothing more is said.
    kept = old if len(new.parts) == len(old.parts) else new
    state = {"state": new.state or kept.state, "ending": new.ending or kept.ending}
    return new.model_copy(update=state | {"customer": _customer(old.customer, new.customer)})


def _added_up(old: Recorded, new: Recorded) -> Recorded:
    times = (old.updated_at, new.updated_at)
    earlier, later = (new, old) if times[0] and times[1] and times[1] < times[0] else (old, new)
    is_revised = all(times) and later is new and times[0] != times[1]
    parts = {part.id: part for part in old.parts}
    for part in new.parts:
        # Lists give less of a part than the conversation's own payload does.
        known = parts.get(part.id)
        if known is None or _size(part) > _size(known) or (is_revised and part.text != known.text):
            parts[part.id] = part
    if DESCRIPTION in parts and any(_repeats(parts[DESCRIPTION], part) for part in parts.values()):
        del parts[DESCRIPTION]
    if len(parts) > MAX_PARTS:
        raise Refusal(_("With what the inbox holds of it, it has over %(limit)s messages.", limit=MAX_PARTS))
    in_order = list(parts.values())
    if all(part.at for part in in_order):
        in_order.sort(key=lambda part: (part.id != OPENING, part.at))
    return Recorded(
        source=new.source,
        parts=in_order,
        subject=old.subject or new.subject,
        customer=_customer(earlier.customer, later.customer),
        state=later.state or earlier.state,
        ending=later.ending or earlier.ending,
        updated_at=later.updated_at or earlier.updated_at,
    )


def _customer(earlier: Customer, later: Customer) -> Customer:
    return Customer(
        authors=list(dict.fromkeys(earlier.authors + later.authors)),
        names=list(dict.fromkeys(earlier.names + later.names)),
        attributes=earlier.attributes | later.attributes,
    )


def _opening(recorded: Recorded) -> list[str]:
    """The customer's first words, since an agent may greet everyone alike."""
    return words(next((part for part in recorded.parts if part.kind == "customer"), recorded.parts[0]).text)


def _repeats(description: Part, part: Part) -> bool:
    return part is not description and words(part.text) == words(description.text)


def _size(part: Part) -> int:
    return len(part.model_dump_json(exclude_defaults=True))
