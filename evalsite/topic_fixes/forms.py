"""The form for a fix that was made outside Evalsite."""

from datetime import date
from typing import Any

from django import forms
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.pydantic_forms import PydanticForm
from evalsite.flows.models import Flow

MOST_VERSIONS = 100
EARLIEST = date(2000, 1, 1)


class FixedForm(PydanticForm):
    day = forms.DateField(label=_("Fixed on"), required=False, widget=forms.DateInput({"type": "date"}, "%Y-%m-%d"))
    agent_version = forms.ChoiceField(label=_("Or fixed in agent version"), required=False)

    def __init__(self, data: Any, flow: Flow) -> None:
        super().__init__(data, auto_id="fixed-%s")
        recorded = flow.conversations.exclude(agent_version="").values_list("agent_version", flat=True)
        versions = list(recorded.order_by("-agent_version").distinct()[:MOST_VERSIONS])
        picker: Any = self.fields["agent_version"]
        picker.choices = [("", "—"), *((version, version) for version in versions)]
        if not versions:
            del self.fields["agent_version"]

    def clean_day(self) -> date | None:
        day: date | None = self.cleaned_data["day"]
        if day and not EARLIEST <= day <= timezone.localdate():
            raise forms.ValidationError(_("Give today or a recent day."))
        return day
