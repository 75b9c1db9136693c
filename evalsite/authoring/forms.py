"""The forms for choosing the evaluation that simulations go to, and for renaming a folder."""

from typing import Any

from django import forms
from django.db.models import Count
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.pydantic_forms import PydanticForm
from evalsite.core.validation_errors import UserErrorAt
from evalsite.flows.models import Flow
from evalsite.workspaces.access import Level, accessible, has_access
from evalsite.workspaces.models import User
from evalsite.workspaces.unique_names import name_filter
from evalsite.workspaces.view_helpers import whole_number
from evaluations.actions.edit_evaluation import EvaluationSettings, create_evaluation
from evaluations.forms import name_field
from evaluations.models import Evaluation


class TargetForm(PydanticForm):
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
        if self["evaluation"].data:
            # The name field is then hidden, so an error on it would not be seen.
            self.fields["name"].validators = []
        if not has_access(user, Level.EDIT, flow):
            picker.empty_label, picker.required = None, True
            del self.fields["name"]
        picker.queryset = editable.exclude(pk=leaving_out).annotate(held=Count("simulations")).order_by("name")

    def _label(self, evaluation: Any) -> str:
        values = {"name": evaluation.name, "held": evaluation.held, "limit": self.flow.workspace.simulation_limit}
        return gettext("%(name)s (%(held)s of %(limit)s)") % values

    def build(self, values: dict[str, Any]) -> str:
        """Returns the chosen or new evaluation's name."""
        if not (values["evaluation"] or values["name"]):
            raise UserErrorAt(["name"], gettext("Give the new evaluation a name."))
        if not values["evaluation"] and self.flow.evaluations.filter(name_filter(values["name"])).exists():
            reason = gettext("An evaluation has this name already. Choose it in the list, or enter another name.")
            raise UserErrorAt(["name"], reason)
        return str(values["evaluation"] or values["name"])

    def name_so_far(self) -> str:
        """The evaluation's name for the preview, which is shown before the form is valid."""
        if self.is_valid():
            return str(self.result)
        picker: Any = self.fields["evaluation"]
        picked = picker.queryset.filter(pk=whole_number(str(self["evaluation"].value()))).first()
        return str(picked or self["name"].value() or gettext("A new evaluation"))

    def chosen(self, like: Evaluation) -> Evaluation:
        """The chosen evaluation. If the user named a new one, creates it in the same folder as `like`."""
        setup = EvaluationSettings(self.result, folder=like.folder)
        return self.cleaned_data["evaluation"] or create_evaluation(self.user, self.flow, setup)

    def find_more_errors(self, values: dict[str, Any]) -> None:
        with self.checking():
            TargetForm.build(self, values)


class FolderForm(PydanticForm):
    folder = forms.CharField(
        label=_("Name"),
        required=False,
        help_text=_("Another folder's name merges the two. An empty name removes the folder and keeps what it holds."),
    )
