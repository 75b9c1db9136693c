"""A run as the JSON that commands and the API return."""

from collections import Counter
from typing import Any

from django.db.models import Prefetch
from django.utils import translation

from evalsite.core.translation import DEFAULT_LANGUAGE
from evalsite.flows.resent_turns import was_resent
from evalsite.flows.sandbox.teardowns import failed_teardowns
from evalsite.flows.transcript import transcript_json
from evalsite.inbox.models import Conversation
from evaluations.costs import AgentFigures, agent_figures_by, run_cost
from evaluations.late_calls import late_calls, late_replies
from evaluations.models import Case, Grade, Run
from evaluations.results import counts_in, criterion_results, pass_rate_of, tokens_of
from evaluations.statistics import PassRate

RESULT_FORMAT = 1


def result_json(run: Run) -> dict[str, Any]:
    """Serialise the run in English, since programs find a grade by its name."""
    with translation.override(DEFAULT_LANGUAGE):
        return _run_json(run)


def _run_json(run: Run) -> dict[str, Any]:
    sources: Any = Prefetch("conversation", Conversation.objects.only("source_id"))
    cases = list(run.cases.prefetch_related("grades", sources))
    counts = counts_in(cases)
    late = late_calls(run_id=run.pk) if run.settings.is_external else ()
    replies = late_replies(run_id=run.pk) if run.settings.is_external else ()
    teardowns = failed_teardowns(run_id=run.pk) if run.settings.has_real_effects else ()
    paid, figures = run_cost(run), agent_figures_by("pk", run)
    return {
        "format": RESULT_FORMAT,
        "id": run.pk,
        "number": run.number,
        "flow": run.evaluation.flow.name,
        "evaluation": run.evaluation.name,
        "purpose": run.purpose,
        "parent": run.parent_id,
        "status": run.status,
        "message": str(run.message or ""),
        "snapshot": run.snapshot.fingerprint,
        "search": (method := run.snapshot.search) and {"model": method.model.name, "ranking": method.ranking},
        "settings": run.settings.model_dump(),
        "request_options": {role: [it.model_dump() for it in used] for role, used in run.request_options.items()},
        "started_at": run.started_at.isoformat(),
        "finished_at": run.finished_at and run.finished_at.isoformat(),
        "score": counts.score,
        "pass_mark": run.pass_mark,
        "repeats": run.repeats,
        **pass_rate_json(pass_rate_of(run), run.repeats),
        "counts": {
            "total": counts.total,
            "passed": counts.passed,
            "failed": counts.failed,
            "errors": counts.error,
            "scored": counts.scored,
        },
        "quality": {"passed": counts.quality_passed, "failed": counts.quality_failed, "undecided": counts.undecided},
        "endings": dict(Counter(case.ending for case in cases if case.status == Case.Status.DONE)),
        "criteria": {result.criterion.name: result.mean for result in criterion_results(run)},
        "tokens": {role: use.model_dump() for role, use in tokens_of(run).items()},
        "cost": {"agent": paid.agent.as_json(), "testing": paid.testing.as_json(), "spent": paid.spent.as_json()},
        "agent": AgentFigures.total(figures.values()).as_json(),
        "failed_teardowns": [{"case_id": it.case_id, "error": str(it.problem)} for it in teardowns],
        "late_calls": [{"case_id": it.case_id, "connector": it.name, "seconds": it.seconds} for it in late],
        "late_replies": [{"case_id": it.case_id, "text": it.reply, "seconds": it.seconds} for it in replies],
        "cases": [_case_json(case, figures.get(case.pk, AgentFigures())) for case in cases],
    }


def pass_rate_json(rate: PassRate, repeats: int) -> dict[str, Any]:
    all_pass = {str(k): rate.all_pass(k) for k in range(1, repeats + 1)}
    return {"pass_rate": rate.share, "interval": rate.interval and list(rate.interval), "pass_k": all_pass}


def _case_json(case: Case, agent: AgentFigures) -> dict[str, Any]:
    return {
        "title": str(case),
        "conversation": case.conversation.source_id if case.conversation and not case.is_erased else None,
        "simulation": str(case.simulation_key),
        "repeat": case.repeat,
        "case_id": case.shown_id or None,
        "persona": case.persona or None,
        "angle": case.angle or None,
        "status": case.status,
        "ending": case.ending or None,
        "error": case.error_text,
        "error_origin": case.error_origin or None,
        "verdict": case.verdict or None,
        "score": case.score,
        "quality": case.quality or None,
        "quality_note": case.quality_note and str(case.quality_note),
        "grades": [_grade_json(grade) for kind in Grade.Kind.values for grade in case.finished_grades(kind)],
        "agent_cost": agent.cost.as_json() if agent.conversations else None,
        "reply_times_ms": agent.reply_times,
        "history_resent": was_resent(case.transcript or []),
        "transcript": transcript_json(case.transcript or []),
        "changes": [change.model_dump(mode="json") for change in case.changes],
    }


def _grade_json(grade: Grade) -> dict[str, Any]:
    return {
        "kind": grade.kind,
        "name": str(grade.name),
        "status": grade.status,
        "value": int(grade.value) if grade.value is not None and grade.value.is_integer() else grade.value,
        "rating": grade.rating or None,
        "reason": str(grade.reason),
        "turns": grade.turns,
    }
