"""Forms for editing a scorecard, and for an evaluation's own criteria."""

from typing import Any

from django import forms
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.edit_forms import EditForm
from evalsite.core.forms.fields import NumberField, RowsField, number_input
from evalsite.core.forms.pydantic_forms import PydanticForm, set_queryset, text_area
from evalsite.core.frozen_models import MAX_NAME
from evalsite.workspaces.models import Workspace
from scorecards.built_in_criteria import BUILT_IN, FAIR, GOOD, POOR, READY_MADE
from scorecards.criteria import DEFAULT_FAIL_MARK, Criterion, Option, ScorecardContent
from scorecards.evaluation_criteria import EvaluationCriteria, EvaluationCriterion
from scorecards.models import Scorecard

BUILT_IN_CHOICES = {rubric.key: rubric.name for rubric in BUILT_IN}
EVIDENCE_LABELS = {
    "messages": _("Messages only"),
    "events": _("Messages, actions and knowledge"),
    "knowledge": _("Messages and knowledge; actions if recorded"),
}


def points_field(**options: Any) -> NumberField:
    return NumberField(required=False, may_be_thousands=False, **options)


def pass_mark_field() -> NumberField:
    help_text = _("Optional, from 0 to 100. A conversation that scores below it fails on quality.")
    return points_field(label=_("Pass mark"), help_text=help_text)


class OptionRow(PydanticForm):
    name = forms.CharField(label=_("Option"), required=False, widget=text_area(1))
    value = points_field(label=_("Value"))
    meaning = forms.CharField(label=_("When the judge should choose it"), required=False, widget=text_area(1))

    def build(self, values: dict[str, Any]) -> Option | None:
        return Option(**values) if any(value not in ("", None) for value in values.values()) else None


class CriterionRow(PydanticForm):
    template_name = "scorecards/criterion.html"
    shown_when = {"weight": "not_scored=", "fail_mark": "critical=on"}

    key = forms.CharField(widget=forms.HiddenInput, required=False)
    name = forms.CharField(label=_("Criterion"), widget=text_area(1))
    description = forms.CharField(
        label=_("What the judge is asked"),
        required=False,
        widget=text_area(1, _("Did the agent say what happens next?")),
        help_text=_("One closed, specific question, of up to 255 characters."),
    )
    options = RowsField(
        OptionRow,
        label=_("Rating options"),
        add_label=_("Add an option"),
        help_text=_("At least two, with values from 0 to 100. “Not applicable” is always offered too."),
        initial=[{"name": GOOD, "value": 100}, {"name": FAIR, "value": 50}, {"name": POOR, "value": 0}],
    )
    weight = points_field(label=_("Weight"), initial=1, widget=number_input(**{"data-weight": True}))
    critical = forms.BooleanField(label=_("Critical"), required=False)
    fail_mark = points_field(label=_("Fails the conversation below"), initial=DEFAULT_FAIL_MARK)
    not_scored = forms.BooleanField(label=_("Not scored"), required=False)
    not_applicable_when = forms.CharField(label=_("When it is not applicable"), required=False, widget=text_area(1))
    evidence = forms.ChoiceField(label=_("What the judge sees"), choices=EVIDENCE_LABELS)
    show_reasons = forms.BooleanField(label=_("Show the judge's reasons"), required=False, initial=True)

    def build(self, values: dict[str, Any]) -> Criterion:
        scored = not values["not_scored"]
        weight = values["weight"] if scored and values["weight"] != 1 else None
        given = {name: value for name, value in values.items() if name in Criterion.model_fields}
        return Criterion.model_validate(given | {"scored": scored, "weight": weight})

    def find_more_errors(self, values: dict[str, Any]) -> None:
        scored = not values["not_scored"]
        names = ("name", "description", "not_applicable_when", "options", "critical", "fail_mark")
        weight = values.get("weight") if scored else None
        self.check_fields(Criterion, values, *names, type="rated", scored=scored, weight=weight)


def criterion_row(criterion: Criterion) -> dict[str, Any]:
    weight = criterion.counted_weight if criterion.scored else 1
    options = [dict(option) for option in criterion.options]
    return dict(criterion) | {"options": options, "not_scored": not criterion.scored, "weight": weight}


class ScorecardContentForm(PydanticForm):
    """The criteria and pass mark, without the name. The preview needs no more."""

    prefix = "card"

    workspace = forms.ModelChoiceField(Workspace.objects.none(), label=_("Workspace"), empty_label=None)
    pass_mark = pass_mark_field()
    criteria = RowsField(CriterionRow, label=_("Criteria"), add_label=_("Add a criterion"), ordered=True)

    def __init__(self, data: Any, workspaces: QuerySet[Workspace], scorecard: Scorecard | None = None) -> None:
        initial: dict[str, Any] = {"workspace": workspaces.first()}
        if scorecard:
            rows = [criterion_row(criterion) for criterion in scorecard.card.criteria]
            initial |= {"name": scorecard.name, "pass_mark": scorecard.card.pass_mark, "criteria": rows}
        super().__init__(data, initial=initial)
        set_queryset(self, "workspace", workspaces)
        if len(workspaces) == 1:
            self.fields["workspace"].widget = forms.HiddenInput()
        presets = [(rubric.name, criterion_row(rubric.ready_made())) for rubric in READY_MADE]
        self.fields["criteria"].widget.presets = presets

    def build(self, values: dict[str, Any]) -> ScorecardContent:
        return ScorecardContent(pass_mark=values["pass_mark"], criteria=values["criteria"])

    def find_more_errors(self, values: dict[str, Any]) -> None:
        self.check_fields(ScorecardContent, values, "pass_mark", "criteria")


class ScorecardForm(ScorecardContentForm, EditForm):
    name = forms.CharField(label=_("Name of the scorecard"), max_length=MAX_NAME)

    def __init__(self, data: Any, workspaces: QuerySet[Workspace], scorecard: Scorecard | None = None) -> None:
        super().__init__(data, workspaces, scorecard)
        self.is_stored, self.stored_pk = scorecard is not None, scorecard.pk if scorecard else None

    def find_more_errors(self, values: dict[str, Any]) -> None:
        super().find_more_errors(values)
        with self.checking():
            Scorecard(pk=self.stored_pk, workspace=values["workspace"], name=values["name"]).check_name()


class CustomCriterionRow(PydanticForm):
    ticked = forms.BooleanField(label=_("Use this criterion"), required=False, initial=True)
    name = forms.CharField(label=_("Name"), widget=text_area(1))
    description = forms.CharField(
        label=_("What the judge is asked"), widget=text_area(2, _("Did the agent confirm before refunding?"))
    )
    type = forms.ChoiceField(
        label=_("How it is rated"), choices={"numeric": _("From 0 to 100"), "boolean": _("Pass or fail")}
    )
    evidence = forms.ChoiceField(label=_("What the judge sees"), choices=EVIDENCE_LABELS)
    critical = forms.BooleanField(label=_("Critical"), required=False)

    def build(self, values: dict[str, Any]) -> EvaluationCriterion:
        defaults = {"type": "numeric", "evidence": "messages"}
        return EvaluationCriterion(**{name: value for name, value in values.items() if value != defaults.get(name)})

    def find_more_errors(self, values: dict[str, Any]) -> None:
        self.check_fields(EvaluationCriterion, values, "description")


class EvaluationCriteriaFields(PydanticForm):
    criteria = forms.MultipleChoiceField(label=_("Criteria"), required=False, choices=BUILT_IN_CHOICES)
    critical = forms.MultipleChoiceField(label=_("Critical"), required=False, choices=BUILT_IN_CHOICES)
    custom_criteria = RowsField(CustomCriterionRow, add_label=_("Other"))
    pass_mark = pass_mark_field()

    def start_criteria(self, own: EvaluationCriteria | None) -> None:
        own = own or EvaluationCriteria()
        built_in = {item.rubric.key: item for item in own.criteria if item.rubric}
        self.initial.update(
            criteria=[key for key, item in built_in.items() if item.ticked],
            critical=[key for key, item in built_in.items() if item.critical],
            custom_criteria=[dict(item) for item in own.criteria if not item.rubric],
            pass_mark=own.pass_mark,
        )

    def criterion_cards(self) -> list[dict[str, Any]]:
        ticked, critical = self["criteria"].value() or [], self["critical"].value() or []
        return [{"rubric": item, "ticked": item.key in ticked, "critical": item.key in critical} for item in BUILT_IN]

    def own_criteria(self, values: dict[str, Any]) -> EvaluationCriteria:
        built_in = [
            EvaluationCriterion(name=rubric.name.template, critical=rubric.key in values["critical"])
            for rubric in BUILT_IN
            if rubric.key in values["criteria"]
        ]
        return EvaluationCriteria(criteria=built_in + values["custom_criteria"], pass_mark=values["pass_mark"])
