"""Helpers that clean text for storing, comparing and printing."""

import re
import unicodedata
from functools import lru_cache

# PostgreSQL refuses NUL, and UTF-8 cannot hold a lone surrogate.
UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
ACCENT = re.compile("[\u0300-\u036f]")
# Soft hyphens, zero-width characters, direction marks, variation selectors, fillers and tags.
INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u180b-\u180f\u200b-\u200f\u202a-\u202e\u2060-\u206f\u3164"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff9-\ufffb\U000e0000-\U000e0fff]"
)


def storable(text: str) -> str:
    # Encoding finds a lone surrogate many times faster than the pattern does.
    try:
        text.encode()
    except UnicodeEncodeError:
        return UNSTORABLE.sub("\ufffd", text)
    return text.replace("\0", "\ufffd") if "\0" in text else text


def one_line(text: str, limit: int | None = None) -> str:
    line = " ".join(text.split())
    return line if limit is None or len(line) <= limit else line[: limit - 1].rstrip() + "…"


def printable(text: str) -> str:
    """Make one line without control characters, so that untrusted text cannot drive a terminal or a CI log."""
    return "".join(letter if letter.isprintable() else "\ufffd" for letter in one_line(text))


def name_key(name: str) -> str:
    """A key that is equal for names that differ only in letter case, spacing or Unicode form."""
    return one_line(unicodedata.normalize("NFKC", name).casefold())


def without_accents(text: str) -> str:
    return text if text.isascii() else ACCENT.sub("", unicodedata.normalize("NFKD", text))


def without_invisibles(text: str) -> str:
    return INVISIBLE.sub("", text)


def words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+", name_key(text))


@lru_cache(maxsize=4096)
def _label_key(text: str) -> str:
    pieces = re.findall(r"[^\W_]+", without_accents(text).casefold())
    return "".join(piece for piece in pieces if piece not in ("de", "da", "do", "del", "la", "of", "the", "e", "y"))


def label_key(text: str) -> str:
    """A key that is equal for `conversationId`, `Conversation ID` and `conversation_id`."""
    return _label_key(text[:100].replace("-mail", "mail"))
