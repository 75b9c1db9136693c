"""Sets a config up to hold conversations. Importing this loads openai, so pages import it only when they need it."""

import asyncio
from collections.abc import AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from django.conf import settings

from flows.agent import BuiltInAgent
from flows.config import FlowConfig
from flows.connectors import Overrides
from flows.external import ExternalAgent
from flows.knowledge import Knowledge
from flows.turns import Agent
from gateway.chat import Model
from gateway.client import Client

# A customer's or judge's call has no limit of its own; it gets this many agent turns' worth.
CALL_TIMEOUT_IN_TURNS = 2
SHORTEST_CALL_TIMEOUT = 30


@dataclass(frozen=True)
class Stage:
    config: FlowConfig
    knowledge: Knowledge
    client: Client
    external_key: str
    reached: asyncio.Event = field(default_factory=asyncio.Event)

    def model(self, name: str) -> Model:
        return partial(self.client.complete, name)

    def agent(self, model: Model, attributes: Mapping[str, Any], overrides: Overrides) -> Agent:
        """A new one for each conversation, so that none shares anything with another."""
        if self.config.external:
            return ExternalAgent(
                self.config.external, self.external_key, settings.PRIVATE_HOSTS, attributes, self.reached
            )
        return BuiltInAgent(self.config, self.knowledge, model, attributes, overrides)


@asynccontextmanager
async def staged(config: FlowConfig, external_key: str, turn_timeout: float) -> AsyncIterator[Stage]:
    # Indexing a large help centre must not hold up the loop, which also renews leases.
    knowledge = await asyncio.to_thread(Knowledge, config.articles)
    call_timeout = max(CALL_TIMEOUT_IN_TURNS * turn_timeout, SHORTEST_CALL_TIMEOUT)
    async with aclosing(Client(settings.MODEL_PROVIDER, call_timeout)) as client:
        yield Stage(config, knowledge, client, external_key)
