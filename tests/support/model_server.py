"""A scripted model behind a real HTTP server. In tests each model is named after its role, such as `judge`."""

import itertools
import json
import re
import threading
import traceback
import zlib
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler

from simulations.generation.angles import AngleKind
from tests.support.loopback import LoopbackServer


@dataclass
class RawResponse:
    """An HTTP response that a mock server sends unchanged."""

    status: int
    body: object = ""
    headers: dict = field(default_factory=dict)


HANG_UP = RawResponse(0)


def calls(*named_arguments, text=None):
    tool_calls = [
        {"id": "same", "type": "function", "function": {"name": name, "arguments": _json(arguments)}}
        for name, arguments in named_arguments
    ]
    return {"content": text, "tool_calls": tool_calls}


def call(tool, /, **arguments):
    return calls((tool, arguments))


def says(message, status="continue"):
    return json.dumps({"message": message, "status": status})


def rates(**ratings):
    return json.dumps({key: {"reason": f"About {key}.", "turns": [2], "rating": it} for key, it in ratings.items()})


def completion(finish_reason="stop", **message):
    usage = {"prompt_tokens": 10, "completion_tokens": 2}
    return RawResponse(200, {"choices": [{"message": message, "finish_reason": finish_reason}], "usage": usage})


def using(text, sent, written, cached=0, reasoning=0):
    """An answer with these token counts."""
    answer = completion(content=text)
    answer.body["usage"] = {
        "prompt_tokens": sent,
        "completion_tokens": written,
        "prompt_tokens_details": {"cached_tokens": cached},
        "completion_tokens_details": {"reasoning_tokens": reasoning},
    }
    return answer


def failure(status, code=None, message="No.", **headers):
    return RawResponse(status, {"error": {"code": code, "message": message}}, headers)


def last_user_message(request):
    return [message["content"] for message in request["messages"] if message["role"] == "user"][-1]


def requested_fields(request):
    return request["response_format"]["json_schema"]["schema"]["properties"]


def fenced_rows(request, label):
    fence = re.search(rf"<{label}>\n(.*?)\n</{label}>", last_user_message(request), re.DOTALL)
    return [json.loads(line) for line in fence[1].split("\n")]


def names_from_samples(request):
    """A judge script that names a topic or a group by the first two words of its first sample."""
    name = " ".join(fenced_rows(request, "samples")[0]["text"].split()[:2]).capitalize()
    return json.dumps({"topic_name": name, "description": f"About {name}."})


def passes_everything(request):
    """A judge script that gives each item its first option, or 100. The judge's model also names topics."""
    if "topic_name" in requested_fields(request):
        return names_from_samples(request)
    return rates(
        **{key: it["properties"]["rating"].get("enum", [100])[0] for key, it in requested_fields(request).items()}
    )


def draft(number, **fields):
    return {"title": f"Day {number}", "goal": f"You want a refund after {number} days."} | fields


def writer(scenarios):
    """A writer script that plans one angle of each kind, and answers each batch with `scenarios(count)`."""

    def script(request):
        if "scenarios" not in requested_fields(request):
            return json.dumps({"language": "Spanish"} | {kind: [{"situation": f"About {kind}."}] for kind in AngleKind})
        return json.dumps({"scenarios": scenarios(fenced_rows(request, "task")[0]["count"])})

    return script


SYNONYMS = {"money": "refund", "reimbursed": "refund", "parcel": "shipping", "courier": "shipping"}


def word_vector(text):
    """Counts the text's words, in 256 slots. Words in SYNONYMS count as one, and digits as none."""
    vector = [0.0] * 255 + [0.01]
    for word in re.findall(r"[^\W\d_]{4,}", text.lower()):
        vector[zlib.crc32(SYNONYMS.get(word, word).removesuffix("s").encode()) % 255] += 1
    return vector


def embeds_words(request):
    """An embedder script. It answers in reverse order, which only each row's index puts right."""
    rows = [{"index": index, "embedding": word_vector(text)} for index, text in enumerate(request["input"])]
    return RawResponse(200, {"data": rows[::-1], "usage": {"prompt_tokens": len(rows)}})


class ScriptedModel(LoopbackServer):
    """An OpenAI-compatible server that answers from the attribute named after the requested model.

    That attribute is the role's script: an answer, a function of the request, or a list of those (the last repeats).
    """

    def __init__(self):
        super().__init__(_Handler)
        self.base_url = f"http://127.0.0.1:{self.server_port}/v1"
        self.agent, self.customer, self.judge = "Hello.", says("Thanks.", "satisfied"), passes_everything
        days = itertools.count(1)
        self.writer = writer(lambda count: [draft(next(days)) for _ in range(count)])
        self.embedder = embeds_words
        self.requests, self.headers, self.faults = [], [], []
        self.released = threading.Event()

    def __exit__(self, *error):
        self.released.set()
        super().__exit__(*error)

    def handle_error(self, request, client_address):
        """Clients hang up when they are cancelled or killed."""

    def asked(self, role):
        return [request for request in self.requests if request["model"] == role]

    def embedded(self):
        """Every text that was sent to `/embeddings`."""
        return [text for request in self.requests for text in request.get("input", [])]

    def hang(self, request=None):
        """A script that answers only once `released` is set."""
        self.released.wait(60)
        return "Sorry for the wait."

    def answer(self, request):
        self.requests.append(request)
        if problems := list(request_problems(request)):
            self.faults += problems
            return failure(400, message=problems[0])
        script = getattr(self, request["model"], failure(404, "model_not_found"))
        if isinstance(script, list):
            script = script.pop(0) if len(script) > 1 else script[0]
        try:
            answer = script(request) if callable(script) else script
        except Exception:
            self.faults.append(traceback.format_exc())
            return failure(400)
        if isinstance(answer, RawResponse):
            return answer
        return completion(**answer) if isinstance(answer, dict) else completion(content=answer)


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.headers.append(self.headers)
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        path = "/v1/embeddings" if "input" in request and request["model"] == "embedder" else "/v1/chat/completions"
        answer = self.server.answer(request) if self.path == path else RawResponse(404)
        if answer is HANG_UP:
            return
        body = _json(answer.body).encode()
        self.send_response(answer.status)
        for name, value in {"Content-Type": "application/json", "Content-Length": len(body), **answer.headers}.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *args):
        pass


def _json(value):
    return value if isinstance(value, str) else json.dumps(value)


def request_problems(request):
    """Yields each reason for which OpenAI, or a stricter server, would reject the request with a 400."""
    if "input" in request:
        if not (0 < len(request["input"]) <= 2048 and all(request["input"])):
            yield "the input is empty, or has too many texts"
        return
    open_calls, seen = [], set()
    for message in request["messages"]:
        if message["role"] == "tool":
            if not open_calls or message["tool_call_id"] != open_calls.pop(0):
                yield "a tool result answers no call"
        elif open_calls:
            yield "a call has no result"
        if not isinstance(message["content"], str) and not message.get("tool_calls"):
            yield "a message has no text"
        for tool_call in message.get("tool_calls", []):
            if len(tool_call["id"]) > 40 or tool_call["id"] in seen:
                yield "a call's id is too long, or used twice"
            if not isinstance(json.loads(tool_call["function"]["arguments"]), dict):
                yield "a call's arguments are no object"
            seen.add(tool_call["id"])
            open_calls.append(tool_call["id"])
    if request["messages"][-1]["role"] not in ("user", "tool"):
        yield "the request does not end with a user or tool message"
    if request.get("tools") == []:
        yield "tools is empty"
    for tool in request.get("tools", []):
        if not re.fullmatch(r"[\w-]{1,64}", tool["function"]["name"], re.ASCII):
            yield "a tool's name is not allowed"
        yield from _schema_refusals(tool["function"]["parameters"], strict=False)
    declared = request.get("response_format")
    if declared == {"type": "json_object"}:
        if "json" not in json.dumps(request["messages"]).lower():
            yield "JSON mode needs the word JSON in a message"
    elif declared:
        yield from _schema_refusals(declared["json_schema"]["schema"], strict=True)


def _schema_refusals(schema, strict):
    properties = schema.get("properties", {})
    if any(re.search(r'["\r\n]', value) for value in schema.get("enum", [])):
        yield "an enum value has a quote or a line break"
    is_closed = schema.get("additionalProperties") is False and set(schema["required"]) == set(properties)
    if strict and schema.get("type") == "object" and not is_closed:
        yield "a strict object is open, or has an optional property"
    if schema.get("enum") == []:
        yield "an enum is empty"
    for child in [*properties.values(), *([schema["items"]] if "items" in schema else [])]:
        yield from _schema_refusals(child, strict)
