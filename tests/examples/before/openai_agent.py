"""A support agent on the OpenAI Agents SDK. It speaks OpenAI's Responses, and keeps one MCP connection to the shop."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

from agents import Agent, Runner, function_tool, set_default_openai_api
from agents.mcp import MCPServerStreamableHttp
from fastapi import FastAPI, Request

INSTRUCTIONS = Path(__file__).with_name("instructions.txt")


@function_tool
def opening_hours() -> str:
    """Says when the shop is open."""
    return "Monday to Saturday, 9 to 18"


shop = MCPServerStreamableHttp(
    {"url": f"{os.environ['SHOP_URL']}/mcp"},
)
agent = Agent(
    name="Support",
    model=os.environ["MODEL"],
    instructions=lambda _context, _agent: INSTRUCTIONS.read_text(),
    tools=[opening_hours],
    mcp_servers=[shop],
)


@asynccontextmanager
async def connected(_app: FastAPI) -> AsyncIterator[None]:
    async with shop:
        yield


app = FastAPI(lifespan=connected)
# More servers have Chat Completions than Responses.
set_default_openai_api("chat_completions")


@app.post("/v1/responses")
async def respond(request: Request) -> dict[str, Any]:
    result = await Runner.run(agent, (await request.json())["input"])
    return {"object": "response", "status": "completed", "output": [item.to_input_item() for item in result.new_items]}
