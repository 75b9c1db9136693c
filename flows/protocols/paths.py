"""Paths to values in an agent's JSON answer, such as `data.messages[*].text`."""

import re
from typing import Any

from records.phrases import Refusal
from records.phrases import phrase as _

PATH = re.compile(r"(\$|[^.\[\]{}]+|\[(\*|-?\d+)\])(\.[^.\[\]{}]+|\[(\*|-?\d+)\])*")
WHOLE = "$"


def checked_path(path: str) -> str:
    if path and not PATH.fullmatch(path):
        raise Refusal(_("Write a path as keys with dots between them, such as data.reply or messages[0].text."))
    return path


def values_at(data: Any, path: str) -> list[Any]:
    """A list stands for each of its items, unless the next step is a position. Nulls are left out."""
    steps = re.findall(r"[^.\[\]]+", path)
    found = [data]
    for step in steps[1:] if steps[0] == WHOLE else steps:
        found = [value for item in found for value in _step(item, step)]
    return [item for value in found for item in (value if isinstance(value, list) else [value]) if item is not None]


def _step(value: Any, step: str) -> list[Any]:
    if isinstance(value, dict):
        return [value[step]] if step in value else []
    if not isinstance(value, list):
        return []
    if re.fullmatch(r"-?[0-9]+", step):
        return [value[int(step)]] if -len(value) <= int(step) < len(value) else []
    return value if step == "*" else [found for item in value for found in _step(item, step)]
