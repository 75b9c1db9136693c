"""One case, from its first message to its verdict."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from django.utils import timezone

from evaluations.engine.leases import Lease
from evaluations.engine.writer import CaseChange, Writer
from evaluations.models import Case, Grade, RunSettings
from flows.stage import Stage
from flows.turns import Origin
from gateway.chat import Model
from gateway.errors import SetupFault
from records.phrases import Phrase
from records.phrases import phrase as _
from simulations.checks import CheckResult, Verdict, run_checks, verdict_of
from simulations.endings import Ending
from simulations.play import play
from usage.tokens import Role, metered

MAX_ATTEMPTS = 3

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class CaseWorker:
    lease: Lease
    writer: Writer
    stage: Stage
    settings: RunSettings

    async def work(self, case: Case, seats: asyncio.Semaphore) -> None:
        """The caller has taken a seat for this case. It is given up as soon as no more model calls are needed."""
        try:
            grades = await self._play_and_check(case)
        except SetupFault:
            raise
        except Exception:
            logger.exception("Case %s of run %s failed unexpectedly", case.position, case.run_id)
            grades = _give_up(case, _("An unexpected error stopped this case. The worker's log has the details."))
        seats.release()
        case.status, case.finished_at = Case.Status.DONE, timezone.now()
        fields = ("status", "finished_at", "ending", "verdict", "failure", "error", "error_origin", "tokens")
        await self._save(case, *fields, grades=grades)

    async def _play_and_check(self, case: Case) -> list[Grade]:
        if case.attempts >= MAX_ATTEMPTS:
            return _give_up(case, _("Its worker stopped %(count)s times while on this case.", count=case.attempts))
        if case.attempts and case.transcript is None and self.settings.is_external:
            reason = _("Its worker stopped in mid-conversation. A call to an external agent is never repeated.")
            return _give_up(case, reason)
        # Saved before the first call, so that a crash is counted and a cancelled run starts nothing.
        case.status, case.attempts, case.started_at = Case.Status.RUNNING, case.attempts + 1, timezone.now()
        await self._save(case, "status", "attempts", "started_at")
        if case.transcript is None:
            await self._play(case)
            await self._save(case, "transcript", "ending", "error", "error_origin", "tokens")
        judge = self._model(case, "judge", self.settings.judge_model)
        results = await run_checks(case.scenario, self.stage.config, case.transcript or [], Ending(case.ending), judge)
        return _conclude(case, results)

    async def _play(self, case: Case) -> None:
        scenario = case.scenario
        agent_model = self._model(case, "agent", self.settings.agent_model)
        agent = self.stage.agent(agent_model, scenario.attributes, scenario.connectors)
        customer = self._model(case, "customer", self.settings.customer_model)
        played = await play(scenario, agent, customer, self.settings.turn_timeout)
        case.transcript, case.ending = played.transcript, played.ending
        if played.failure:
            case.error, case.error_origin = played.failure.reason, played.failure.origin

    def _model(self, case: Case, role: Role, name: str) -> Model:
        return metered(self.stage.model(name), role, case.tokens)

    async def _save(self, case: Case, *names: str, grades: Sequence[Grade] = ()) -> None:
        fields: dict[str, Any] = {name: getattr(case, name) for name in names}
        await self.writer.save(self.lease, CaseChange(case.pk, fields, grades))


def _conclude(case: Case, results: list[CheckResult]) -> list[Grade]:
    case.verdict = verdict_of(Ending(case.ending), results) or ""
    case.failure = next((result.reason for result in results if result.passed is False), None)
    unevaluated = next((result for result in results if result.passed is None), None)
    if case.verdict == Verdict.ERROR and unevaluated and not case.error:
        case.error, case.error_origin = unevaluated.reason, unevaluated.origin or ""
    return [
        Grade(
            case_id=case.pk,
            position=position,
            kind=Grade.Kind.CHECK,
            key=result.kind,
            definition_hash=result.definition,
            name=result.label,
            status=Grade.Status.NOT_EVALUATED if result.passed is None else Grade.Status.GRADED,
            value=None if result.passed is None else 100 * result.passed,
            rating="" if result.passed is None else "pass" if result.passed else "fail",
            reason=result.reason,
            turns=result.turns,
        )
        for position, result in enumerate(results, 1)
    ]


def _give_up(case: Case, reason: Phrase) -> list[Grade]:
    case.ending = case.ending or Ending.ERROR
    case.verdict, case.failure, case.error, case.error_origin = Verdict.ERROR, None, reason, Origin.EVALSITE
    return []
