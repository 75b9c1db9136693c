"""Writes a help article from teammates' answers. A paragraph stays only if a checked quote backs it."""

import re
from collections import Counter
from collections.abc import Sequence

from evalsite.assistant import prompts
from evalsite.assistant.contents import ArticleDraft, Citation
from evalsite.assistant.masked_conversations import MaskedConversation
from evalsite.assistant.prompts import items_in, text_in
from evalsite.assistant.quotes import exact_quote
from evalsite.core.errors import UserError
from evalsite.core.frozen_models import MAX_NAME
from evalsite.core.stored_messages import stored
from evalsite.core.text import one_line, words
from evalsite.inbox.masking.details import PIECE, match_key
from evalsite.inbox.masking.stand_ins import STAND_IN_WORDS
from evalsite.llm.chat import ChatRequest, Json, strict_object
from simulations.proposed_records import TEXT, list_of

MOST_PARAGRAPHS, LONGEST_PARAGRAPH = 12, 1200
MOST_CITATIONS_EACH = 3
# A shorter detail, such as a house number, could be any figure.
SHORTEST_DETAIL = 4
# A number in this many conversations is no one customer's. It may be a product's, or an error code.
SHARED_BY = 3
PERSONAL = stored("article.personal", "The text had a customer's or teammate's name, number or address.")


def answer_rows(conversations: Sequence[MaskedConversation], budget: int) -> list[Json]:
    """Each customer's question with the teammate's answer, numbered from 1."""
    each = max(budget // max(len(conversations), 1), 200)
    return [
        {
            "conversation": number,
            "customer": one_line(" ".join(it.said_by("customer")), each // 3),
            "teammate": one_line(it.teammate_answer, each),
        }
        for number, it in enumerate(conversations, 1)
    ]


def article_request(
    conversations: Sequence[MaskedConversation], titles: Sequence[str], request: Json, budget: int
) -> ChatRequest:
    data = {
        "help_centre": [{"title": title} for title in titles],
        "answers": answer_rows(conversations, budget),
        "request": [request],
    }
    source = strict_object({"conversation": {"type": "integer"}, "quote": TEXT})
    fields = {"title": TEXT, "paragraphs": list_of(strict_object({"sources": list_of(source), "text": TEXT}))}
    return prompts.structured(prompts.ARTICLE, data, "Write the article.", fields)


def checked_article(written: Json, conversations: Sequence[MaskedConversation]) -> ArticleDraft:
    """Parses the model's answer. Raises UserError if it has a personal detail, or no paragraph is backed."""
    title, rows = one_line(text_in(written, "title"), MAX_NAME), items_in(written, "paragraphs")
    by_id = {conversation.id: conversation for conversation in conversations}
    paragraphs: list[str] = []
    citations: list[Citation] = []
    for row in rows[:MOST_PARAGRAPHS]:
        text, cited = text_in(row, "text"), _citations(row, conversations, len(paragraphs) + 1)
        backed = _figures_and_links(" ".join(by_id[it.conversation_id].teammate_answer for it in cited))
        if cited and 0 < len(text) <= LONGEST_PARAGRAPH and _figures_and_links(text) <= backed:
            paragraphs.append(text)
            citations += cited[:MOST_CITATIONS_EACH]
    if not (title and paragraphs):
        raise UserError(
            stored(
                "article.unbacked",
                "An article needs a title, and a paragraph whose quotes and figures are in the teammates' answers.",
            )
        )
    body = "\n\n".join(paragraphs)
    if has_private_detail(f"{title}\n{body}", conversations):
        raise UserError(PERSONAL)
    counts = {"answers_read": len(conversations), "left_out": len(rows) - len(paragraphs)}
    return ArticleDraft(title=title, body=body, citations=citations, **counts)


def has_private_detail(text: str, conversations: Sequence[MaskedConversation]) -> bool:
    """Whether the text has a stand-in, or a number that belongs to one of the customers."""
    pieces = PIECE.findall(text)
    runs = {match_key("".join(pieces[start : start + size])) for start in range(len(pieces)) for size in range(1, 9)}
    stand_ins = {stand_in for conversation in conversations for stand_in in conversation.stand_ins}
    numbers = Counter(number for conversation in conversations for number in conversation.numbers)
    private = map(match_key, [*stand_ins, *(number for number, uses in numbers.items() if uses < SHARED_BY)])
    has_name = STAND_IN_WORDS.intersection(words(" ".join(stand_ins)), words(text))
    return bool(has_name) or any(len(key) >= SHORTEST_DETAIL and key in runs for key in private)


def _citations(row: Json, conversations: Sequence[MaskedConversation], paragraph: int) -> list[Citation]:
    numbered, found = dict(enumerate(conversations, 1)), dict[int, Citation]()
    for source in items_in(row, "sources"):
        cited = numbered.get(number) if type(number := source.get("conversation")) is int else None
        if cited and (quote := exact_quote(text_in(source, "quote"), cited.said_by("teammate"))):
            found.setdefault(cited.id, Citation(paragraph=paragraph, conversation_id=cited.id, quote=quote))
    return list(found.values())


def _figures_and_links(text: str) -> set[str]:
    """The text's web and e-mail addresses, and its numbers apart from those that number a list's items."""
    pieces = (re.sub(r"^(https?://)?(www\.)?", "", it).rstrip("./:?!") for it in re.findall(r"[\w.:/@+=?&%#~-]+", text))
    links = {piece.lower() for piece in pieces if re.search(r"\w\.[a-z]{2}", piece)}
    return links | set(re.findall(r"\d+", re.sub(r"(?m)^\s*\d+[.)]\s", "", text)))
