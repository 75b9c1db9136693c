"""A support agent on LangGraph. It keeps its own sessions, and calls the shop over HTTP."""

import os
from pathlib import Path
from typing import Any

import httpx
import langsmith
from fastapi import FastAPI, Request  # Evalsite: `Request`
from langchain_core.messages import SystemMessage
from langchain_core.runnables import RunnableConfig
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode, tools_condition
from pydantic import BaseModel

INSTRUCTIONS = Path(__file__).with_name("instructions.txt")
EVALSITE_URL = os.environ.get("EVALSITE_URL")  # Evalsite
SHOP_URL = os.environ.get("SHOP_URL")
http = httpx.Client()


def get_order(order_id: str, config: RunnableConfig) -> str:  # Evalsite: `config`
    """Looks an order up."""
    return http.post(f"{config['configurable']['shop']}/get_order", json={"order_id": order_id}).text  # Evalsite


def cancel_order(order_id: str, config: RunnableConfig) -> str:  # Evalsite: `config`
    """Cancels an order."""
    return http.post(f"{config['configurable']['shop']}/cancel_order", json={"order_id": order_id}).text  # Evalsite


def opening_hours() -> str:
    """Says when the shop is open."""
    return "Monday to Saturday, 9 to 18"


def think(state: MessagesState) -> dict[str, Any]:
    return {"messages": [model.invoke([SystemMessage(INSTRUCTIONS.read_text()), *state["messages"]])]}


class Question(BaseModel):
    session: str
    message: str


tools = [get_order, cancel_order, opening_hours]
model = ChatOpenAI(model=os.environ["MODEL"], use_responses_api=False).bind_tools(tools)
steps = StateGraph(MessagesState).add_node(think).add_node("tools", ToolNode(tools))
steps.add_edge(START, "think").add_conditional_edges("think", tools_condition).add_edge("tools", "think")
graph = steps.compile(checkpointer=InMemorySaver())

app = FastAPI()
# No upload to LangSmith, whatever the environment says.
langsmith.configure(enabled=False)


@app.post("/chat")
def chat(question: Question, request: Request) -> dict[str, str]:  # Evalsite: `request`
    served = request.headers.get("X-Evalsite-Tools", "")  # Evalsite
    shop = served if EVALSITE_URL and served.startswith(f"{EVALSITE_URL}/") else SHOP_URL  # Evalsite
    config: RunnableConfig = {"configurable": {"thread_id": question.session, "shop": shop}}  # Evalsite: `shop`
    state = graph.invoke({"messages": [("user", question.message)]}, config)
    return {"reply": state["messages"][-1].text}
