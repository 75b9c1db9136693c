"""Start, discard or save a judge test, which rates reviewed cases with another description or judge model."""

from dataclasses import replace

from django.conf import settings
from django.db import transaction
from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.core.validation_errors import UserErrorAt
from evalsite.flows.models import Flow
from evalsite.llm.config import NO_PROVIDER
from evalsite.llm.providers.actions import assign_models
from evalsite.llm.providers.model_roles import model_roles_of, server_default_model
from evalsite.reviews.judge_setups import JudgeSetup, criteria_in_use, current_use_of
from evalsite.reviews.models import JudgeChange, JudgeTest, JudgeTestRating
from evalsite.reviews.rating_pairs import RatingPair
from evalsite.workspaces.access import Actor, Level, has_access, require_access, user_of
from evalsite.workspaces.models import Workspace
from evaluations.actions.edit_evaluation import EvaluationSettings, change_evaluation
from evaluations.models import Evaluation
from scorecards.actions import change_scorecard
from scorecards.criteria import Criterion
from scorecards.evaluation_criteria import EvaluationCriteria
from scorecards.models import Scorecard
from usage.spending_cap import require_under_cap

MAX_CASES = 200


def testable_pairs(setup: JudgeSetup) -> list[RatingPair]:
    return [pair for pair in setup.accuracy.pairs if not pair.case.is_erased][:MAX_CASES]


@transaction.atomic
def start_judge_test(
    actor: Actor, flow: Flow, setup: JudgeSetup, description: str, model: str, provider: int | None
) -> JudgeTest:
    require_access(actor, Level.EDIT, flow)
    Flow.objects.select_for_update(no_key=True).get(pk=flow.pk)
    if flow.judge_tests.filter(status=JudgeTest.Status.EVALUATING).exists():
        raise UserError(_("A judge test is running in this flow. Let it finish, or discard it."))
    if not (pairs := testable_pairs(setup)):
        raise UserError(_("There is no reviewed case to try it on."))
    use, model_roles = current_use_of(setup, flow), model_roles_of(flow.workspace_id)
    if setup.criterion and not use:
        raise UserError(_("This criterion is no longer in use with the options that people chose from."))
    changes_provider = provider != model_roles.provider_ids.get("judge")
    # Only admins may choose where a workspace's conversations are sent.
    if changes_provider:
        require_access(actor, Level.EDIT, flow.workspace)
    if not (flow.workspace.providers.filter(pk=provider).exists() if provider else settings.MODEL_PROVIDER):
        raise UserError(NO_PROVIDER)
    require_under_cap(flow.workspace, models=[(model, provider)])
    changes_judge = changes_provider or model != model_roles.models["judge"]
    proposal = JudgeChange(
        criterion=use and use[1], description=description, model=model, provider=provider, changes_judge=changes_judge
    )
    if use and proposal.changes_description:
        if use[1].is_built_in:
            raise UserErrorAt(["description"], _("A built-in criterion's description cannot be edited."))
        # Validate the description now, before any model call is paid for.
        _with_description(use[0], use[1], description)
    test = flow.judge_tests.create(
        key=setup.key,
        setup_id=setup.id,
        description_before=setup.criterion.description if setup.criterion else "",
        judge_before=setup.judge_model,
        proposal=proposal,
        started_by=user_of(actor),
    )
    JudgeTestRating.objects.bulk_create(JudgeTestRating(judge_test=test, grade_id=pair.grade_id) for pair in pairs)
    test.enqueue()
    return test


def discard_judge_test(actor: Actor, test: JudgeTest) -> None:
    require_access(actor, Level.EDIT, test)
    test.delete()


def why_cannot_save(actor: Actor, test: JudgeTest) -> str | None:
    proposal, workspace = test.proposal, test.flow.workspace
    if test.status != JudgeTest.Status.COMPLETED:
        return _("Only a completed test can be saved.")
    if not (proposal.changes_description or proposal.changes_judge):
        return _("It tried what was saved already.")
    if proposal.changes_description:
        if not (evaluations := _affected_evaluations(test)):
            return _("The criterion has been edited or removed since this test started.")
        owners = {evaluation.scorecard or evaluation for evaluation in evaluations}
        if not all(has_access(actor, Level.EDIT, owner) for owner in owners):
            return _("Only an editor of the scorecard can save its description.")
    if not proposal.changes_judge:
        return None
    if not has_access(actor, Level.EDIT, workspace):
        return _("Only a workspace admin can change the judge's model.")
    if proposal.provider is None and proposal.model != server_default_model("judge"):
        return _("The server's own judge is chosen by its setting EVALSITE_JUDGE_MODEL.")
    if proposal.provider and not workspace.providers.filter(pk=proposal.provider).exists():
        return _("This provider has been deleted.")
    return None


@transaction.atomic
def save_judge_test(actor: Actor, test: JudgeTest) -> None:
    """Save the description and judge model that were tested. They apply from the next run on."""
    require_access(actor, Level.EDIT, test)
    _lock_what_it_changes(test)
    if obstacle := why_cannot_save(actor, test):
        raise UserError(obstacle)
    proposal, workspace = test.proposal, test.flow.workspace
    if proposal.criterion and proposal.changes_description:
        for evaluation in _affected_evaluations(test):
            edited = _with_description(evaluation, proposal.criterion, proposal.description)
            if isinstance(edited, Scorecard):
                change_scorecard(actor, edited, edited.name, edited.card)
            else:
                change_evaluation(actor, evaluation, replace(EvaluationSettings.of(evaluation), own_criteria=edited))
    if proposal.changes_judge:
        roles: dict = {row.role: (row.provider, row.model) for row in workspace.assignments.exclude(role="judge")}
        if proposal.provider:
            roles["judge"] = (workspace.providers.get(pk=proposal.provider), proposal.model)
        assign_models(actor, workspace, roles)


def _lock_what_it_changes(test: JudgeTest) -> None:
    """Lock the rows that saving reads and writes back whole, so that no concurrent edit is lost."""
    evaluations = _affected_evaluations(test)
    for rows in (
        Workspace.objects.filter(pk=test.flow.workspace_id),
        Scorecard.objects.filter(pk__in=[evaluation.scorecard_id for evaluation in evaluations]),
        Evaluation.objects.filter(pk__in=[evaluation.pk for evaluation in evaluations if not evaluation.scorecard_id]),
    ):
        list(rows.select_for_update(no_key=True).order_by("pk").values_list("pk"))


def is_saved(test: JudgeTest) -> bool:
    """Whether the next run would use the description and judge that were tested."""
    proposal, roles = test.proposal, model_roles_of(test.flow.workspace_id)
    has_judge = roles.models["judge"] == proposal.model and roles.provider_ids.get("judge") == proposal.provider
    return has_judge and (proposal.edited is None or bool(_evaluations_using(test.flow, proposal.edited)))


def _affected_evaluations(test: JudgeTest) -> list[Evaluation]:
    return _evaluations_using(test.flow, test.proposal.criterion) if test.proposal.criterion else []


def _evaluations_using(flow: Flow, criterion: Criterion) -> list[Evaluation]:
    wanted = (criterion.key, criterion.fingerprint())
    return [evaluation for evaluation, item in criteria_in_use(flow) if (item.key, item.fingerprint()) == wanted]


def _with_description(evaluation: Evaluation, criterion: Criterion, description: str) -> Scorecard | EvaluationCriteria:
    """Return the evaluation's scorecard or own criteria with the new description, validated but not saved."""
    if evaluation.scorecard is None:
        assert evaluation.own_criteria
        own: EvaluationCriteria = evaluation.own_criteria
        edited = [it.changed(description=description) if it.name == criterion.name else it for it in own.criteria]
        return own.changed(criteria=edited)
    scorecard, shared = evaluation.scorecard, evaluation.scorecard.card.criteria
    scorecard.card = scorecard.card.changed(
        criteria=[item.changed(description=description) if item.key == criterion.key else item for item in shared]
    )
    return scorecard
