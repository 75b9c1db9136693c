"""The words of a message, without its HTML and without the earlier e-mails that it quotes."""

import re
from html import unescape

from inbox.importers.fields import TOO_LONG, file_name
from inbox.recorded import MAX_CHARACTERS
from records.phrases import Refusal
from records.text import storable

LONGEST_HTML = 20 * MAX_CHARACTERS
PARAGRAPHS = {"p", "h1", "h2", "h3", "h4", "h5", "h6", "blockquote", "pre", "table", "hr"}
LINES = {"div", "li", "tr", "ul", "ol", "dt", "dd", "section"}
UNSEEN = {"script", "style", "title"}

# The standard library's parser takes quadratic time over tags that never close, and raises on odd declarations.
TAG = re.compile(
    r"""<!--(?:.*?-->|.*)|<[!?][^<>]*+>|<(/?)([a-z][a-z0-9:-]*+)((?:[\s/](?:="[^"<]*+"|='[^'<]*+'|[^<>])*+)?)>""",
    re.I | re.S,
)
ATTRIBUTE = re.compile(r"""(?<![\w-])(href|src)\s*+=\s*+["']?([^"'\s]*+)""", re.I)
LONG_REFERENCE = re.compile(r"&#[0-9]{10,}")
STARTS_AS_HTML = re.compile(r"<(p|div|html|body|span|ul|ol|h[1-6]|table|br|!doctype)[\s/>]", re.I)
QUOTED_BLOCK = re.compile(r"""gmail_quote|yahoo_quoted|divRplyFwdMsg|type=["']?cite""")

WROTE = re.compile(
    r"^(?:On|Em|El) (?=[^\n]{0,60}[0-9])[^\n]{5,200}(?:\n[^\n]{0,200})?(?:wrote|escreveu|escribió) ?: *$", re.M
)
EARLIER_MAIL = re.compile(
    r"^(?:-{2,20} ?(?:Original Message|Mensagem original|Mensaje original) ?-{2,20}|##- [^\n]{0,200} -##"
    r"|(?:_{5,100}\n{1,3})?\*{0,2}(?:From|De):[^\n]{1,300}\n\*{0,2}(?:Sent|Enviad[oa](?: em| el)?):)",
    re.M | re.I,
)


def is_html(text: str) -> bool:
    """For sources that hold plain text as a rule, in which a customer may well write about a tag."""
    return text.endswith(">") and bool(STARTS_AS_HTML.match(text))


class _Page:
    def __init__(self, between_cells: str) -> None:
        self.between_cells, self.is_in_a_row = between_cells, False
        self.pieces: list[str] = []
        self.images: list[str] = []
        self.breaks = 0
        # The last number of each open list, or None for one with bullets.
        self.lists: list[int | None] = []
        self.bullet = self.link = self.unseen = ""
        self.link_start = 0
        self.is_preformatted = False

    def write(self, text: str) -> None:
        if not self.is_preformatted:
            text = re.sub(r"\s+", " ", text)
            if self.breaks or not self.pieces or self.pieces[-1].endswith(" "):
                text = text.lstrip()
        if text and not self.unseen:
            self.pieces.append("\n" * min(self.breaks, 2) + self.bullet + text)
            self.breaks, self.bullet = 0, ""

    def tag(self, name: str, rest: str, is_end: bool) -> None:
        if name in UNSEEN and self.unseen in ("", name):
            self.unseen = "" if is_end or rest.endswith("/") else name
        elif name == "br":
            self.breaks += 1
        elif name in PARAGRAPHS or name in LINES:
            self.breaks = max(self.breaks, 2 if name in PARAGRAPHS and not self.lists else 1)
            self._block(name, is_end)
        elif name in ("td", "th") and not is_end:
            self.write(self.between_cells if self.is_in_a_row else " ")
            self.is_in_a_row = True
        elif name == "img" and not is_end:
            self.images.append(file_name(_address(rest)) or "image")
        elif name == "a":
            if is_end and self.link.startswith("http") and self.link not in "".join(self.pieces[self.link_start :]):
                self.write(f" ({self.link})")
            self.link, self.link_start = _address(rest), len(self.pieces)

    def _block(self, name: str, is_end: bool) -> None:
        if name == "tr":
            self.is_in_a_row = False
        elif name == "pre":
            self.is_preformatted = not is_end
        elif name in ("ul", "ol") and is_end:
            del self.lists[-1:]
        elif name in ("ul", "ol"):
            self.lists.append(0 if name == "ol" else None)
        elif name == "li" and is_end:
            self.bullet = ""
        elif name == "li" and self.lists and (number := self.lists[-1]) is not None:
            self.lists[-1], self.bullet = number + 1, f"{number + 1}. "
        elif name == "li":
            self.bullet = "- "


def from_html(html: str, *, is_article: bool = False) -> tuple[str, list[str]]:
    """The text, and the names of its pictures. An article quotes no earlier mail, and its tables are no mere layout."""
    if len(html) > LONGEST_HTML:
        raise Refusal(TOO_LONG)
    page, position = _Page(" | " if is_article else " "), 0
    for tag in TAG.finditer(html):
        page.write(_unescaped(html[position : tag.start()]))
        position = tag.end()
        name = (tag[2] or "").lower()
        if name in ("div", "blockquote") and page.pieces and not is_article and QUOTED_BLOCK.search(tag[3]):
            break
        if name:
            page.tag(name, tag[3], is_end=bool(tag[1]))
    else:
        # With no tag at all it is plain text, whose line breaks count.
        page.is_preformatted |= position == 0
        page.write(_unescaped(html[position:]))
    return "\n".join(line.rstrip() for line in "".join(page.pieces).split("\n")).strip(), page.images


def without_history(text: str) -> str:
    """An e-mail that is nothing but a quotation is kept whole."""
    kept = text[: found.start()] if (found := EARLIER_MAIL.search(text)) else text
    if found := WROTE.search(kept):
        below = kept[found.end() :].split("\n")
        # Where the quotation is marked, answers may stand between its lines or under it.
        answers = [line for line in below if not line.startswith(">")]
        kept = kept[: found.start()] + ("\n".join(answers).strip() if len(answers) < len(below) else "")
    return kept.strip() or text


def _unescaped(text: str) -> str:
    return storable(unescape(LONG_REFERENCE.sub("\ufffd", text))) if "&" in text else text


def _address(attributes: str) -> str:
    return _unescaped(found[2]) if (found := ATTRIBUTE.search(attributes)) else ""
