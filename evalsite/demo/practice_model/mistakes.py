"""The practice model's simulation for a mistake that the tests missed."""

from evalsite.demo.practice_model.agent import CONDITIONAL
from evalsite.demo.practice_model.key_words import QUOTED, key_words, sentences
from evalsite.llm.chat import Json


def simulation_for(mistake: Json) -> Json:
    """Ask about the sentence that the mistake changes, or else about the part's first, and expect it in the reply."""
    kind, _space, name = mistake["part"].partition(" ")
    if kind == "procedure":
        return {"title": name, "customer_says": f"{name}, please. Order A-1001.", "must_do": f"start {name}"}
    if (rule := CONDITIONAL.match(mistake["text"])) and (reply := QUOTED.search(rule[2])):
        return {"title": rule[1], "customer_says": " ".join(key_words(rule[1])), "reply_must": reply[1]}
    fact = mistake.get("right") or sentences(mistake["text"])[0]
    subject = " ".join(word for word in key_words(fact) if not word.isdigit())
    return {"title": fact, "customer_says": f"Can you tell me about this: {subject}?", "reply_must": fact}
