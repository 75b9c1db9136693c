"""Messages that are saved as a code with values, and shown in today's wording in the reader's language."""

import json
import re
import warnings
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from functools import cache, reduce
from pathlib import Path

from pydantic import BaseModel, ConfigDict

from evalsite.core import translation

# `make translations` keeps this file: every code there has ever been, with its English wordings, newest first.
WORDINGS_FILE = Path(__file__).parents[1] / "locale" / "stored_messages.json"
PLACEHOLDER = re.compile(r"%\((\w+)\)")
# These templates are only a placeholder, so they need no code.
TEXT, NUMBER, DAY, MONTH = "%(text)s", "%(number)s", "%(day)s", "%(month)s"


@cache
def known_wordings() -> dict[str, list[str]]:
    sections = json.loads(WORDINGS_FILE.read_text("utf-8"))
    wordings: dict[str, list[str]] = sections["in_use"] | sections["retired"]
    return wordings


@cache
def _codes_by_wording() -> dict[str, str]:
    return {wording: code for code, wordings in reversed(known_wordings().items()) for wording in wordings}


class StoredMessage(BaseModel):
    model_config = ConfigDict(frozen=True)

    # Empty in rows that are older than codes. Their code is then looked up by `template`.
    code: str = ""
    # The English wording at the time of saving.
    template: str
    values: dict[str, "str | int | StoredMessage"] = {}

    # A model is iterable, and Django would take such a label for a group of choices.
    __iter__ = None  # type: ignore[assignment]

    def __str__(self) -> str:
        if self.template == NUMBER:
            return translation.format_number(Decimal(NUMBER % self.values))
        if self.template == DAY:
            return translation.format_day(date.fromisoformat(DAY % self.values))
        if self.template == MONTH:
            return translation.format_month(date.fromisoformat(MONTH % self.values))
        wordings = self._usable_wordings()
        # Until a new wording is translated, the translation of the one before it is shown.
        translations = (text for wording in wordings if (text := translation.gettext(wording)) != wording)
        return next(translations, wordings[0]) % self.values

    def __eq__(self, other: object) -> bool:
        """Ignores the wording, so that rewording a message does not report the same problem again."""
        return isinstance(other, StoredMessage) and (self._key(), self.values) == (other._key(), other.values)

    def _key(self) -> str:
        return self.code or _codes_by_wording().get(self.template, self.template)

    def _usable_wordings(self) -> list[str]:
        """The code's wordings for which this message has all the values, newest first."""
        wordings = known_wordings().get(self._key(), [])
        if self.template not in wordings:
            # It was written after the last `make translations`, so it is the newest.
            wordings = [self.template, *wordings]
        return [it for it in wordings if it == self.template or self.values.keys() >= set(PLACEHOLDER.findall(it))]


DisplayText = translation.TranslatedText | StoredMessage


def stored(code: str, english: str, /, **values: str | int | StoredMessage) -> StoredMessage:
    """Make a message that can be saved. Give both texts as literals, and never change a code."""
    return StoredMessage(code=code, template=english, values=values)


def require_stored(text: DisplayText) -> StoredMessage:
    """For code that saves the reason of a UserError. Every error that can reach it must be made with `stored`."""
    if isinstance(text, StoredMessage):
        return text
    # Tests fail on this warning. A worker must still save the reason, even if only in one language.
    warnings.warn("This message is saved, so it must be made with stored().", RuntimeWarning, stacklevel=2)
    return verbatim(str(text))


def with_detail(advice: StoredMessage, detail: StoredMessage) -> StoredMessage:
    return stored("join.advice", "%(advice)s %(detail)s", advice=advice, detail=detail)


def listed(messages: Iterable[StoredMessage]) -> StoredMessage:
    """The messages with commas between them."""
    first, *others = [*messages] or [verbatim("")]
    return reduce(lambda start, last: stored("join.list", "%(start)s, %(last)s", start=start, last=last), others, first)


def verbatim(text: str) -> StoredMessage:
    """A user's or a model's own words, which are never translated."""
    return StoredMessage(template=TEXT, values={"text": text})


def numeral(number: float | str) -> StoredMessage:
    """A number that is shown with the reader's decimal mark and thousands separator."""
    return StoredMessage(template=NUMBER, values={"number": f"{Decimal(str(number)).normalize():f}"})


def calendar_day(day: date) -> StoredMessage:
    """A date that is shown in the reader's format."""
    return StoredMessage(template=DAY, values={"day": day.isoformat()})


def calendar_month(day: date) -> StoredMessage:
    """The day's month and year, shown in the reader's format."""
    return StoredMessage(template=MONTH, values={"month": day.isoformat()})
