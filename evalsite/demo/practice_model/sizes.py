"""The practice model's three sizes, which differ in tokens, speed and care so that an experiment has a subject."""

import json
from typing import NamedTuple

from evalsite.llm.chat import Json
from evalsite.llm.config import PRACTICE_MODEL

CHARACTERS_PER_TOKEN = 4
MINI, LARGE = f"{PRACTICE_MODEL}-mini", f"{PRACTICE_MODEL}-large"


class Size(NamedTuple):
    reasoning_tokens: int = 0
    reasoning_seconds: float = 0
    # It skips the lines of a procedure that have these words.
    overlooks: str = ""


SIZES = {
    PRACTICE_MODEL: Size(),
    MINI: Size(overlooks="is over 300"),
    LARGE: Size(reasoning_tokens=400, reasoning_seconds=0.25),
}


def as_read(request: Json, size: Size) -> Json:
    """The request without the steps that this size overlooks."""

    def read(message: Json) -> Json:
        lines = (line for line in message["content"].split("\n") if size.overlooks not in line)
        return message | {"content": "\n".join(lines)}

    messages = [read(it) if size.overlooks and it["role"] == "tool" else it for it in request["messages"]]
    return request | {"messages": messages}


def usage_of(request: Json, message: Json, size: Size) -> Json:
    sent, written = (len(json.dumps(it, ensure_ascii=False)) // CHARACTERS_PER_TOKEN for it in (request, message))
    return {
        "prompt_tokens": sent,
        "completion_tokens": written + size.reasoning_tokens,
        "completion_tokens_details": {"reasoning_tokens": size.reasoning_tokens},
    }
