"""What differs between readers' regions: the decimal mark, and the names of time zones."""

from functools import cache
from zoneinfo import available_timezones

from django.http import HttpRequest
from django.utils.translation import get_language, to_locale
from django.utils.translation.trans_real import parse_accept_lang_header

from evalsite.core.text import without_accents


def decimal_mark(request: HttpRequest) -> str:
    """The mark of the page's language, in the browser's country: Mexico has a point, and Spain a comma."""
    from babel import localedata, numbers

    language = get_language()
    accepted = (tag for tag, _weight in parse_accept_lang_header(request.headers.get("Accept-Language", "")))
    regional = (to_locale(tag) for tag in accepted if tag.startswith(f"{language[:2]}-"))
    return numbers.get_decimal_symbol(next(filter(localedata.exists, regional), to_locale(language)))


def time_zones() -> list[tuple[str, str]]:
    return _time_zone_choices(to_locale(get_language() or "en"))


@cache
def _time_zone_choices(language: str) -> list[tuple[str, str]]:
    """Every zone as "Country: city", in this language. An old name for a zone also shows itself."""
    from babel import Locale, core, dates

    locale = Locale.parse(language)
    aliases, countries = core.get_global("zone_aliases"), core.get_global("zone_territories")
    labels: dict[str, str] = {}
    places = (name for name in available_timezones() if "/" in name and not name.startswith("Etc/"))
    for name in sorted(places, key=lambda name: (name in aliases, name)):
        country = locale.territories.get(countries.get(aliases.get(name, name), ""))
        label = f"{country}: {dates.get_timezone_location(name, locale, return_city=True)}" if country else name
        labels[f"{label} ({name})" if label in labels else label] = name
    return [("UTC", "UTC"), *((labels[label], label) for label in sorted(labels, key=without_accents))]
