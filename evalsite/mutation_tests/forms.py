"""What a test of the tests breaks and plays, and where a suggested simulation is saved."""

from typing import Any

from django import forms
from django.db.models import QuerySet
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.pydantic_forms import PydanticForm, set_queryset
from evalsite.flows.models import Flow
from evalsite.mutation_tests.results import SECTION_LABELS
from evaluations.models import Evaluation


def _stored_evaluations(flow: Flow) -> QuerySet[Evaluation]:
    return flow.evaluations.filter(source=Evaluation.Source.STORED).order_by("pk")


class MutationTestForm(PydanticForm):
    sections = forms.MultipleChoiceField(
        label=_("What to break"), choices=list(SECTION_LABELS.items()), widget=forms.CheckboxSelectMultiple
    )
    evaluations = forms.ModelMultipleChoiceField(
        Evaluation.objects.none(), label=_("Which tests to test"), widget=forms.CheckboxSelectMultiple
    )

    def __init__(self, data: Any, flow: Flow) -> None:
        evaluations = _stored_evaluations(flow).filter(simulations__isnull=False).distinct()
        super().__init__(data, initial={"sections": list(SECTION_LABELS), "evaluations": evaluations})
        set_queryset(self, "evaluations", evaluations)


class ApprovalForm(PydanticForm):
    evaluation = forms.ModelChoiceField(Evaluation.objects.none(), label=_("Save it in"), empty_label=None)
    seen = forms.CharField(widget=forms.HiddenInput)

    def __init__(self, data: Any, flow: Flow, initial: dict[str, Any]) -> None:
        super().__init__(data, initial=initial)
        set_queryset(self, "evaluation", _stored_evaluations(flow))
