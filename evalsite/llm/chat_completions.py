"""The Chat Completions API: the body of a request, and reading an answer."""

import re
from typing import Any

from evalsite.core.json_values import as_text
from evalsite.core.thinking import split_thinking
from evalsite.llm import chat
from evalsite.llm.chat import ChatRequest, Completion, Json, RequestOptions, ToolCall
from evalsite.llm.quirks import Quirk, Quirks

# Vendors add finish reasons of their own, such as Mistral's model_length and Gemini's "content_filter: RECITATION".
CUT_OFF = re.compile(r"length|max_|context|truncat|incomplete|filter|safety|recitation|sensitive|refusal|guardrail")
FAILED = re.compile(r"error|abort|malformed|insufficient_system_resource")


def request_body(model: str, request: ChatRequest, options: RequestOptions, quirks: Quirks) -> Json:
    body: Json = {"model": model, "messages": [_message(message, quirks) for message in request.messages]}
    if request.tools:
        body["tools"] = list(request.tools)
    if options.structured_output == "json_object":
        body["response_format"] = {"type": "json_object"}
    elif options.structured_output in ("json_schema", "json_schema_and_prompt"):
        declared = {"name": "answer", "strict": True, "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": declared}
    if request.temperature is not None:
        body["temperature"] = request.temperature
    if request.max_tokens:
        body["max_completion_tokens" if Quirk.NO_MAX_TOKENS in quirks else "max_tokens"] = request.max_tokens
    if request.reasoning_effort:
        body["reasoning_effort"] = request.reasoning_effort
    return body


def _message(message: Json, quirks: Quirks) -> Json:
    if message["role"] != "assistant":
        return message
    sent = {key: value for key, value in message.items() if key not in (chat.REASONING, chat.OUTPUT_ITEMS)}
    if calls := message.get("tool_calls"):
        sent["tool_calls"] = [{key: value for key, value in call.items() if key != chat.CALL_ITEM} for call in calls]
    if Quirk.WANTS_REASONING_BACK in quirks:
        # A replay's history has no reasoning to send back, and DeepSeek requires at least a space.
        sent["reasoning_content"] = message.get("reasoning_content") or message.get(chat.REASONING) or " "
    return sent


def read_completion(answer: Any) -> Completion:
    """Reads an answer's JSON. Raises ValueError if it is not a chat completion, such as a proxy's error page."""
    try:
        choice = answer["choices"][0]
        message, usage = choice["message"], answer.get("usage") or {}
        thinking, text, _awaited = split_thinking(_text_of(message.get("content")))
        reasoning = _text_of(message.get("reasoning_content") or message.get("reasoning")) + thinking
        finish_reason = as_text(choice.get("finish_reason") or "").lower()
        if FAILED.search(finish_reason) or choice.get("error"):
            raise ValueError("the provider failed in mid-answer")
        return Completion(
            text=text.strip(),
            refusal=_text_of(message.get("refusal")).strip(),
            reasoning=reasoning.strip(),
            calls=[_tool_call(call) for call in message.get("tool_calls") or []],
            cut_off=bool(CUT_OFF.search(finish_reason)),
            input_tokens=int(usage.get("prompt_tokens") or 0),
            output_tokens=int(usage.get("completion_tokens") or 0),
            cached_tokens=_cached_tokens(usage),
            echo={key: message[key] for key in ("reasoning_content", "reasoning_details") if message.get(key)},
        )
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError("not a chat completion") from error


def _cached_tokens(usage: Json) -> int:
    """The count of cached input tokens, under OpenAI's, DeepSeek's or Anthropic's name for it."""
    return max(
        int((usage.get("prompt_tokens_details") or {}).get("cached_tokens") or 0),
        int(usage.get("prompt_cache_hit_tokens") or 0),
        int(usage.get("cache_read_input_tokens") or 0) + int(usage.get("cache_creation_input_tokens") or 0),
    )


def _text_of(content: Any) -> str:
    if isinstance(content, list):
        return "".join(part.get("text") or "" for part in content)
    if not isinstance(content, str | None):
        raise TypeError("content is not text")
    return content or ""


def _tool_call(call: Json) -> ToolCall:
    function = call["function"]
    extra = {"extra_content": call["extra_content"]} if "extra_content" in call else {}
    return ToolCall(as_text(function["name"]), as_text(function.get("arguments") or ""), extra)
