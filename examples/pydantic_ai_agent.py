"""A support agent on Pydantic AI. It keeps its own sessions, and opens an MCP connection to the shop for each turn."""

import os
from pathlib import Path

from fastapi import FastAPI, Request  # Evalsite: `Request`
from pydantic import BaseModel
from pydantic_ai import Agent, ModelMessage
from pydantic_ai.mcp import MCPToolset

INSTRUCTIONS = Path(__file__).with_name("instructions.txt")
EVALSITE_URL = os.environ.get("EVALSITE_URL")  # Evalsite
SHOP_URL = os.environ.get("SHOP_URL")


def opening_hours() -> str:
    """Says when the shop is open."""
    return "Monday to Saturday, 9 to 18"


class Question(BaseModel):
    session: str
    message: str


agent = Agent(f"openai-chat:{os.environ['MODEL']}", name="Support", tools=[opening_hours])
histories: dict[str, list[ModelMessage]] = {}

app = FastAPI()
Agent.instrument_all()  # Evalsite


@app.post("/chat")
async def chat(question: Question, request: Request) -> dict[str, str]:  # Evalsite: `request`
    served = request.headers.get("X-Evalsite-Tools", "")  # Evalsite
    shop = served if EVALSITE_URL and served.startswith(f"{EVALSITE_URL}/") else SHOP_URL  # Evalsite
    result = await agent.run(
        question.message,
        instructions=INSTRUCTIONS.read_text(),
        message_history=histories.get(question.session),
        toolsets=[MCPToolset(f"{shop}/mcp")],  # Evalsite: `shop`
    )
    histories[question.session] = result.all_messages()
    return {"reply": result.output}
