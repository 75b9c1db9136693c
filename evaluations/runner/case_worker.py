"""Plays, grades and saves one case."""

import asyncio
import logging
import uuid
from collections.abc import Sequence
from contextlib import aclosing, nullcontext
from dataclasses import dataclass
from functools import partial
from typing import Any

from django.utils import timezone

from evalsite.core.errors import CallFailed, ConfigurationError
from evalsite.core.logs import add_log_context
from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.flows.connection_evidence import SANDBOX_STATE
from evalsite.flows.external_agent import ExternalAgent, finish_transcript, proven_by
from evalsite.flows.records.changes import FinalRecords
from evalsite.flows.runtime import AgentRuntime
from evalsite.flows.transcript import Transcript, awaited_traces, handoff_in
from evalsite.flows.turns import ErrorOrigin, TurnFailed, new_case_id
from evalsite.llm.calls.reporting import calls_reported_to
from evalsite.llm.calls.tokens import ReportedCall
from evalsite.llm.chat import ChatModel
from evalsite.llm.config import Role
from evaluations.actions.erase_conversation import ERASED
from evaluations.judge_inputs import JudgeInputBuilder, current_privacy
from evaluations.models import Case, Grade, RunSettings
from evaluations.runner.calls import RunCalls
from evaluations.runner.evidence import RunConnectionEvidence
from evaluations.runner.late_watch import LateWatch
from evaluations.runner.leases import RunLease
from evaluations.runner.open_cases import OpenedCase, RunOpenCases
from evaluations.runner.sandbox import CaseSandbox, RunSandbox
from evaluations.runner.spans import add_spans
from evaluations.runner.writer import CaseChange, RunWriter
from scorecards.criteria import ScorecardSnapshot
from scorecards.grade_result import GradeResult
from scorecards.grader import ask_monitor_question
from scorecards.judge import Judge
from scorecards.score_formula import Quality
from simulations.checks.verdict import Verdict
from simulations.endings import Ending
from simulations.grading import Graded, grade
from simulations.play import Played, play
from simulations.starting_records import apply_history, customer_rows, start_problem

MAX_ATTEMPTS = 3
PLAYED = ("transcript", "final_records", "ending", "error", "error_origin", "tokens", "play_id", "reply_times")
INTERRUPTED = stored(
    "case.interrupted",
    "It was stopped in mid-conversation. A call to an external agent or a real connector is never repeated.",
)

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CaseWorker:
    lease: RunLease
    writer: RunWriter
    runtime: AgentRuntime
    settings: RunSettings
    scorecard_snapshot: ScorecardSnapshot | None
    judge_inputs: JudgeInputBuilder
    evidence: RunConnectionEvidence
    late_watch: LateWatch
    calls: RunCalls
    sandbox: RunSandbox | None = None
    open_cases: RunOpenCases | None = None

    async def work(self, case: Case, case_slots: asyncio.Semaphore, *, may_wait: bool = False) -> None:
        """Plays, grades and saves the case. It releases the caller's case slot after the last model call.

        With `may_wait`, a case that lacks connection evidence is played, and left to be graded later.
        """
        add_log_context(case=case.position)
        try:
            grades = await self._play_and_grade(case, case_slots, may_wait)
        except ConfigurationError:
            raise
        except Exception:
            logger.exception("The case failed unexpectedly.")
            grades = _give_up(
                case, stored("case.crashed", "An unexpected error stopped this case. The worker's log has the details.")
            )
        case_slots.release()
        self.evidence.note_on(case)
        if grades is None:
            case.status = Case.Status.WAITING
            await self._save(case, "status", "unproven")
            return
        case.status, case.finished_at = Case.Status.DONE, timezone.now()
        saved = ("status", "finished_at", "ending", "tokens", "is_left_out", "unproven", *Case.RESULTS)
        await self._save(case, *saved, grades=grades)
        logger.info("The case ended: %s.", case.outcome)

    async def _play_and_grade(self, case: Case, case_slots: asyncio.Semaphore, may_wait: bool) -> list[Grade] | None:
        """Returns the grades, or None if grading must wait for connection evidence."""
        if case.is_erased:
            case.quality_note = ERASED
            return []
        if may_wait and self.evidence.is_needed_by(case, self.scorecard_snapshot):
            return None
        if case.attempts >= MAX_ATTEMPTS:
            return _give_up(
                case,
                stored(
                    "case.worker_stopped", "Its worker stopped %(count)s times while on this case.", count=case.attempts
                ),
            )
        if case.attempts and case.transcript is None and not self._may_play_again(case):
            return _give_up(case, INTERRUPTED)
        # Saved before the first call, so that a crash is counted and a cancelled run starts nothing.
        case.status, case.attempts, case.started_at = Case.Status.RUNNING, case.attempts + 1, timezone.now()
        if case.transcript is None and self._acts_for_real(case):
            case.sent_id = new_case_id()
        await self._save(case, "status", "attempts", "started_at", "sent_id")
        reported: list[ReportedCall] = []
        if case.transcript is None:
            async with self.sandbox.open(case.sent_id) if self.sandbox and case.sent_id else nullcontext() as sandbox:
                case.play_id, case.reply_times = uuid.uuid4(), []
                # The agent's searches are part of its cost.
                with calls_reported_to(self.calls.listener("agent", case.tokens, case.play_id)):
                    await self._play(case, sandbox, reported)
                if not awaited_traces(case.transcript or []):
                    self._record_external(case, reported)
                await self._save(case, *PLAYED)
        if awaited_traces(case.transcript or []):
            await self._add_spans(case, case_slots, reported)
        return (
            None if may_wait and self.evidence.is_needed_by(case, self.scorecard_snapshot) else await self._grade(case)
        )

    async def _add_spans(self, case: Case, case_slots: asyncio.Semaphore, reported: list[ReportedCall]) -> None:
        """Waits for the case's spans, and lends its case slot to another case meanwhile."""
        case_slots.release()
        try:
            proven, traced = await add_spans(case, self.evidence.flow_id, self.runtime.config, self.writer)
            await self.evidence.record(proven)
            # Spans and answers report the same calls.
            self._record_external(case, traced or reported)
            await self._save(case, "transcript", "ending", "error", "error_origin", "tokens", "tool_span_count")
        except Exception:
            # Not in `finally`: a cancelled case must not wait for a slot.
            await case_slots.acquire()
            raise
        await case_slots.acquire()

    async def _grade(self, case: Case) -> list[Grade]:
        judge = Judge(self._model(case, "judge"), self.settings.judge_max_characters, self.settings.judge_language)
        if case.facts is None:
            judge_input = self.evidence.applied_to(self.judge_inputs.of(case, masked=False), case)
        else:
            # Either may have changed while the case waited for a slot.
            is_erased, masked = await self.writer.read(lambda: current_privacy(case))
            if is_erased:
                case.quality_note = ERASED
                return []
            # Masking a long conversation must not hold up the loop, which also renews leases.
            judge_input = await asyncio.to_thread(self.judge_inputs.of, case, masked=masked)
        question = self.scorecard_snapshot.question if self.scorecard_snapshot else ""
        marks = [await ask_monitor_question(judge, judge_input, question)] if question else []
        if marks and not marks[0].passed:
            _leave_out(case, marks[0])
        else:
            settled = {kept.hash_in(case.scenario): kept.as_result() for kept in case.grades.all()}
            graded = await grade(
                judge, case.scenario, judge_input, Ending(case.ending), self.scorecard_snapshot, settled
            )
            _conclude(case, graded)
            marks += graded.checks + graded.criteria
        return [Grade.of(mark, case.pk, position) for position, mark in enumerate(marks, 1)]

    async def _play(self, case: Case, sandbox: CaseSandbox | None, reported: list[ReportedCall]) -> None:
        """`reported` gains the model calls that an external agent's answers report."""
        scenario = case.scenario
        assert scenario
        config, canned_only = self.runtime.config, not self._acts_for_real(case)
        if bad_rows := start_problem(scenario, config):
            case.transcript, case.ending = [], Ending.ERROR
            case.error, case.error_origin = bad_rows.cause, ErrorOrigin.SIMULATION
            return
        tools = self.runtime.tools(scenario.connectors, scenario.records, canned_only=canned_only, case_id=case.sent_id)
        apply_history(scenario, config, tools.store)
        own_rows = customer_rows(scenario, tools.store)
        customer, timeout = self._model(case, "customer"), self.settings.turn_timeout
        so_far: Transcript = []
        try:
            if sandbox:
                await sandbox.start(scenario)
            opening = self.open_cases.open(case.sent_id, scenario, tools.store) if self.open_cases else nullcontext()
            async with aclosing(tools), opening as opened:
                link, store = opened.link if opened else None, tools.store
                agent = self.runtime.agent(self._model(case, "agent"), scenario.attributes, tools, link=link)
                restart = partial(_start_records_here, opened, sandbox)
                played = await play(scenario, agent, customer, timeout, so_far, own_rows, restart, case.reply_times)
                try:
                    await finish_transcript(agent, played.transcript)
                    if opened and config.is_given_site_url:
                        store = await opened.final_store()
                except TurnFailed as late:
                    played = Played(played.transcript, Ending.ERROR, late)
            final = store.final(scenario.end_state or {}) if config.uses_records else None
            case.final_records = await sandbox.finish(scenario, final) if sandbox else final
        except CallFailed as failure:
            case.transcript, case.ending = so_far, Ending.ERROR
            case.error, case.error_origin = failure.reason, ErrorOrigin.SANDBOX
            return
        except (ConfigurationError, asyncio.CancelledError) as stop:
            # Keep the partial transcript if it called a real service, unless the next worker is to start it afresh.
            is_kept = not canned_only if isinstance(stop, ConfigurationError) else not self._may_play_again(case)
            kept = {
                "transcript": so_far,
                "ending": Ending.ERROR,
                "error": INTERRUPTED,
                "error_origin": ErrorOrigin.EVALSITE,
            }
            self.writer.save_soon(self.lease, CaseChange(case.pk, {"tokens": case.tokens} | (kept if is_kept else {})))
            raise
        await self.evidence.record(proven_by(agent) | _proven_by_state(case.final_records, final))
        await self.evidence.record_reply(played.transcript)
        if isinstance(agent, ExternalAgent):
            reported += [call.changed(address=agent.connection.url) for call in agent.session.calls]
        case.transcript, case.ending = played.transcript, played.ending
        if played.failure:
            case.error, case.error_origin = played.failure.reason, played.failure.origin
        elif isinstance(agent, ExternalAgent):
            # It may have handed off after its last reply.
            case.ending = Ending.HANDOFF if handoff_in(played.transcript) else played.ending
            self.late_watch.add(agent, played.transcript)

    def _record_external(self, case: Case, calls: Sequence[ReportedCall]) -> None:
        if external := self.runtime.config.external:
            self.calls.record_external(case, calls, external.url)

    def _acts_for_real(self, case: Case) -> bool:
        """Whether the case calls a real service. A replay gets only canned connector results."""
        is_replay = case.scenario and case.scenario.history
        return self.settings.is_external or (self.settings.has_real_connectors and not is_replay)

    def _may_play_again(self, case: Case) -> bool:
        """Whether an interrupted case can start over: it called nothing real, or a setup gives it new data."""
        return not self._acts_for_real(case) or self.runtime.config.has_sandbox_setup

    def _model(self, case: Case, role: Role) -> ChatModel:
        model = self.runtime.model(role, self.settings.model_for(role))
        return self.calls.recorded(model, role, case.tokens, case.play_id if role == "agent" else None)

    async def _save(self, case: Case, *names: str, grades: Sequence[Grade] = ()) -> None:
        fields: dict[str, Any] = {name: getattr(case, name) for name in names}
        await self.writer.save(self.lease, CaseChange(case.pk, fields, grades, is_real=self.settings.is_live))


async def _start_records_here(opened: OpenedCase | None, sandbox: CaseSandbox | None) -> None:
    """What a replay's re-sent turns changed is not among the case's own changes."""
    if opened:
        await opened.start_records_here()
    if sandbox:
        await sandbox.read_starting_state()


def _proven_by_state(final: FinalRecords | None, own: FinalRecords | None) -> set[str]:
    """A change in the sandbox shows that the agent works on each case's data there."""
    has_changed = final and len(final.changes) > len(own.changes if own else [])
    return {SANDBOX_STATE} if has_changed else set()


def _conclude(case: Case, graded: Graded) -> None:
    case.verdict = graded.verdict or ""
    case.failure = next((mark.reason for mark in graded.checks if mark.passed is False), None)
    unevaluated = next((mark for mark in graded.checks if mark.passed is None), None)
    if case.verdict == Verdict.ERROR and unevaluated and not case.error:
        case.error, case.error_origin = unevaluated.reason, unevaluated.origin or ""
    assessment = graded.assessment
    case.score, case.quality, case.quality_note = assessment.score, assessment.quality or "", assessment.note
    unrated = [mark for mark in graded.criteria if mark.origin in (ErrorOrigin.JUDGE, ErrorOrigin.PROVIDER)]
    case.unrated = len(unrated)
    if unrated and case.quality not in (Quality.FAILED, Quality.UNDECIDED):
        case.quality_note = stored(
            "case.not_evaluated", "%(name)s was not evaluated. %(cause)s", name=unrated[0].name, cause=unrated[0].reason
        )


def _leave_out(case: Case, answer: GradeResult) -> None:
    """Leaves out a case that failed the screening question. If the judge gave no answer, it counts as unrated."""
    if answer.passed is None:
        case.unrated, case.quality_note = (
            1,
            stored("case.question_unanswered", "The question was not answered. %(cause)s", cause=answer.reason),
        )
    else:
        case.is_left_out = True


def _give_up(case: Case, reason: StoredMessage) -> list[Grade]:
    case.ending = case.ending or Ending.ERROR
    case.verdict, case.failure, case.error, case.error_origin = Verdict.ERROR, None, reason, ErrorOrigin.EVALSITE
    # An unrated real conversation appears in its monitor's queue, where it can be retried.
    case.unrated = int(case.facts is not None)
    return []
