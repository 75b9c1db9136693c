"""The practice model as the agent. It reads the same prompt as a real model, so editing the flow changes what it does.

It follows steps and rules of these forms, and skips the rest:

    Call get_order.      Say "…".      Ask "…?"      Hand off to Billing.
    If total is over 300, hand off to Billing.      If get_order fails, say "…" and stop.
    When the customer mentions a lawyer, hand off to Support.      If get_order fails, call get_order again.
"""

import json
import re
from contextlib import suppress
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from evalsite.core.json_values import as_text, literal
from evalsite.core.text import name_key
from evalsite.demo.practice_model.key_words import ORDER_NUMBER, QUOTED, closest, sentences, shared
from evalsite.flows.connectors import PROCEDURE_TOOL, TEAM_TOOL, WORKFLOW_TOOL
from evalsite.llm.chat import Json

CONDITIONAL = re.compile(r"(?:if|when) (.+?), (?:then )?((?:say|ask|call|hand off|stop)\b.*)", re.IGNORECASE)
COMPARISON = re.compile(r"(\w+) is (over |more than |under |less than |not )?(.+)")
DECLINES = re.compile(r"\s*(no|não|nao)\b", re.IGNORECASE)
THANKS = re.compile(r"thank|obrigad|gracias", re.IGNORECASE)


@dataclass
class _TurnEnds(Exception):
    tool: str = ""
    arguments: Json | None = None


class PracticeAgent:
    def __init__(self, request: Json) -> None:
        system, *self.messages = request["messages"]
        self.sections = dict(re.findall(r"^# (.+)\n((?s:.*?))(?=^# |\Z)", system["content"], re.MULTILINE))
        self.tools = {tool["function"]["name"]: tool["function"]["parameters"] for tool in request.get("tools", [])}
        self.heard = [message["content"] for message in self.messages if message["role"] == "user"]
        self.facts: Json = json.loads(self.sections.get("This customer", "{}"))
        self.failed: set[str] = set()
        self.lines: list[str] = []
        starts = [place for place, message in enumerate(self.messages) if _called(message) == PROCEDURE_TOOL]
        # What has happened under the current procedure, from the call that started it.
        self.progress: list[Json] = self.messages[starts[-1] :] if starts else []
        # A replay's history shows what was done, but not under which procedure.
        self.done: list[Json] = self.messages if len(starts) == 1 else self.progress

    def message(self) -> Json:
        call = _TurnEnds()
        try:
            self._take_turn()
        except _TurnEnds as ending:
            call = ending
        message: Json = {"role": "assistant", "content": " ".join(self.lines) or None}
        if call.tool:
            function = {"name": call.tool, "arguments": json.dumps(call.arguments)}
            message["tool_calls"] = [{"id": "practice", "type": "function", "function": function}]
        return message

    def _take_turn(self) -> None:
        if self.messages[-1]["role"] == "user":
            for rule in self.sections.get("Guidance", "").splitlines():
                if CONDITIONAL.match(rule := rule.removeprefix("- ")):
                    self._follow(rule)
            self._choose_procedure()
        for step in self.progress[1]["content"].splitlines()[1:] if self.progress else []:
            if not self._follow(re.sub(r"^\s*(\d+[.)]|-)\s*", "", step)):
                break
        self.lines = self.lines or [self._answer()]

    def _choose_procedure(self) -> None:
        offered = re.findall(r"^- (.+?): (.*)", self.sections.get("Procedures", ""), re.MULTILINE)
        is_resumed = not self.progress and (any(map(_called, self.messages)) or ORDER_NUMBER.fullmatch(self.heard[-1]))
        heard = " ".join(self.heard) if is_resumed else self.heard[-1]
        scores = {name: len(shared(f"{name} {when}", heard)) for name, when in offered}
        current = _arguments(self.progress[0])["name"] if self.progress else ""
        best = max(scores, key=scores.__getitem__, default="")
        if best and scores[best] > scores.get(current, 0):
            raise _TurnEnds(PROCEDURE_TOOL, {"name": best})

    def _follow(self, step: str) -> bool:
        """Carry out one step or rule. Return False if the procedure stops there."""
        if conditional := CONDITIONAL.match(step):
            if not self._holds(conditional[1]):
                return True
            step = conditional[2]
        unquoted = QUOTED.sub("", step).lower()
        if quoted := QUOTED.search(step):
            text = re.sub(r"\{(\w+)\}", lambda name: as_text(self.facts.get(name[1], "…")), quoted[1])
            if unquoted.startswith("ask"):
                return self._is_agreed(text)
            if self._answer_to(text) is None:
                self.lines.append(text)
        for connector in (name for name in self.tools if re.search(rf"\bcall {name.lower()}\b", unquoted)):
            self._call(connector, is_again=f"{connector.lower()} again" in unquoted)
        if "hand off" in unquoted:
            self._hand_off(unquoted)
        return not re.search(r"\bstop\b", unquoted)

    def _holds(self, condition: str) -> bool:
        if condition.endswith(" fails"):
            return condition.removesuffix(" fails") in self.failed
        if condition.lower().startswith("the customer"):
            return bool(shared(condition, self.heard[-1]))
        comparison = COMPARISON.fullmatch(condition)
        if not comparison or comparison[1] not in self.facts:
            return False
        actual, relation, wanted = as_text(self.facts[comparison[1]]), comparison[2], comparison[3]
        if relation in (None, "not "):
            return (name_key(actual) == name_key(wanted)) == (relation is None)
        with suppress(TypeError):
            difference = literal(actual) - literal(wanted.split()[0])
            return bool(difference > 0 if relation in ("over ", "more than ") else difference < 0)
        return False

    def _answer_to(self, text: str) -> str | None:
        """Return the customer's answer to this text, "" if there is none yet, or None if the agent has not said it."""
        for place, message in enumerate(self.done):
            if message["role"] == "assistant" and text in (message["content"] or ""):
                return next((later["content"] for later in self.done[place:] if later["role"] == "user"), "")
        return None

    def _is_agreed(self, question: str) -> bool:
        answer = self._answer_to(question)
        if answer is None:
            self.lines.append(question)
            raise _TurnEnds
        if DECLINES.match(answer) and answer == self.heard[-1]:
            self.lines.append("All right, I have left everything as it is.")
        return not DECLINES.match(answer)

    def _call(self, connector: str, *, is_again: bool) -> None:
        made = [(call, result) for call, result in pairwise(self.done) if _called(call) == connector]
        for call, result in made[is_again:]:
            return self._learn(connector, _arguments(call), result["content"])
        numbers = ORDER_NUMBER.findall(" ".join(self.heard))
        arguments: Json = {}
        for name in self.tools[connector].get("required", []):
            if name.endswith("_id") and name not in self.facts and not numbers:
                self.lines.append(f"What is your {name.removesuffix('_id')} number?")
                raise _TurnEnds
            arguments[name] = self.facts.get(name, numbers[-1] if name.endswith("_id") and numbers else self.heard[-1])
        raise _TurnEnds(connector, arguments)

    def _learn(self, connector: str, arguments: Json, result: str) -> None:
        fields: Any = None
        self.failed.discard(connector)
        with suppress(ValueError):
            fields = json.loads(result)
        if result == "not found" or (isinstance(fields, dict) and "error" in fields):
            self.failed.add(connector)
        self.facts |= arguments | (fields if isinstance(fields, dict) else {})

    def _hand_off(self, step: str) -> None:
        for tool, key in ((TEAM_TOOL, "team"), (WORKFLOW_TOOL, "workflow")):
            for name in self.tools[tool]["properties"][key]["enum"] if tool in self.tools else []:
                if name.lower() in step:
                    raise _TurnEnds(tool, {key: name, "reason": f"The customer wrote: {self.heard[-1]}"})

    def _answer(self) -> str:
        question = self.heard[-1]
        if THANKS.search(question) and "?" not in question:
            return "You are welcome."
        articles = self.sections.get("Articles that may help", "")
        best_article = re.search(r"^## .*\n((?s:.*?))(?=^## |\Z)", articles, re.MULTILINE)
        paragraphs = best_article[1].strip().split("\n\n") if best_article else [""]
        best = closest(question, paragraphs)
        candidates = [it for it in sentences(best) if not it.startswith("#")]
        chosen = sorted(candidates, key=lambda sentence: -len(shared(question, sentence)))[:2]
        return " ".join(sorted(chosen, key=candidates.index)) or "I am sorry, I do not know the answer to that."


def _called(message: Json) -> str | None:
    return message["tool_calls"][0]["function"]["name"] if message.get("tool_calls") else None


def _arguments(message: Json) -> Json:
    return dict(json.loads(message["tool_calls"][0]["function"]["arguments"]))
