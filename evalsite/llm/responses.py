"""OpenAI's Responses API: the body of a request, and reading an answer."""

from collections.abc import Iterable, Iterator
from typing import Any

from evalsite.core.json_values import as_text
from evalsite.core.thinking import split_thinking
from evalsite.llm.chat import CALL_ITEM, OUTPUT_ITEMS, ChatRequest, Completion, Json, RequestOptions, ToolCall
from evalsite.llm.quirks import Quirk, Quirks


def request_body(model: str, request: ChatRequest, options: RequestOptions, quirks: Quirks) -> Json:
    keeps_reasoning = Quirk.NO_ENCRYPTED_REASONING not in quirks
    # By default this API would keep every conversation at the vendor.
    body: Json = {"model": model, "input": list(_input_items(request.messages, keeps_reasoning)), "store": False}
    if request.tools:
        # Here tools are strict unless they say otherwise, which would make a connector's optional arguments required.
        body["tools"] = [{"type": "function", **tool["function"], "strict": False} for tool in request.tools]
        if keeps_reasoning:
            body["include"] = ["reasoning.encrypted_content"]
    if options.structured_output == "json_object":
        body["text"] = {"format": {"type": "json_object"}}
    elif options.structured_output in ("json_schema", "json_schema_and_prompt"):
        body["text"] = {"format": {"type": "json_schema", "name": "answer", "strict": True, "schema": request.schema}}
    if request.temperature is not None:
        body["temperature"] = request.temperature
    if request.max_tokens:
        body["max_output_tokens"] = request.max_tokens
    if request.reasoning_effort:
        body["reasoning"] = {"effort": request.reasoning_effort}
    return body


def _input_items(messages: Iterable[Json], keeps_reasoning: bool) -> Iterator[Json]:
    call_ids: dict[str, str] = {}
    for message in messages:
        calls = message.get("tool_calls", [])
        if message["role"] == "tool":
            call_id = call_ids.get(message["tool_call_id"], message["tool_call_id"])
            yield {"type": "function_call_output", "call_id": call_id, "output": message["content"]}
        elif keeps_reasoning and (output := _returnable_output(message)):
            call_ids |= {call["id"]: call[CALL_ITEM]["call_id"] for call in calls}
            yield from output
        else:
            if message["content"] is not None:
                yield {"role": message["role"], "content": message["content"]}
            yield from ({"type": "function_call", "call_id": call["id"], **call["function"]} for call in calls)


def _returnable_output(message: Json) -> list[Json]:
    """The model's own output items to send back, so that it keeps its reasoning across tool calls.

    Nothing is stored at the vendor, so this is empty unless all the reasoning came encrypted.
    """
    output: list[Json] = message.get(OUTPUT_ITEMS, [])
    if not all(item.get("encrypted_content") for item in output if item["type"] == "reasoning"):
        return []
    carried_out = [call.get(CALL_ITEM) for call in message.get("tool_calls", [])]
    items = [item for item in output if item["type"] != "function_call" or item in carried_out]
    # Reasoning is refused without the item that followed it.
    while items and items[-1]["type"] == "reasoning":
        items.pop()
    return items


def read_response(answer: Any, *, is_structured: bool) -> Completion:
    """Raises ValueError where the JSON is no finished response."""
    try:
        output, usage, status = answer["output"], answer.get("usage") or {}, answer.get("status") or "completed"
        if answer.get("error") or status not in ("completed", "incomplete"):
            raise ValueError("the provider failed in mid-answer")
        messages = [item for item in output if item["type"] == "message"]
        # Commentary before the answer belongs in a reply, but would break a JSON answer.
        messages = [item for item in messages if not (is_structured and item.get("phase") == "commentary")]
        thinking, text, _awaited = split_thinking(_joined(messages, "content", "text"))
        thoughts = [item for item in output if item["type"] == "reasoning"]
        return Completion(
            text=text.strip(),
            refusal=_joined(messages, "content", "refusal"),
            reasoning=_joined(thoughts, "content", "text") or _joined(thoughts, "summary", "text") or thinking.strip(),
            calls=[_tool_call(item) for item in output if item["type"] == "function_call"],
            cut_off=status == "incomplete",
            input_tokens=int(usage.get("input_tokens") or 0),
            output_tokens=int(usage.get("output_tokens") or 0),
            cached_tokens=int((usage.get("input_tokens_details") or {}).get("cached_tokens") or 0),
            echo={OUTPUT_ITEMS: output},
        )
    except (LookupError, TypeError, AttributeError) as error:
        raise ValueError("not a response") from error


def _joined(items: list[Json], parts: str, key: str) -> str:
    texts = ("".join(part.get(key) or "" for part in item.get(parts) or []) for item in items)
    return "\n\n".join(filter(None, texts)).strip()


def _tool_call(item: Json) -> ToolCall:
    if not item["call_id"]:
        raise ValueError("a call has no id")
    return ToolCall(as_text(item["name"]), as_text(item.get("arguments") or ""), {CALL_ITEM: item})
