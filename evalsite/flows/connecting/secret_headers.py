"""Finds secrets among a connection's own headers, which are stored, shown and dumped as plain text."""

from collections.abc import Mapping
from typing import Any

from evalsite.core.json_values import as_text
from evalsite.flows.connecting.secret_values import is_secret
from evalsite.flows.protocols.shared.request_template import placeholders_in


def secret_headers(headers: Mapping[str, Any]) -> dict[str, str]:
    """Those that look like credentials. One with a placeholder is an id of the conversation."""
    texts = {name: as_text(value).strip() for name, value in headers.items()}
    return {name: text for name, text in texts.items() if is_secret(name, text) and not placeholders_in(text)}


def as_key(name: str, value: str) -> tuple[str, str]:
    """The `key_header` and the key that send this header."""
    is_bearer = name.lower() == "authorization" and value.lower().startswith("bearer ")
    return ("", value[7:].strip()) if is_bearer else (name, value)
