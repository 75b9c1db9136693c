"""Keeps the cases that one process plays open, and reads what arrived for all of them in one poll."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from functools import partial
from typing import Any

from django.conf import settings
from django.db import connection

from evalsite.flows.models import Flow
from evalsite.flows.open_cases.actions import end_case, keep_open, open_case
from evalsite.flows.open_cases.link import CaseLink, Kind, Received
from evalsite.flows.open_cases.models import OpenCase, ReceivedItem
from evalsite.flows.open_cases.sent_messages import record_sent
from evalsite.jobs.leases import RENEWALS_PER_LEASE

# Calls a function that uses the database, off the event loop.
InDatabase = Callable[[Callable[[], Any]], Awaitable[Any]]
# After a cancel, ending a case may take this long. Otherwise it is left to expire.
ENDING_SECONDS = 1


async def in_a_thread(function: Callable[[], Any]) -> Any:
    """The InDatabase of a web request, which has no database thread."""

    def call() -> Any:
        try:
            return function()
        finally:
            connection.close()

    return await asyncio.to_thread(call)


class CaseWatcher:
    def __init__(self, in_database: InDatabase = in_a_thread) -> None:
        self.in_database = in_database
        # By the row's primary key.
        self.links: dict[int, CaseLink] = {}
        self.polling, self.polled_at = asyncio.Lock(), float("-inf")
        self.renewing: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def open(self, case_id: str, site_url: str, **fields: Any) -> AsyncIterator[CaseLink]:
        """Opens a case for the block. If this process dies, the case expires as a lease does."""
        case = await self.in_database(partial(open_case, case_id, _lifetime(), **fields))
        try:
            with self.watch(case, site_url) as link:
                link.end = partial(self.in_database, partial(end_case, case_id))
                self.renewing = self.renewing or asyncio.create_task(self._keep_open())
                yield link
        finally:
            if self.renewing and not self.links:
                self.renewing.cancel()
                self.renewing = None
            with suppress(TimeoutError):
                await asyncio.wait_for(self.in_database(partial(end_case, case_id)), ENDING_SECONDS)

    @contextmanager
    def watch(self, case: OpenCase, site_url: str) -> Iterator[CaseLink]:
        """Links to a case that the caller opens and ends itself."""
        link = CaseLink(case.case_id, site_url, self._refresh, last_position=case.read_count)
        link.linger_seconds = case.setup.linger_seconds
        link.has_tool_span = lambda trace_id: self.in_database(partial(_has_tool_span, case.flow_id, trace_id))
        link.record_sent = lambda text: self.in_database(partial(record_sent, case.flow_id, text))
        self.links[case.pk] = link
        try:
            yield link
        finally:
            del self.links[case.pk]

    async def _refresh(self, max_age: float) -> None:
        oldest = time.monotonic() - max_age
        async with self.polling:
            if self.polled_at > oldest:
                return
            began, links = time.monotonic(), dict(self.links)
            positions = {pk: link.last_position for pk, link in links.items()}
            for pk, item in await self.in_database(partial(_arrived_after, positions)):
                links[pk].unread.append(item)
                links[pk].last_position = item.position
            self.polled_at = began

    async def _keep_open(self) -> None:
        while True:
            await asyncio.sleep(settings.LEASE_SECONDS / RENEWALS_PER_LEASE)
            await self.in_database(self._renew)

    def _renew(self) -> None:
        """Lists the cases only once its turn has come, since more may have opened while it waited."""
        keep_open([link.case_id for link in self.links.copy().values()], _lifetime())


def _lifetime() -> timedelta:
    return timedelta(seconds=settings.LEASE_SECONDS)


def _has_tool_span(flow_id: int, trace_id: str) -> bool:
    return Flow.objects.filter(pk=flow_id, spans__trace_id=trace_id, spans__kind="tool").exists()


def _arrived_after(positions: dict[int, int]) -> list[tuple[int, Received]]:
    counts = OpenCase.objects.filter(pk__in=positions).values_list("pk", "received_count")
    return [
        (pk, Received(item.position, Kind(item.kind), item.body, item.at))
        for pk, count in list(counts)
        if count > positions[pk]
        for item in ReceivedItem.objects.filter(case_id=pk, position__gt=positions[pk]).order_by("position")
    ]
