"""The client for a model provider: rate limits, adapting each request to the model, and retries."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Hashable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, nullcontext, suppress
from dataclasses import replace
from typing import TypeVar

from evalsite.core.errors import CallFailed, ConfigurationError, ConnectionFailed, StorableError
from evalsite.core.json_values import parse_json
from evalsite.core.stored_messages import numeral, stored, with_detail
from evalsite.llm import chat_completions, quirks, responses
from evalsite.llm.calls.reporting import Call, current_listener
from evalsite.llm.calls.tokens import read_usage
from evalsite.llm.chat import ChatRequest, Completion, OnWait, RequestOptions, agent_timer_paused
from evalsite.llm.concurrency import ConcurrencyLimiter
from evalsite.llm.config import NO_PROVIDER, ProviderConfig
from evalsite.llm.connection import ProviderConnection
from evalsite.llm.embeddings.api import EmbeddingAnswer, embedding_failure, read_embeddings
from evalsite.llm.errors import PromptTooLong, ProviderRateLimited, TemporaryFailure, UnknownModel, failure_for
from evalsite.llm.provider_errors import ProviderError, read_provider_error
from evalsite.llm.quirks import Quirk, Quirks
from evalsite.llm.vendors import ListedModel, read_model_list, replacements_for

RETRY_PAUSES = (0.5, 1.0, 2.0)
MAX_RATE_LIMIT_WAIT = 600.0
LISTING_SECONDS = 15

T = TypeVar("T")
logger = logging.getLogger(__name__)


class ModelClient:
    """Calls one provider's models. It holds a pool of connections, so it belongs to one asyncio loop."""

    def __init__(
        self, provider: ProviderConfig | None, call_timeout: float, *, rate_limit_seconds: float | None = None
    ) -> None:
        """`rate_limit_seconds` caps the wait for a rate limit, for calls that a person is waiting on."""
        self._provider = provider
        self.call_timeout = call_timeout
        self.rate_limit_seconds = rate_limit_seconds
        self.was_reached = False
        # These two are keyed by model name.
        self.apis_that_answered: dict[str, set[str]] = {}
        self.quirks: dict[str, Quirks] = {}
        self.accepted_settings: set[Hashable] = set()
        self.booking_lock, self.start_lock = asyncio.Lock(), asyncio.Lock()
        self.limiter, self.answered_at = ConcurrencyLimiter(), 0.0
        self._connection = ProviderConnection(provider) if provider else None

    @property
    def provider(self) -> ProviderConfig:
        if self._provider is None:
            raise ConfigurationError(NO_PROVIDER)
        return self._provider

    @property
    def connection(self) -> ProviderConnection:
        if self._connection is None:
            raise ConfigurationError(NO_PROVIDER)
        return self._connection

    async def aclose(self) -> None:
        if self._connection:
            await self._connection.aclose()

    async def complete(self, model: str, request: ChatRequest) -> Completion:
        answer = await self._complete_with_retries(model, request)
        if quirks.was_truncated(request, answer) or await self._is_at_context_limit(model, request, answer):
            reason = stored(
                "model.prompt_truncated",
                "The server read only %(count)s tokens of it. Give the model a longer context: for Ollama, set "
                "OLLAMA_CONTEXT_LENGTH.",
                count=numeral(answer.input_tokens),
            )
            raise PromptTooLong.for_model(model, reason)
        if quirk := quirks.quirk_in_answer(answer, request):
            await self._remember(model, {quirk})
        return answer

    async def embed(self, model: str, texts: Sequence[str]) -> EmbeddingAnswer:
        """Sends the texts in one request. `Embedder` splits them to fit the provider's limits."""
        return await self._with_retries(lambda: self._attempt_embedding(model, texts), None)

    async def list_models(self) -> list[ListedModel]:
        """The provider's chat models. Empty for Azure, which lists what could be deployed and not what is."""
        provider = self.provider
        if provider.urls.is_azure:
            return []
        async with _time_limit(LISTING_SECONDS):
            answer = await self.connection.get(provider.urls.models(), {})
            if answer.status in (400, 401) and provider.key:
                # Anthropic lists its models only in its own API.
                own = {"x-api-key": provider.key, "anthropic-version": "2023-06-01"}
                second = await self.connection.get(f"{provider.urls.models().partition('?')[0]}?limit=1000", own)
                answer = second if second.status == 200 else answer
        with suppress(ValueError):
            return read_model_list(answer.body)
        error = read_provider_error(answer.status, answer.body, answer.headers, provider.key)
        advice = stored(
            "model.no_list",
            "The provider gave no list of models. Check the address and the key, or type the model's name.",
        )
        raise CallFailed(with_detail(advice, error.quoted) if error.message else advice)

    async def models_if_listed(self) -> list[ListedModel]:
        with suppress(StorableError):
            return await self.list_models()
        return []

    async def _is_at_context_limit(self, model: str, request: ChatRequest, answer: Completion) -> bool:
        if not quirks.may_be_truncated(request, answer):
            return False
        longer = await self._complete_with_retries(model, quirks.padded(request))
        return longer.input_tokens == answer.input_tokens

    async def _complete_with_retries(self, model: str, request: ChatRequest) -> Completion:
        # Quirks are stored only after a request that allows for them has worked.
        suspected: set[Quirk] = set()
        return await self._with_retries(lambda: self._attempt(model, request, suspected), request.on_wait)

    async def _with_retries(self, attempt: Callable[[], Awaitable[T | None]], on_wait: OnWait | None) -> T:
        """Repeats `attempt` after a rate limit, a temporary failure, or an answer of None."""
        pauses, waited, queued_at = iter(RETRY_PAUSES), 0.0, time.monotonic()
        while True:
            async with self._slot(on_wait):
                began = time.monotonic()
                try:
                    if answer := await attempt():
                        return answer
                except ProviderRateLimited as limit:
                    self.limiter.record(was_refused=True)
                    # Jitter keeps the waiting conversations from all retrying at once.
                    pause = max(limit.seconds or min(1 + waited, 30), 0.1) * random.uniform(1, 1.2)
                    waited += pause
                    stalled_for = time.monotonic() + pause - max(queued_at, self.answered_at)
                    self._check_wait(limit, max(waited, stalled_for))
                    logger.info("The provider's rate limit holds a call for %.1f s.", pause)
                    if on_wait:
                        on_wait(pause + time.monotonic() - began)
                    await asyncio.sleep(pause)
                except (TemporaryFailure, ConnectionFailed) as failure:
                    if (pause := next(pauses, 0)) == 0:
                        raise self._final_error(failure) from None
                    logger.info("A model call failed, and will be tried again.")
                    await asyncio.sleep(pause * random.uniform(0.8, 1.2))

    def _check_wait(self, limit: ProviderRateLimited, seconds: float) -> None:
        if self.rate_limit_seconds is not None and seconds > self.rate_limit_seconds:
            raise CallFailed(limit.reason) from None
        if seconds > MAX_RATE_LIMIT_WAIT:
            reason = stored("model.rate_limited", "The provider's rate limit did not lift within ten minutes.")
            raise CallFailed(with_detail(reason, limit.reason)) from None

    def _final_error(self, failure: CallFailed) -> StorableError:
        """The error once retries have run out. If the provider never answered, its address is wrong: the run stops."""
        if self.was_reached or not isinstance(failure, ConnectionFailed):
            return CallFailed(failure.reason)
        place = self.provider.where_to_set("OPENAI_BASE_URL")
        advice = stored("model.unreachable", "The model provider could not be reached. Check %(place)s.", place=place)
        return ConfigurationError(with_detail(advice, failure.reason))

    async def _attempt(self, model: str, request: ChatRequest, suspected: set[Quirk]) -> Completion | None:
        """Sends the request once. If the error reveals a quirk, adds it to `suspected` and returns None."""
        known = self._quirks_of(model) | suspected
        fitted, options = quirks.fit_request(request, known)
        answer = await self._send(model, fitted, options, known)
        if isinstance(answer, ProviderError):
            quirk = quirks.quirk_in_error(answer, self.provider.urls.model_name(model), fitted, options)
            answered = self.apis_that_answered.get(model, set())
            if quirk is None or quirk in known or quirks.is_stray_refusal(quirk, answer, options.api, answered):
                raise await self._failure(answer, model, request)
            suspected.add(quirk)
            return None
        self.apis_that_answered.setdefault(model, set()).add(options.api)
        self.accepted_settings.add(_settings_of(model, request))
        self.was_reached, self.answered_at = True, time.monotonic()
        self.limiter.record(was_refused=False)
        await self._remember(model, suspected - {Quirk.NOT_THIS_SCHEMA})
        return replace(answer, options=options)

    async def _attempt_embedding(self, model: str, texts: Sequence[str]) -> EmbeddingAnswer:
        record = current_listener(is_required=self.provider.must_record)
        async with _time_limit(self.call_timeout):
            answer = await self.connection.post(self.provider.urls.embeddings(model), {"model": model, "input": texts})
        if answer.status == 200:
            with suppress(ValueError):
                embedded = read_embeddings(answer.body, len(texts))
                record(Call(model, self.provider.base_url, embedded.tokens, is_embedding=True))
                self.apis_that_answered.setdefault(model, set()).add("embeddings")
                self.was_reached, self.answered_at = True, time.monotonic()
                self.limiter.record(was_refused=False)
                return embedded
            if (unusable := self._call_in(model, _json_or_none(answer.body))).tokens:
                record(replace(unusable, is_embedding=True))
        error = read_provider_error(answer.status, answer.body, answer.headers, self.provider.key)
        has_answered = model in self.apis_that_answered
        raise embedding_failure(
            error, self.provider, model, has_answered=has_answered, longest_wait=MAX_RATE_LIMIT_WAIT
        )

    async def _send(
        self, model: str, request: ChatRequest, options: RequestOptions, known: Quirks
    ) -> Completion | ProviderError:
        urls, uses_responses = self.provider.urls, options.api == "responses"
        api = responses if uses_responses else chat_completions
        url = urls.responses() if uses_responses else urls.chat_completions(model)
        body = api.request_body(urls.model_name(model), request, options, known)
        record = current_listener(is_required=self.provider.must_record)
        async with _time_limit(self.call_timeout * request.timeout_factor):
            answer = await self.connection.post(url, body)
        if answer.status == 200:
            parsed = _json_or_none(answer.body)
            completion, call = None, self._call_in(model, parsed)
            with suppress(ValueError):
                if uses_responses:
                    completion = responses.read_response(parsed, is_structured=bool(request.schema))
                else:
                    completion = chat_completions.read_completion(parsed)
            # An answer that failed halfway is paid for too, if it says what it used.
            if completion or call.tokens:
                record(call)
            if completion:
                return completion
        return read_provider_error(answer.status, answer.body, answer.headers, self.provider.key)

    def _call_in(self, model: str, answer: object) -> Call:
        if not isinstance(answer, dict):
            return Call(model, self.provider.base_url, None)
        name = answer["model"] if isinstance(answer.get("model"), str) else ""
        return Call(model, self.provider.base_url, read_usage(answer.get("usage")), name)

    async def _failure(self, error: ProviderError, model: str, request: ChatRequest) -> StorableError:
        failure = failure_for(
            error,
            self.provider,
            model,
            has_answered=model in self.apis_that_answered,
            has_accepted_settings=_settings_of(model, request) in self.accepted_settings,
            longest_wait=MAX_RATE_LIMIT_WAIT,
        )
        if not isinstance(failure, UnknownModel):
            return failure
        return failure.with_suggestions(replacements_for(model, await self.models_if_listed()))

    def _quirks_of(self, model: str) -> Quirks:
        if model not in self.quirks:
            self.quirks[model] = self.provider.assumed_quirks(model).union(self.provider.known_quirks.get(model, ()))
        return self.quirks[model]

    async def _remember(self, model: str, found: Quirks) -> None:
        known = self._quirks_of(model) | found
        if "responses" in self.apis_that_answered[model]:
            # Among concurrent calls, one may get a stray 404 before another has had its answer.
            known -= {Quirk.NO_RESPONSES}
        if known != self.quirks[model]:
            self.quirks[model] = known
            if self.provider.save_quirks:
                await self.provider.save_quirks(model, self.quirks[model] - self.provider.assumed_quirks(model))

    @asynccontextmanager
    async def _slot(self, on_wait: OnWait | None) -> AsyncIterator[None]:
        """Waits until both the concurrency limit and the requests-per-minute limit allow a call."""
        async with AsyncExitStack() as stack:
            with agent_timer_paused(on_wait) if self.limiter.is_full else nullcontext():
                await stack.enter_async_context(self.limiter.slot())
            if self.provider.book_request:
                # Calls reserve their times one by one, so a cancelled run leaves no backlog.
                with agent_timer_paused(on_wait):
                    async with self.booking_lock:
                        await asyncio.sleep(await self.provider.book_request())
            # Start one call per pass of the event loop. Otherwise none is sent until all are built.
            with agent_timer_paused(on_wait):
                async with self.start_lock:
                    await asyncio.sleep(0)
            yield


def _settings_of(model: str, request: ChatRequest) -> Hashable:
    """The part of a request that comes from its role and flow, and not from its conversation."""
    return model, request.temperature, request.max_tokens, request.reasoning_effort, bool(request.tools)


@asynccontextmanager
async def _time_limit(seconds: float) -> AsyncIterator[None]:
    """Limits the whole call. A timeout on each read would never stop a server that trickles bytes."""
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        reason = stored("model.timeout", "The provider did not answer within %(seconds)s s.", seconds=numeral(seconds))
        raise TemporaryFailure(reason) from None


def _json_or_none(body: bytes) -> object:
    with suppress(ValueError):
        return parse_json(body)
    return None
