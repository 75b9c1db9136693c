"""The forms that filter the table of topics, and that rename, merge, split and add topics."""

from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.fields import day_field
from evalsite.core.validation_errors import UserErrorAt
from evalsite.flows.models import Flow
from evalsite.inbox.filter_forms import FieldFilterForm
from evalsite.inbox.filters import ConversationFilter
from evalsite.inbox.sampling import BOTH_DATES, EARLIEST, LATEST
from evalsite.insights.periods import DEFAULT_DAYS, PERIODS, Period

MOST_PARTS = 5


class TableForm(FieldFilterForm):
    """The period, the filters and the grouping of a page of topics."""

    days = forms.TypedChoiceField(required=False, coerce=int, choices=[(days, days) for days in PERIODS])
    from_date = day_field(_("First day"))
    to_date = day_field(_("Last day"))

    def __init__(self, data: Any, flow: Flow) -> None:
        super().__init__(data, flow)
        self.fields["days"].widget = forms.HiddenInput()
        self.add_grouping(leaving_out=["topic"])

    def build(self, values: dict[str, Any]) -> ConversationFilter:
        if bool(values["from_date"]) != bool(values["to_date"]):
            raise UserErrorAt(["from_date" if values["to_date"] else "to_date"], BOTH_DATES)
        chosen: ConversationFilter = super().build(values)
        return chosen

    def grouping_label(self) -> Any:
        return self.choices.groupings().get(self.cleaned_data.get("group_by", ""))

    def period(self) -> Period:
        """The chosen dates, or else the latest days. A form with errors gives the default."""
        chosen = self.result if self.is_valid() else ConversationFilter()
        if chosen.from_date and chosen.to_date:
            return Period(*(min(max(day, EARLIEST), LATEST) for day in (chosen.from_date, chosen.to_date)))
        return Period.latest(self.flow, self.cleaned_data.get("days") or DEFAULT_DAYS)
