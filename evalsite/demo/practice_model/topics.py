"""The practice model's work on topics: their names, why they fail, and tests and articles from teammates' answers."""

import re
from collections import Counter, defaultdict

from evalsite.demo.practice_model.key_words import DOES_NOT_KNOW, closest, rows_in, sentences
from evalsite.demo.practice_model.subjects import SUBJECTS, subjects_in
from evalsite.llm.chat import Json


def said_by(speaker: str, conversation: Json) -> list[str]:
    return [line.partition(": ")[2] for line in conversation["chat"] if line.startswith(f"{speaker}: ")]


def name_answer(request: Json) -> Json:
    """Samples that are its own names of topics get their commonest group, and others their commonest subject."""
    samples, groups = [row["text"] for row in rows_in("samples", request)], {it.name: it.group for it in SUBJECTS}
    names = [groups[text] for text in samples if text in groups]
    names = names or [subject.name for text in samples for subject in subjects_in(text)]
    return {"topic_name": Counter(names).most_common(1)[0][0], "description": ""}


def diagnoses_answer(request: Json) -> Json:
    return {
        "diagnoses": [_diagnosis(row) | {"conversation": row["conversation"]} for row in rows_in("failures", request)]
    }


def _diagnosis(conversation: Json) -> Json:
    replies = said_by("agent", conversation)
    if failed := next((it for it in conversation["evidence"] if it.startswith("A call to")), None):
        return {"cause": "connector", "why": f"{failed}, and the agent went on.", "quote": "".join(replies[-1:])}
    if unknown := next((reply for reply in replies if re.search(DOES_NOT_KNOW, reply)), None):
        quote = rule_in(" ".join(said_by("teammate", conversation))) or unknown
        return {"cause": "missing_content", "why": "The agent had no answer to the question.", "quote": quote}
    return {"cause": "other", "why": "The practice model has no rule that explains this. A real model might."}


def rule_in(answer: str) -> str:
    """The sentence of a teammate's answer that is about a known subject. The others are taken for pleasantries."""
    return next((sentence for sentence in sentences(answer) if subjects_in(sentence)), "")


def checks_from_answers(opening: str, conversations: list[Json]) -> Json:
    """The fields that make a simulation demand the teammates' rule that is worded most like its opening, if any."""
    rules = filter(None, (rule_in(row.get("teammate_answered", "")) for row in conversations))
    rule = closest(opening, rules)
    return {"reply_must": rule, "handoff": "nowhere"} if rule else {}


def article_answer(request: Json) -> Json:
    """Each rule that teammates stated becomes a paragraph, word for word."""
    sources: defaultdict[str, list[Json]] = defaultdict(list)
    for row in rows_in("answers", request):
        if rule := rule_in(row["teammate"]):
            sources[rule].append({"conversation": row["conversation"], "quote": rule})
    if not sources:
        raise LookupError
    rules = sorted(sources, key=lambda rule: not rule.isascii())
    return {
        "title": subjects_in(rules[0])[0].name,
        "paragraphs": [{"text": it, "sources": sources[it]} for it in rules],
    }
