"""Tells from the web processes' heartbeats whether every request that an agent sent in a period reached the site."""

import asyncio
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self
from uuid import UUID

from django.conf import settings
from django.db.models.functions import Now

from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.flows.open_cases.models import WebProcess
from evalsite.flows.open_cases.site import silent_after, site_answers

BEAT_SECONDS = 1
OVERDUE_AFTER = timedelta(seconds=2.5 * BEAT_SECONDS)
PROBES_PER_HOST = 3
SITE_STOPPED = stored("site.stopped", "The site stopped during this case, so the agent's calls to it may have failed.")
HOST_FAILED = stored(
    "site.host_failed",
    "One of the site's web servers failed during this case, so something that the agent sent may have been lost.",
)
BALANCER_LOSES_REQUESTS = stored(
    "site.balancer_loses_requests",
    "One of the site's web servers has stopped, and some requests to EVALSITE_URL now fail. "
    "Have the load balancer pass them to the others.",
)


@dataclass(frozen=True)
class WebHosts:
    """The built-in web servers that an agent's requests may go to, as the database knew them at one moment."""

    # Oldest first.
    processes: list[WebProcess]
    # By the database's clock. None if there is no process.
    now: datetime | None

    @classmethod
    def behind(cls, address: str) -> Self:
        """All of them for EVALSITE_URL, and otherwise those that listen at this address."""
        rows = list(WebProcess.objects.annotate(now=Now()).order_by("started_at"))
        kept = [it for it in rows if settings.PUBLIC_URL or address in ("", it.local_address)]
        return cls([*kept], kept[0].now if kept else None)

    @property
    def running(self) -> list[WebProcess]:
        return [it for it in self.processes if not (it.closed_at or self._is_silent(it))]

    @property
    def gone(self) -> set[UUID]:
        return {it.pk for it in self.processes} - {it.pk for it in self.running}

    @property
    def is_changing(self) -> bool:
        """Whether a case had better not start yet: a host may have died, or the only one is being restarted."""
        recent = [it for it in self.processes if not self._is_silent(it)]
        is_overdue = any(self._silence(it) > OVERDUE_AFTER for it in self.running)
        return is_overdue or bool(recent and not self.running)

    def was_up_at(self, moment: datetime) -> bool:
        """False where another WSGI server, which has no heartbeat, was serving the site."""
        return any(it.started_at <= moment <= it.seen_at + silent_after() for it in self.processes)

    def is_known_until(self, end: datetime) -> bool:
        """Whether each host has sent a heartbeat since then, or never will."""
        return all(it.is_drained or it.seen_at >= end or self._is_silent(it) for it in self.processes)

    def loss_between(self, start: datetime, end: datetime) -> StoredMessage | None:
        """Why a request of this period may have been lost. Ask once `is_known_until(end)`."""
        hosts, covered_until = [it for it in self.processes if it.started_at <= end], start
        for host in hosts:
            if host.started_at <= covered_until:
                covered_until = max(covered_until, host.closed_at or host.seen_at)
        if covered_until < end:
            return SITE_STOPPED
        # A balancer is given as long to notice a dead host as we take.
        has_died = any(not it.is_drained and start - silent_after() < it.seen_at < end for it in hosts)
        return HOST_FAILED if has_died or any(it.lost_at and it.lost_at >= start for it in hosts) else None

    def has_closed_between(self, start: datetime, end: datetime) -> bool:
        return any(it.closed_at and start <= it.closed_at <= end for it in self.processes)

    async def balancer_loses_requests(self) -> bool:
        """Whether only some requests to EVALSITE_URL are answered. If none is, this host may just not reach it."""
        if not (settings.PUBLIC_URL and self.running):
            return False
        answers = await asyncio.gather(*(site_answers() for _probe in range(PROBES_PER_HOST * (len(self.running) + 1))))
        return any(answers) and not all(answers)

    def _silence(self, process: WebProcess) -> timedelta:
        assert self.now
        return self.now - process.seen_at

    def _is_silent(self, process: WebProcess) -> bool:
        return self._silence(process) > silent_after()
