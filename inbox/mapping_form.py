"""What a user says about a table before it is imported."""

from typing import Any

from django import forms
from django.http import QueryDict
from django.utils.translation import gettext_lazy as _
from pydantic import ValidationError

from inbox.importers.results import COLUMN_LABELS, Answers, Preview
from records.form_fields import offer

SPEAKERS = {
    "customer": _("The customer"),
    "agent": _("The AI agent"),
    "teammate": _("A teammate"),
    "note": _("An internal note"),
    "unknown": _("Decide later"),
}
DATE_ORDERS = {"": _("Tell from the column"), "dmy": _("Day first: 31/12"), "mdy": _("Month first: 12/31")}


def answers_in(posted: QueryDict) -> Answers:
    """The pickers offer nothing invalid, so whatever is counts as not said."""
    roles = dict(zip(posted.getlist("word"), posted.getlist("speaker"), strict=False))
    columns = {column: posted[column] for column in COLUMN_LABELS if column in posted}
    given = {"columns": columns, "roles": roles, "date_order": posted.get("date_order") or None}
    try:
        return Answers.model_validate(given | {"replace": "replace" in posted})
    except ValidationError:
        return Answers()


class MappingForm(forms.Form):
    """Shows how a preview read the table. It is never bound: what is posted goes through a new preview."""

    def __init__(self, preview: Preview, answers: Answers) -> None:
        initial: dict[Any, Any] = {"date_order": answers.date_order}
        super().__init__(initial=initial | preview.columns, label_suffix="")
        for column, label in COLUMN_LABELS.items():
            self.fields[column] = forms.ChoiceField(label=str(label), required=False)
            offer(self, column, filter(None, preview.headings), _("No column"))
        if "time" in preview.columns:
            self.fields["date_order"] = forms.ChoiceField(label=_("Dates"), required=False, choices=DATE_ORDERS)
