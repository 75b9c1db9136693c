"""Adds one of each kind of row that the copied year lacks, so that its pages can be opened too."""

from django.core.files.base import ContentFile
from django.db import transaction

from evalsite.assistant.contents import OperatorQuestion
from evalsite.core.stored_messages import verbatim
from evalsite.flows.models import Flow
from evalsite.inbox.actions import create_upload
from evalsite.notifications.models import NotificationPayload
from evalsite.releases.check_plan import planned_evaluations, suite_hash_of
from evalsite.releases.models import FlowBudgets
from evalsite.releases.release_checks import save_result
from evalsite.reviews.actions.blind_review import draw_sample
from evalsite.reviews.actions.judge_tests import testable_pairs
from evalsite.reviews.judge_setups import judge_setups_in
from evalsite.reviews.models import JudgeChange, JudgeTest
from evalsite.workspaces.models import User
from evaluations.models import Evaluation, Run


@transaction.atomic
def add_other_rows() -> None:
    evaluation, admin = Evaluation.objects.get(name="Regression"), User.objects.earliest("pk")
    flow, workspace = evaluation.flow, evaluation.workspace
    workspace.groups.create(title="Benchmark")
    workspace.providers.create(name="Benchmark", base_url="https://models.example/v1", model="unused")
    destination = workspace.destinations.create(name="Benchmark", kind="email", recipients=["team@example.com"])
    news = NotificationPayload(type="test", text=verbatim("A test"), path="/")
    for _delivery in range(200):
        destination.deliveries.create(news=news, status="failed")
    create_upload(admin, flow, ContentFile(b"id,role,text\n1,customer,Hello", name="conversations.csv"))
    flow.threads.create(user=admin, title="Hello").messages.create(content=OperatorQuestion(text=verbatim("Hello")))
    draw_sample(admin, flow, 20, evaluation.runs.filter(purpose=Run.Purpose.FULL)[0])
    _add_judge_test(flow)
    _add_release_check(evaluation)


def _add_judge_test(flow: Flow) -> None:
    """Its new ratings are the reviewers' own."""
    setup = max((setups[0] for setups in judge_setups_in(flow).values()), key=lambda it: len(it.pairs))
    proposal = JudgeChange(criterion=setup.criterion, model="another", changes_judge=True)
    test = flow.judge_tests.create(
        key=setup.key, setup_id=setup.id, proposal=proposal, status=JudgeTest.Status.COMPLETED
    )
    for pair in testable_pairs(setup):
        test.ratings.create(grade_id=pair.grade_id, choice=pair.person, is_done=True)


def _add_release_check(evaluation: Evaluation) -> None:
    flow, runs = evaluation.flow, evaluation.runs.filter(purpose=Run.Purpose.FULL, repeats=1)
    old, new = runs.filter(snapshot=flow.published)[0], runs.exclude(snapshot=flow.published)[0]
    suite_hash = suite_hash_of(planned_evaluations(flow), FlowBudgets.of(flow))
    check = flow.release_checks.create(
        snapshot=new.snapshot, against=old.snapshot, suite_hash=suite_hash, simulation_count=new.cases.count()
    )
    check.pairs.create(old=old, new=new)
    save_result(check, announce=False)
