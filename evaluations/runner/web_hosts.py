"""Holds a run's cases back while the site's web hosts change, and finds those during which one failed."""

import asyncio
import time
from dataclasses import dataclass, field
from datetime import datetime
from functools import partial
from uuid import UUID

from evalsite.core.errors import ConfigurationError
from evalsite.core.stored_messages import StoredMessage
from evalsite.flows.open_cases.site import silent_after
from evalsite.flows.open_cases.web_hosts import BALANCER_LOSES_REQUESTS, WebHosts
from evaluations.runner.writer import RunWriter

POLL_SECONDS = 0.25
PROBE_PAUSE_SECONDS = 2


@dataclass
class SteadyHosts:
    writer: RunWriter
    # The stopped hosts that the balancer has been seen to leave out.
    left_out: set[UUID] = field(default_factory=set)
    probing: asyncio.Lock = field(default_factory=asyncio.Lock)

    async def wait(self) -> WebHosts:
        """Waits until a case can start. Raises ConfigurationError if the balancer keeps using a stopped host."""
        while (hosts := await self._read()).is_changing:  # noqa: ASYNC110
            await asyncio.sleep(POLL_SECONDS)
        if hosts.gone <= self.left_out:
            return hosts
        give_up_at = time.monotonic() + 4 * silent_after().total_seconds()
        async with self.probing:
            while not hosts.gone <= self.left_out and await hosts.balancer_loses_requests():
                if time.monotonic() > give_up_at:
                    raise ConfigurationError(BALANCER_LOSES_REQUESTS)
                await asyncio.sleep(PROBE_PAUSE_SECONDS)
            self.left_out |= hosts.gone
        return await self.wait()

    async def _read(self) -> WebHosts:
        return await self.writer.read(partial(WebHosts.behind, ""))


async def loss_between(start: datetime, end: datetime, address: str, writer: RunWriter) -> StoredMessage | None:
    """Why a request that the agent sent in this period may have been lost. It waits for each host's heartbeat."""
    while not (hosts := await writer.read(partial(WebHosts.behind, address))).is_known_until(end):  # noqa: ASYNC110
        await asyncio.sleep(POLL_SECONDS)
    if problem := hosts.loss_between(start, end):
        return problem
    is_losing = hosts.has_closed_between(start, end) and await hosts.balancer_loses_requests()
    return BALANCER_LOSES_REQUESTS if is_losing else None
