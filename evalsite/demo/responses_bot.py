"""A made-up external agent that speaks OpenAI's Responses. It follows fixed rules, and lists its own tool calls."""

import json
import re

from evalsite.llm.chat import Json

PARCELS = {"B-2002": "Your parcel is on its way, and should arrive in two days."}


def response_to(request: Json) -> Json:
    said = [str(item["content"]) for item in request["input"] if item.get("role") == "user"]
    if re.search(r"\b(person|human)\b", said[-1], re.IGNORECASE):
        output = [_message("I am passing you to a colleague."), _call("transfer_to_human", {})]
    elif numbers := re.findall(r"B-\d+", " ".join(said)):
        status = PARCELS.get(numbers[-1], "No parcel has left for that order yet.")
        result = {"type": "function_call_output", "call_id": "track_parcel", "output": status}
        output = [_call("track_parcel", {"order_id": numbers[-1]}), result, _message(status)]
    else:
        output = [_message("I can track a parcel. What is your order's number, such as B-2002?")]
    return {"object": "response", "status": "completed", "output": output}


def _message(text: str) -> Json:
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}


def _call(name: str, arguments: Json) -> Json:
    return {"type": "function_call", "call_id": name, "name": name, "arguments": json.dumps(arguments)}
