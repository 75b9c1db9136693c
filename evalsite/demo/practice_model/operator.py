"""The practice model as the Operator. Key words choose its tool, and it can fix a day limit or a missing article."""

import json
import re

from evalsite.core.text import name_key
from evalsite.demo.practice_model.key_words import (
    DOES_NOT_KNOW,
    ORDER_NUMBER,
    delivered_order,
    key_words,
    refund_of,
    rows_in,
    sentences,
    shared,
)
from evalsite.demo.practice_model.mistakes import simulation_for
from evalsite.demo.practice_model.subjects import subjects_in
from evalsite.demo.practice_model.topics import checks_from_answers, rule_in, said_by
from evalsite.llm.chat import Json

HELP = (
    "I am the practice model, and understand only a few requests. Try “Write three tests of refunds”, "
    "“Run Refund requests”, “Why did it fail?” or “Fix it”."
)
INTENTS = {
    "draft_simulations": r"\b(write|draft|suggest|create|add|make)\b",
    "propose_fix": r"\b(fix|mend)\b",
    "explain_run": r"\b(explain|why)\b",
    "run_evaluation": r"\brun\b",
}
SOURCES = {"bad_conversations": "inbox|badly", "coverage_gaps": "gap|cover"}
COUNTS = {"one": 1, "two": 2, "three": 3, "four": 4, "five": 5}
DAYS = re.compile(r'days_since_delivery": (\d+)')
# In a procedure, and in an article.
STEP_LIMIT, POLICY_LIMIT = re.compile(r"days_since_delivery is over (\d+)"), re.compile(r"within (\d+) days")


def is_operator_chat(request: Json) -> bool:
    return any(tool["function"]["name"] == "draft_simulations" for tool in request.get("tools", []))


def operator_message(request: Json) -> Json:
    last = request["messages"][-1]
    if last["role"] == "tool":
        return {"role": "assistant", "content": "I could not do that."}
    text = name_key(last["content"])
    if not (tool := next((tool for tool, pattern in INTENTS.items() if re.search(pattern, text)), None)):
        return {"role": "assistant", "content": HELP}
    (workspace,) = rows_in("workspace", {"messages": request["messages"][:1]})
    named = max((name for name in workspace["evaluations"] if name_key(name) in text), key=len, default="")
    arguments: Json = {"evaluation": named}
    if tool == "draft_simulations":
        number = re.search(rf"\b(\d+|{'|'.join(COUNTS)}) (tests?|simulations?)", text)
        source = next((source for source, pattern in SOURCES.items() if re.search(pattern, text)), "request")
        arguments = {"source": source, "add_to": named, "count": number and (COUNTS.get(number[1]) or int(number[1]))}
    function = {"name": tool, "arguments": json.dumps(arguments)}
    return {"role": "assistant", "content": None, "tool_calls": [{"id": "practice", "function": function}]}


def draft_answer(request: Json) -> Json:
    flow, (asked,) = rows_in("flow", request), rows_in("request", request)
    known_order = delivered_order(rows_in("records", request))
    if mistakes := rows_in("mistake", request):
        return {"name": "Missed mistakes", "simulations": list(map(simulation_for, mistakes))}
    if conversations := rows_in("conversations", request):
        return {
            "name": "From the inbox",
            "simulations": [
                _like(row, conversations, _policy(flow), known_order) | {"conversation": row.get("conversation")}
                for row in conversations
            ],
        }
    if untested := [row["part"] for row in rows_in("untested", request)]:
        return {"name": "Coverage gaps", "simulations": [_for_part(row) for row in flow if row["part"] in untested]}
    if shared("refund", asked["text"]) and (policy := _policy(flow)):
        days = (policy - 20, policy + 5, policy + 15, policy, policy + 60)
        return {"name": "Refund window", "simulations": [_refund(day, policy, known_order) for day in days]}
    parts = [row for row in flow if "when" in row or "body" in row]
    nearest = sorted(parts, key=lambda row: -len(shared(asked["text"], json.dumps(row, ensure_ascii=False))))
    return {"name": "Everyday questions", "simulations": list(map(_for_part, nearest))}


def _policy(flow: list[Json]) -> int:
    return next((int(found[1]) for row in flow if (found := POLICY_LIMIT.search(row.get("body", "")))), 0)


def _refund(days: int, policy: int, known_order: str) -> Json:
    order = {"days_since_delivery": days, "item": "order", "total": 62, "status": "delivered"}
    canned = [{"connector": "get_order", "field": name, "value": str(value)} for name, value in order.items()]
    is_due = days <= policy
    return {
        "title": f"Refund on day {days}",
        "customer_says": f"I would like a refund for order {known_order or f'A-{5000 + days}'}.",
        "customer_goal": "Take a refund if one is offered. Otherwise accept the answer.",
        "reply_must": "" if is_due else "Says it is too late for a refund",
        "must_do" if is_due else "must_not_do": "call issue_refund",
        "handoff": "nowhere",
        **(refund_of(known_order, order, is_due=is_due) if known_order else {"data": canned}),
    }


def _for_part(row: Json) -> Json:
    kind, _space, name = row["part"].partition(" ")
    if kind == "article":
        fact = next(iter(sentences(row.get("body", ""))), name)
        return {"title": name, "customer_says": f"{name}: {' '.join(key_words(fact)[:3])}?", "reply_must": fact}
    action = f"{'start' if kind == 'procedure' else 'call'} {name}"
    return {"title": name, "customer_says": f"{name.replace('_', ' ')}, please. Order A-1001.", "must_do": action}


def _like(conversation: Json, others: list[Json], policy: int, known_order: str) -> Json:
    opening = "".join(said_by("customer", conversation)[:1])
    said = {"customer_says": opening}
    if checks := checks_from_answers(opening, others):
        return said | checks
    if shared("refund", opening) and (days := DAYS.search(" ".join(conversation["chat"]))):
        says = ORDER_NUMBER.sub(known_order or r"\g<0>", said["customer_says"])
        return _refund(int(days[1]), policy, known_order) | {"customer_says": says}
    unknown = (reply for reply in said_by("agent", conversation) if re.search(DOES_NOT_KNOW, reply))
    return said | {"reply_must_not": f"Says: {next(unknown, 'I am sorry, I do not know the answer')}"}


def _wrong_day_limit(request: Json) -> tuple[Json, re.Match[str], int] | None:
    """A procedure whose day limit is not the one that an article gives."""
    flow = rows_in("flow", request)
    for row in flow:
        if (step := STEP_LIMIT.search(row.get("steps", ""))) and (policy := _policy(flow)) not in (0, int(step[1])):
            return row, step, policy
    return None


def causes_answer(request: Json) -> Json:
    mistake, flow, causes = _wrong_day_limit(request), rows_in("flow", request), []
    for case in rows_in("failures", request):
        days = DAYS.search(" ".join(case["chat"]))
        if mistake and days and (int(days[1]) > mistake[2]) != (int(days[1]) > int(mistake[1][1])):
            row, step, policy = mistake
            why = f"The procedure draws the line at {step[1]} days, while the help article draws it at {policy}."
            cause = {"part": row["part"], "quote": step[0], "why": why, "advice": f"Make the limit {policy} days."}
        elif lacking := case.get("test_has_no_data_for"):
            why = f"The test gives {lacking[0]} nothing to return for what the customer asked about."
            cause = {"part": "test", "why": why, "advice": "Add a connector response to the simulation."}
        elif (subjects := subjects_in(" ".join(said_by("customer", case)))) and subjects[0] not in subjects_in(
            str(flow)
        ):
            why = f"No article or procedure is about “{subjects[0].name}”."
            cause = {"part": "missing", "why": why, "advice": "Add an article with what teammates answer."}
        else:
            cause = {"part": "missing", "why": "The practice model has no rule that explains this. A real model might."}
        causes.append(cause | {"cases": [case["case"]]})
    return {"causes": causes}


def fix_answer(request: Json) -> Json:
    if rule := next(filter(None, (rule_in(row["teammate"]) for row in rows_in("answers", request))), None):
        return {
            "why": "Adds what teammates answer.",
            "part": "new article",
            "old": subjects_in(rule)[0].name,
            "new": rule,
        }
    if (mistake := _wrong_day_limit(request)) is None:
        raise LookupError
    row, step, policy = mistake
    why = f"Refuses refunds after {policy} days, as the help article says."
    return {"why": why, "part": row["part"], "old": step[0], "new": step[0].replace(step[1], str(policy))}
