"""Checks that a model's quote is really in a text."""

import re
from collections.abc import Iterable

from evalsite.core.text import one_line

# Fewer characters than this are found in almost any text, and so show nothing.
SHORTEST, LONGEST = 8, 400


def exact_quote(quote: str, texts: Iterable[str]) -> str:
    """The quote if one text has it word for word, or else an empty string. Only the white space may differ."""
    wanted = one_line(quote)
    if len(wanted) < SHORTEST:
        return ""
    # "5 days" is not a quote of "15 days". Scripts without spaces have no such edges.
    edge = "[0-9A-Za-zÀ-ɏ]"
    pattern = re.compile(rf"(?!(?<={edge}){edge}){re.escape(wanted)}(?!(?<={edge}){edge})")
    return one_line(wanted, LONGEST) if any(pattern.search(one_line(text)) for text in texts) else ""
