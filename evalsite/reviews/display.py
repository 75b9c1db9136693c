"""Prepare reviews for display: a case's panel with what the user may do there, and the off-script rate."""

from dataclasses import dataclass
from typing import Any

from django.db.models import Q, QuerySet

from evalsite.core.batches import in_batches
from evalsite.reviews.answers import answers_to, corrected_case, reviewed_grades
from evalsite.reviews.cases import (
    conversation_key,
    copies_of,
    has_script,
    is_monitored,
    is_reviewable,
    permission_target,
    takes_notes,
)
from evalsite.reviews.models import Answer, CaseNote, OffScript
from evalsite.workspaces.access import Level, has_access
from evalsite.workspaces.models import User
from evaluations.models import Case
from evaluations.report import percent


def review_context(user: User, case: Case) -> dict[str, Any]:
    run, case = case.run, Case.objects.defer("transcript").select_related("assignment__assignee").get(pk=case.pk)
    case.run = run
    copies, target = copies_of(case), permission_target(case)
    # A monitored case is answered in the monitor's own review form instead.
    has_panel = case.status == Case.Status.DONE and not is_monitored(case)
    given = list(answers_to(case).select_related("author")) if has_panel else []
    items = reviewed_grades(case, given) if has_panel else []
    asked = {item.grade.definition_hash for item in items}
    elsewhere = {answer.case_id for answer in given if answer.definition_hash not in asked}
    may_write = takes_notes(case) and has_access(user, Level.REVIEW, target)
    notes = list(CaseNote.objects.filter(case__in=copies).select_related("author"))
    return {
        "case": case,
        "by_grade": {item.grade.pk: item for item in items},
        "own": {item.grade.pk: item.editable_by(user) for item in items},
        "corrected": corrected_case(case, items),
        "notes": notes,
        "off_script": OffScript.objects.filter(case__in=copies).select_related("marked_by").first(),
        "may_write": may_write,
        "may_answer": may_write and bool(items) and is_reviewable(case),
        "may_delete_any": any(note.author != user for note in notes) and has_access(user, Level.EDIT, target),
        "has_script": has_script(case),
        "on_other_criteria": copies.filter(pk__in=elsewhere).select_related("run").defer(*Case.BULKY).order_by("pk"),
    }


def _sharing(cases: QuerySet[Case], reviews: QuerySet[Any]) -> set[Case]:
    """The cases that have one of these answers or marks, or whose copies do."""
    ids = {original or pk for pk, original in reviews.order_by().values_list("case", "case__original").distinct()}
    return {case for batch in in_batches(ids) for case in cases.filter(Q(pk__in=batch) | Q(original__in=batch))}


@dataclass(frozen=True)
class OffScriptRate:
    """The off-script cases, out of the reviewed cases in which a model played the customer."""

    marked: list[Case]
    reviewed: int

    @classmethod
    def among(cls, cases: QuerySet[Case], related: Q) -> "OffScriptRate":
        """Of `cases`, it counts those that have, or share with a copy, an answer or a mark that matches `related`."""
        played = cases.filter(status=Case.Status.DONE, scenario__isnull=False)
        played = played.only("run", "position", "title", "is_erased", "original", "conversation", "scenario_hash")
        answered, off_script = (_sharing(played, model.objects.filter(related)) for model in (Answer, OffScript))
        seen, marked_ids = sorted(answered | off_script, key=lambda case: case.pk), {case.pk for case in off_script}
        # Scenarios are slow to parse, and a year's cases share a few.
        one_of_each = Case.objects.filter(pk__in={case.scenario_hash: case.pk for case in seen}.values())
        improvised = {
            case.scenario_hash for case in one_of_each.only("status", "scenario", "scenario_hash") if has_script(case)
        }
        scripted = [case for case in seen if case.scenario_hash in improvised]
        marked = {conversation_key(case): case for case in scripted if case.pk in marked_ids}
        return cls(list(reversed(marked.values())), len(set(map(conversation_key, scripted))))

    @property
    def percent(self) -> int | None:
        return percent(len(self.marked), self.reviewed)
