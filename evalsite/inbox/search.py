"""Searches conversations. A search matches the starts of words, whatever their case or accents.

A phone number matches however it is written, and text in a script without spaces matches anywhere.
"""

import re
from functools import lru_cache

from django.db.models import Q, Value
from django.db.models.functions import StrIndex
from django.db.models.lookups import GreaterThan

from evalsite.core.json_values import as_text
from evalsite.core.text import without_accents
from evalsite.inbox.labels import Labels
from evalsite.inbox.recorded import RecordedConversation

WORD = re.compile(r"[^\W_]+")
# Thai, Lao, Burmese, Khmer, Japanese and Chinese.
UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff]+)"
)
PHONE_DIGITS = 7
PHONE = re.compile(rf"\d(?:[ ().\u00a0\u202f\u2010-\u2015-]{{0,3}}\d){{{PHONE_DIGITS - 1},30}}")
# The most digits that a country's and an area's code put before a number.
LONGEST_PREFIX = 6
# Mobile numbers of Mexico, Argentina and Brazil are written with a digit or without it: (before it, it, digits after).
OPTIONAL_DIGITS = (("52", "1", 10), ("54", "9", 10), (r"55\d\d", "9", 8))


def search_words(source_id: str, recorded: RecordedConversation, labels: Labels) -> str:
    """The text that searches look in: each distinct word and phone number, between spaces."""
    customer = recorded.customer
    texts = [source_id, recorded.subject, *customer.names, *map(as_text, customer.attributes.values())]
    texts += [*(labels.tags or ()), *labels.fields.values(), labels.rating.comment if labels.rating else ""]
    for part in recorded.parts:
        texts += (part.text, part.author, part.author_name, part.tool, *part.attachments)
        texts += map(as_text, part.arguments.values()) if part.arguments else ()
    text = "\n".join(texts)
    return f" {' '.join(dict.fromkeys([*_words(text), *map(_digits, PHONE.findall(text))]))} "


def mentioning(query: str) -> Q:
    """Matches conversations that have every word of the query. One with only signs, such as "???", matches none."""
    if query.strip() and not has_words(query):
        return Q(pk__in=[])
    numbers = (_with_words(number) | _with_phone(_digits(number)) for number in PHONE.findall(query))
    return Q(_with_words(PHONE.sub(" ", query)), *numbers)


def has_words(query: str) -> bool:
    return bool(_words(query))


def _with_words(text: str) -> Q:
    return Q(*(_containing(word if UNSPACED.match(word) else f" {word}") for word in dict.fromkeys(_words(text))))


def _with_phone(digits: str) -> Q:
    """Matches a number that has these digits, or that is these digits without their first few."""
    if len(digits) < PHONE_DIGITS:
        return Q(pk__in=[])
    starts = range(1, min(LONGEST_PREFIX, len(digits) - PHONE_DIGITS) + 1)
    forms = [digits, *_other_spellings(digits), *(f" {digits[start:]} " for start in starts)]
    ways = Q(*map(_containing, forms), _connector=Q.OR)
    # The first condition rules out most conversations in one pass.
    return _containing(digits[-PHONE_DIGITS:]) & ways


def _other_spellings(digits: str) -> list[str]:
    return [
        found[1] + ("" if found[2] else optional) + found[3]
        for before, optional, length in OPTIONAL_DIGITS
        if (found := re.fullmatch(rf"({before})({optional})?(\d{{{length}}})", digits))
    ]


def _containing(text: str) -> Q:
    # This is several times quicker than LIKE.
    return Q(GreaterThan(StrIndex("search_words", Value(text)), 0))


def _digits(number: str) -> str:
    # Zeros that are dialled only at home, or only to call abroad, are no part of the number.
    return re.sub(r"\(0\)|\D", "", without_accents(number)).lstrip("0")


def _words(text: str) -> list[str]:
    return " ".join(map(_words_in_piece, text.split())).split()


# Most pieces are words that other conversations have too.
@lru_cache(maxsize=20_000)
def _words_in_piece(piece: str) -> str:
    return " ".join(WORD.findall(UNSPACED.sub(r" \1 ", without_accents(piece).casefold())))
