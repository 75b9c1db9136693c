from typing import Any

from django import forms
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evaluations.models import Evaluation, Simulation
from flows.models import Flow
from records.base import MAX_NAME
from records.forms import RecordForm


def name_field(label: Any, **options: Any) -> forms.CharField:
    return forms.CharField(label=label, min_length=Evaluation.shortest_name, max_length=MAX_NAME, **options)


class EvaluationForm(RecordForm):
    name = name_field(_("Name"), help_text=_("Say what it tests, such as “Refund requests”."))


class DuplicateForm(EvaluationForm):
    simulations = forms.ModelMultipleChoiceField(
        Simulation.objects.none(), label=_("Simulations to copy"), required=False, widget=forms.CheckboxSelectMultiple
    )

    def __init__(self, data: Any, original: Evaluation) -> None:
        name = (gettext("Copy of %(name)s") % {"name": original.name})[:MAX_NAME]
        super().__init__(data, initial={"name": name, "simulations": original.simulations.all()})
        picker: Any = self.fields["simulations"]
        picker.queryset = original.simulations.all()


class DestinationForm(RecordForm):
    """Picks one of a flow's evaluations, or names a new one."""

    shown_when = {"name": "evaluation="}

    evaluation = forms.ModelChoiceField(
        Evaluation.objects.none(), label=_("Save it in"), required=False, empty_label=_("A new evaluation")
    )
    name = name_field(_("Name of the new evaluation"), required=False)

    def __init__(self, data: Any, flow: Flow) -> None:
        evaluations = flow.evaluations.filter(source=Evaluation.Source.STORED).order_by("name")
        super().__init__(data, prefix="destination", initial={"evaluation": evaluations.first()})
        picker: Any = self.fields["evaluation"]
        picker.queryset = evaluations
