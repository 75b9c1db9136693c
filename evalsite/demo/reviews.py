"""Made-up reviews, which fill the demo's accuracy pages. They follow a rule, and their author's name says so."""

from django.contrib.auth.hashers import make_password
from django.db import transaction

from evalsite.monitors.models import Monitor
from evalsite.reviews.actions.cases import assign_case, save_answers
from evalsite.reviews.answers import reviewed_grades
from evalsite.workspaces.access import Level
from evalsite.workspaces.actions import save_group
from evalsite.workspaces.models import MemberGroup, User
from evalsite.workspaces.sharing import share
from evaluations.models import Case
from simulations.endings import Ending

# The reviewer agrees with the judge, except on these criteria where the customer gave up.
STRICTER_CHOICES = {"Efficiency": "Poor", "Tone": "Fair"}
NOTE = "Made-up review: the customer left with no answer, and no person was offered."
# One conversation in three gives each criterion enough reviews for its agreement and kappa.
SAMPLE_STEP = 3


@transaction.atomic
def add_sample_reviews(admin: User, monitor: Monitor) -> None:
    """Review a sample of the monitor's conversations blind, and assign one that is left to the admin."""
    reviewer = _add_reviewer(admin, monitor)
    for result in list(monitor.graded().select_related("case").order_by("conversation"))[::SAMPLE_STEP]:
        _review(reviewer, result.case)
    assign_case(reviewer, monitor.queue().latest("conversation").case, admin)


def _add_reviewer(admin: User, monitor: Monitor) -> User:
    # Nobody can sign in with this password.
    details = {"first_name": "Made-up reviewer", "password": make_password(None)}
    reviewer, _is_new = User.objects.get_or_create(username="sample-reviewer", defaults=details)
    workspace = monitor.flow.workspace
    workspace.memberships.create(user=reviewer)
    save_group(admin, group := MemberGroup(workspace=workspace, title="Quality team"), [reviewer])
    share(admin, monitor.flow, group, Level.REVIEW)
    return reviewer


def _review(reviewer: User, case: Case) -> None:
    stricter = STRICTER_CHOICES if case.ending == Ending.ABANDONED else {}
    choices = {it.grade.definition_hash: stricter.get(str(it.grade.name), it.choice) for it in reviewed_grades(case)}
    save_answers(reviewer, case, choices, NOTE if stricter else "", is_blind=True)
