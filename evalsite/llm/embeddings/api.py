"""Reads the answers and errors of a provider's `/embeddings`."""

from dataclasses import dataclass

from evalsite.core.errors import CallFailed, ConfigurationError, StorableError
from evalsite.core.json_values import parse_json
from evalsite.core.stored_messages import stored, with_detail
from evalsite.llm.calls.tokens import CallTokens, read_embedding_usage
from evalsite.llm.config import ProviderConfig
from evalsite.llm.errors import ProviderRateLimited, TemporaryFailure, account_advice
from evalsite.llm.provider_errors import ProviderError


class InputRefused(CallFailed):
    """The provider refused the request. It may take fewer texts, or a shorter one."""


@dataclass(frozen=True)
class EmbeddingAnswer:
    vectors: list[list[float]]
    tokens: CallTokens | None


def read_embeddings(body: bytes, count: int) -> EmbeddingAnswer:
    """Raises ValueError unless the body holds `count` vectors of one length."""
    try:
        answer = parse_json(body)
        # Gemini leaves out an index of 0.
        rows = sorted(answer["data"], key=lambda row: row.get("index") or 0)
        vectors = [list(map(float, row["embedding"])) for row in rows]
        tokens = read_embedding_usage(answer.get("usage"))
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError("not a list of embeddings") from error
    if len(vectors) != count or len(set(map(len, vectors))) != 1 or not vectors[0]:
        raise ValueError("not one vector for each text")
    return EmbeddingAnswer(vectors, tokens)


def embedding_failure(
    error: ProviderError, provider: ProviderConfig, model: str, *, has_answered: bool, longest_wait: float
) -> StorableError:
    """The exception to raise for a provider's error. Once the model has answered, a 404 no longer stops the run."""
    detail = error.quoted
    if not error.message:
        detail = stored(
            "embeddings.no_vectors", "The provider answered %(status)s, with no vectors.", status=error.status
        )
    if error.is_over_request_limit:
        return InputRefused(detail)
    if advice := account_advice(error, provider, has_answered, longest_wait):
        return ConfigurationError(with_detail(advice, detail))
    if error.is_rate_limit:
        return ProviderRateLimited(detail, error.retry_after)
    has_no_such_model = error.is_unknown_model(has_answered=has_answered) or error.is_retired_model(model)
    if has_no_such_model or (not has_answered and (error.status in (405, 501) or 300 <= error.status < 400)):
        advice = stored(
            "embeddings.unknown_model",
            "The provider has no embedding model “%(model)s”. Correct it in %(place)s, or leave it empty to use the "
            "local model.",
            model=model,
            place=provider.where_to_set("EVALSITE_EMBEDDING_MODEL"),
        )
        return ConfigurationError(with_detail(advice, detail))
    if error.status in (400, 422) or error.is_too_long:
        return InputRefused(detail)
    return TemporaryFailure(detail) if error.is_temporary else CallFailed(detail)
