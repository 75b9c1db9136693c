"""Rasa's REST channel. The caller names the session, and the answer is a list of messages."""

from typing import Any

from flows.connection import External
from flows.protocols.signals import handoff_at_path
from flows.protocols.turn import Reading, Turn
from gateway.chat import Json
from records.phrases import phrase as _
from records.values import as_text, parse_json

FILES = ("image", "attachment")
SILENT = _("The agent's reply was empty. Rasa also answers so when an action fails: see its log.")


def request(external: External, turn: Turn) -> tuple[str, Json]:
    metadata = {"metadata": dict(turn.attributes)} if turn.attributes else {}
    return external.url, {"sender": turn.session.own_id, "message": turn.text, **metadata}


def read(external: External, body: str) -> Reading:
    items, reading = parse_json(body), Reading(if_silent=SILENT)
    if not (isinstance(items, list) and all(isinstance(item, dict) for item in items)):
        raise ValueError("not a list of messages")
    for item in items:
        # A chat widget draws a custom payload, so checks must see it, unless it only signals the handoff.
        custom = None if handoff_at_path(external, [item]) else item.get("custom")
        parts = (item.get("text"), _buttons(item.get("buttons")), custom)
        reading.say(
            "\n".join(as_text(part) for part in parts if part), [as_text(item[key]) for key in FILES if item.get(key)]
        )
    if handoff := handoff_at_path(external, items):
        reading.entries.append(handoff)
    return reading


def _buttons(buttons: Any) -> str:
    """The customer sees these, and can answer with one's title."""
    listed = buttons if isinstance(buttons, list) else []
    return " ".join(f"[{it['title']}]" for it in listed if isinstance(it, dict) and it.get("title"))
