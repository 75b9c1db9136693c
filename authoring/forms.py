"""Where simulations go."""

from typing import Any

from django import forms
from django.db.models import Count
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evaluations.editing import Setup, create_evaluation
from evaluations.forms import name_field
from evaluations.models import Evaluation
from flows.models import Flow
from records.forms import RecordForm
from workspaces.access import Level, accessible, may
from workspaces.models import User


class TargetForm(RecordForm):
    """Picks one of the flow's evaluations that this user edits, or names a new one."""

    shown_when = {"name": "evaluation="}

    evaluation = forms.ModelChoiceField(
        Evaluation.objects.none(), label=_("Put them in"), required=False, empty_label=_("A new evaluation")
    )
    name = name_field(_("Name of the new evaluation"), required=False)

    def __init__(self, data: Any, user: User, flow: Flow, leaving_out: int = 0, **initial: Any) -> None:
        super().__init__(data, initial=initial)
        self.user, self.flow = user, flow
        editable = accessible(Evaluation, user, Level.EDIT).filter(flow=flow, source=Evaluation.Source.STORED)
        picker: Any = self.fields["evaluation"]
        picker.label_from_instance = self._label
        if not may(user, Level.EDIT, flow):
            picker.empty_label, picker.required = None, True
            del self.fields["name"]
        picker.queryset = editable.exclude(pk=leaving_out).annotate(held=Count("simulations")).order_by("name")

    def _label(self, evaluation: Any) -> str:
        values = {"name": evaluation.name, "held": evaluation.held, "limit": self.flow.workspace.simulation_limit}
        return gettext("%(name)s (%(held)s of %(limit)s)") % values

    def build(self, values: dict[str, Any]) -> str:
        """The evaluation's name."""
        if not (values["evaluation"] or values["name"]):
            self.add_error("name", gettext("Give the new evaluation a name."))
        return str(values["evaluation"] or values["name"])

    def chosen(self, like: Evaluation) -> Evaluation:
        """A new one is made in the folder of `like`."""
        setup = Setup(self.result, folder=like.folder)
        return self.cleaned_data["evaluation"] or create_evaluation(self.user, self.flow, setup)
