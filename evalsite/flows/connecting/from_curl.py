"""Turns a curl command's request into a connection's settings and its key, and says what was left out."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

from evalsite.core.errors import UserError
from evalsite.core.json_values import as_text
from evalsite.core.translation import gettext as _
from evalsite.flows.connecting.curl import VARIABLE, CurlRequest, read_curl
from evalsite.flows.connecting.request_fields import Sample, fields_of, guess_message, guess_session, with_placeholders
from evalsite.flows.connecting.secret_headers import as_key
from evalsite.flows.connecting.secret_values import holds_secret, is_secret
from evalsite.flows.protocols.shared.client import SHORTEST_HIDDEN_IN_REPLIES
from evalsite.flows.protocols.shared.headers import can_be_sent

KEY_EXAMPLE = re.compile(
    rf"{VARIABLE.pattern}|\{{[\w -]+\}}|\[[\w -]+\]|(?i:(your|sua?|seu|tu)[_ -][a-z_ -]+|(api|access)?[_-]?(key|token))"
    r"|.*(\.\.\.|…|\*{3}|•).*|[xX]{3,}"
)
BROWSERS_OWN = re.compile(
    r"sec-.*|user-agent|referer|accept-(language|encoding)|priority|pragma|cache-control|dnt|postman-token|baggage"
    r"|sentry-trace|(x-)?(request-id|correlation-id|idempotency-key)"
)
SET_BY_EVALSITE = ("content-type", "content-length", "host", "connection")
CALLBACK_NAME = re.compile(r"(callback|reply|response|webhook)_?(url|uri|to)?", re.IGNORECASE)
# For each protocol: how its addresses end, and the request's fields that it fills in or takes as settings.
KNOWN = {
    "openai": (r"/chat/completions", {"model", "messages", "stream", "user"}),
    "responses": (r"/responses", {"model", "input", "stream", "user", "previous_response_id", "conversation"}),
    "dify": (r"/v1/chat-messages", {"inputs", "query", "response_mode", "conversation_id", "user"}),
    "rasa": (r"/webhooks/rest/webhook", {"sender", "message"}),
    "n8n": (r"/webhook(-test)?/[^/]+/chat", {"action", "sessionId", "chatInput"}),
    "chatwoot": (r"/public/api/v1/inboxes/.+", set()),
    "a2a": (
        r"/\.well-known/agent(-card)?\.json|/message:(send|stream)",
        {"jsonrpc", "id", "method", "params", "message"},
    ),
}
A2A_METHODS = ("message/send", "message/stream", "SendMessage", "SendStreamingMessage")


@dataclass
class PastedConnection:
    settings: dict[str, Any] = field(default_factory=dict)
    key: str = field(default="", repr=False)
    # Only for the protocol `json`: the request before its message and session id became placeholders.
    sample: Sample | None = None
    notes: list[str] = field(default_factory=list)


@dataclass
class _Secrets:
    """Takes the first secret as the key, since only the key is stored encrypted. The others are left out."""

    key: str | None = None
    left_out: list[str] = field(default_factory=list)

    def is_key_in(self, value: Any) -> bool:
        """A request may repeat its key under any name."""
        return isinstance(value, str) and len(self.key or "") >= SHORTEST_HIDDEN_IN_REPLIES and str(self.key) in value

    def take(self, name: str, value: str, can_send: bool = True) -> bool:
        if can_send and self.key in (None, value):
            self.key = value
            return True
        self.left_out.append(name)
        return False


def connection_from(command: str) -> PastedConnection:
    request, secrets = read_curl(command), _Secrets()
    protocol, body = _protocol_of(request), request.body or {}
    if protocol == "json" and (request.method != "POST" or not body):
        raise UserError(_("The command posts no JSON. Paste the POST request that sends a customer's message."))
    key_header = _key_header(request, secrets, is_last_resort=False)
    url = _without_secrets_in_query(request.url, secrets, protocol == "json")
    body = _without_secrets(body, secrets, protocol == "json")
    key_header = key_header or _key_header(request, secrets, is_last_resort=True)
    kept = {name: value for name, value in request.headers.items() if _is_kept(name, value)}
    headers = _without_secrets(kept, secrets, can_send=False)

    pasted = PastedConnection({"protocol": protocol, "url": url, "headers": headers, "key_header": key_header})
    if protocol == "json":
        _add_template(pasted, body)
    else:
        _add_known_settings(pasted, body)
    pasted.key = _real_key(secrets.key or "", request.login)
    pasted.notes += _notes(request, pasted, secrets)
    if secrets.key is None:
        del pasted.settings["key_header"]
    return pasted


def _protocol_of(request: CurlRequest) -> str:
    path, body = urlsplit(request.url).path.rstrip("/"), request.body or {}
    if body.get("method") in A2A_METHODS:
        return "a2a"
    if body.get("action") == "sendMessage" and "chatInput" in body:
        return "n8n"
    found = next((name for name, (end, _fields) in KNOWN.items() if re.search(f"({end})$", path)), "json")
    # Other APIs have such addresses too.
    needed = {"responses": "input", "n8n": "chatInput", "openai": "messages"}.get(found)
    return "json" if needed and body and needed not in body else found


def _is_usual(name: str, value: str) -> bool:
    """Whether Evalsite sends the same by itself."""
    return name.lower() in SET_BY_EVALSITE or not value or (name.lower() == "accept" and "*/*" in value)


def _is_kept(name: str, value: str) -> bool:
    is_dropped = _is_usual(name, value) or is_secret(name, value) or BROWSERS_OWN.fullmatch(name.lower())
    return can_be_sent(name) and not is_dropped


def _key_header(request: CurlRequest, secrets: _Secrets, *, is_last_resort: bool) -> str:
    """Takes the key from the headers, and returns its `key_header`. A browser's cookies are the last resort."""
    found, key_header = [it for it in request.headers.items() if is_secret(*it)], ""
    for name, value in sorted(found, key=lambda it: (it[0].lower() != "authorization", it[0].lower() != "cookie")):
        if bool(re.search("cookie|[cx]srf", name.lower())) == is_last_resort:
            header, key = as_key(name, value)
            if secrets.take(name, key, can_send=secrets.key is None):
                key_header = header
    return key_header


def _without_secrets_in_query(url: str, secrets: _Secrets, can_send: bool) -> str:
    address, _mark, query = url.partition("#")[0].partition("?")
    pairs = []
    for pair in filter(None, query.split("&")):
        name, _equals, value = pair.partition("=")
        # Azure Functions call their key `code`.
        is_code = name == "code" and len(value) > 20
        if not (is_code or is_secret(unquote(name), unquote(value)) or secrets.is_key_in(unquote(value))):
            pairs.append(pair)
        elif secrets.take(name, unquote(value), can_send and secrets.key is None):
            pairs.append(name + "={{key}}")
    return f"{address}?{'&'.join(pairs)}" if pairs else address


def _without_secrets(value: Any, secrets: _Secrets, can_send: bool) -> Any:
    if isinstance(value, list):
        return [_without_secrets(item, secrets, can_send) for item in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for name, item in value.items():
        if not (holds_secret(value, name) or secrets.is_key_in(item)):
            kept[name] = _without_secrets(item, secrets, can_send)
        elif secrets.take(name, item, can_send and secrets.key is None):
            kept[name] = "{{key}}"
    return kept


def _real_key(key: str, login: str) -> str:
    """Empty if the command only has an example or a variable in the key's place."""
    parts = login.split(":") if login else [key, key.partition(" ")[2]]
    return "" if any(KEY_EXAMPLE.fullmatch(part) for part in parts) else key


def _add_template(pasted: PastedConnection, body: dict[str, Any]) -> None:
    for name, value in body.items():
        if CALLBACK_NAME.fullmatch(name) and isinstance(value, str) and "://" in value:
            body[name], pasted.settings["replies"] = "{{reply_url}}", "callback"
            pasted.notes.append(_("“%(name)s” now asks the agent to post its replies to Evalsite.") % {"name": name})
    pasted.sample = {"url": pasted.settings["url"], "headers": pasted.settings["headers"], "request": body}
    fields = fields_of(pasted.sample)
    if (message := guess_message(fields)) is None:
        raise UserError(_("The command sends no text that could be the customer's message."))
    pasted.settings |= with_placeholders(pasted.sample, message, guess_session(fields))
    pasted.notes += _instructions_left_out([it.value for it in fields if it.is_conversation])


def _add_known_settings(pasted: PastedConnection, body: dict[str, Any]) -> None:
    settings, protocol = pasted.settings, pasted.settings["protocol"]
    if protocol in ("openai", "responses"):
        settings |= {"model": as_text(body.get("model") or ""), "stream": body.get("stream") is True}
        pasted.notes += _instructions_left_out([body.get("messages"), body.get("input")])
    if protocol == "responses":
        memories = {"previous_response_id": "previous_response", "conversation": "conversation"}
        settings["memory"] = next((memory for name, memory in memories.items() if body.get(name)), "history")
    elif protocol == "dify":
        settings["inputs"] = body["inputs"] if isinstance(body.get("inputs"), dict) else {}
    elif protocol == "chatwoot":
        settings["url"] = re.sub(r"(/inboxes/[^/]+).*", r"\1", settings["url"])
    elif protocol == "a2a" and "/.well-known/" not in settings["url"]:
        settings["url"] = "/".join(settings["url"].partition("?")[0].split("/")[:3])
        pasted.notes.append(_("An A2A agent is reached through its card. If that is elsewhere, enter its address."))
    if unused := [name for name, value in body.items() if name not in KNOWN[protocol][1] and value not in ([], {})]:
        pasted.notes.append(_("Left out of the request: %(names)s.") % {"names": ", ".join(unused)})


def _instructions_left_out(conversations: list[Any]) -> list[str]:
    roles = [
        it.get("role") for items in conversations if isinstance(items, list) for it in items if isinstance(it, dict)
    ]
    note = _("The system message is left out. The agent must have its own instructions.")
    return [note] if "system" in roles or "developer" in roles else []


def _notes(request: CurlRequest, pasted: PastedConnection, secrets: _Secrets) -> Iterator[str]:
    if secrets.key and not pasted.key:
        if pasted.settings["key_header"].lower() == "authorization":
            note = _(
                "The command has only a stand-in for the key. Enter it below, after the word %(scheme)s and a space."
            )
            yield note % {"scheme": secrets.key.split()[0]}
        else:
            yield _("The command has only a stand-in for the key. Enter the real one below.")
    if secrets.left_out:
        note = _("Left out, since they look secret and only one key is stored encrypted: %(names)s.")
        yield note % {"names": ", ".join(secrets.left_out)}
    dropped = [
        name
        for name, value in request.headers.items()
        if not (_is_kept(name, value) or _is_usual(name, value) or is_secret(name, value))
    ]
    if dropped:
        yield _("Headers left out: %(names)s.") % {"names": ", ".join(dropped)}
    if request.ignored_options:
        yield _("Options left out: %(names)s.") % {"names": ", ".join(request.ignored_options)}
    ours = ("{{message}}", "{{messages}}", "{{history}}", "{{session}}", "{{key}}", "{{reply_url}}")
    if variables := [it for it in dict.fromkeys(VARIABLE.findall(as_text(pasted.settings))) if it not in ours]:
        yield _("Put real values in place of: %(names)s.") % {"names": ", ".join(variables)}
