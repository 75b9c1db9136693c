"""What a customer reads of a reply once its Markdown and HTML are rendered."""

import re
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote

from selectolax.lexbor import LexborHTMLParser

from evalsite.core.text import without_invisibles

if TYPE_CHECKING:
    from markdown_it import MarkdownIt

# Stands between headings, list items and table cells, which no phrase runs across.
DIVIDER = "|"
DIVIDED = "li dt dd td th tr caption button option summary hr h1 h2 h3 h4 h5 h6"
ON_OWN_LINE = "p div br blockquote pre ul ol dl table section article header footer details"
UNSEEN = "script style template title"
INLINE = (
    "a abbr b big body center cite code del em figcaption figure font head html i img ins kbd label link mark meta "
    "q s samp small span strike strong sub sup tbody tfoot thead time tt u var wbr"
)
ELEMENTS = "|".join(f"{DIVIDED} {ON_OWN_LINE} {UNSEEN} {INLINE}".split())
# A placeholder such as <order number> is text that the customer reads.
UNKNOWN_TAG = re.compile(rf"<(?!!|/?(?:{ELEMENTS})[\s/>])", re.IGNORECASE)
HIDING_STYLE = re.compile(r"display\s*:\s*none|visibility\s*:\s*hidden", re.IGNORECASE)
MAY_BE_MARKUP = re.compile(r"[<&*_`~\[\\#>]")
BACKTICK_AS_APOSTROPHE = re.compile(r"(?<=[A-Za-z])`(?=(?:s|t|ll|re|ve|d|m)\b)")
BULLET = re.compile(r"^[ \t]*[-*+•◦▪][ \t]", re.MULTILINE)
ITEM_NUMBER = re.compile(r"^[ \t]*([0-9]{1,2})[.)][ \t]", re.MULTILINE)
# Deeply nested markup takes quadratic time, so a very long reply is rendered in pieces.
PIECE = re.compile(r".{1,50000}(?:\s|\Z)|.{50000}", re.DOTALL)
# Chat apps show bold where CommonMark does not, as in **R$**50.
ASTERISKS = re.compile(r"\*{2,}|(?<![0-9])\*|\*(?![0-9])")


@cache
def _markdown() -> "MarkdownIt":
    from markdown_it import MarkdownIt

    class Markdown(MarkdownIt):
        def validateLink(self, url: str) -> bool:
            """Accepts only URLs as link targets, so that a line such as "[Order]: 1234" is still rendered."""
            return bool(re.search(r"[:/#]|\.[A-Za-z]", url))

    # Without `html_block`, Markdown inside HTML is rendered too. Without `list`, the line "14. Open it" keeps its 14.
    return Markdown().enable("strikethrough").disable(["code", "html_block", "list"])


@dataclass(frozen=True)
class Displayed:
    text: str
    # Where its links lead.
    links: list[str]


def displayed(reply: str, *, with_list_marks: bool = False) -> Displayed:
    """Render a reply to text. List bullets and numbers become dividers, unless `with_list_marks` keeps them."""
    text = BACKTICK_AS_APOSTROPHE.sub("'", without_invisibles(reply))
    if not with_list_marks:
        text = BULLET.sub(f"{DIVIDER} ", text)
        if {"1", "2"} <= set(ITEM_NUMBER.findall(text)):
            text = ITEM_NUMBER.sub(f"{DIVIDER} ", text)
    if not MAY_BE_MARKUP.search(text):
        return Displayed(text, [])
    pieces = [_rendered(piece) for piece in PIECE.findall(text)]
    return Displayed("".join(piece.text for piece in pieces), [link for piece in pieces for link in piece.links])


def _rendered(text: str) -> Displayed:
    found: dict[str, Any] = {}
    html = UNKNOWN_TAG.sub("&lt;", _markdown().render(text, found))
    for name in UNSEEN.split():
        # A tag that is only mentioned, and never closed, must not hide the rest of the reply.
        if f"</{name}" not in html.lower():
            html = re.sub(f"<(?={name})", "&lt;", html, flags=re.IGNORECASE)
    page = LexborHTMLParser(html)
    page.strip_tags(UNSEEN.split(), recursive=True)
    # Innermost first, since removing an element removes its children.
    for node in reversed(page.css("[hidden], [style]")):
        if "hidden" in node.attributes or HIDING_STYLE.search(node.attributes.get("style") or ""):
            node.remove()
    for names, separator in ((DIVIDED, DIVIDER), (f"{ON_OWN_LINE} sup", "\n")):
        for node in page.css(", ".join(names.split())):
            node.insert_before(separator)
            node.insert_after(separator)
    links = [unquote(node.attributes.get("href") or "") for node in page.css("a[href]")]
    # Markdown takes a line such as "[Link]: https://…" for a definition, and renders nothing for it.
    links += [unquote(definition["href"]) for definition in found.get("references", {}).values()]
    text = page.body.text() if page.body else ""
    # Buttons are written side by side, as [Yes] [No].
    return Displayed(ASTERISKS.sub("", without_invisibles(text)).replace("] [", f"]{DIVIDER}["), links)
