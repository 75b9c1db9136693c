"""Loads the headings, roles and endings that the importers know. `vocabulary.toml` holds and explains them."""

import tomllib
from itertools import product
from pathlib import Path
from typing import Any

from evalsite.core.text import label_key
from evalsite.inbox.recorded import RecordedEnding, Speaker, State

_LISTS = tomllib.loads(Path(__file__).with_suffix(".toml").read_text("utf-8"))


def label_keys(listed: str) -> list[str]:
    return [label_key(word.strip()) for word in listed.split(",")]


def _meanings(table: str) -> dict[str, Any]:
    """Maps each word in the table to the key that it is listed under."""
    return {word: meaning for meaning, listed in _LISTS[table].items() for word in label_keys(listed)}


_things, _marks = label_keys(_LISTS["numbered"]["things"]), label_keys(_LISTS["numbered"]["marks"])
_numbered = ",".join(f"{mark} {thing}, {thing} {mark}" for thing, mark in product(_things, _marks))

HEADINGS = {column: label_keys(listed.format(numbered=_numbered)) for column, listed in _LISTS["headings"].items()}
ROOM_HEADINGS = label_keys(_LISTS["room_headings"])
ROLE_FLAGS: dict[str, tuple[str, ...]] = {word: tuple(key.split("/")) for word, key in _meanings("role_flags").items()}
SPEAKERS: dict[str, Speaker] = _meanings("speakers")
ACTIVITY = label_keys(_LISTS["activity"])
ENDINGS: dict[str, RecordedEnding] = _meanings("endings")
STATES: dict[str, State] = _meanings("states")
PRIVATE = label_keys(_LISTS["private"])
PUBLIC = label_keys(_LISTS["public"])
PERSONAL_KEYS = {*label_keys(_LISTS["personal_keys"]), *HEADINGS["email"], *HEADINGS["phone"]}
NOT_RATED = label_keys(_LISTS["not_rated"])
RATING_WORDS = {word: float(value) for word, value in _meanings("rating_words").items()}
RATING_EMOJI = {sign: float(value) for value, signs in _LISTS["rating_emoji"].items() for sign in signs}
LANGUAGES: dict[str, str] = _meanings("languages")
