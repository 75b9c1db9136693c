"""OpenAI's Chat Completions. It keeps no session, so the whole conversation is sent each time."""

import json

from yarl import URL

from flows.connection import External
from flows.protocols.turn import Reading, Turn
from flows.transcript import Handoff, Reasoning
from flows.turns import CUT_SHORT
from gateway.chat import Json, read_completion
from records.phrases import phrase as _


def request(external: External, turn: Turn) -> tuple[str, Json]:
    url, messages = URL(external.url), turn.as_chat
    path = url.path.rstrip("/").removesuffix("/chat/completions") + "/chat/completions"
    if turn.attributes:
        attributes = json.dumps(dict(turn.attributes), ensure_ascii=False)
        messages.insert(0, {"role": "system", "content": f"This customer: {attributes}"})
    body = {"model": external.model or "default", "messages": messages, "user": turn.session.own_id}
    return str(url.with_path(path, keep_query=True)), body


def read(external: External, body: str) -> Reading:
    completion, reading = read_completion(body.encode()), Reading()
    if completion.reasoning:
        reading.entries.append(Reasoning(text=completion.reasoning))
    reading.say(completion.text or completion.refusal)
    if completion.cut_off:
        reading.problem = CUT_SHORT
    elif handoff := next((call for call in completion.calls if call.name == external.handoff_tool), None):
        reading.entries.append(Handoff(to="team", text=handoff.raw_arguments))
    elif completion.calls:
        # Going on would hide what may be a handoff under another name.
        reading.problem = _(
            "The agent asked Evalsite to run its tool %(name)s. "
            "If that means a handoff, enter it as the flow's handoff tool.",
            name=completion.calls[0].name,
        )
    return reading
