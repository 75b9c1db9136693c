"""The forms for an evaluation's schedule and a flow's budgets."""

from datetime import time
from decimal import Decimal
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.edit_forms import EditForm
from evalsite.core.forms.fields import NumberField
from evalsite.flows.models import Flow
from evalsite.releases.budgets import Budgets
from evalsite.releases.models import FlowBudgets, Schedule
from evaluations.models import Evaluation, Run


class ScheduleForm(EditForm):
    days = forms.ChoiceField(label=_("Days"), choices=Schedule.Days.choices)
    at = forms.TimeField(
        label=_("Time"),
        help_text=_("In the workspace's time zone."),
        widget=forms.TimeInput({"type": "time"}, format="%H:%M"),
    )
    target = forms.ChoiceField(label=_("Snapshot to test"), choices=Schedule.Target.choices)
    repeats = forms.IntegerField(
        label=_("Trials of each simulation"),
        help_text=_("More trials find more of the simulations that fail only at times."),
        min_value=1,
        max_value=Run.MAX_REPEATS,
    )

    def __init__(self, data: Any, evaluation: Evaluation) -> None:
        target = Schedule.Target.PUBLISHED if evaluation.flow.published_id else Schedule.Target.DRAFT
        now = Schedule.objects.filter(evaluation=evaluation).first() or Schedule(time=time(6), target=target)
        super().__init__(data, initial={"days": now.days, "at": now.time, "target": now.target, "repeats": now.repeats})
        self.is_stored = bool(now.pk)

    def build(self, values: dict[str, Any]) -> dict[str, Any]:
        """The keyword arguments for `set_schedule`."""
        return {name: values[name] for name in self.declared_fields}


class AmountField(NumberField):
    def __init__(self, label: Any, help_text: Any = "") -> None:
        super().__init__(label=label, help_text=help_text, required=False)

    def prepare_value(self, value: Any) -> Any:
        """Shows 5e-05 as 0.00005, and 1.125 as 1.1250, so that its point is not read back as a thousands separator."""
        if not isinstance(value, float):
            return value
        text = f"{Decimal(str(value)).normalize():f}"
        return f"{text}0" if value >= 1 and len(text.partition(".")[2]) == 3 else text


class BudgetsForm(EditForm):
    linked_fields = {"currency": ("cost_per_conversation",)}

    cost_per_conversation = AmountField(
        _("Highest cost per conversation"), _("The agent's mean, without the simulated customer and the judge.")
    )
    currency = forms.CharField(label=_("Currency"), max_length=10, help_text=_("List prices are in USD."))
    cost_rise_percent = AmountField(_("Largest rise in cost, in percent"), _("Compared with the baseline."))
    median_reply_seconds = AmountField(_("Longest median reply time, in seconds"))
    p95_reply_seconds = AmountField(
        _("Longest time for 95 in 100 replies, in seconds"), _("It takes at least 59 replies to show that this is met.")
    )
    reply_time_rise_percent = AmountField(
        _("Largest rise in reply time, in percent"), _("Reply times vary, so choose 30 or more.")
    )

    def __init__(self, data: Any, flow: Flow) -> None:
        super().__init__(data, initial=dict(FlowBudgets.of(flow)))

    def build(self, values: dict[str, Any]) -> Budgets:
        return Budgets(**{name: values[name] for name in Budgets.model_fields})

    def find_more_errors(self, values: dict[str, Any]) -> None:
        self.check_fields(Budgets, values, *Budgets.model_fields)
