"""A support agent on Pydantic AI. It keeps its own sessions, and opens an MCP connection to the shop for each turn."""

import os
from pathlib import Path

from fastapi import FastAPI
from pydantic import BaseModel
from pydantic_ai import Agent, ModelMessage
from pydantic_ai.mcp import MCPToolset

INSTRUCTIONS = Path(__file__).with_name("instructions.txt")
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


@app.post("/chat")
async def chat(question: Question) -> dict[str, str]:
    result = await agent.run(
        question.message,
        instructions=INSTRUCTIONS.read_text(),
        message_history=histories.get(question.session),
        toolsets=[MCPToolset(f"{SHOP_URL}/mcp")],
    )
    histories[question.session] = result.all_messages()
    return {"reply": result.output}
