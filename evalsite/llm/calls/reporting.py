"""Passes each model call from the client to whoever records it, through a context variable. It needs no Django."""

import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal
from uuid import UUID

from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.llm.calls.tokens import CallTokens
from evalsite.llm.config import ROLE_LABELS, Role

CallRole = Literal[
    Role,
    "embeddings",
    "try_it",
    "judge_test",
    "preview",
    "connection_test",
    "article_health",
    "topics",
    "causes",
    "drafts",
]
CALL_ROLE_LABELS: dict[str, StoredMessage] = {
    **{str(role): label for role, label in ROLE_LABELS.items()},
    "embeddings": stored("role.embeddings", "Embeddings"),
    "try_it": stored("role.try_it", "Try it"),
    "judge_test": stored("role.judge_test", "Judge tests"),
    "preview": stored("role.preview", "Scorecard previews"),
    "connection_test": stored("role.connection_test", "Connection tests"),
    "article_health": stored("role.article_health", "Article health"),
    "topics": stored("role.topics", "Topics"),
    "causes": stored("role.causes", "Causes of failures"),
    "drafts": stored("role.drafts", "Drafts of tests and articles"),
}


def _new_id() -> UUID:
    """Ids rise with time, so that new rows are added at the end of the index."""
    return UUID(int=time.time_ns() << 64 | secrets.randbits(64))


@dataclass(frozen=True)
class Call:
    """One answered request. It holds none of the text."""

    model: str
    # The provider's base URL, which decides whose list prices apply. Empty if it is not known.
    address: str
    tokens: CallTokens | None
    # The name in the answer. On Azure, `model` is only what somebody called a deployment.
    answered_as: str = ""
    is_embedding: bool = False
    # An external agent made it, so this site did not pay for it.
    is_external: bool = False
    id: UUID = field(default_factory=_new_id)
    at: datetime = field(default_factory=lambda: datetime.now(UTC))


Listener = Callable[[Call], None]
_listener: ContextVar[Listener | None] = ContextVar("model_call_listener", default=None)


class UnrecordedCall(RuntimeError):
    """Code has called a stored provider outside `recording`."""


@contextmanager
def calls_reported_to(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)


def current_listener(*, is_required: bool) -> Listener:
    listener = _listener.get()
    if listener is None and is_required:
        raise UnrecordedCall("Call models inside `with evalsite.llm.calls.recording.recording(...)`.")
    return listener or (lambda _call: None)
