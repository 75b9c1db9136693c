"""Reads a conversation's rating, tags, channel, language, agent version and other fields from named values."""

import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

from evalsite.core.json_values import decoded
from evalsite.core.text import label_key, one_line, storable
from evalsite.inbox.importers.fields import Fields, distinct, first, string
from evalsite.inbox.importers.omissions import Omission
from evalsite.inbox.importers.ratings import SCALE_IN_HEADING, Scale, UnknownRating, read_rating, scale_in_heading
from evalsite.inbox.importers.visibility import HINT, may_name_a_note
from evalsite.inbox.importers.vocabulary import HEADINGS, LANGUAGES, PERSONAL_KEYS
from evalsite.inbox.labels import NO_LABELS, Labels, Rating
from evalsite.inbox.recorded import NOTE_KEY, RecordedConversation

LABEL_COLUMNS = ("rating", "rating_comment", "tags", "channel", "language", "agent_version")
KNOWN_NAMES = {word: column for column in LABEL_COLUMNS for word in HEADINGS[column]}
LANGUAGE_TAG = re.compile("([a-z]{2,3})((?:[-_][a-z0-9]{2,8}){0,2})", re.IGNORECASE)
# Whose a detail is, in a key such as that of "Requester email" or "CPF do cliente".
OWNER = re.compile("^(customer|client|contact|requester|user|visitor)|(cliente|contato|contacto|solicitante|usuario)$")
# What reports write in an empty cell.
PLACEHOLDERS = {"-", "–", "—", "n/a", "#n/a", "null", "none", "nan"}
# How a Chatwoot survey's answer is written among the messages.
SURVEY_ANSWER = re.compile(r"([1-5]/5)(?:\n(.*))?", re.DOTALL)


@lru_cache(maxsize=4096)
def label_name_key(name: str) -> str:
    """The key of a heading without any scale, so that it is equal for "CSAT" and "CSAT (1-5)"."""
    return label_key(SCALE_IN_HEADING.sub("", HINT.sub("", name[:100])))


def label_column(name: str) -> str | None:
    """Which of LABEL_COLUMNS a key or heading usually stands for."""
    return KNOWN_NAMES.get(label_name_key(name))


@lru_cache(maxsize=4096)
def may_be_field(name: str) -> bool:
    """False for names, addresses and internal notes, which are nothing to group by."""
    key = label_key(name)
    is_personal = key in PERSONAL_KEYS or OWNER.sub("", key) in PERSONAL_KEYS
    return bool(name.strip()) and not is_personal and not NOTE_KEY.search(key) and not may_name_a_note(name)


def field_text(value: Any) -> str:
    """A scalar, or a list of scalars, as one line. Anything else gives an empty text."""
    if isinstance(value, list):
        is_nested = any(isinstance(item, dict | list) for item in value)
        return "" if is_nested else ", ".join(filter(None, map(field_text, value)))
    if isinstance(value, bool):
        return str(value).lower()
    return one_line(storable(value) if isinstance(value, str) else string(value))


def rating_text(value: Any) -> str:
    return field_text(first(value, "score", "rating", "value") if isinstance(value, dict) else value)


def tags_in(value: Any) -> list[str] | None:
    """Tags from a list of texts or of objects with a name, or from a text with commas, semicolons or bars."""
    if isinstance(value := decoded(value), list):
        return distinct(field_text(first(it, "name", "title") if isinstance(it, dict) else it) for it in value)
    pieces = re.split("[,;|\n]", string(value).strip("[]"))
    return distinct(one_line(piece).strip("'\"") for piece in pieces if not _is_placeholder(piece)) or None


def _is_placeholder(value: Any) -> bool:
    return isinstance(value, str) and value.strip().lower() in PLACEHOLDERS


def language_code(text: str) -> str:
    """The same for `pt_br` and `pt-BR`, and for "Português" and `pt`."""
    if code := LANGUAGES.get(label_key(text)):
        return code
    if not (found := LANGUAGE_TAG.fullmatch(text)):
        return text
    others = (part.title() if len(part) == 4 else part.upper() for part in re.split("[-_]", found[2]) if part)
    return "-".join([found[1].lower(), *others])


def make_labels(
    given: Fields, others: Iterable[tuple[str, Any]] = (), scale: Scale | None = None, rating_name: str = "rating"
) -> tuple[Labels, list[Omission]]:
    """`given` has values by the names in LABEL_COLUMNS, and `others` the other fields. Also returns what is lost."""
    fields = {field_text(name): text for name, value in others if (text := field_text(value))}
    if not given and not fields:
        return NO_LABELS, []
    given = {name: it for name, it in given.items() if not _is_placeholder(it)}
    omissions, rating, value = [], None, given.get("rating")
    comment = string(given.get("rating_comment") or (isinstance(value, dict) and first(value, "comment", "remark")))
    try:
        rating = read_rating(rating_text(value), scale, comment)
    except UnknownRating:
        omissions.append(Omission("values", rating_name))
    if rating and rating.value is None:
        omissions.append(Omission("scale", rating_name))
    if comment and not rating:
        fields["rating_comment"] = one_line(comment)
    labels, lost = Labels(
        rating=rating,
        tags=tags_in(given.get("tags")),
        channel=field_text(given.get("channel")).casefold().replace("e-mail", "email"),
        language=language_code(field_text(given.get("language"))),
        agent_version=field_text(given.get("agent_version")),
        fields=fields,
    ).within_limits()
    return labels, omissions + [Omission("fields", name) for name in lost]


def label_names(values: Fields) -> dict[str, str]:
    """The key of `values` that holds each of LABEL_COLUMNS."""
    found: dict[str, str] = {}
    for name, value in values.items():
        if (column := label_column(name)) and (value == [] or _holds(column, value)):
            found.setdefault(column, name)
    return found


def _holds(column: str, value: Any) -> bool:
    return bool(rating_text(value) if column == "rating" else tags_in(value) if column == "tags" else field_text(value))


def all_labels(recorded: RecordedConversation) -> Labels:
    """A conversation's labels, on top of those that its customer's attributes and its survey's answer give."""
    implied = NO_LABELS
    if attributes := recorded.customer.attributes:
        names = label_names(attributes)
        given = {column: attributes[name] for column, name in names.items()}
        others = [item for item in attributes.items() if item[0] not in names.values() and may_be_field(item[0])]
        implied = make_labels(given, others, scale_in_heading(names.get("rating", "")))[0]
    if recorded.source == "chatwoot" and (rating := _survey_answer(recorded)):
        implied = implied.updated(Labels(rating=rating))
    if implied is NO_LABELS:
        return recorded.labels.within_limits()[0]
    # The source's own fields come first, so that no attribute takes their place within the limit.
    return recorded.labels.updated(implied).updated(recorded.labels).within_limits()[0]


def _survey_answer(recorded: RecordedConversation) -> Rating | None:
    for part in reversed(recorded.parts):
        if part.kind == "activity" and (found := SURVEY_ANSWER.fullmatch(part.text)):
            return read_rating(found[1], "1-5", found[2] or "")
    return None


def without_ratings(attributes: Fields) -> Fields:
    """The attributes less the customer's rating, which would sway a judge."""
    return {name: value for name, value in attributes.items() if label_column(name) not in ("rating", "rating_comment")}
