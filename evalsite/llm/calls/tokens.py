"""Reads a call's token counts from an answer's `usage`, in Chat Completions, Responses and embeddings."""

from typing import Any

from evalsite.core.frozen_models import FrozenModel
from evalsite.core.text import storable

# No model takes this many in one call. A larger count is a fault, and could overflow a sum.
MOST_TOKENS = 100_000_000


class CallTokens(FrozenModel):
    input: int = 0
    output: int = 0
    # The parts of `input` that were read from the provider's cache, and written to it.
    cached: int = 0
    cache_written: int = 0
    # The part of `output` that the model spent on thinking.
    reasoning: int = 0

    @classmethod
    def of(
        cls, sent: int, written: int, cached: int = 0, cache_written: int = 0, reasoning: int = 0, total: int = 0
    ) -> "CallTokens | None":
        """Adds the parts that a provider counted apart. None without the input, which every call has."""
        unlisted = max(total - sent - written, 0)
        if unlisted in (cached, cached + cache_written):
            sent += unlisted
        elif unlisted:
            # Gemini and xAI bill thinking as output, but count it only in the total.
            written, reasoning = written + unlisted, max(reasoning, unlisted)
        # A part that is larger than its whole was counted apart too.
        sent += cached + cache_written if cached + cache_written > sent else 0
        written += reasoning if reasoning > written else 0
        if not sent or sent + written > MOST_TOKENS:
            return None
        return cls(input=sent, output=written, cached=cached, cache_written=cache_written, reasoning=reasoning)


class ReportedCall(FrozenModel):
    """A model call that an external agent says it made. The model and its provider's address may be unknown."""

    # None if it gave no counts.
    tokens: CallTokens | None = None
    model: str = ""
    address: str = ""


def calls_in(answer: Any) -> list[ReportedCall]:
    """The call that an OpenAI-style answer reports in its `usage`, if it does."""
    tokens = read_usage(answer.get("usage")) if isinstance(answer, dict) else None
    model = answer.get("model") if tokens else None
    return [ReportedCall(tokens=tokens, model=storable(model) if isinstance(model, str) else "")] if tokens else []


def read_usage(usage: Any) -> CallTokens | None:
    """None if the server gave no counts, which leaves the call's cost unknown."""

    def count(*paths: str) -> int:
        return max(_count_at(usage, path) for path in paths)

    sent, written = count("prompt_tokens", "input_tokens"), count("completion_tokens", "output_tokens")
    cached = count(
        "prompt_tokens_details.cached_tokens",
        "input_tokens_details.cached_tokens",
        # DeepSeek's, Moonshot's and Anthropic's names.
        "prompt_cache_hit_tokens",
        "cached_tokens",
        "cache_read_input_tokens",
    )
    cache_written = count(
        "prompt_tokens_details.cache_write_tokens",
        "input_tokens_details.cache_write_tokens",
        "cache_creation_input_tokens",
    )
    reasoning = count("completion_tokens_details.reasoning_tokens", "output_tokens_details.reasoning_tokens")
    total = count("total_tokens")
    if count("cache_read_input_tokens", "cache_creation_input_tokens") and not (total or count("prompt_tokens")):
        # Anthropic's own format has no total, and leaves the cache out of the input.
        total = sent + written + cached + cache_written
    return CallTokens.of(sent, written, cached, cache_written, reasoning, total)


def read_embedding_usage(usage: Any) -> CallTokens | None:
    """All of an embedding's tokens are input, and some servers give only the total."""
    return CallTokens.of(max(_count_at(usage, name) for name in ("prompt_tokens", "input_tokens", "total_tokens")), 0)


def _count_at(value: Any, path: str) -> int:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    try:
        return max(int(value or 0), 0)
    except (TypeError, ValueError, OverflowError):
        return 0
