"""Forms for an evaluation's settings, and for choosing the evaluation in which to save a simulation."""

from dataclasses import replace
from typing import Any

from django import forms
from django.db.models import F, Max
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.edit_forms import EditForm
from evalsite.core.forms.pydantic_forms import PydanticForm, set_queryset
from evalsite.core.frozen_models import MAX_NAME
from evalsite.core.text import name_key
from evalsite.flows.models import Flow
from evalsite.inbox.forms import SamplingFields
from evalsite.inbox.sampling import Sampling
from evalsite.workspaces.access import accessible
from evalsite.workspaces.models import User
from evaluations.actions.edit_evaluation import EvaluationSettings, create_evaluation, folders_in, selectable_scorecards
from evaluations.models import Evaluation, Simulation
from evaluations.models.evaluations import MAX_FOLDER
from scorecards.evaluation_criteria import EvaluationCriteria
from scorecards.forms import EvaluationCriteriaFields
from simulations.generation.forms import GenerationFields
from simulations.personas import Persona

NEW_SCORECARD = "new"


def name_field(label: Any, **options: Any) -> forms.CharField:
    return forms.CharField(label=label, min_length=Evaluation.shortest_name, max_length=MAX_NAME, **options)


class StoredForm(EditForm):
    """Builds `EvaluationSettings`. If `wants_new_scorecard`, the view creates the scorecard and adds it."""

    without_scorecard = _("None: checks only")

    name = name_field(_("Name"), help_text=_("Say what it tests, such as “Refund requests”."))
    folder = forms.CharField(
        label=_("Folder"),
        required=False,
        max_length=MAX_FOLDER,
        widget=forms.TextInput({"list": "folders", "autocomplete": "off"}),
        help_text=_("Optional. Pick one, or type a new name."),
    )
    scorecard = forms.ChoiceField(label=_("Scorecard"), required=False)

    def __init__(
        self, data: Any, user: User, flow: Flow, start: EvaluationSettings | None, frozen: list[Persona]
    ) -> None:
        self.flow, self.start, self.frozen = flow, start, frozen
        attached = start.scorecard.pk if start and start.scorecard else None
        initial = {"name": start.name, "folder": start.folder, "scorecard": attached} if start else {}
        super().__init__(data, initial=initial)
        self.is_stored = start is not None
        self.folders = folders_in(accessible(Evaluation, user).filter(flow=flow))
        on_offer = selectable_scorecards(user, flow.workspace, attached)
        self.scorecards = {str(scorecard.pk): scorecard for scorecard in on_offer}
        picker: Any = self.fields["scorecard"]
        picker.choices = [
            ("", self.without_scorecard),
            *((pk, scorecard.name) for pk, scorecard in self.scorecards.items()),
            (NEW_SCORECARD, _("Make a new scorecard…")),
        ]

    @property
    def wants_new_scorecard(self) -> bool:
        return bool(self.is_bound and self["scorecard"].data == NEW_SCORECARD)

    def build(self, values: dict[str, Any]) -> EvaluationSettings:
        scorecard = self.scorecards.get(values["scorecard"])
        return EvaluationSettings(values["name"], scorecard=scorecard, folder=values["folder"])

    def copy_simulations_of(self, original: Evaluation) -> None:
        self.is_stored = False
        self.initial["name"] = (gettext("Copy of %(name)s") % {"name": original.name})[:MAX_NAME]
        if original.is_stored:
            self.initial["simulations"] = original.simulations.all()
            self.fields["simulations"] = forms.ModelMultipleChoiceField(
                Simulation.objects.filter(evaluation=original),
                label=_("Simulations to copy"),
                required=False,
                widget=forms.CheckboxSelectMultiple,
            )

    def find_more_errors(self, values: dict[str, Any]) -> None:
        super().find_more_errors(values)
        with self.checking():
            if not (self.is_stored and self.start and name_key(self.start.name) == name_key(values["name"])):
                Evaluation(flow=self.flow, name=values["name"]).check_name()


class ScoredForm(EvaluationCriteriaFields, StoredForm):
    """The base for generated and live evaluations, which have no checks and so need criteria."""

    without_scorecard = _("None: tick criteria below")
    # With a scorecard, the evaluation's own criteria are not saved.
    linked_fields = {"scorecard": ("criteria", "critical", "custom_criteria", "pass_mark"), "criteria": ("critical",)}

    scores_handoffs = forms.BooleanField(
        label=_("Also score conversations that end in a handoff"),
        required=False,
        help_text=_("Passing a customer to a person is no fault. Critical criteria are judged there either way."),
    )

    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        start = self.start or EvaluationSettings("")
        self.start_criteria(start.own_criteria)
        self.initial["scores_handoffs"] = start.scores_handoffs

    def build(self, values: dict[str, Any]) -> EvaluationSettings:
        # The evaluation's own criteria are kept while it has a scorecard, in case that is removed.
        waiting = self.start.own_criteria if self.start else None
        own = waiting if values["scorecard"] else self.own_criteria(values)
        return replace(super().build(values), own_criteria=own, scores_handoffs=values["scores_handoffs"])

    def find_more_errors(self, values: dict[str, Any]) -> None:
        super().find_more_errors(values)
        with self.checking():
            if not values["scorecard"]:
                self.check_fields(EvaluationCriteria, values, "pass_mark")
                self.own_criteria(values)


class GeneratedForm(GenerationFields, ScoredForm):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.start_generation(self.start.generation if self.start else None, self.frozen)

    def build(self, values: dict[str, Any]) -> EvaluationSettings:
        generation = self.generation(values)
        return replace(super().build(values), generation=generation)


class LiveForm(SamplingFields, ScoredForm):
    def __init__(self, *args: Any) -> None:
        super().__init__(*args)
        self.start_sampling(self.start.sampling if self.start else Sampling.fitting(self.flow))
        if not self.start and not self.flow.conversations.filter(has_events=True).exists():
            # The inbox has no tool calls, so this criterion could never be evaluated.
            self.initial["criteria"].remove("tool_choice")

    def build(self, values: dict[str, Any]) -> EvaluationSettings:
        sampling = self.sampling(values)
        return replace(super().build(values), sampling=sampling)


class TargetEvaluationForm(PydanticForm):
    """Picks one of a flow's evaluations, or names a new one."""

    shown_when = {"name": "evaluation="}

    evaluation = forms.ModelChoiceField(
        Evaluation.objects.none(), label=_("Save it in"), required=False, empty_label=_("A new evaluation")
    )
    name = name_field(_("Name of the new evaluation"), required=False)

    def __init__(self, data: Any, flow: Flow) -> None:
        evaluations = flow.evaluations.filter(source=Evaluation.Source.STORED).order_by("name")
        last_used = Max("simulations__updated_at", default=F("created_at"))
        latest = evaluations.alias(used=last_used).order_by("-used").first()
        super().__init__(data, prefix="destination", initial={"evaluation": latest})
        set_queryset(self, "evaluation", evaluations)
        self.flow = flow

    def chosen(self, user: User) -> Evaluation:
        """Return the chosen evaluation, creating it if it is new."""
        values = self.cleaned_data
        return values["evaluation"] or create_evaluation(user, self.flow, EvaluationSettings(values["name"]))
