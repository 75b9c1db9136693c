"""Forms for a monitor's settings and for reviewing one of its conversations."""

from datetime import timedelta
from typing import Any

from django import forms
from django.utils import timezone
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.edit_forms import EditForm
from evalsite.core.forms.fields import NameChoiceField, NumberField, day_field
from evalsite.core.forms.pydantic_forms import set_queryset, text_area
from evalsite.flows.models import Flow
from evalsite.inbox.filter_forms import FieldFilterForm, WordsField, ending_field
from evalsite.inbox.filters import ConversationFilter
from evalsite.monitors.models import FILTER_KEYS, INTERVALS, Monitor, MonitorRule
from evalsite.reviews.answers import ReviewedGrade
from evalsite.reviews.forms import NoteForm
from evalsite.workspaces.models import User
from evaluations.actions.edit_evaluation import selectable_scorecards
from evaluations.forms import name_field
from evaluations.models import Evaluation
from scorecards.forms import points_field
from scorecards.models import Scorecard

SUBJECTS = {"agent": _("The AI agent's part"), "teammate": _("The teammates' part")}


class ConversationSelectionForm(FieldFilterForm):
    """The fields that select which conversations a monitor grades."""

    subject = forms.ChoiceField(label=_("What is graded"), choices=SUBJECTS)
    since = day_field(_("From this day on"), help_text=_("Leave it empty for the whole inbox."))
    percent = NumberField(
        label=_("Random share, in percent"), may_be_thousands=False, help_text=_("100 takes them all.")
    )
    words = WordsField(label=_("With all these words"))
    ending = ending_field()
    least_messages = NumberField(label=_("With at least this many messages"), whole=True, required=False)

    def __init__(self, data: Any, flow: Flow, **kwargs: Any) -> None:
        super().__init__(data, flow, **kwargs)
        self.fields.pop("without", None)
        self.order_fields(["subject", "since", "percent", *FILTER_KEYS])

    def build(self, values: dict[str, Any]) -> MonitorRule:
        fields = {name: value for name, value in values.items() if name in MonitorRule.model_fields}
        return MonitorRule(filter=super().build({name: values.get(name) for name in FILTER_KEYS}), **fields)

    def find_more_errors(self, values: dict[str, Any]) -> None:
        self.check_fields(MonitorRule, values, "percent", "question", "alert_below", "alert_window")
        self.check_fields(ConversationFilter, values, "least_messages")


class MonitorForm(ConversationSelectionForm, EditForm):
    name = name_field(_("Name"))
    scorecard = forms.ModelChoiceField(Scorecard.objects.none(), label=_("Scorecard"), empty_label=None)
    question = forms.CharField(
        label=_("Only if the judge answers this with yes"),
        required=False,
        widget=text_area(1, _("Did the customer ask for a refund?")),
        help_text=_("Optional. It takes one more model call for each conversation that gets this far."),
    )
    every_minutes = forms.TypedChoiceField(label=_("Look for new conversations"), choices=INTERVALS, coerce=int)
    auto_review = forms.BooleanField(
        label=_("Auto-review: queue only the failures for a person"),
        required=False,
        help_text=_("Otherwise every graded conversation is queued."),
    )
    alert_below = points_field(label=_("Alert when the score is below"), help_text=_("Optional, from 0 to 100."))
    alert_window = NumberField(
        label=_("Over this many latest conversations"),
        whole=True,
        help_text=_("With fewer, an alert comes sooner, and more alerts are false."),
    )

    def __init__(self, data: Any, user: User, flow: Flow, monitor: Monitor | None) -> None:
        default = MonitorRule(since=timezone.localdate() - timedelta(days=7), auto_review=True)
        rule = monitor.rule if monitor else default
        attached = monitor.evaluation.scorecard_id if monitor else None
        initial = dict(rule) | dict(rule.filter) | {"name": str(monitor or ""), "scorecard": attached}
        super().__init__(data, flow, initial=initial)
        self.is_stored = monitor is not None
        own_id = monitor.evaluation.pk if monitor else None
        self.named = Evaluation(pk=own_id, flow=flow, source=Evaluation.Source.MONITOR)
        self.scorecards = selectable_scorecards(user, flow.workspace, attached)
        set_queryset(self, "scorecard", self.scorecards)
        for scorecard in self.scorecards:
            field: Any = forms.MultipleChoiceField(
                label=_("Criteria that a person rates instead of the judge"),
                required=False,
                initial=rule.by_person,
                choices=[(criterion.key, criterion.name) for criterion in scorecard.card.criteria],
                widget=forms.CheckboxSelectMultiple,
            )
            field.shown_when = f"scorecard={scorecard.pk}"
            self.fields[f"by_person_{scorecard.pk}"] = field

    def person_pickers(self) -> list[forms.BoundField]:
        return [self[f"by_person_{scorecard.pk}"] for scorecard in self.scorecards]

    def build(self, values: dict[str, Any]) -> MonitorRule:
        by_person = values[f"by_person_{values['scorecard'].pk}"]
        # The page hides auto-review when a person rates a criterion, so its hidden value is ignored.
        return super().build(values | {"by_person": by_person, "auto_review": values["auto_review"] and not by_person})

    def find_more_errors(self, values: dict[str, Any]) -> None:
        super().find_more_errors(values)
        with self.checking():
            self.named.name = values["name"]
            self.named.check_name()


class SliceForm(FieldFilterForm):
    """Filters and groups the conversations on a monitor's page."""

    ending = ending_field()

    def __init__(self, data: Any, flow: Flow) -> None:
        super().__init__(data, flow)
        self.offer_topics()
        self.add_grouping()


class ReviewForm(NoteForm):
    # The id of the latest answer that the page showed.
    seen = forms.CharField(required=False, widget=forms.HiddenInput)

    def __init__(self, data: Any, items: list[ReviewedGrade], user: User) -> None:
        own = [item.editable_by(user) for item in items]
        initial = {
            "note": next((answer.note for answer in own if answer and answer.note), ""),
            "seen": str(max((answer.pk for item in items for answer in item.answers), default=0)),
        }
        super().__init__(data, initial=initial)
        self.hashes = {f"rating_{item.grade.key}": item.grade.definition_hash for item in items}
        for name, item, answer in zip(self.hashes, items, own, strict=True):
            self.fields[name] = NameChoiceField(
                label=str(item.grade.name),
                initial=answer.choice if answer else item.choice,
                widget=forms.RadioSelect,
                choices=[(choice, str(label)) for choice, label in item.options],
                error_messages={"required": _("Choose a rating.")},
            )

    def build(self, values: dict[str, Any]) -> dict[str, str]:
        return {definition_hash: values[name] for name, definition_hash in self.hashes.items()}
