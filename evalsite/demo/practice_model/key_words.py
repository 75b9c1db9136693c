"""Key-word matching, which is all the language processing that the practice model has."""

import json
import re
from collections.abc import Iterable

from evalsite.core.text import words
from evalsite.knowledge.search import CHECK_FILLER_WORDS, search_terms
from evalsite.llm.chat import Json

# Words that frame a rule or a check, and say nothing of its subject.
FRAMING = CHECK_FILLER_WORDS | {"order", "ask", "asks", "wants", "writes", "gives", "offers", "promises", "confirms"}
QUOTED = re.compile(r'["“]([^"”]+)["”]')
DOES_NOT_KNOW = "do not know the answer|não sei responder|no sé responder"
ORDER_NUMBER = re.compile(r"\b[A-Z]-?\d+\b")


def key_words(text: str) -> list[str]:
    return [word for word in dict.fromkeys(words(text)) if search_terms(word) and word not in FRAMING]


def shared(wanted: str, text: str) -> list[str]:
    """The key words of `wanted` that `text` has, in any form."""
    present = {term for word in words(text) for term in search_terms(word)}
    return [word for word in key_words(wanted) if search_terms(word) & present]


def closest(wanted: str, texts: Iterable[str]) -> str:
    """The text with the most key words of `wanted`. Exact forms break a tie, as of Spanish with Portuguese."""

    def closeness(text: str) -> tuple[int, int]:
        found = shared(wanted, text)
        return len(found), len(set(found) & set(words(text)))

    return max(texts, key=closeness, default="")


def sentences(text: str) -> list[str]:
    return [sentence for sentence in re.split(r"(?<=[.!?])\s+|\n+", text.strip()) if sentence]


def delivered_order(tables: list[Json]) -> str:
    """The key of a delivered order among the rows that a prompt shows, or "" if there is none."""
    rows = (row for table in tables if table.get("table") == "orders" for row in table.get("some_rows", []))
    return next((row["id"] for row in rows if row.get("status") == "delivered"), "")


def pairs(values: Json) -> list[Json]:
    return [{"name": name, "value": str(value)} for name, value in values.items()]


def refund_of(order: str, facts: Json, *, is_due: bool) -> Json:
    """The fields of an answer that give the customer this order with these facts, and expect its refund or nothing."""
    refund = {"connector": "issue_refund", "arguments": pairs({"order_id": order})}
    return {"records": [{"table": "orders", "key": order, "changes": pairs(facts)}], "actions": [refund] * is_due}


def rows_in(label: str, request: Json) -> list[Json]:
    fence = re.search(rf"<{label}>\n(.*?)\n</{label}>", request["messages"][-1]["content"], re.DOTALL)
    return [json.loads(line) for line in fence[1].split("\n")] if fence else []
