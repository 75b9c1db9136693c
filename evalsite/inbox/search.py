"""Searches conversations. A search matches the starts of words, whatever their case or accents."""

import re

from django.db.models import Q, Value
from django.db.models.functions import StrIndex
from django.db.models.lookups import GreaterThan

from evalsite.core.json_values import as_text
from evalsite.core.text import without_accents
from evalsite.inbox.recorded import RecordedConversation

MOST_WORDS = 12
# Spaces are left to `split`, which is much quicker.
BETWEEN_WORDS = re.compile(r"[^\w ]+|_")


def search_words(source_id: str, recorded: RecordedConversation) -> str:
    customer = recorded.customer
    texts = [source_id, recorded.subject, *customer.names, *map(as_text, customer.attributes.values())]
    for part in recorded.parts:
        texts += [part.text, part.author, part.tool, *part.attachments, *map(as_text, part.arguments.values())]
    return " " + " ".join(_distinct_words(" ".join(texts)))


def mentioning(query: str) -> Q:
    """Matches conversations that have every word of the query. This is several times quicker than LIKE."""
    wanted = _distinct_words(query)[:MOST_WORDS]
    return Q(*(GreaterThan(StrIndex("search_words", Value(f" {word}")), 0) for word in wanted))


def _distinct_words(text: str) -> list[str]:
    return list(dict.fromkeys(BETWEEN_WORDS.sub(" ", without_accents(text).casefold()).split()))
