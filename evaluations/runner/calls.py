"""Records a run's model calls through the writer, and adds them to the token counts of the run and its cases."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from uuid import UUID, uuid5

from yarl import URL

from evalsite.llm.calls.recording import Caller
from evalsite.llm.calls.reporting import Call, Listener, calls_reported_to
from evalsite.llm.calls.tokens import ReportedCall
from evalsite.llm.chat import ChatModel, ChatRequest, Completion
from evalsite.llm.config import Role
from evaluations.models import Case, Run
from evaluations.runner.writer import RunWriter
from usage.models import LedgerEntry
from usage.tokens import TokensByRole, TokenUse


def caller_of(run: Run) -> Caller:
    flow, days = run.evaluation.flow, LedgerEntry.objects.filter(run_id=run.pk).values_list("day", flat=True)
    return Caller("embeddings", flow.workspace_id, flow.pk, run.started_by_id, run.pk, days.first())


@dataclass(frozen=True)
class RunCalls:
    caller: Caller
    writer: RunWriter

    def listener(self, role: Role, tally: TokensByRole, play_id: UUID | None = None) -> Listener:
        """Only the agent's calls have a `play_id`."""
        caller = replace(self.caller, role=role, play_id=play_id)

        def record(call: Call) -> None:
            self.writer.calls.append((caller, call))
            if not call.is_embedding:
                tally[role] = tally.get(role, TokenUse()) + TokenUse.of(call.tokens)

        return record

    def record_external(self, case: Case, calls: Sequence[ReportedCall], agent_url: str) -> None:
        """Records what an external agent reported for a case. A model that it did not name goes by the agent's host."""
        counted = [it for it in calls if it.tokens]
        if not (counted and case.play_id):
            return
        caller = replace(self.caller, role="agent", play_id=case.play_id)
        for number, it in enumerate(calls):
            model = (it if it.tokens else counted[0]).model or URL(agent_url).host or ""
            # Another worker may read the same spans again.
            call_id = uuid5(case.play_id, str(number))
            self.writer.calls.append((caller, Call(model, it.address, it.tokens, is_external=True, id=call_id)))
        case.tokens["agent"] = TokenUse.total([TokenUse.of(it.tokens) for it in counted])

    def record_search(self, call: Call) -> None:
        """For the embeddings of the judge's and the scenario writer's searches."""
        self.writer.calls.append((self.caller, call))

    def recorded(self, model: ChatModel, role: Role, tally: TokensByRole, play_id: UUID | None = None) -> ChatModel:
        listener = self.listener(role, tally, play_id)

        async def call(request: ChatRequest) -> Completion:
            with calls_reported_to(listener):
                return await model(request)

        return call
