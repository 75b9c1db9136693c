"""Django admin's actions on evaluations, simulations and runs."""

from collections import Counter
from dataclasses import replace
from typing import Any

from django import forms
from django.db.models import Model
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.pydantic_forms import PydanticForm
from evalsite.core.frozen_models import MAX_NAME
from evalsite.workspaces.access import Level, has_access
from evalsite.workspaces.admin_actions import AdminAction
from evalsite.workspaces.models import User, Workspace
from evaluations.actions.edit_evaluation import EvaluationSettings, create_evaluation
from evaluations.actions.end_run import cancel_run
from evaluations.actions.retry_or_regrade import can_grade_again, can_retry, cases_to_retry, grade_again, retry_errors
from evaluations.actions.start_run import cases_in_a_run, start_run
from evaluations.forms import name_field
from evaluations.models import Evaluation, Run, Simulation
from evaluations.views.context import real_agent_warning
from usage.ledger import allowance_of


def forecast_context(planned: list[tuple[Evaluation, int]]) -> dict[str, Any]:
    """For evaluations and the cases that each would play: the quota used in each workspace, and any warnings."""
    cases: Counter[Workspace] = Counter()
    for evaluation, count in planned:
        cases[evaluation.workspace] += count
    flows = dict.fromkeys(evaluation.flow for evaluation, count in planned if count)
    return {
        "forecasts": [(workspace, count, allowance_of(workspace)) for workspace, count in cases.items()],
        "warnings": list(dict.fromkeys(filter(None, map(real_agent_warning, flows)))),
    }


class RunAction(AdminAction):
    name, label, template = "run", _("Run"), "admin/actions/run.html"

    def planned(self) -> list[tuple[Evaluation, int]]:
        return [(evaluation, cases_in_a_run(evaluation)) for evaluation in self.rows]

    def options_form(self, data: Any) -> PydanticForm:
        form = PydanticForm(data)
        flows = {evaluation.flow for evaluation, _cases in self.planned() if not evaluation.sampling}
        if flows:
            form.fields["repeats"] = forms.IntegerField(
                label=_("Trials of each simulation"), initial=1, min_value=1, max_value=Run.MAX_REPEATS
            )
        if len(flows) == 1 and has_access(self.user, Level.READ, flow := flows.pop()):
            if not (external := flow.draft.config.external):
                form.fields["snapshot"] = forms.ModelChoiceField(
                    flow.snapshots.filter(is_listed=True).defer("config"),
                    label=_("Snapshot"),
                    required=False,
                    empty_label=_("The draft"),
                )
            elif external.endpoints:
                names = [(name, name) for name in external.endpoint_names]
                form.fields["endpoint"] = forms.ChoiceField(label=_("Endpoint to test"), required=False, choices=names)
        return form

    def confirmation_context(self) -> dict[str, Any]:
        return forecast_context(self.planned())

    def perform(self, row: Any, options: dict[str, Any]) -> tuple[Any, Model]:
        # A live evaluation plays nothing, so no option applies to it.
        return self._started(start_run(self.user, row, **({} if row.sampling else options)))

    def _started(self, run: Run) -> tuple[str, Run]:
        return gettext("“%(name)s” is running. You will be notified when it ends.") % {"name": run.evaluation}, run


class RunSimulationAction(RunAction):
    def planned(self) -> list[tuple[Evaluation, int]]:
        return [(simulation.evaluation, 1) for simulation in self.rows]

    def perform(self, row: Simulation, options: dict[str, Any]) -> tuple[Any, Model]:
        return self._started(start_run(self.user, row.evaluation, only=row, **options))


class DuplicateAction(AdminAction):
    name, label, template = "duplicate", _("Duplicate"), "admin/actions/confirm.html"

    @staticmethod
    def is_offered(user: User, row: Evaluation) -> bool:
        return has_access(user, Level.EDIT, row.flow)

    def options_form(self, data: Any) -> PydanticForm:
        form = PydanticForm(data)
        for row in self.rows:
            name = (gettext("Copy of %(name)s") % {"name": row.name})[:MAX_NAME]
            label = gettext("Name for the copy of “%(name)s”") % {"name": row.name}
            form.fields[f"name_{row.pk}"] = name_field(label, initial=name)
        return form

    def perform(self, row: Evaluation, options: dict[str, Any]) -> tuple[Any, Model]:
        setup = replace(EvaluationSettings.of(row), name=options[f"name_{row.pk}"])
        scenarios = [simulation.scenario for simulation in row.simulations.all()]
        return _("The evaluation is saved."), create_evaluation(self.user, row.flow, setup, scenarios)


class CancelAction(AdminAction):
    name, label, template = "cancel", _("Cancel the run"), "admin/actions/cancel.html"

    @staticmethod
    def is_offered(user: User, row: Run) -> bool:
        return row.is_evaluating

    def perform(self, row: Run, options: dict[str, Any]) -> tuple[Any, Model]:
        cancel_run(self.user, row)
        return _("The run is cancelled. Its finished cases are kept."), row


class RetryAction(AdminAction):
    name, label, template = "retry", _("Retry errors"), "admin/actions/retry.html"

    @staticmethod
    def is_offered(user: User, row: Run) -> bool:
        return can_retry(row)

    def confirmation_context(self) -> dict[str, Any]:
        return forecast_context([(run.evaluation, cases_to_retry(run)) for run in self.rows if can_retry(run)])

    def perform(self, row: Run, options: dict[str, Any]) -> tuple[Any, Model]:
        return _("Retrying the errors. The other results are carried over."), retry_errors(self.user, row)


class RegradeAction(AdminAction):
    name, label = "regrade", _("Grade again")

    @staticmethod
    def is_offered(user: User, row: Run) -> bool:
        return row.evaluation.scorecard_snapshot() is not None and can_grade_again(row)

    def perform(self, row: Run, options: dict[str, Any]) -> tuple[Any, Model]:
        notice = _("Grading the same conversations with today's criteria. Nothing is played again.")
        return notice, grade_again(self.user, row)
