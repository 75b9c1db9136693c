"""Joins the turns of a conversation's traces. Each message is there once, although every turn repeats the history."""

import math
import re
from collections.abc import Iterable
from dataclasses import dataclass

from evalsite.inbox.importers.formats.otlp.turns import TraceReading, Turn
from evalsite.inbox.importers.omissions import Omission
from evalsite.inbox.importers.ratings import scale_in_heading
from evalsite.inbox.importers.read_labels import label_names, make_labels, may_be_field, tags_in
from evalsite.inbox.labels import Labels
from evalsite.inbox.recorded import Customer, Part, RecordedConversation

# How frameworks introduce the summary that they put in place of older messages.
SUMMARY = re.compile(
    r"\W*(here is a |this is a )?(summary of|summari[sz]e) (the |our )?(\w+ )?(conversation|chat)"
    r"|\W*(conversation summary|resumo da conversa|resumen de la conversaci)",
    re.IGNORECASE,
)
# How Pydantic AI refuses a draft.
FEEDBACK = re.compile("Validation feedback:|Your previous response failed the application")


@dataclass(frozen=True)
class Joined:
    recorded: RecordedConversation
    # Whether every call that the agent made is there.
    has_events: bool
    # The traces that are left out since they name another user than the first turn that names one.
    of_other_users: list[str]
    omissions: list[Omission]

    @property
    def has_messages(self) -> bool:
        return any(part.kind in ("customer", "agent") for part in self.recorded.parts)


def join_traces(readings: Iterable[tuple[str, TraceReading]]) -> Joined:
    """Takes each trace's id and reading, in any order."""
    by_id = dict(sorted(readings, key=lambda pair: pair[0]))
    user_id = _first_user(by_id.values())
    others = [trace_id for trace_id, it in by_id.items() if it.turns and it.user_id not in ("", user_id)]
    traces = [reading for reading in by_id.values() if reading.user_id in ("", user_id)]
    turns = sorted((turn for trace in traces for turn in trace.turns), key=lambda turn: turn.started_at)
    parts: list[Part] = []
    has_events, previous = all(turn.has_events for turn in turns), None
    feedback = {text for turn in turns for text in turn.feedback}
    for turn in turns:
        if _is_retry(turn, previous):
            parts += turn.parts[1:]
        else:
            untraced = _untraced(_without_feedback(turn.history, feedback), parts)
            has_events &= not any(part.kind == "agent" for part in untraced)
            parts += untraced + turn.parts
        previous = turn
    customer = Customer(attributes={"user_id": user_id} if user_id else {})
    labels, omissions = _labels(traces)
    recorded = RecordedConversation(source="otlp", parts=parts, customer=customer, labels=labels)
    return Joined(recorded, has_events, others, omissions)


def _labels(traces: list[TraceReading]) -> tuple[Labels, list[Omission]]:
    """Where traces differ, such as across a deployment, the latest counts. Tags add up."""
    in_order = sorted(traces, key=lambda trace: trace.turns[0].started_at.timestamp() if trace.turns else math.inf)
    values = {name: value for trace in in_order for name, value in trace.metadata.items()}
    names = label_names(values)
    given: dict[str, object] = {column: values[name] for column, name in names.items()}
    if "tags" in names:
        given["tags"] = [tag for trace in in_order for tag in tags_in(trace.metadata.get(names["tags"])) or ()]
    others = (item for item in values.items() if item[0] not in names.values() and may_be_field(item[0]))
    rating_name = names.get("rating", "")
    return make_labels(given, others, scale_in_heading(rating_name), rating_name)


def _first_user(traces: Iterable[TraceReading]) -> str:
    named = [trace for trace in traces if trace.user_id]
    starts = [(trace.turns[0].started_at, trace.user_id) for trace in named if trace.turns]
    return min(starts)[1] if starts else next((trace.user_id for trace in named), "")


def _is_retry(turn: Turn, previous: Turn | None) -> bool:
    """Whether it answers the same message as the turn before it, which ended without a reply."""
    if previous is None or turn.history != previous.history or any(part.kind == "agent" for part in previous.parts):
        return False
    return _questions(turn.parts) == _questions(previous.parts) != []


def _questions(parts: list[Part]) -> list[str]:
    return [part.text for part in parts if part.kind == "customer"]


def _without_feedback(history: list[Part], feedback: set[str]) -> list[Part]:
    """Leaves out what the agent told its own model, and the draft that it was about."""
    kept: list[Part] = []
    for part in history:
        if part.kind != "customer" or not (part.text in feedback or FEEDBACK.match(part.text)):
            kept.append(part)
        elif kept and kept[-1].kind == "agent":
            kept.pop()
    return kept


def _untraced(history: list[Part], known: list[Part]) -> list[Part]:
    """The messages at the end of a turn's history that no earlier trace has shown.

    A history that does not reach back to a known message adds none, since a summary would look the same.
    """
    if not any(part.kind in ("customer", "agent") for part in known):
        return _without_summary(history)
    places = [place for place, part in enumerate(history) if part.kind == "customer"]
    given, asked = _questions(history), _questions(known)
    overlaps = [(_common_end(given[:count], asked), count) for count in range(1, len(given) + 1)]
    # Of two that are as long, one that reaches the start of the history contradicts nothing.
    length, count = max(overlaps, key=lambda it: (it[0], it[0] == it[1], it[1]), default=(0, 0))
    if not length:
        return []
    # The last known turn may have lost the span with its reply.
    is_unanswered = next(it.kind for it in reversed(known) if it.kind not in ("call", "retrieval")) == "customer"
    start = places[count - 1] + 1 if is_unanswered else [*places, len(history)][count]
    return _without_summary(history[start:])


def _common_end(one: list[str], other: list[str]) -> int:
    pairs = zip(reversed(one), reversed(other), strict=False)
    return next((count for count, (a, b) in enumerate(pairs) if a != b), min(len(one), len(other)))


def _without_summary(history: list[Part]) -> list[Part]:
    """Leaves out a summary, and the answer to a request for one."""
    last = max((place for place, part in enumerate(history) if SUMMARY.match(part.text)), default=None)
    if last is None:
        return history
    is_request = history[last].text.lower().lstrip().startswith("summari")
    return history[last + 1 + is_request :]
