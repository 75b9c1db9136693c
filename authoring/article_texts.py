"""The title and text of one article, from a page of a help centre."""

import re
from contextlib import suppress

from inbox.importers.bodies import TAG, from_html
from records.documents import parse
from records.phrases import Refusal

FRONT_MATTER = re.compile(r"---[ \t]*\n(?=[\w-]+:)(.{0,5000}?)\n---[ \t]*(?:\n|\Z)", re.S)
HEADING = re.compile(r"#[ \t]+(?P<marked>[^\n]+)|(?P<underlined>[^\n]+)\n={3,}[ \t]*(?:\n|\Z)")
MARKED_UP = re.compile(r"</(?:p|div|li|td|h[1-6]|span|strong|em|a|b|i)>|<(?:p|br) ?/?>", re.I)
# They are the same on every page, so they would match every search.
FURNITURE = ("nav", "footer")


def from_markdown(text: str) -> tuple[str, str]:
    """The title is empty where the text gives none."""
    title = ""
    if matter := FRONT_MATTER.match(text):
        with suppress(Refusal):
            if isinstance(fields := parse(matter[1]), dict):
                title, text = str(fields.get("title") or ""), text[matter.end() :].lstrip()
    if heading := HEADING.match(text):
        words = (heading["marked"] or heading["underlined"]).strip().removesuffix(" #")
        if title in ("", words):
            return words, text[heading.end() :]
    return title, text


def from_page(html: str) -> tuple[str, str]:
    """The text is that of the narrowest part that holds the heading, without the site's menus."""
    parts = [part for name in ("article", "main") if (part := _inside(html, name))]
    content = next((part for part in parts if _inside(part, "h1")), _inside(html, "main") or html)
    content = _without_furniture(content)
    headings = (from_html(_inside(content, "h1", first=True))[0], from_html(_inside(html, "title", first=True))[0])
    title, text = next(filter(None, headings), ""), from_html(content, is_article=True)[0]
    return title, text.removeprefix(f"{title}\n")


def from_cell(text: str) -> str:
    return from_html(text, is_article=True)[0] if MARKED_UP.search(text) else text


def _inside(html: str, name: str, *, first: bool = False) -> str:
    """From where the first such element opens to where the last closes, or else the first."""
    tags = [tag for tag in TAG.finditer(html) if (tag[2] or "").lower() == name]
    start = next((tag.end() for tag in tags if not tag[1]), len(html))
    ends = [tag.start() for tag in tags if tag[1] and tag.start() >= start]
    return html[start : ends[0 if first else -1]] if ends else ""


def _without_furniture(html: str) -> str:
    kept, position, opened = [], 0, list[int]()
    for tag in (tag for tag in TAG.finditer(html) if (tag[2] or "").lower() in FURNITURE):
        if not tag[1]:
            opened.append(tag.start())
        elif opened:
            start = opened.pop()
            if not opened:
                kept.append(html[position:start])
                position = tag.end()
    return "".join([*kept, html[position:]])
