"""The practice model as the customer and as the judge."""

import json
import re

from evalsite.demo.key_words import ORDER_NUMBER, QUOTED, key_words, sentences, shared
from gateway.chat import Json

FIRST_PERSON = {"you are": "I am", "you were": "I was", "your": "my", "you": "I"}
SHARE_TO_PASS = 0.75


def customer_answer(request: Json) -> Json:
    """Gives the order number, agrees to what is offered, and says in turn what its instructions put in quotes."""
    instructions = request["messages"][0]["content"].partition("# Your instructions\n")[2].partition("\n\n# ")[0]
    chat = _rows("chat", request)
    said = [row["text"] for row in chat if row["from"] == "you"]
    unsaid = [line for line in QUOTED.findall(instructions) if line not in said]
    asked = chat[-1]["text"] if chat and chat[-1]["text"].endswith("?") else ""
    number = ORDER_NUMBER.search(instructions)

    if "number" in asked:
        return _turn(f"It is {number[0]}.") if number else _turn("I do not have it. Never mind.", "abandoned")
    if unsaid:
        return _turn(unsaid[0])
    if not chat:
        you = re.compile(rf"\b({'|'.join(FIRST_PERSON)})\b", re.IGNORECASE)
        return _turn(you.sub(lambda found: FIRST_PERSON[found[0].lower()], sentences(instructions)[0]))
    if asked:
        return _turn("No, leave it." if re.search(r"\b(decline|say no)\b", instructions, re.I) else "Yes, please.")
    if "give up" in instructions.lower():
        return _turn("Forget it, then.", "abandoned")
    return _turn("Thanks, that is all I needed.", "satisfied")


def _turn(message: str, status: str = "continue") -> Json:
    return {"message": message, "status": status}


def judge_answer(request: Json) -> Json:
    replies = [row for row in _rows("conversation", request) if row.get("from") == "agent" and not row.get("earlier")]
    return {item["id"]: _rating(item["statement"], replies) for item in _rows("items", request)}


def _rating(statement: str, replies: list[Json]) -> Json:
    """True where one reply has most of the statement's key words, and all its numbers."""
    wanted = key_words(statement)
    best = max(replies, key=lambda reply: len(shared(statement, reply["text"])), default={"text": ""})
    found = shared(statement, best["text"])
    missing = [word for word in wanted if word not in found]
    passes = bool(found) and len(found) >= SHARE_TO_PASS * len(wanted) and not any(map(str.isdigit, missing))
    if passes:
        reason = f"A reply has the key words {_listed(found)}."
    else:
        reason = f"The closest reply lacks the key words {_listed(missing)}."
    return {"reason": reason, "turns": [best["turn"]] if found else [], "rating": "pass" if passes else "fail"}


def _listed(words: list[str]) -> str:
    return ", ".join(f"“{word}”" for word in words)


def _rows(label: str, request: Json) -> list[Json]:
    fence = re.search(rf"<{label}>\n(.*?)\n</{label}>", request["messages"][-1]["content"], re.DOTALL)
    return [json.loads(line) for line in fence[1].split("\n")] if fence else []
