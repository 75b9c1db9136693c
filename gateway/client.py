"""Calls to a model provider, with retries. The only module that imports openai, which takes a second to load."""

import asyncio
import json
import logging
import random
import re
import time
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager, nullcontext
from functools import partial

import openai
from openai._vendor.httpx_aiohttp.transport import AiohttpTransport

from gateway.chat import Completion, Json, Request, read_completion, read_error
from gateway.errors import CallFailed, PromptTooLong, SetupFault
from gateway.outbound import guarded_session
from gateway.provider import NO_PROVIDER, Provider
from gateway.throttle import Throttle
from gateway.waiting import seconds_to_wait
from records.phrases import Phrase, numeral
from records.phrases import phrase as _

RETRY_PAUSES = (0.5, 1.0, 2.0)
MAX_RATE_LIMIT_WAIT = 600.0
A_DAY = 86_400.0
IN_JSON_MODE = "Answer with one JSON object, and nothing else. It must follow this JSON Schema:"
REASONING_MODEL = re.compile(r"(.*/)?(gpt-[5-9]|o\d)")
UNSUPPORTED = re.compile(r"unsupported|not support|unrecognized")
MODERATED = re.compile(r"moderat|flagged|guardrail|content.(policy|filter)")
TOO_LONG = re.compile(r"context_length_exceeded|exceed_context_size|maximum context length|prompt is too long")

logger = logging.getLogger(__name__)


class _Transient(CallFailed):
    pass


class _Unreachable(_Transient):
    pass


class _RateLimited(Exception):
    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds


class _TemperatureRefused(Exception):
    pass


class Client:
    """One pool of connections, for one asyncio loop."""

    def __init__(self, provider: Provider | None, call_timeout: float) -> None:
        self.provider = provider
        self.call_timeout = call_timeout
        self.was_reached = False
        self.models_that_answered: set[str] = set()
        self.models_without_temperature: set[str] = set()
        self.queue, self.turnstile = asyncio.Lock(), asyncio.Lock()
        self.throttle, self.answered_at = Throttle(), 0.0
        self.openai = _connect(provider) if provider else None

    async def aclose(self) -> None:
        if self.openai:
            await self.openai.close()

    async def complete(self, model: str, request: Request) -> Completion:
        pauses, waited, queued_at = iter(RETRY_PAUSES), 0.0, time.monotonic()
        while True:
            async with self._seat(request):
                began = time.monotonic()
                try:
                    return await self._call(model, request)
                except _TemperatureRefused:
                    self.models_without_temperature.add(model)
                except _RateLimited as limit:
                    self.throttle.note(was_refused=True)
                    # The spread keeps the waiting conversations from all coming back at once.
                    pause = max(limit.seconds or min(1 + waited, 30), 0.1) * random.uniform(1, 1.2)
                    waited += pause
                    standstill = time.monotonic() + pause - max(queued_at, self.answered_at)
                    if max(waited, standstill) > MAX_RATE_LIMIT_WAIT:
                        raise CallFailed(_("The provider's rate limit did not lift within ten minutes.")) from None
                    logger.info("The provider's rate limit holds a call for %.1f s.", pause)
                    if request.on_wait:
                        request.on_wait(pause + time.monotonic() - began)
                    await asyncio.sleep(pause)
                except _Transient as failure:
                    if (pause := next(pauses, 0)) == 0:
                        never_reached = isinstance(failure, _Unreachable) and not self.was_reached
                        raise (SetupFault if never_reached else CallFailed)(failure.reason) from None
                    logger.info("A model call failed, and will be tried again.")
                    await asyncio.sleep(pause * random.uniform(0.8, 1.2))

    @asynccontextmanager
    async def _seat(self, request: Request) -> AsyncIterator[None]:
        async with AsyncExitStack() as seated:
            with _off_the_clock(request) if self.throttle.is_full else nullcontext():
                await seated.enter_async_context(self.throttle.seat())
            await self._wait_for_a_turn(request)
            # One call a pass of the loop. Side by side, none would leave until all were built, and all would wait idle.
            async with self.turnstile:
                await asyncio.sleep(0)
            yield

    async def _wait_for_a_turn(self, request: Request) -> None:
        """One call books at a time, so that a cancelled run leaves no queue behind for the next."""
        if self.provider and self.provider.book_request:
            with _off_the_clock(request):
                async with self.queue:
                    await asyncio.sleep(await self.provider.book_request())

    async def _call(self, model: str, request: Request) -> Completion:
        if self.openai is None or self.provider is None:
            raise SetupFault(NO_PROVIDER)
        body, seconds = self._body(model, request), self.call_timeout * request.patience
        try:
            # The package's own timeout is per read, so a trickle would never trip it.
            async with asyncio.timeout(seconds):
                answer = await self.openai.post("/chat/completions", body=body, cast_to=bytes)
        except TimeoutError:
            reason = _("The provider did not answer within %(seconds)s s.", seconds=numeral(seconds))
            raise _Transient(reason) from None
        except openai.APIStatusError as error:
            code, message = read_error(error.response.content, self.provider.key)
            raise self._failure(body, error.status_code, code, message, error.response.headers) from None
        except openai.APIConnectionError as error:
            if isinstance(error.__cause__, SetupFault):
                raise error.__cause__ from None
            place = self._where("OPENAI_BASE_URL")
            reason = _("The model provider could not be reached. Check that it is running, and %(place)s.", place=place)
            raise _Unreachable(reason) from None
        try:
            completion = read_completion(answer)
        except ValueError:
            raise self._failure(body, 200, *read_error(answer, self.provider.key), {}) from None
        self.models_that_answered.add(model)
        self.was_reached, self.answered_at = True, time.monotonic()
        self.throttle.note(was_refused=False)
        return completion

    def _body(self, model: str, request: Request) -> Json:
        reasons = bool(REASONING_MODEL.match(model))
        body: Json = {"model": model, "messages": list(request.messages)}
        if request.tools:
            body["tools"] = list(request.tools)
        if request.schema and self.provider and self.provider.json_mode:
            first, *rest = request.messages
            asked = f"{first['content']}\n\n{IN_JSON_MODE}\n{json.dumps(request.schema, ensure_ascii=False)}"
            body |= {"messages": [first | {"content": asked}, *rest], "response_format": {"type": "json_object"}}
        elif request.schema:
            declared = {"name": "answer", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": declared}
        if request.temperature is not None and not reasons and model not in self.models_without_temperature:
            body["temperature"] = request.temperature
        if request.max_tokens:
            body["max_completion_tokens" if reasons else "max_tokens"] = request.max_tokens
        if request.reasoning_effort:
            body["reasoning_effort"] = request.reasoning_effort
        return body

    def _failure(self, body: Json, status: int, code: str, message: str, headers: Mapping[str, str]) -> Exception:
        model = body["model"]
        said = f"{code} {message}".lower()
        answered = _("The provider answered %(status)s: %(message)s", status=status, message=message)
        if not message:
            answered = _("The provider answered %(status)s, with no chat completion.", status=status)
        if advice := self._setup_advice(model, status, said):
            # A refused key's message often quotes part of the key.
            return SetupFault(advice if status == 401 else _("%(advice)s %(detail)s", advice=advice, detail=answered))
        too_long = _("The conversation is too long for the model “%(model)s”.", model=model)
        # One request that is over the limit of a whole minute comes as a rate limit, which no wait would lift.
        if status == 413 or "request too large" in said:
            return PromptTooLong(_("%(advice)s %(detail)s", advice=too_long, detail=answered))
        # Providers' own reset headers differ in their units, so only the standard one is read.
        wait = seconds_to_wait({name: headers.get(name, "") for name in ("retry-after", "date")})
        if status == 429 or "rate_limit" in code or (status == 503 and wait):
            return _RateLimited(wait)
        if TOO_LONG.search(said):
            return PromptTooLong(too_long)
        if status == 400 and "temperature" in said and "temperature" in body:
            return _TemperatureRefused()
        return _Transient(answered) if status >= 500 or status in (200, 408, 409) else CallFailed(answered)

    def _setup_advice(self, model: str, status: int, said: str) -> Phrase | None:
        untried = model not in self.models_that_answered
        if status == 402 or "insufficient_quota" in said:
            return _("The account has no credit left. Check its billing with the model provider, then run again.")
        if status == 401 or (status == 403 and untried and not MODERATED.search(said)):
            return _("The model provider refused the key. Check %(place)s.", place=self._where("OPENAI_API_KEY"))
        if "model_not_found" in said or (untried and (status == 404 or re.search(r"(invalid|unknown) model", said))):
            return _(
                "The provider does not know the model “%(model)s”. Check the flow's model, and %(place)s.",
                model=model,
                place=self._where("EVALSITE_MODEL, OPENAI_BASE_URL"),
            )
        if untried and 300 <= status < 400:
            return _(
                "The provider redirects to another address. Put that in %(place)s.",
                place=self._where("OPENAI_BASE_URL"),
            )
        if untried and status == 400 and UNSUPPORTED.search(said) and "temperature" not in said:
            return _("The model “%(model)s” lacks something that Evalsite or the flow asks of it.", model=model)
        return None

    def _where(self, variable: str) -> str | Phrase:
        return self.provider.where_to_set(variable) if self.provider else variable


class _WithoutTheEnvironment(openai.AsyncOpenAI):
    """The package would add the environment's organisation, project and custom headers, whatever the address."""

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        return {"Accept": "application/json", "Content-Type": "application/json", **self.auth_headers}


def _connect(provider: Provider) -> openai.AsyncOpenAI:
    guard: Json = {}
    if provider.name:
        session = partial(guarded_session, provider.base_url, provider.private_hosts)
        guard = {"transport": AiohttpTransport(client=session), "trust_env": False}
    return (_WithoutTheEnvironment if provider.name else openai.AsyncOpenAI)(
        base_url=provider.base_url,
        # With no key at all, the package would send the environment's to any address.
        api_key=provider.key or "none",
        http_client=openai.DefaultAioHttpClient(follow_redirects=False, **guard),
        max_retries=0,
        timeout=openai.Timeout(None, connect=10),
    )


@contextmanager
def _off_the_clock(request: Request) -> Iterator[None]:
    """For a wait that is not known beforehand: the agent's clock is stopped, and then set right."""
    began, on_wait = time.monotonic(), request.on_wait or bool
    on_wait(A_DAY)
    yield
    on_wait(time.monotonic() - began - A_DAY)
