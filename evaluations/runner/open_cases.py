"""Opens a run's cases against an external agent, so that the site can take what the agent sends for them."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property, partial

from evalsite.core.errors import ConfigurationError
from evalsite.core.stored_messages import StoredMessage
from evalsite.flows.config import FlowConfig
from evalsite.flows.open_cases.actions import start_records_here, tool_state_of
from evalsite.flows.open_cases.link import CaseLink
from evalsite.flows.open_cases.models import OpenCase
from evalsite.flows.open_cases.setup import ToolSetup
from evalsite.flows.open_cases.site import NOT_RUNNING, site_answers, site_url
from evalsite.flows.open_cases.web_hosts import SITE_STOPPED
from evalsite.flows.records.store import RecordStore
from evalsite.flows.turns import ErrorOrigin, TurnFailed
from evaluations.late_calls import linger_seconds
from evaluations.models import Run
from evaluations.runner.web_hosts import SteadyHosts, loss_between
from evaluations.runner.writer import RunWriter
from simulations.scenario import Scenario


@dataclass
class OpenedCase:
    link: CaseLink
    config: FlowConfig
    setup: ToolSetup
    writer: RunWriter
    # By the database's clock. None if no built-in web server was running then.
    started_at: datetime | None

    async def start_records_here(self) -> None:
        self.setup = await self.writer.read(partial(start_records_here, self.link.case_id))

    async def final_store(self) -> RecordStore:
        """The records as the served calls left them. Raises TurnFailed if some calls may never have arrived."""
        if problem := await self._loss():
            raise TurnFailed(ErrorOrigin.EVALSITE, problem)
        state = await self.writer.read(partial(tool_state_of, self.link.case_id))
        return RecordStore.resumed(self.config.records, self.setup.overlay, self.setup.earlier, state.changes)

    async def _loss(self) -> StoredMessage | None:
        if self.started_at is None:
            return None if await site_answers() else SITE_STOPPED
        ended = OpenCase.objects.filter(case_id=self.link.case_id).values_list("expires_at", flat=True)
        return await loss_between(self.started_at, await self.writer.read(ended.get), self.link.site_url, self.writer)


@dataclass(frozen=True)
class RunOpenCases:
    run: Run
    # With only the endpoint that is called.
    config: FlowConfig
    writer: RunWriter

    @cached_property
    def steady_hosts(self) -> SteadyHosts:
        return SteadyHosts(self.writer)

    @asynccontextmanager
    async def open(self, case_id: str, scenario: Scenario, store: RecordStore) -> AsyncIterator[OpenedCase]:
        """`store` holds the records as the case starts. Raises ConfigurationError if a needed site is down."""
        flow_id, address, started_at, setup = self.run.snapshot.flow_id, "", None, ToolSetup()
        if self.config.needs_site:
            hosts = await self.steady_hosts.wait()
            started_at = hosts.now if hosts.running else None
            address = await self.writer.read(site_url)
            if not (started_at or (address and await site_answers())):
                raise ConfigurationError(NOT_RUNNING)
        if self.config.is_given_site_url:
            # An agent that is sent a replay's earlier turns again takes their actions itself.
            is_resent = self.config.external and self.config.external.resends_history
            setup = ToolSetup(
                overrides=scenario.connectors,
                overlay=scenario.records,
                earlier=[] if is_resent else store.earlier_changes,
                canned_only=bool(scenario.history),
                awaited=[check.after for check in scenario.checks if check.after],
            )
        assert self.config.external
        if self.config.is_given_site_url or self.config.external.adapter.answers_later:
            setup = setup.changed(linger_seconds=await self.writer.read(partial(linger_seconds, flow_id)))
        fields = {"snapshot_id": self.run.snapshot_id, "endpoint": self.run.settings.endpoint, "run_id": self.run.pk}
        async with self.writer.open_cases.open(case_id, address, flow_id=flow_id, setup=setup, **fields) as link:
            yield OpenedCase(link, self.config, setup, self.writer, started_at)
