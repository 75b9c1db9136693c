"""Which cases can be reviewed, by whom, and which cases are copies of one conversation."""

from collections.abc import Hashable
from typing import Any

from django.db.models import BigIntegerField, Q, QuerySet
from django.db.models.functions import Coalesce
from django.shortcuts import get_object_or_404
from django.urls import reverse
from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.flows.models import Flow
from evalsite.reviews.models import CaseAssignment
from evalsite.workspaces.access import Level, accessible, has_access, require_access
from evalsite.workspaces.models import User
from evaluations.models import Case, Evaluation, Run
from scorecards.criteria import ScorecardSnapshot


def is_monitored(case: Case) -> bool:
    return case.run.purpose == Run.Purpose.MONITOR


def permission_target(case: Case) -> Evaluation | Flow:
    """Return the object whose permissions apply to the case: its evaluation, or for a monitor the flow."""
    return case.run.evaluation.flow if is_monitored(case) else case.run.evaluation


def review_url(case: Case) -> str:
    return reverse("review", args=[case.monitor_result.pk]) if is_monitored(case) else case.get_absolute_url()


def case_to_review(user: User, run_id: int, position: int) -> Case:
    case = get_object_or_404(Case, run=run_id, position=position)
    require_access(user, Level.REVIEW, permission_target(case))
    return case


def takes_notes(case: Case) -> bool:
    return case.status not in Case.UNFINISHED and not case.is_erased


def is_reviewable(case: Case) -> bool:
    is_whole = case.status == Case.Status.DONE and case.is_fully_played
    return is_whole and not (case.is_erased or case.is_left_out)


def has_script(case: Case) -> bool:
    """Whether a model played the customer from instructions, and so could go off script."""
    return case.status == Case.Status.DONE and case.scenario is not None and case.scenario.is_improvised


def lock_for_review(reviewer: User, case: Case) -> Case:
    """Check the reviewer's permission, lock the case against erasure, and return it freshly read."""
    require_access(reviewer, Level.REVIEW, permission_target(case))
    current = Case.objects.select_for_update(no_key=True).filter(pk=case.pk).first()
    if current is None or current.is_erased:
        raise UserError(_("This conversation is no longer there to review."))
    if not takes_notes(current):
        raise UserError(_("This case has not ended yet."))
    return current


def copies_of(case: Case) -> QuerySet[Case]:
    """Return this case and its copies in regrades and retries. They share a transcript and its reviews."""
    return Case.objects.filter(Q(pk=case.transcript_id) | Q(original=case.transcript_id))


def on_runs_related_to(run: Run) -> Q:
    """Match the answers, notes or marks on the cases of a run, and of the retries and regrades that it belongs with."""
    return Q(case__run__in=Run.objects.filter(evaluation=run.evaluation_id, root_number=run.root_number))


def cases_having(rows: QuerySet[Any]) -> Q:
    """Match the cases that `rows` (answers, notes or off-script marks) belong to, and their copies."""
    ids = rows.order_by().values_list(Coalesce("case__original", "case", output_field=BigIntegerField()))
    # With OR in place of the union, PostgreSQL reads every case.
    return Q(pk__in=ids.union(Case.objects.filter(original__in=ids).order_by().values_list("pk"), all=True))


def conversation_key(case: Case) -> Hashable:
    """Return a key that is equal for all cases that grade the same side of the same conversation."""
    scorecard = None if case.conversation_id is None else case.run.scorecard_snapshot
    return conversation_key_from(case.transcript_id, case.conversation_id, scorecard)


def conversation_key_from(
    transcript_id: int, conversation_id: int | None, scorecard: ScorecardSnapshot | None
) -> Hashable:
    return transcript_id if conversation_id is None else (conversation_id, scorecard and scorecard.subject)


def reviewers_of(case: Case) -> list[User]:
    members = User.objects.filter(memberships__workspace=case.run.evaluation.flow.workspace_id)
    able = (member for member in members if has_access(member, Level.REVIEW, permission_target(case)))
    return sorted(able, key=lambda member: str(member).casefold())


def assigned_to(user: User) -> QuerySet[CaseAssignment]:
    rows = accessible(CaseAssignment, user).filter(assignee=user)
    return rows.select_related("case__run__evaluation__flow", "case__monitor_result", "assigned_by")
