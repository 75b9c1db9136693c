"""Builds the agents and model clients for a flow. It loads openai, so pages import it only when they need it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from dataclasses import dataclass, field
from importlib import import_module
from typing import Any

from django.conf import settings

from evalsite.core.http.addresses import origin_of
from evalsite.flows.builtin.agent import BuiltInAgent
from evalsite.flows.config import FlowConfig
from evalsite.flows.external_agent import ExternalAgent
from evalsite.flows.open_cases.link import CaseLink
from evalsite.flows.protocols.shared.client import AgentSession
from evalsite.flows.protocols.shared.rate_limits import Throttle
from evalsite.flows.records.store import Overlay, RecordStore
from evalsite.flows.tools.canned import Overrides
from evalsite.flows.tools.dispatch import ConnectorTools
from evalsite.flows.tools.http import HttpTools
from evalsite.flows.tools.mcp import McpTools, load_sdk
from evalsite.flows.tools.state import ToolState
from evalsite.flows.turns import Agent, new_case_id
from evalsite.knowledge.search import ArticleIndex
from evalsite.llm.chat import ChatModel, ChatRequest, Completion, RequestOptions, agent_timer_paused
from evalsite.llm.client import ModelClient
from evalsite.llm.config import ROLE_LABELS, ProviderConfig, Role

# The time limit of one model call, as a multiple of the limit on an agent's turn.
CALL_TIMEOUT_IN_TURNS = 2
SHORTEST_CALL_TIMEOUT = 30

# Called with the options of each request that got an answer.
OnAnswer = Callable[[Role, RequestOptions], Awaitable[None]]


@dataclass(frozen=True)
class AgentRuntime:
    """What all the conversations of one run share: model clients, the article index and keys."""

    config: FlowConfig
    knowledge: ArticleIndex
    clients: Mapping[Role, ModelClient]
    # By origin.
    keys: Mapping[str, str] = field(repr=False)
    on_answer: OnAnswer | None = None
    reached: asyncio.Event = field(default_factory=asyncio.Event)
    throttle: Throttle = field(default_factory=Throttle)

    def model(self, role: Role, name: str) -> ChatModel:
        async def complete(request: ChatRequest) -> Completion:
            answer = await self.clients[role].complete(name, request)
            if self.on_answer:
                with agent_timer_paused(request.on_wait):
                    await self.on_answer(role, answer.options)
            return answer

        return complete

    def assume_reachable(self) -> None:
        """Treats later connection failures as outages that fail one case, not as a wrong address that stops the run."""
        self.reached.set()
        for client in self.clients.values():
            client.was_reached = True

    def tools(
        self,
        overrides: Overrides,
        overlay: Overlay,
        *,
        state: ToolState | None = None,
        canned_only: bool = False,
        case_id: str = "",
    ) -> ConnectorTools:
        """Creates one conversation's connectors, with its own copy of the records. `state` resumes a conversation."""
        state = state or ToolState()
        http = None if canned_only else HttpTools(self.keys, settings.PRIVATE_HOSTS, case_id or new_case_id())
        mcp = McpTools(http.keys, http.private_hosts, http.case_id) if http else None
        return ConnectorTools(
            RecordStore(self.config.records, overlay, state.changes), overrides, http, dict(state.uses), mcp
        )

    def agent(
        self,
        model: ChatModel,
        attributes: Mapping[str, Any],
        tools: ConnectorTools,
        session: AgentSession | None = None,
        link: CaseLink | None = None,
    ) -> Agent:
        """Creates the agent for one conversation."""
        if external := self.config.external:
            key = self.keys.get(origin_of(external.url), "")
            hosts, serves_tools = settings.PRIVATE_HOSTS, bool(self.config.served_connectors)
            case = (tools.case_id, session, link, serves_tools)
            return ExternalAgent(external, key, hosts, attributes, self.reached, *case, self.throttle)
        return BuiltInAgent(self.config, self.knowledge, model, attributes, tools)


@asynccontextmanager
async def open_runtime(
    config: FlowConfig,
    keys: Mapping[str, str],
    providers: Mapping[Role, ProviderConfig],
    turn_timeout: float,
    on_answer: OnAnswer | None = None,
    knowledge: ArticleIndex | None = None,
) -> AsyncIterator[AgentRuntime]:
    """Opens the runtime, and closes its connections at the end. A role not in `providers` uses the server's own.

    A stored flow passes its index as `knowledge`. Without one, the articles are indexed in memory.
    """
    knowledge = knowledge or ArticleIndex(config.articles)
    # Otherwise the first request loads it, and the process's first replies seem slow.
    import_module("aiohttp")
    if any(item.mcp and item.mcp.enabled for item in config.connectors):
        await load_sdk()
    call_timeout = max(CALL_TIMEOUT_IN_TURNS * turn_timeout, SHORTEST_CALL_TIMEOUT)
    chosen = {role: providers.get(role, settings.MODEL_PROVIDER) for role in ROLE_LABELS}
    async with AsyncExitStack() as stack:
        stack.push_async_callback(knowledge.aclose)
        clients = {
            provider: await stack.enter_async_context(aclosing(ModelClient(provider, call_timeout)))
            for provider in set(chosen.values())
        }
        yield AgentRuntime(
            config, knowledge, {role: clients[provider] for role, provider in chosen.items()}, keys, on_answer
        )
