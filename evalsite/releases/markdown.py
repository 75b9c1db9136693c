"""Writes users' and models' text into Markdown, where it must stay text."""

from collections.abc import Sequence

from django.utils.translation import gettext as _

from evalsite.core.text import printable

MOST_LISTED = 20


def code_span(text: str) -> str:
    """Wrap text in a Markdown code span, so that it cannot become markup, a link or a mention."""
    return "`" + (printable(text).replace("`", "'") or " ") + "`"


def limited_list(items: Sequence[str]) -> list[str]:
    """The first items of a list, and one more that counts the rest."""
    rest = len(items) - MOST_LISTED
    return [*items[:MOST_LISTED], "- " + _("And %(count)s more.") % {"count": rest}] if rest > 0 else list(items)
