import asyncio
import socket
from contextlib import aclosing

import pytest

from evalsite.core.errors import CallFailed, ConfigurationError
from evalsite.llm.chat import ChatRequest
from evalsite.llm.client import ModelClient
from evalsite.llm.config import ProviderConfig
from tests.support.model_server import RawResponse, failure


def ask(base_url, name="agent", key="sk-secret", **options):
    async def complete():
        async with aclosing(ModelClient(ProviderConfig(base_url, key), 20)) as client:
            return await client.complete(name, ChatRequest([{"role": "user", "content": "Hi"}], **options))

    return asyncio.run(complete())


BROKEN = [
    failure(503),
    RawResponse(200, "<html>"),
    RawResponse(200, '{"choices": ['),
    failure(200),
    RawResponse(200, {"choices": []}),
]


@pytest.mark.parametrize("broken", BROKEN)
def test_a_temporary_error_is_retried(model, broken):
    model.agent = [broken, "Hello."]
    assert ask(model.base_url).text == "Hello."


@pytest.mark.parametrize("broken", BROKEN)
def test_a_lasting_fault_fails_that_call_alone(model, broken):
    model.agent = broken
    with pytest.raises(CallFailed):
        ask(model.base_url)
    assert len(model.requests) == 4


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (failure(401, message="Incorrect key sk-secret"), "Check OPENAI_API_KEY"),
        (failure(429, "insufficient_quota", "No credit for sk-secret"), "billing"),
        (failure(404, "model_not_found"), "does not know the model “agent”"),
    ],
)
def test_a_fault_that_would_hit_every_call_says_what_to_do_and_hides_the_key(model, answer, advice):
    model.agent = answer
    with pytest.raises(ConfigurationError, match=advice) as raised:
        ask(model.base_url)
    assert "sk-secret" not in str(raised.value)
    assert len(model.requests) == 1


def test_a_provider_that_was_never_reached_is_a_configuration_error(model):
    with socket.socket() as unanswered:
        unanswered.bind(("127.0.0.1", 0))
        with pytest.raises(ConfigurationError, match="could not be reached"):
            ask(f"http://127.0.0.1:{unanswered.getsockname()[1]}/v1")


def test_a_rate_limit_is_waited_out_for_as_long_as_it_asks(model):
    model.agent, waits = [failure(429, Retry_After=0.3), "Hello."], []
    assert ask(model.base_url, on_wait=waits.append).text == "Hello."
    assert 0.3 <= sum(waits) < 30


def test_the_wait_behind_this_processs_other_calls_is_not_the_agents_time(model):
    waits = []

    async def complete():
        async with aclosing(ModelClient(ProviderConfig(model.base_url), 20)) as client:
            await client.start_lock.acquire()
            asyncio.get_running_loop().call_later(0.1, client.start_lock.release)
            await client.complete("agent", ChatRequest([{"role": "user", "content": "Hi"}], on_wait=waits.append))

    asyncio.run(complete())
    assert 0.05 <= sum(waits) < 30


def test_the_environments_key_is_not_sent_to_a_provider_that_has_none(model, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-environment")
    ask(model.base_url, key="")
    assert "sk-environment" not in str(model.headers[0])


def test_a_reasoning_model_gets_no_temperature_and_its_own_token_limit(model):
    setattr(model, "gpt-5", "Hello.")
    ask(model.base_url, "gpt-5", temperature=0, max_tokens=50)
    assert model.requests[0].keys() == {"model", "messages", "max_completion_tokens"}


def test_a_refused_temperature_is_left_out(model):
    model.agent = lambda request: failure(400, message="Unsupported: temperature") if "temperature" in request else "Hi"
    assert ask(model.base_url, temperature=0).text == "Hi"


def test_thinking_is_kept_apart_and_unstorable_characters_are_replaced(model):
    model.agent = "<think>Hmm.</think>Hi\x00\ud800"
    answer = ask(model.base_url)
    assert (answer.reasoning, answer.text) == ("Hmm.", "Hi\ufffd\ufffd")
