"""A support agent on the A2A SDK, with a tool loop of its own. It calls the shop over HTTP, at a fixed address."""

import json
import os
from pathlib import Path
from typing import Any

import httpx
from a2a.helpers import new_task_from_user_message, new_text_part
from a2a.server.agent_execution import AgentExecutor, RequestContext
from a2a.server.events import EventQueue
from a2a.server.request_handlers import DefaultRequestHandler
from a2a.server.routes import create_agent_card_routes, create_jsonrpc_routes
from a2a.server.tasks import InMemoryTaskStore, TaskUpdater
from a2a.types import AgentCapabilities, AgentCard, AgentInterface, AgentSkill
from fastapi import FastAPI
from openai import AsyncOpenAI

INSTRUCTIONS = Path(__file__).with_name("instructions.txt")
ORDER = {"type": "object", "properties": {"order_id": {"type": "string"}}, "required": ["order_id"]}
TOOLS: Any = [
    {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}
    for name, description, parameters in [
        ("get_order", "Looks an order up.", ORDER),
        ("cancel_order", "Cancels an order.", ORDER),
        ("opening_hours", "Says when the shop is open.", {"type": "object", "properties": {}}),
    ]
]
MOST_STEPS = 10
model = AsyncOpenAI()
shop = httpx.AsyncClient(base_url=os.environ["SHOP_URL"])
histories: dict[str, list[Any]] = {}


async def call_tool(name: str, arguments: str) -> str:
    if name == "opening_hours":
        return "Monday to Saturday, 9 to 18"
    return (await shop.post(name, json=json.loads(arguments))).text


class SupportAgent(AgentExecutor):
    async def execute(self, context: RequestContext, event_queue: EventQueue) -> None:
        await event_queue.enqueue_event(new_task_from_user_message(context.message))
        task = TaskUpdater(event_queue, context.task_id, context.context_id)
        history = histories.setdefault(context.context_id, [])
        history.append({"role": "user", "content": context.get_user_input()})
        for _step in range(MOST_STEPS):
            messages = [{"role": "system", "content": INSTRUCTIONS.read_text()}, *history]
            answer = await model.chat.completions.create(model=os.environ["MODEL"], messages=messages, tools=TOOLS)
            message = answer.choices[0].message
            history.append(message.model_dump(include={"role", "content", "tool_calls"}, exclude_unset=True))
            if not message.tool_calls:
                await task.add_artifact([new_text_part(message.content or "")])
                return await task.complete()
            for call in message.tool_calls:
                name, arguments = call.function.name, call.function.arguments
                result = await call_tool(name, arguments)
                history.append({"role": "tool", "tool_call_id": call.id, "content": result})
        return await task.failed()

    async def cancel(self, context: RequestContext, event_queue: EventQueue) -> None:
        await TaskUpdater(event_queue, context.task_id, context.context_id).cancel()


address = os.environ.get("AGENT_URL", "http://127.0.0.1:8104")
card = AgentCard(
    name="Support",
    description="Answers the customers of a bicycle shop.",
    version="1",
    supported_interfaces=[AgentInterface(url=f"{address}/a2a", protocol_binding="JSONRPC", protocol_version="1.0")],
    capabilities=AgentCapabilities(streaming=True),
    default_input_modes=["text/plain"],
    default_output_modes=["text/plain"],
    skills=[AgentSkill(id="orders", name="Orders", description="Looks up and cancels orders.", tags=["orders"])],
)
handler = DefaultRequestHandler(SupportAgent(), InMemoryTaskStore(), card)
app = FastAPI(routes=[*create_agent_card_routes(card), *create_jsonrpc_routes(handler, "/a2a")])
