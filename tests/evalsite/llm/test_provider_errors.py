"""What the client makes of vendors' errors and odd answers. Each wording is from the source named beside it."""

import asyncio
import gzip
import json
import threading
from contextlib import aclosing

import pytest

from evalsite.core.errors import CallFailed, ConfigurationError
from evalsite.llm.capabilities import QUESTION, TOOLS
from evalsite.llm.chat import ChatRequest, MessageList, strict_object
from evalsite.llm.client import ModelClient
from evalsite.llm.config import ApiUrls, ProviderConfig
from evalsite.llm.errors import PromptTooLong
from evalsite.llm.quirks import Quirk
from evalsite.llm.vendors import OPENAI
from tests.support import model_vendors as vendors
from tests.support.model_server import RawResponse, completion
from tests.support.model_vendors import KEY, gemini_error, refusal

HI = [{"role": "user", "content": "Hi"}]
SCHEMA = strict_object({"answer": {"type": "string"}})
LONG = [{"role": "user", "content": "The parcel left our warehouse today. " * 2000}]


@pytest.fixture(autouse=True)
def _quick_retries(monkeypatch):
    monkeypatch.setattr("evalsite.llm.client.RETRY_PAUSES", (0.01, 0.01, 0.01))


def ask(vendor, *requests, path=""):
    """Returns the last answer, and what was learnt."""

    async def complete():
        async with aclosing(ModelClient(ProviderConfig(vendor.base_url + path, KEY), 20)) as client:
            answers = [await client.complete(vendor.model, request) for request in requests or [ChatRequest(HI)]]
            return answers[-1], client.quirks[vendor.model]

    return asyncio.run(complete())


@pytest.fixture
def vendor():
    with vendors.Vendor() as server:
        yield server


@pytest.fixture
def openai():
    with vendors.OpenAI() as server:
        yield server


@pytest.mark.parametrize("code", ["tool_use_failed", "json_validate_failed"])
def test_a_generation_that_groq_rejects_is_asked_for_again(vendor, code):
    """Source: pydantic-ai's Groq model. What the model wrote must not be read as the cause."""
    message = "Generated JSON does not match the expected schema. Please adjust your prompt."
    vendor.faults = [refusal(message, code=code, failed_generation="Your credit balance is too low")] * 2
    answer, learnt = ask(vendor, ChatRequest(HI, schema=SCHEMA))
    assert (list(answer.as_object()), learnt, len(vendor.received)) == (["answer"], set(), 3)


@pytest.mark.parametrize(
    "fault",
    [
        # Ollama's, llama.cpp's and Groq's, from their users' logs.
        refusal("error parsing tool call: raw='It failed for insufficient balance.', err=invalid character", 500),
        refusal("Failed to parse input at pos 0: Your location is not supported for delivery.", 500),
        refusal("attempted to call tool 'get_spending_limit' which was not in request.tools", code="tool_use_failed"),
    ],
)
def test_the_models_own_words_in_an_error_say_nothing_about_the_account(vendor, fault):
    vendor.faults = [fault]
    assert ask(vendor)[0].text == "It is on its way."


@pytest.mark.parametrize(
    ("words", "failure"),
    [
        # OpenAI's, when a reasoning model thinks until the limit, and vLLM's, when the prompt fills the context.
        ("Could not finish the message because max_tokens or model output limit was reached.", CallFailed),
        ("max_tokens must be at least 1, got -2119.", PromptTooLong),
        # LiteLLM's list of the ways to say this.
        ("Input validation error: `inputs` tokens + `max_new_tokens` must be <= 8193.", PromptTooLong),
        ("Input tokens exceed the configured limit of 272000 tokens.", PromptTooLong),
        ("The request exceeds the available context size.", PromptTooLong),
    ],
)
def test_one_conversation_that_runs_out_of_tokens_does_not_stop_the_run(vendor, words, failure):
    vendor.faults = [refusal(words)]
    with pytest.raises(CallFailed) as raised:
        ask(vendor, ChatRequest(HI, max_tokens=500))
    assert type(raised.value) is failure


@pytest.mark.parametrize("words", ["The prompt leaves no room for max_tokens.", "Unsupported text in a tool result."])
@pytest.mark.parametrize(
    ("first", "failure"), [(ChatRequest(HI, TOOLS, max_tokens=9), CallFailed), (ChatRequest(HI), ConfigurationError)]
)
def test_settings_are_blamed_only_until_they_have_worked(vendor, words, first, failure):
    vendor.faults = [completion(content="Hello."), refusal(words)]
    with pytest.raises(failure):
        ask(vendor, first, ChatRequest(HI, TOOLS, max_tokens=9))


@pytest.mark.parametrize("opening", ["Request too large", "Rate limit reached"])
def test_openais_limit_of_zero_stops_the_run(vendor, opening, monkeypatch):
    monkeypatch.setattr("evalsite.llm.client.MAX_RATE_LIMIT_WAIT", 0.5)
    words = f"{opening} for m on tokens per min (TPM): Limit 0, Requested 325."
    vendor.faults = [refusal(words, 429, "rate_limit_exceeded")]
    with pytest.raises(ConfigurationError, match="quota"):
        ask(vendor)


UPSTREAM = {"code": 429, "message": "Provider returned error", "metadata": {"raw": "m is temporarily rate-limited"}}
PER_MINUTE = {"violations": [{"quotaId": "GenerateRequestsPerMinutePerProjectPerModel"}]}


@pytest.mark.parametrize(
    ("limit", "least_wait"),
    [
        # openrouter.ai/docs/features/limits, and /docs/api_reference/errors
        (refusal("This would exceed your available credits.", 402, 402, {"Retry-After": 0.2}), 0.2),
        (RawResponse(200, {"error": UPSTREAM}), 1),
        (
            RawResponse(
                200, {"choices": [{"message": {"content": "Hal"}, "finish_reason": "error", "error": UPSTREAM}]}
            ),
            1,
        ),
        # From users' logs: OpenAI's day is a rolling window, and Gemini's limit on spending is for ten minutes.
        (refusal("On requests per day (RPD): Limit 10000, Used 10000. Please try again in 8.64s.", 429), 1),
        (gemini_error(429, "You exceeded your spend-based rate limit for your billing history.", "EXHAUSTED"), 1),
        # google-gemini/gemini-cli#8437
        (
            gemini_error(429, "Check your plan. limit: 10", "RESOURCE_EXHAUSTED", PER_MINUTE, {"retryDelay": "0.3s"}),
            0.3,
        ),
    ],
)
def test_a_limit_that_will_lift_is_waited_out(vendor, limit, least_wait, monkeypatch):
    async def no_sleep(seconds, sleep=asyncio.sleep):
        await sleep(0)

    monkeypatch.setattr(asyncio, "sleep", no_sleep)
    vendor.faults, waits = [limit] * 6, []
    assert ask(vendor, ChatRequest(HI, on_wait=waits.append))[0].text == "It is on its way."
    # A wait of unknown length is reported as a day, and then corrected.
    pauses = [seconds for seconds in waits if abs(seconds) < 3600]
    assert len(pauses) == 6
    assert min(pauses) >= least_wait


def test_a_limit_that_does_not_lift_keeps_the_vendors_message(vendor, monkeypatch):
    monkeypatch.setattr("evalsite.llm.client.MAX_RATE_LIMIT_WAIT", 0.5)
    vendor.faults = [RawResponse(200, {"error": UPSTREAM})]
    with pytest.raises(CallFailed, match="m is temporarily rate-limited"):
        ask(vendor)


def test_a_wait_of_hours_stops_the_run(vendor):
    vendor.faults = [refusal("Slow down.", 429, headers={"Retry-After": 7200})]
    with pytest.raises(ConfigurationError, match="Slow down"):
        ask(vendor)


@pytest.mark.parametrize(
    "quoted", [KEY, f"{KEY[:8]}***********{KEY[-4:]}.", f"****{KEY[-4:]}", f"{KEY[:6]}...{KEY[-3:]}"]
)
def test_a_refused_key_is_explained_in_the_vendors_words_without_any_of_it(vendor, quoted):
    vendor.faults = [refusal(f"Incorrect API key provided: {quoted} See your account.", 401)]
    with pytest.raises(ConfigurationError) as raised:
        ask(vendor)
    assert str(raised.value.reason).endswith("Incorrect API key provided: ••• See your account.")


def test_a_temperature_out_of_range_is_the_flows_fault_and_no_quirk(vendor):
    vendor.faults = [refusal("temperature: Input should be less than or equal to 1.5", 422)]
    with pytest.raises(ConfigurationError, match="flow's model settings"):
        ask(vendor, ChatRequest(HI, temperature=2))


def test_one_schema_that_is_refused_does_not_loosen_the_next(vendor):
    vendor.faults = [refusal("The compiled grammar is too large. Simplify your schema.")]
    assert ask(vendor, *[ChatRequest(HI, schema=SCHEMA)] * 2)[1] == set()
    assert [body["response_format"]["type"] for body in vendor.bodies()] == [
        "json_schema",
        "json_object",
        "json_schema",
    ]


def test_a_guess_that_did_not_help_is_not_remembered(vendor):
    saved = []

    async def save(model, quirks):
        saved.append(quirks)

    async def complete():
        async with aclosing(ModelClient(ProviderConfig(f"{vendor.url}/wrong", KEY, save_quirks=save), 20)) as client:
            await client.complete("m", ChatRequest(HI))

    with pytest.raises(ConfigurationError, match="does not know the model"):
        asyncio.run(complete())
    assert saved == []


def test_a_model_that_has_only_responses_is_found_there(openai):
    openai.faults = [refusal("This model is only supported in v1/responses and not in v1/chat/completions.", 404)]
    assert ask(openai)[0].options.api == "responses"


def test_a_key_that_may_not_use_responses_uses_chat_completions(openai):
    openai.faults = [refusal("You have insufficient permissions. Missing scopes: api.responses.write.", 401)]
    answer, learnt = ask(openai, path="/responses")
    assert (answer.options.api, Quirk.NO_RESPONSES in learnt) == ("chat_completions", True)


def test_a_stray_404_does_not_move_a_run_off_responses(openai):
    respond = openai.respond
    openai.respond = lambda body: RawResponse(404) if len(openai.received) > 1 else respond(body)
    with pytest.raises(CallFailed):
        ask(openai, ChatRequest(HI), ChatRequest(HI), path="/responses")
    assert openai.bodies("/chat/completions") == []


def test_a_stray_404_does_not_move_a_run_off_chat_completions(openai):
    openai.faults = [completion(content="Hello."), RawResponse(404)]
    with pytest.raises(CallFailed):
        ask(openai, ChatRequest(HI), ChatRequest(HI))
    assert openai.bodies("/responses") == []


@pytest.mark.parametrize("slow_path", ["/responses", "/chat/completions"])
def test_a_stray_404_among_a_runs_first_calls_is_not_remembered(openai, slow_path):
    saved, is_waiting, other_is_done = [set()], threading.Event(), threading.Event()

    async def save(model, quirks):
        saved.append(quirks)

    def answer(request):
        if "Stray" in request.body and request.path.endswith("/responses"):
            return RawResponse(404)
        if request.path.endswith(slow_path):
            is_waiting.set()
            other_is_done.wait(10)
        return openai.route(request)

    async def play():
        async with aclosing(
            ModelClient(ProviderConfig(f"{openai.base_url}/responses", KEY, save_quirks=save), 20)
        ) as client:
            stray = asyncio.create_task(client.complete("m", ChatRequest([{"role": "user", "content": "Stray"}])))
            if slow_path == "/chat/completions":
                await asyncio.to_thread(is_waiting.wait, 10)
            calls = [stray, asyncio.create_task(client.complete("m", ChatRequest(HI)))]
            await asyncio.wait(calls, return_when=asyncio.FIRST_COMPLETED)
            other_is_done.set()
            await asyncio.gather(*calls)
            return await client.complete("m", ChatRequest(HI))

    openai.answer = answer
    assert (asyncio.run(play()).options.api, saved[-1]) == ("responses", set())


def test_a_gateway_that_refuses_responses_as_a_bad_request_gets_the_effort_none(openai):
    """Source: the logs of users of Cloudflare's AI Gateway."""
    openai.respond = lambda body: refusal("Compatibility endpoint: responses is not supported.")
    options = ask(openai, ChatRequest(HI, TOOLS))[0].options
    assert (options.api, options.reasoning_effort) == ("chat_completions", "none")


def test_reasoning_that_another_region_cannot_decrypt_is_left_out(openai):
    """Source: openai/codex#9045, behind a gateway that balances between deployments."""
    chat, respond = MessageList(), openai.respond
    chat.add_text("user", QUESTION)
    called = ask(openai, ChatRequest(chat.messages, TOOLS))[0]
    chat.add_calls(called.calls, ["Shipped."], called.echo)
    unreadable = refusal("The encrypted content could not be verified.", code="invalid_encrypted_content")
    openai.respond = lambda body: unreadable if "sealed" in json.dumps(body) else respond(body)
    assert ask(openai, ChatRequest(chat.messages, TOOLS))[0].text == "It is on its way."


@pytest.mark.parametrize("model", ["gpt-41-mini", "gpt-35-16k", "gpt-4.1", "gpt-4o"])
def test_an_older_model_or_its_azure_deployment_keeps_its_temperature(vendor, model):
    vendor.model = model
    ask(vendor, ChatRequest(HI, temperature=0))
    assert vendor.bodies()[0]["temperature"] == 0


def response(*output, **fields):
    return RawResponse(200, {"status": "completed", "output": list(output)} | fields)


def message(text, **fields):
    return {"type": "message", "content": [{"type": "output_text", "text": text}]} | fields


def test_an_incomplete_response_is_cut_off_and_a_failed_one_is_asked_for_again(openai):
    failed = response(status="failed", error={"code": "server_error", "message": "Oops."})
    openai.faults = [failed, response(message("I can offer a"), status="incomplete")]
    answer = ask(openai, path="/responses")[0]
    assert (answer.text, answer.cut_off) == ("I can offer a", True)


def test_commentary_is_part_of_a_reply_but_not_of_a_structured_answer(openai):
    openai.faults = [response(message("Let me see.", phase="commentary"), message('{"answer": "Yes"}'))] * 2
    assert ask(openai, path="/responses")[0].text.startswith("Let me see.\n\n{")
    assert ask(openai, ChatRequest(HI, schema=SCHEMA), path="/responses")[0].as_object() == {"answer": "Yes"}


@pytest.mark.parametrize(
    ("reason", "is_cut_off"),
    [
        ("model_length", True),
        ("content_filter: RECITATION", True),
        ("MAX_TOKENS", True),
        ("eos_token", False),
        (None, False),
    ],
)
def test_vendors_own_finish_reasons(vendor, reason, is_cut_off):
    vendor.faults = [completion(reason, content="Half")]
    assert ask(vendor)[0].cut_off is is_cut_off


def counted(**usage):
    return RawResponse(200, {"choices": [{"message": {"content": "Fine."}}], "usage": usage})


@pytest.mark.parametrize(
    "usage",
    [
        {},
        {"prompt_tokens": 0},
        {"prompt_tokens": 14_000},
        {"prompt_tokens": 300, "prompt_tokens_details": {"cached_tokens": 13_700}},
        {"prompt_tokens": 300, "cache_read_input_tokens": 9000, "cache_creation_input_tokens": 4700},
    ],
)
def test_a_count_that_is_missing_or_leaves_out_the_cache_proves_nothing(vendor, usage):
    vendor.faults = [counted(**usage)]
    assert (ask(vendor, ChatRequest(LONG))[0].text, len(vendor.received)) == ("Fine.", 1)


@pytest.mark.parametrize(
    "usage",
    [
        {"prompt_tokens": 2050},
        {"prompt_tokens": 8192, "prompt_tokens_details": {"cached_tokens": 8000}},
        {"prompt_tokens": 16_383},
    ],
)
def test_a_count_that_is_far_too_low_or_cannot_grow_means_too_long(vendor, usage):
    vendor.faults = [counted(**usage)] * 2
    with pytest.raises(PromptTooLong, match="OLLAMA_CONTEXT_LENGTH"):
        ask(vendor, ChatRequest(LONG))


@pytest.mark.parametrize("count", [2050, 2051])
def test_a_prompt_that_was_cut_to_half_the_context_is_too_long(vendor, count):
    """Source: ollama/ollama#17427. This text is over 4,096 tokens for a tokenizer that was made for English."""
    vendor.faults = [counted(prompt_tokens=count)] * 2
    with pytest.raises(PromptTooLong):
        ask(vendor, ChatRequest([{"role": "user", "content": "A devolução não foi concluída até amanhã. " * 300}]))


def test_a_token_count_that_is_round_by_chance_is_not_truncation(vendor):
    vendor.faults = [counted(prompt_tokens=16_384), counted(prompt_tokens=16_420)]
    assert ask(vendor, ChatRequest(LONG))[0].input_tokens == 16_384


@pytest.mark.parametrize("status", [200, 500])
@pytest.mark.parametrize("is_compressed", [False, True])
def test_a_reply_over_the_limit_fails_that_call_at_once(vendor, status, is_compressed):
    body = json.dumps(completion(content="x" * 6_000_000).body).encode()
    vendor.faults = [
        RawResponse(status, gzip.compress(body), {"Content-Encoding": "gzip"})
        if is_compressed
        else RawResponse(status, body)
    ]
    with pytest.raises(CallFailed, match="larger than 5 MB"):
        ask(vendor)
    assert len(vendor.received) == 1


def test_a_compressed_reply_is_read(vendor):
    body = gzip.compress(json.dumps(completion(content="Olá").body).encode())
    vendor.faults = [RawResponse(200, body, {"Content-Encoding": "gzip"})]
    assert ask(vendor)[0].text == "Olá"


@pytest.mark.parametrize(
    ("address", "chat_completions"),
    [
        ("https://shop.openai.azure.com/", "https://shop.openai.azure.com/openai/v1/chat/completions"),
        (
            "https://shop.services.ai.azure.com/models/chat/completions?api-version=2024-05-01-preview",
            "https://shop.services.ai.azure.com/models/chat/completions?api-version=2024-05-01-preview",
        ),
        (
            "https://shop.openai.azure.com/?api-version=2024-10-21",
            "https://shop.openai.azure.com/openai/deployments/a%2Fb/chat/completions?api-version=2024-10-21",
        ),
        (
            "https://shop.openai.azure.com/openai/deployments/support",
            "https://shop.openai.azure.com/openai/v1/chat/completions",
        ),
        (
            "https://gateway.example/openai/deployments/support",
            "https://gateway.example/openai/deployments/support/chat/completions",
        ),
        ("http://localhost:11434", "http://localhost:11434/v1/chat/completions"),
        ("https://api.groq.com/openai/v1/", "https://api.groq.com/openai/v1/chat/completions"),
        ("https://gateway.example/openai?team=7", "https://gateway.example/openai/chat/completions?team=7"),
    ],
)
def test_the_url_that_a_pasted_address_gives(address, chat_completions):
    assert ApiUrls(address).chat_completions("a/b") == chat_completions


def test_openais_own_address_starts_with_responses_and_no_other_does():
    addresses = (OPENAI.base_url, "https://api.groq.com/openai/v1", "http://localhost:11434/v1")
    assert [Quirk.PREFERS_RESPONSES in ProviderConfig(url).assumed_quirks("m") for url in addresses] == [
        True,
        False,
        False,
    ]
