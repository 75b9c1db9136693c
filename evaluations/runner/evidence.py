"""What a run knows of the evidence that its external agent's connection works. `connection_evidence` says why."""

from dataclasses import dataclass, field, replace

from evalsite.flows.config import FlowConfig
from evalsite.flows.connection_evidence import CALL_SETTINGS, SERVED_TOOLS, SET_UP_IN_AGENT, data_evidence_keys
from evalsite.flows.open_cases.evidence import record_proven, unproven_in, withdraw_evidence
from evalsite.flows.protocols.shared.base import REPLY_PATH
from evalsite.flows.transcript import Transcript, awaited_traces, has_agent_reply
from evaluations.models import Case, Run
from evaluations.runner.writer import RunWriter
from scorecards.criteria import ScorecardSnapshot
from scorecards.judge_input import JudgeInput
from simulations.checks.base import CheckContext, Observation
from simulations.checks.end_state import EndStateCheck
from simulations.checks.verdict import ScenarioChecker
from simulations.endings import Ending


@dataclass
class RunConnectionEvidence:
    run: Run
    config: FlowConfig
    writer: RunWriter
    unproven: frozenset[str] = field(default=frozenset(), init=False)
    has_replied: bool = field(default=False, init=False)

    @property
    def flow_id(self) -> int:
        return self.run.snapshot.flow_id

    async def load(self, *, is_all_played: bool) -> None:
        """Older evidence of work on the test data counts only once the run has had its chance to contradict it."""
        if self.config.external:
            self.unproven = await self.writer.read(self._settle if is_all_played else self._unproven_in_this_run)

    async def record(self, proven: set[str]) -> None:
        if new := proven & self.unproven:
            await self.writer.read(lambda: record_proven(self.flow_id, self.config, new))
            self.unproven -= new

    async def record_reply(self, transcript: Transcript) -> None:
        if self.config.external and not self.has_replied and has_agent_reply(transcript):
            self.has_replied = True
            await self.writer.read(lambda: record_proven(self.flow_id, self.config, [REPLY_PATH]))

    def unproven_for(self, case: Case) -> frozenset[str]:
        """Evidence that came after a copied case's own run may be of a changed agent, so it does not count."""
        if case.is_carried_over and case.unproven is not None:
            return (self.unproven - SET_UP_IN_AGENT) | set(case.unproven)
        return self.unproven

    def note_on(self, case: Case) -> None:
        if self.config.external and not case.is_carried_over:
            case.unproven = sorted(self.unproven & SET_UP_IN_AGENT)

    def is_needed_by(self, case: Case, scorecard_snapshot: ScorecardSnapshot | None) -> bool:
        """Whether a played case could be graded differently once another case supplies the evidence."""
        unproven = self.unproven_for(case)
        if not (unproven and case.scenario and case.transcript and case.is_fully_played):
            return False
        # Its own spans come first, since they may be the evidence.
        if awaited_traces(case.transcript):
            return False
        # The judge is told whether tool calls were recorded.
        if (
            self._may_miss_calls(unproven)
            and scorecard_snapshot
            and any(item.evidence != "messages" for item in scorecard_snapshot.criteria)
        ):
            return True
        return ScenarioChecker(
            case.scenario, self.config, case.transcript, Ending(case.ending), {}, unproven, case.final_records
        ).needs_evidence

    def applied_to(self, judge_input: JudgeInput, case: Case) -> JudgeInput:
        unproven = self.unproven_for(case)
        has_events = judge_input.has_events and not self._may_miss_calls(unproven)
        return replace(judge_input, has_events=has_events, unproven=unproven)

    def _may_miss_calls(self, unproven: frozenset[str]) -> bool:
        is_reported = self.config.external and self.config.external.reports_calls
        return not unproven.isdisjoint(CALL_SETTINGS if is_reported else [SERVED_TOOLS])

    def _unproven_in_this_run(self) -> frozenset[str]:
        return unproven_in(self.flow_id, self.config, data_seen_since=self.run.started_at)

    def _settle(self) -> frozenset[str]:
        """Withdraws the evidence for test data that a case needed, and that the agent left alone in the whole run."""
        own = self.run.cases.filter(is_carried_over=False)
        played = own.exclude(ending__in=Case.CUT_SHORT).only("run", "scenario", "final_records")
        for kind in self._unproven_in_this_run() & data_evidence_keys(self.config).keys():
            if any(_needs_data(case, kind, self.config) for case in played.iterator(100)):
                withdraw_evidence(self.flow_id, self.config, kind)
        unproven = unproven_in(self.flow_id, self.config)
        own.update(unproven=sorted(unproven & SET_UP_IN_AGENT))
        return unproven


def _needs_data(case: Case, kind: str, config: FlowConfig) -> bool:
    """Whether the case could pass only if the agent worked on this kind of test data, which it did not."""
    # A real conversation has no scenario, and no test data.
    if not (scenario := case.scenario):
        return False
    called = [it.connector for it in scenario.checks if it.connector and not it.never and it.times != 0]
    called += [action.connector for action in scenario.actions or []]
    if kind == SERVED_TOOLS and any(map(config.is_served, called)):
        return True
    if not (scenario.end_state and (final := case.final_records)) or final.changes:
        return False
    in_backend = [table in final.backend_tables for table in scenario.end_state]
    if all(in_backend) if kind == SERVED_TOOLS else not any(in_backend):
        return False
    check = EndStateCheck(scenario.end_state, scenario.records, definition_hash="")
    observed = check.observe(CheckContext(config, final_records=final))
    return isinstance(observed, Observation) and not observed.happened
