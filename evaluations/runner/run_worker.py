"""Plays one run's cases in parallel, up to its concurrency limit, while this process holds its lease."""

import asyncio
import uuid
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from django.db import Error as DatabaseError
from django.db import transaction
from django.db.models import QuerySet

from evalsite.core.errors import CallFailed, ConfigurationError
from evalsite.core.stored_messages import StoredMessage
from evalsite.flows.config import FlowConfig
from evalsite.flows.credentials import keys_for, sandbox_key
from evalsite.flows.runtime import AgentRuntime, open_runtime
from evalsite.jobs.leases import GAVE_UP, MAX_ATTEMPTS
from evalsite.knowledge.search import Question
from evalsite.llm.calls.reporting import calls_reported_to
from evalsite.llm.chat import RequestOptions
from evalsite.llm.config import Role
from evalsite.llm.providers.model_roles import providers_by_role
from evaluations.actions.end_run import end_run
from evaluations.actions.start_run import planned_in
from evaluations.judge_inputs import JudgeInputBuilder
from evaluations.models import Case, Run
from evaluations.models.frozen import PlannedSimulation
from evaluations.renames import planned_for
from evaluations.report import scenario_shortfall
from evaluations.runner.article_index import index_for_run
from evaluations.runner.calls import RunCalls, caller_of
from evaluations.runner.case_worker import CaseWorker
from evaluations.runner.evidence import RunConnectionEvidence
from evaluations.runner.interleaving import RunGroup
from evaluations.runner.late_watch import LateWatch
from evaluations.runner.leases import RunLease, release_and_refund_attempts
from evaluations.runner.open_cases import RunOpenCases
from evaluations.runner.sandbox import RunSandbox
from evaluations.runner.spending_watch import SpendingWatch
from evaluations.runner.writer import RunWriter
from simulations.generation.angles import AngleKind
from simulations.generation.prompts import Prompts
from simulations.generation.writer import ScenarioWriter
from simulations.scenario import Scenario


async def write_cases(
    run: Run, lease: RunLease, writer: RunWriter, runtime: AgentRuntime, calls: RunCalls, case_slots: asyncio.Semaphore
) -> None:
    assert run.generation
    if run.lease_attempts > MAX_ATTEMPTS:
        raise ConfigurationError(GAVE_UP)

    async def report(count: int) -> None:
        with suppress(DatabaseError):
            await writer.query(lambda: lease.held().update(scenarios_written=count, tokens=dict(run.tokens)))

    model = calls.recorded(runtime.model("writer", run.settings.writer_model), "writer", run.tokens)
    try:
        passages = await runtime.knowledge.search(Question(run.generation.behaviour, {None, *runtime.config.audiences}))
    except CallFailed as failure:
        raise ConfigurationError(failure.reason) from None
    prompts = Prompts(run.generation.behaviour, runtime.config, passages)
    written = await ScenarioWriter(model, prompts, case_slots, report).write(run.generation)
    await writer.query(lambda: _save(run, lease, written))


@transaction.atomic
def _save(run: Run, lease: RunLease, written: Sequence[tuple[AngleKind, Scenario]]) -> None:
    assert run.generation
    message = scenario_shortfall(len(written), run.generation.conversations)
    if lease.held().update(scenarios_written=None, message=message, tokens=run.tokens):
        Case.objects.bulk_create(
            Case.planned(run, (PlannedSimulation(uuid.uuid4(), scenario, kind) for kind, scenario in written))
        )


@transaction.atomic
def _copy_from_group(run: Run, lease: RunLease) -> bool:
    """Plans the run with the scenarios that another of its group has written. Returns False if none has."""
    source = run.group and Run.objects.filter(group=run.group, scenarios_written=None).first()
    if source and run.generation:
        planned = planned_for(run.snapshot, planned_in(source))
        message = scenario_shortfall(len(planned), run.generation.conversations)
        if lease.held().update(scenarios_written=None, message=message):
            Case.objects.bulk_create(Case.planned(run, planned))
    return bool(source)


@dataclass
class RequestLog:
    lease: RunLease
    writer: RunWriter
    # Starts with what an earlier holder of the run recorded.
    options: dict[Role, list[RequestOptions]]

    async def add(self, role: Role, used: RequestOptions) -> None:
        """Saves a new set of options at once, so that a cancelled run has it too."""
        if used not in (known := self.options.get(role, [])):
            self.options = self.options | {role: [*known, used]}
            await self.writer.read(lambda: self.lease.held().update(request_options=self.options))


# Cases are loaded this many at a time, so that memory does not grow with the run.
PAGE = 100
SUSPECT_AFTER_ATTEMPTS = 2


@dataclass
class RunWorker:
    lease: RunLease
    writer: RunWriter
    # Once set, no more cases start.
    draining: asyncio.Event
    # Held while a case that may have crashed earlier workers plays alone.
    isolation: asyncio.Lock
    group: RunGroup
    may_play_again: bool = field(default=False, init=False)
    spending: SpendingWatch = field(init=False)

    @property
    def is_stopping(self) -> bool:
        return self.draining.is_set() or self.group.is_interrupted or self.spending.refusal is not None

    async def work(self) -> None:
        fault: StoredMessage | None = None
        try:
            await self._work_on_cases()
        except* ConfigurationError as faults:
            fault = next(error.reason for error in faults.exceptions if isinstance(error, ConfigurationError))
        await self.writer.flush()
        self.writer.drop(self.lease)
        await self.writer.query(lambda: self._end(fault))

    async def hand_over(self) -> None:
        """Releases the run on shutdown. Interrupted cases get their attempt back, if they may be played again."""
        await self.writer.flush()
        self.writer.drop(self.lease)
        refund = partial(release_and_refund_attempts, self.lease)
        await self.writer.query(refund if self.may_play_again else self.lease.release)

    async def _work_on_cases(self) -> None:
        runs = Run.objects.select_related("snapshot", "evaluation__flow__workspace")
        run = await self.writer.query(lambda: runs.get(pk=self.lease.pk))
        calls = RunCalls(await self.writer.query(partial(caller_of, run)), self.writer)
        self.spending = SpendingWatch(run.evaluation.flow.workspace if run.settings.models else None, self.writer)
        with calls_reported_to(calls.record_search):
            await self._play(run, calls)
        if self.spending.refusal:
            raise ConfigurationError(self.spending.refusal)

    async def _play(self, run: Run, calls: RunCalls) -> None:
        config, has_real_effects = run.snapshot.config, run.settings.has_real_effects
        knowledge = await index_for_run(run, self.writer)
        find_keys = partial(keys_for, run.snapshot.flow_id, config, run.settings.endpoint)
        keys = await self.writer.query(find_keys) if has_real_effects else {}
        config = config.at_endpoint(run.settings.endpoint)
        self.may_play_again = not has_real_effects or config.has_sandbox_setup
        sandbox = await self._sandbox(run, config) if has_real_effects else None
        providers = await self.writer.query(lambda: providers_by_role(run.settings.providers))
        case_slots = self.group.case_slots(run.pk, run.settings.concurrency)
        log = RequestLog(self.lease, self.writer, run.request_options)
        late_watch = LateWatch(run, self.writer)
        async with (
            open_runtime(config, keys, providers, run.settings.turn_timeout, log.add, knowledge) as runtime,
            late_watch.watching(),
        ):
            if await self.writer.query(_answered(run).exists):
                runtime.assume_reachable()
            if not run.is_planned:
                await self.group.wait_for_turn(run.pk, 0)
                if not await self.writer.query(partial(_copy_from_group, run, self.lease)):
                    await write_cases(run, self.lease, self.writer, runtime, calls, case_slots)
            judge_inputs = JudgeInputBuilder(
                config, runtime.knowledge, run.scorecard_snapshot.subject if run.scorecard_snapshot else "agent"
            )
            evidence = RunConnectionEvidence(run, config, self.writer)
            open_cases = RunOpenCases(run, config, self.writer) if config.external else None
            worker = CaseWorker(
                self.lease,
                self.writer,
                runtime,
                run.settings,
                run.scorecard_snapshot,
                judge_inputs,
                evidence,
                late_watch,
                calls,
                sandbox,
                open_cases,
            )
            # Any case may supply connection evidence. Those that need it are graded once all are
            # played, so that no verdict depends on which case finished first.
            for may_wait in (True, False) if config.external else (False,):
                await evidence.load(is_all_played=not (may_wait or self.is_stopping))
                async with asyncio.TaskGroup() as group:
                    async for case in self._cases(case_slots, attempts__lt=SUSPECT_AFTER_ATTEMPTS):
                        group.create_task(worker.work(case, case_slots, may_wait=may_wait))
            # A case that may crash its worker plays alone, so that it cannot use up other cases' attempts.
            async for case in self._cases(case_slots):
                async with self.isolation:
                    await asyncio.create_task(worker.work(case, case_slots))

    async def _sandbox(self, run: Run, config: FlowConfig) -> RunSandbox | None:
        if config.sandbox is None:
            return None
        key = await self.writer.query(partial(sandbox_key, run.snapshot.flow_id, config.sandbox))
        return RunSandbox(config.sandbox, key, run.snapshot.flow_id, run.pk, self.writer)

    async def _cases(self, case_slots: asyncio.Semaphore, **conditions: int) -> AsyncIterator[Case]:
        """Yields each unfinished case, once it is the run's turn and a case slot has been acquired for it."""
        remaining = Case.objects.filter(run_id=self.lease.pk, status__in=Case.UNFINISHED, **conditions)
        last = 0
        while not self.is_stopping and (page := await self.writer.read(partial(_page, remaining, last))):
            for case in page:
                await self.group.wait_for_turn(self.lease.pk, case.position)
                await case_slots.acquire()
                if await self.spending.is_at_cap() or self.is_stopping:
                    case_slots.release()
                    break
                yield case
            last = page[-1].position
        self.group.step_aside(self.lease.pk)

    def _end(self, fault: StoredMessage | None) -> None:
        run_id = self.lease.pk
        if fault:
            end_run(self.lease.held(), run_id, Run.Status.ERROR, fault)
        elif Case.objects.filter(run_id=run_id, status__in=Case.UNFINISHED).exists():
            self.lease.release()
        else:
            end_run(self.lease.held(), run_id, Run.Status.COMPLETED)


def _answered(run: Run) -> QuerySet[Case]:
    """The cases that an earlier worker finished without an error. Any of them shows that the run's setup works."""
    done = run.cases.filter(status=Case.Status.DONE, attempts__gt=0, error_origin="")
    return done.exclude(ending__in=Case.CUT_SHORT)


def _page(cases: QuerySet[Case], after: int) -> list[Case]:
    return list(cases.filter(position__gt=after).prefetch_related("grades")[:PAGE])
