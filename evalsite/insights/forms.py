"""The forms that filter the table of topics, and that rename, merge, split and add topics."""

from typing import Any

from django import forms
from django.db import models
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.edit_forms import EditForm
from evalsite.core.forms.fields import day_field
from evalsite.core.forms.pydantic_forms import PydanticForm, set_queryset, text_area
from evalsite.core.validation_errors import UserErrorAt
from evalsite.flows.models import Flow
from evalsite.inbox.filter_forms import FieldFilterForm, ending_field
from evalsite.inbox.filters import ConversationFilter
from evalsite.inbox.sampling import BOTH_DATES, EARLIEST, LATEST
from evalsite.insights.actions.topics import MAX_PARTS
from evalsite.insights.models import MAX_DESCRIPTION, MAX_TOPIC_NAME, Topic, TopicGroup
from evalsite.insights.periods import DEFAULT_DAYS, PERIODS, Period


class TableForm(FieldFilterForm):
    """The period, the filters and the grouping of a page of topics."""

    days = forms.TypedChoiceField(required=False, coerce=int, choices=[(days, days) for days in PERIODS])
    ending = ending_field()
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


def name_field() -> forms.CharField:
    return forms.CharField(label=_("Name"), max_length=MAX_TOPIC_NAME)


def description_field() -> forms.CharField:
    return forms.CharField(label=_("Description"), required=False, max_length=MAX_DESCRIPTION, widget=text_area(2))


def group_field(*, required: bool) -> forms.CharField:
    return forms.CharField(
        label=_("Group of topics"),
        required=required,
        max_length=MAX_TOPIC_NAME,
        help_text=_("Choose a group, or type the name of a new one."),
        widget=forms.TextInput({"list": "topic-groups", "autocomplete": "off"}),
    )


class TopicForm(EditForm):
    name = name_field()
    description = description_field()
    group = group_field(required=True)

    def __init__(self, data: Any, topic: Topic) -> None:
        stored = {"name": topic.name, "description": topic.description, "group": topic.group.name}
        super().__init__(data, initial=stored)


class TopicGroupForm(EditForm):
    name = name_field()

    def __init__(self, data: Any, group: TopicGroup) -> None:
        super().__init__(data, initial={"name": group.name})


class NewTopicForm(PydanticForm):
    name = name_field()
    description = description_field()
    examples = forms.CharField(
        label=_("What customers write"),
        required=False,
        widget=text_area(4),
        help_text=_("One example a line. Conversations that are like them join the topic."),
    )
    group = group_field(required=False)

    def clean_examples(self) -> list[str]:
        return [line.strip() for line in self.cleaned_data["examples"].splitlines() if line.strip()]


class MergeForm(PydanticForm):
    others = forms.ModelMultipleChoiceField(
        Topic.objects.none(), label=_("Topics to merge into it"), widget=forms.CheckboxSelectMultiple
    )

    def __init__(self, data: Any, topic: Topic) -> None:
        super().__init__(data)
        others = topic.flow.topics.exclude(pk=topic.pk)
        # Those of its own group come first.
        in_its_group = models.Q(group=topic.group_id)
        set_queryset(self, "others", others.order_by(models.Case(models.When(in_its_group, then=0), default=1), "name"))


class SplitForm(PydanticForm):
    parts = forms.IntegerField(label=_("Number of topics"), min_value=2, max_value=MAX_PARTS, initial=2)


class MoveForm(PydanticForm):
    """Its result is the chosen topic, or None for "No topic"."""

    to = forms.ChoiceField(label=_("Topic"))

    def __init__(self, data: Any, flow: Flow) -> None:
        super().__init__(data)
        self.topics = {str(topic.pk): topic for topic in flow.topics.order_by("name")}
        picker: Any = self.fields["to"]
        picker.choices = {"": "…"} | {pk: topic.name for pk, topic in self.topics.items()} | {"none": _("No topic")}

    def build(self, values: dict[str, Any]) -> Topic | None:
        return self.topics.get(values["to"])
