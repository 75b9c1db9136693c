"""The product's languages, and gettext and locale formats for modules that must not import Django."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from datetime import date
from decimal import Decimal
from typing import Any, Protocol

DEFAULT_LANGUAGE = "en"
# Each name is in its own language, so that anyone can find theirs.
LANGUAGES = {"en": "English", "pt-br": "Português (Brasil)", "es": "Español"}
NAMES_FOR_MODELS = {"en": "English", "pt-br": "Brazilian Portuguese", "es": "Spanish"}


# EvalsiteApp.ready() replaces these with Django's. Without Django, text stays in English.
translate: Callable[[str], str] = str
format_number: Callable[[Decimal], str] = "{:,f}".format
format_day: Callable[[date], str] = str
format_month: Callable[[date], str] = "{:%Y-%m}".format


class TranslatedText(Protocol):
    """What any gettext or gettext_lazy returns."""

    def __mod__(self, values: Any, /) -> object: ...


@dataclass(frozen=True)
class LazyText:
    """Text that is translated when it is shown. Unlike Django's lazy text, it stays lazy after `%`."""

    english: str
    values: Mapping[str, object] = field(default_factory=dict, hash=False)

    def __mod__(self, values: Mapping[str, object]) -> "LazyText":
        return LazyText(self.english, values)

    def __str__(self) -> str:
        return translate(self.english) % self.values if self.values else translate(self.english)


def gettext(english: str) -> str:
    return translate(english)


gettext_lazy = LazyText
