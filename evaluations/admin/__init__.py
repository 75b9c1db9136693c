"""Django admin for evaluations, simulations, runs, cases and grades. Their actions are in `actions`."""

from dataclasses import fields, replace
from typing import Any

from django import forms
from django.contrib import admin
from django.db.models import Q
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.decorators import method_decorator
from django.utils.functional import cached_property
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.core.errors import UserError
from evalsite.core.forms.edit_forms import EditModelForm
from evalsite.flows.admin import as_yaml, with_flow_name
from evalsite.workspaces.access import Level, accessible, has_access
from evalsite.workspaces.admin_actions import ShareAction, admin_link
from evalsite.workspaces.admin_base import AccessibleFilter, GuardedAdmin, ReadOnlyAdmin, ReadOnlyInline, ShareAdmin
from evalsite.workspaces.models import User
from evaluations.actions import edit_evaluation
from evaluations.admin.actions import (
    CancelAction,
    DuplicateAction,
    RegradeAction,
    RetryAction,
    RunAction,
    RunSimulationAction,
)
from evaluations.models import Case, Evaluation, EvaluationGroupGrant, EvaluationUserGrant, Grade, Run, Simulation
from evaluations.models.evaluations import evaluations_with_runs
from evaluations.results import counts_by_run
from evaluations.views.double_clicks import ignore_double_click
from scorecards.models import Scorecard
from scorecards.score_formula import localized_score

INLINE_CASES = 50
BY_FLOW = ("evaluation__flow", AccessibleFilter)


@admin.display(description=_("scenario"))
def written(row: Simulation | Case) -> str:
    return as_yaml(row.scenario.brief()) if row.scenario else "–"


def badge(state: str) -> str:
    return render_to_string("components/badge.html", {"state": state})


@admin.display(description=_("result"))
def case_result(case: Case) -> str:
    return badge(case.display_status)


@admin.display(description=_("score"), ordering="score")
def case_score(case: Case) -> str:
    return str(localized_score(case.score, case.run.pass_mark))


@admin.display(description=_("reason"))
def case_reason(case: Case) -> str:
    return case.why


@admin.display(description=_("result"))
def grade_result(grade: Grade) -> str:
    if grade.kind == Grade.Kind.CHECK:
        return badge(grade.outcome)
    if grade.status != Grade.Status.GRADED:
        return grade.get_status_display()
    return grade.rating or str(localized_score(grade.value))


# The actions that start runs are posted to the list, also from a row's page.
starts_runs = method_decorator(ignore_double_click, "changelist_view")


class EvaluationForm(EditModelForm):
    user: User

    def setup(self) -> edit_evaluation.EvaluationSettings:
        given = {field.name for field in fields(edit_evaluation.EvaluationSettings)} & self.cleaned_data.keys()
        return replace(
            edit_evaluation.EvaluationSettings.of(self.instance), **{name: self.cleaned_data[name] for name in given}
        )

    def clean(self) -> None:
        super().clean()
        if not self.errors:
            stored = self.instance if self.instance.pk else Evaluation(flow=self.cleaned_data["flow"])
            try:
                edit_evaluation.check_settings(self.user, stored, self.setup())
            except UserError as refusal:
                raise forms.ValidationError(str(refusal)) from None


@admin.register(Evaluation)
@starts_runs
class EvaluationAdmin(GuardedAdmin):
    owner = "flow"
    form = EvaluationForm
    list_display = ["name", "flow_name", "folder", "source", "created_at"]
    list_filter = [("flow", AccessibleFilter)]
    search_fields = ["name", "folder"]
    row_actions = [RunAction, DuplicateAction, ShareAction]

    def get_queryset(self, request: Any) -> Any:
        return with_flow_name(super().get_queryset(request), request.user, "flow")

    @admin.display(description=_("flow"), ordering="flow_name")
    def flow_name(self, evaluation: Any) -> Any:
        return evaluation.flow_name

    def get_links(self, request: Any, obj: Evaluation) -> list[tuple[Any, str]]:
        query = {"evaluation": obj.pk}
        links = [(_("Runs"), reverse("admin:evaluations_run_changelist", query=query))]
        if obj.is_stored:
            links.append((_("Simulations"), reverse("admin:evaluations_simulation_changelist", query=query)))
        if not obj.sampling and self.has_change_permission(request, obj):
            links.append((_("Schedule"), reverse("admin:releases_schedule_add", query=query)))
        return links

    def get_fields(self, request: Any, obj: Any = None) -> Any:
        names = ["flow", "name"] if obj is None or has_access(request.user, Level.READ, obj.flow) else ["name"]
        if obj is None or obj.is_stored:
            return [*names, "scorecard"]
        written = (
            ["sampling" if obj.sampling else "generation", "own_criteria"]
            if self.has_change_permission(request, obj)
            else []
        )
        return [*names, "scorecard", *written, "scores_handoffs"]

    def get_form(self, request: Any, obj: Any = None, *args: Any, **kwargs: Any) -> Any:
        form: Any = super().get_form(request, obj, *args, **kwargs)
        form.user = request.user
        if picker := form.base_fields.get("scorecard"):
            # Django's ✕ beside the picker looks like “detach”, but would delete the scorecard.
            picker.widget.can_delete_related = False
            picker.queryset = (
                edit_evaluation.selectable_scorecards(request.user, obj.workspace, obj.scorecard_id)
                if obj
                else accessible(Scorecard, request.user)
            )
        return form

    def save_model(self, request: Any, obj: Evaluation, form: Any, change: bool) -> None:
        if change:
            edit_evaluation.change_evaluation(request.user, obj, form.setup())
        else:
            obj.pk = edit_evaluation.create_evaluation(request.user, obj.flow, form.setup()).pk

    def delete_model(self, request: Any, obj: Evaluation) -> None:
        edit_evaluation.delete_evaluation(request.user, obj)


class SimulationForm(EditModelForm):
    def clean_evaluation(self) -> Evaluation:
        evaluation: Evaluation = self.cleaned_data["evaluation"]
        try:
            edit_evaluation.check_simulation_limit(evaluation, evaluation.simulations.count() + 1)
        except UserError as refusal:
            raise forms.ValidationError(str(refusal)) from None
        return evaluation


@admin.register(Simulation)
@starts_runs
class SimulationAdmin(GuardedAdmin):
    owner = "evaluation"
    form = SimulationForm
    list_display = ["__str__", "evaluation", "updated_at"]
    list_filter = [BY_FLOW]
    link_filters = ["evaluation"]
    row_actions = [RunSimulationAction]
    readonly_fields = ["written"]
    written = staticmethod(written)

    def get_fields(self, request: Any, obj: Any = None) -> Any:
        return ["evaluation", "scenario" if not obj or self.has_change_permission(request, obj) else "written"]

    def save_model(self, request: Any, obj: Simulation, form: Any, change: bool) -> None:
        if change:
            edit_evaluation.change_simulation(request.user, obj, obj.scenario)
        else:
            obj.pk = edit_evaluation.add_simulation(request.user, obj.evaluation, obj.scenario).pk

    def delete_model(self, request: Any, obj: Simulation) -> None:
        edit_evaluation.delete_simulation(request.user, obj)


class FirstCasesFormSet(forms.BaseInlineFormSet):
    """Limits the inline to INLINE_CASES rows, since a run can have thousands."""

    def get_queryset(self) -> Any:
        return self.first_cases

    @cached_property
    def first_cases(self) -> list[Case]:
        cases = list(super().get_queryset()[:INLINE_CASES])
        for case in cases:
            case.run = self.instance
        return cases


class CaseInline(ReadOnlyInline):
    model = Case
    formset = FirstCasesFormSet
    template = "admin/case_inline.html"
    fields = ["position", "link", case_result, case_score, case_reason]  # type: ignore[list-item]

    def get_queryset(self, request: Any) -> Any:
        """Failures and errors come first."""
        has_problem = Q(verdict__in=["failed", "error"]) | Q(quality__in=["failed", "undecided"])
        return Case.objects.defer(*Case.BULKY).alias(has_problem=has_problem).order_by("-has_problem", "position")

    @admin.display(description=_("case"))
    def link(self, case: Case) -> str:
        return admin_link(case)


@admin.register(Run)
@starts_runs
class RunAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "evaluation", "state", "checks", "errors", "score", "started_at"]
    list_filter = ["status", "purpose", BY_FLOW]
    link_filters = ["evaluation"]
    list_select_related = ["evaluation"]
    search_fields = ["evaluation__name"]
    fields = [
        ("evaluation_name", "purpose", "parent", "message"),
        ("state", "checks", "errors", "score"),
        ("started_by", "started_at", "finished_at"),
    ]
    inlines = [CaseInline]
    row_actions = [CancelAction, RetryAction, RegradeAction]

    def get_changelist_instance(self, request: Any) -> Any:
        """Counts the cases of all the page's runs in one query."""
        changelist = super().get_changelist_instance(request)
        counts = counts_by_run([run.pk for run in changelist.result_list])
        for run in changelist.result_list:
            run.counts = counts[run.pk]
        return changelist

    def get_object(self, request: Any, object_id: str, from_field: Any = None) -> Any:
        run = super().get_object(request, object_id, from_field)
        run.counts = counts_by_run([run.pk])[run.pk]
        return run

    @admin.display(description=_("evaluation"))
    def evaluation_name(self, run: Run) -> str:
        """A monitor's evaluation and a hidden one have no page to link to."""
        is_hidden = run.evaluation.source == Evaluation.Source.MONITOR or run.evaluation.hidden_for
        return run.evaluation.name if is_hidden else admin_link(run.evaluation)

    @admin.display(description=_("status"), ordering="status")
    def state(self, run: Run) -> str:
        return badge(run.status)

    @admin.display(description=_("passed their checks"))
    def checks(self, run: Any) -> str:
        figures = {"passed": run.counts.passed, "total": run.counts.decided}
        return gettext("%(passed)s of %(total)s") % figures if run.counts.decided else "–"

    @admin.display(description=_("errors"))
    def errors(self, run: Any) -> Any:
        return run.counts.error

    @admin.display(description=_("score"))
    def score(self, run: Any) -> str:
        return str(localized_score(run.counts.score, run.pass_mark))


class GradeInline(ReadOnlyInline):
    model = Grade
    fields = ["name", "kind", grade_result, "reason"]  # type: ignore[list-item]

    def get_queryset(self, request: Any) -> Any:
        """As on the product's page, a case shows no grade until it has all of them."""
        return Grade.objects.filter(case__status=Case.Status.DONE)


class VerdictFilter(admin.SimpleListFilter):
    title, parameter_name = _("verdict"), "verdict"

    def lookups(self, request: Any, model_admin: Any) -> Any:
        return [("passed", _("Passed")), ("failed", _("Failed")), ("error", _("Error"))]

    def queryset(self, request: Any, queryset: Any) -> Any:
        return queryset.filter(verdict=self.value()) if self.value() else queryset


@admin.register(Case)
class CaseAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "run_name", case_result, case_score, case_reason, "finished_at"]
    list_filter = [VerdictFilter, "status"]
    link_filters = ["run", "verdict"]
    search_fields = ["title"]
    ordering = ["-run_id", "position"]
    show_full_result_count = False
    fieldsets = [
        (None, {"fields": ["run_name", case_result, case_score, case_reason]}),  # type: ignore[list-item]
        (_("Scenario and transcript"), {"fields": [written, "chat"], "classes": ["collapse"]}),  # type: ignore[list-item]
    ]
    inlines = [GradeInline]

    def get_queryset(self, request: Any) -> Any:
        return super().get_queryset(request).defer(*Case.BULKY).prefetch_related("run__evaluation")

    @admin.display(description=_("run"))
    def run_name(self, case: Case) -> str:
        return admin_link(case.run, f"{case.run.evaluation.name} · {case.run}")

    @admin.display(description=_("transcript"))
    def chat(self, case: Case) -> str:
        return as_yaml([entry.model_dump(mode="json", exclude_none=True) for entry in case.transcript or []])


@admin.register(Grade)
class GradeAdmin(ReadOnlyAdmin):
    list_display = ["__str__", "case", "kind", grade_result]
    list_filter = ["kind", "status"]
    list_select_related = ["case"]
    ordering = ["-pk"]
    show_full_result_count = False
    fields = ["case", "kind", "name", grade_result, "reason", "turns"]  # type: ignore[list-item]

    def get_queryset(self, request: Any) -> Any:
        grades = super().get_queryset(request).defer(*(f"case__{name}" for name in Case.BULKY))
        if request.user.is_superuser:
            return grades
        # This repeats the permission as a list. PostgreSQL would compare each monitored grade with each evaluation.
        readable = evaluations_with_runs(request.user, Level.READ).values_list("pk", flat=True)
        return grades.filter(case__run__evaluation__in=list(readable))


admin.site.register([EvaluationUserGrant, EvaluationGroupGrant], ShareAdmin)
