"""Finds what pasting from a chat or a web page leaves in a YAML or JSON file: code fences, tabs and no-break spaces."""

import re
from collections.abc import Iterator

from evalsite.core.translation import gettext as _

FENCED = re.compile(r"(\s*)(`{3,}|~{3,})[\w ]*(\r?\n.*\n)\2\s*", re.DOTALL)
FENCE = re.compile(r"^(?:```|~~~).*", re.MULTILINE)
TAB = re.compile(r"^[ -]*\t[ \t]*", re.MULTILINE)
NO_BREAK_SPACES = "\xa0\u2007\u202f"
# In the indentation, or after punctuation that YAML wants a space after.
NO_BREAK_SPACE = re.compile(rf"(?:^|(?<=[-:,{{\[])) *[{NO_BREAK_SPACES}][ {NO_BREAK_SPACES}]*", re.MULTILINE)


def without_fence(text: str) -> str:
    """The content of a file that is one Markdown code block. Its lines keep their numbers."""
    found = FENCED.fullmatch(text)
    return found[1] + found[3] if found else text


def possible_causes(text: str, near: int) -> Iterator[tuple[int, str, str]]:
    """For each kind of leftover: its closest line to `near`, what to tell the user, and the text without it."""
    causes = {
        FENCE: _("This is a Markdown code fence. Keep only what is between the fences."),
        TAB: _("This line is indented with a tab. YAML is indented with spaces."),
        NO_BREAK_SPACE: _("This line has a no-break space (U+00A0 or similar). Replace each with an ordinary space."),
    }
    for pattern, cause in causes.items():
        if pattern.search(text):
            lines = (number for number, line in enumerate(text.split("\n"), 1) if pattern.search(line))
            mended = pattern.sub(lambda it: "" if it.re is FENCE else re.sub(r"\s", " ", it[0].expandtabs(2)), text)
            yield min(lines, key=lambda number: abs(number - near)), cause, mended
