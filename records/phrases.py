"""Sentences that are stored now and translated when someone reads them."""

from collections.abc import Callable

from pydantic import BaseModel, ConfigDict

# Django's gettext takes this place at start-up, so that modules without Django can word things too.
translate: Callable[[str], str] = str


class Phrase(BaseModel):
    model_config = ConfigDict(frozen=True)

    template: str
    values: dict[str, "str | int | Phrase"] = {}

    # A model is iterable, and Django would take such a label for a group of choices.
    __iter__ = None  # type: ignore[assignment]

    def __str__(self) -> str:
        return translate(self.template) % self.values


def phrase(template: str, /, **values: "str | int | Phrase") -> Phrase:
    """Import this as `_`, the name under which the message extractor finds it."""
    return Phrase(template=template, values=values)


def verbatim(text: str) -> Phrase:
    """A user's or a model's own words, where a phrase is expected."""
    return Phrase(template="%(text)s", values={"text": text})


class PhrasedError(Exception):
    def __init__(self, reason: Phrase) -> None:
        super().__init__(reason)
        self.reason = reason


class Refusal(PhrasedError, ValueError):
    """The request cannot be carried out, for a reason that its author can act on."""
