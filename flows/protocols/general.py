"""Any API that answers a JSON request with JSON, described by a template and paths."""

from typing import Any

from flows.connection import External
from flows.protocols.paths import WHOLE, values_at
from flows.protocols.signals import add_calls, handoff_at_path
from flows.protocols.template import filled
from flows.protocols.turn import Reading, Turn
from gateway.chat import Json
from records.phrases import phrase as _
from records.text import one_line
from records.values import as_text, parse_json


def request(external: External, turn: Turn) -> tuple[str, Json]:
    values = {
        "message": turn.text,
        "messages": turn.as_chat,
        "history": turn.as_chat[:-1],
        "session": turn.session.given_id if external.session_path else turn.session.own_id,
        "user": turn.session.own_id,
        "model": external.model or None,
        "attributes": dict(turn.attributes),
    }
    return filled(external.url, values), filled(external.request, values)


def read(external: External, body: str) -> Reading:
    data = json_or_text(body) if external.reply_path == WHOLE else parse_json(body)
    reading = read_paths(external, data, external.reply_path)
    ids = values_at(data, external.session_path) if external.session_path else []
    reading.session_id = next((found for found in ids if type(found) in (str, int) and found != ""), None)
    return reading


def json_or_text(body: str) -> Any:
    """A web page, or JSON that was cut off, is no reply."""
    try:
        return parse_json(body)
    except ValueError:
        if body.lstrip().startswith(("<", "{", "[{")):
            raise
        return body


def read_paths(external: External, data: Any, reply_path: str) -> Reading:
    reading, replies = Reading(), values_at(data, reply_path)
    add_calls(reading, external, data)
    for reply in replies:
        if isinstance(reply, dict | list | bool):
            found = one_line(as_text(reply), 200)
            reading.problem = _("The reply at “%(path)s” is not text: %(found)s", path=reply_path, found=found)
        else:
            reading.say(as_text(reply))
    if handoff := handoff_at_path(external, data):
        reading.entries.append(handoff)
    elif not replies:
        found = one_line(as_text(data), 200)
        reading.if_silent = _("The answer has no reply at “%(path)s”. It was: %(found)s", path=reply_path, found=found)
    return reading
