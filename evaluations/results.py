"""Reading runs back: counts for tables, and the result JSON."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import Any

from django.db.models import Count

from evaluations.models import Case, Grade, Run
from evaluations.report import Counts
from flows.transcript import Entry
from usage.tokens import combined

RESULT_FORMAT = 1


def counts_by_run(run_ids: Iterable[int]) -> defaultdict[int, Counts]:
    """One query, however many runs."""
    outcomes: defaultdict[int, Counter[str]] = defaultdict(Counter)
    groups = Case.objects.filter(run__in=run_ids).order_by().values_list("run", "status", "verdict")
    for run_id, status, verdict, cases in groups.annotate(cases=Count("pk")):
        outcomes[run_id][Case(status=status, verdict=verdict).outcome] += cases
    return defaultdict(Counts, {run_id: Counts(**counted) for run_id, counted in outcomes.items()})


def counts_of(run: Run) -> Counts:
    return counts_by_run([run.pk])[run.pk]


def counts_in(cases: Iterable[Case]) -> Counts:
    return Counts(**Counter(case.outcome for case in cases))


def result_json(run: Run) -> dict[str, Any]:
    cases = list(run.cases.prefetch_related("grades"))
    counts = counts_in(cases)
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
        "settings": run.settings.model_dump(),
        "started_at": run.started_at.isoformat(),
        "finished_at": run.finished_at and run.finished_at.isoformat(),
        "score": None,
        "counts": {
            "total": counts.total,
            "passed": counts.passed,
            "failed": counts.failed,
            "errors": counts.error,
            "scored": 0,
        },
        "criteria": {},
        "tokens": {role: use.model_dump() for role, use in combined(case.tokens for case in cases).items()},
        "cases": [_case_json(case) for case in cases],
    }


def _case_json(case: Case) -> dict[str, Any]:
    return {
        "title": case.title,
        "simulation": str(case.simulation_key),
        "persona": case.scenario.persona.name if case.scenario.persona else None,
        "status": case.status,
        "ending": case.ending or None,
        "error": case.error_text,
        "error_origin": case.error_origin or None,
        "verdict": case.verdict or None,
        "score": None,
        "quality": None,
        "grades": [_grade_json(grade) for grade in case.grades.all()],
        "transcript": [_entry_json(entry) for entry in case.transcript or []],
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


def _entry_json(entry: Entry) -> dict[str, Any]:
    fields = entry.model_dump(mode="json")
    return {"role": fields.pop("role"), **fields}
