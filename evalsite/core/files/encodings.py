"""Detects the encoding of an uploaded text file."""

import re

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import stored

ENCODINGS = ["utf_8", "utf_16", "cp1252"]
UTF_8_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}|[\xf0-\xf4][\x80-\xbf]{3}")
# In Windows-1252, an accented letter before these marks can be valid UTF-8 by chance, as in “você…”.
CLOSING_MARKS = "…’”»\u00a0–—®™".encode("cp1252")


def detect_encoding(data: bytes) -> str | None:
    """The codec that decodes all of `data`, or None if it is not text. Raises a UserError for mixed encodings."""
    import charset_normalizer

    # A tiny sample makes valid UTF-8 always win. With a full one, text with a new emoji is taken for cp1252.
    best = charset_normalizer.from_bytes(
        data, steps=1, chunk_size=1, threshold=99, cp_isolation=ENCODINGS, preemptive_behaviour=False
    ).best()
    if best is not None and best.encoding != "cp1252":
        return "utf_8_sig" if best.encoding == "utf_8" else best.encoding
    _refuse_damaged_utf_8(data)
    return None if best is None else best.encoding


def _refuse_damaged_utf_8(data: bytes) -> None:
    """One stray byte must not turn every "ã" of a UTF-8 file into "Ã£"."""
    if b"\x00" in data or not any(found[0][1:].strip(CLOSING_MARKS) for found in UTF_8_CHARACTER.finditer(data)):
        return
    try:
        data.decode()
    except UnicodeDecodeError as error:
        line = max(data.count(line_end, 0, error.start) for line_end in (b"\n", b"\r")) + 1
        reason = stored(
            "file.mixed_encodings",
            "The file mixes UTF-8 with another encoding, first on line %(line)s. "
            "Retype the accents and symbols there, or export the whole file again as UTF-8.",
            line=line,
        )
        raise UserError(reason) from None
