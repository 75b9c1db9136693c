"""Forms that filter and group conversations. They offer only the fields that a flow has."""

from collections.abc import Iterable
from typing import Any

from django import forms
from django.utils.formats import localize
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.fields import PairsField, PairsWidget, day_field
from evalsite.core.forms.pydantic_forms import PydanticForm
from evalsite.core.frozen_models import MAX_NAME
from evalsite.flows.models import Flow
from evalsite.inbox.filters import COLUMNS, ENDINGS, ConversationFilter, stored_name
from evalsite.inbox.grouping import RATING_LABELS, FieldChoices
from evalsite.inbox.search import has_words


def ending_field() -> forms.ChoiceField:
    return forms.ChoiceField(label=_("Ending"), required=False, choices={"": _("Any ending")} | ENDINGS)


class WordsField(forms.CharField):
    def __init__(self, **kwargs: Any) -> None:
        super().__init__(required=False, max_length=MAX_NAME, **kwargs)

    def validate(self, value: str) -> None:
        if value and not has_words(value):
            raise forms.ValidationError(_("Type a letter or a digit. Signs and emoji are not searched."))


class TextsField(forms.MultipleChoiceField):
    """Several texts, which need not be among the choices that are offered."""

    def to_python(self, value: Any) -> list[str]:
        return list(dict.fromkeys(filter(None, super().to_python(value) or [])))

    def valid_value(self, value: Any) -> bool:
        return True


class TagsWidget(forms.SelectMultiple):
    """A ticked box for each chosen tag, and a list from which to choose one more."""

    template_name = "inbox/tags_widget.html"

    def value_from_datadict(self, data: Any, files: Any, name: str) -> list[str]:
        return list(filter(None, super().value_from_datadict(data, files, name)))


class TextPairsWidget(PairsWidget):
    def format_value(self, value: Any) -> Any:
        return list(value.items()) if isinstance(value, dict) else value or []


class FieldValuesField(PairsField):
    """Names of fields with their values, which stay text."""

    def __init__(self) -> None:
        super().__init__(add_label=_("Add a field"), suggestions="field-names", label=_("Other fields"))
        self.widget = TextPairsWidget(self.widget.attrs)

    def to_python(self, value: Any) -> dict[str, Any]:
        super().to_python(value)
        pairs = {name.strip(): text.strip() for name, text in value or [] if name.strip()}
        if empty := next((name for name, text in pairs.items() if not text), None):
            raise forms.ValidationError(gettext("The field “%(name)s” needs a value."), params={"name": empty})
        return pairs


class FieldFilterForm(PydanticForm):
    """Filters by rating, channel, language, agent version, tags and other fields. Its result is a filter."""

    rating = forms.ChoiceField(
        label=_("Customer's rating"), required=False, choices={"": _("Any"), "rated": _("Rated")} | RATING_LABELS
    )
    channel = forms.CharField(label=COLUMNS["channel"], required=False, widget=forms.Select)
    language = forms.CharField(label=COLUMNS["language"], required=False, widget=forms.Select)
    agent_version = forms.CharField(label=COLUMNS["agent_version"], required=False, widget=forms.Select)
    tags = TextsField(label=_("Tag"), required=False, widget=TagsWidget)
    without = TextsField(label=_("With no value for"), required=False, widget=forms.CheckboxSelectMultiple)

    def __init__(self, data: Any, flow: Flow, **kwargs: Any) -> None:
        super().__init__(data, **kwargs)
        self.flow, self.choices = flow, FieldChoices.of(flow)
        self.fields["fields"] = FieldValuesField()
        for column, values in self.choices.columns.items():
            self._offer(column, [*values, self[column].value(), self[column].initial], _("Any"))
        self._offer("tags", [*self.choices.tags, *(self["tags"].value() or []), *(self["tags"].initial or [])])
        labels = COLUMNS | {"tag": _("Tag")}
        self.offer("without", {key: labels.get(key) or stored_name(key) for key in self["without"].value() or []})
        if not (self.choices.field_names or self["fields"].value() or self["fields"].initial):
            del self.fields["fields"]

    def _offer(self, name: str, values: Iterable[str | None], any_label: Any = None) -> None:
        self.offer(name, {value: value for value in values if value}, any_label)

    def offer(self, name: str, labels: dict[Any, Any], any_label: Any = None) -> None:
        """Sets a field's choices. With none, the field is removed."""
        widget: Any = self.fields[name].widget
        widget.choices = [*([("", any_label)] if any_label else []), *labels.items()]
        if not labels:
            del self.fields[name]

    def build(self, values: dict[str, Any]) -> Any:
        return ConversationFilter(
            **{name: value for name, value in values.items() if value and name in ConversationFilter.model_fields}
        )

    def filter_fields(self) -> list[forms.BoundField]:
        return [field for field in self if field.name in ConversationFilter.model_fields and field.name != "words"]

    @property
    def is_narrowed(self) -> bool:
        """Whether any filter besides the search box is set, or wrong."""
        return any(field.errors or self.cleaned_data.get(field.name) for field in self.filter_fields())

    def active_filters(self) -> list[str]:
        """A short text for each filter that is set."""
        texts = []
        for field in self.filter_fields():
            value, labels = self.cleaned_data.get(field.name), dict(getattr(field.field.widget, "choices", ()))
            if isinstance(value, dict):
                texts += [f"{name}: {text}" for name, text in value.items()]
            elif value is True:
                texts.append(str(field.label))
            elif value:
                chosen = value if isinstance(value, list) else [value]
                texts += [f"{field.label}: {labels.get(each) or localize(each)}" for each in chosen]
        return texts

    def offer_topics(self) -> None:
        """Adds the filters by topic. The one by group shows only after a link has set it."""
        self.fields["topic"] = forms.CharField(label=_("Topic"), required=False, widget=forms.Select)
        self.fields["topic_group"] = forms.CharField(label=_("Group of topics"), required=False, widget=forms.Select)
        self.order_fields(["topic", "topic_group"])
        topics: dict[Any, Any] = {
            str(pk): name for pk, name in self.flow.topics.order_by("name").values_list("pk", "name")
        }
        if (chosen := self["topic"].value()) or topics:
            topics["none"] = _("No topic")
            topics.setdefault(chosen or "none", _("A topic that no longer exists"))
        self.offer("topic", topics, _("Any"))
        groups: dict[Any, Any] = {}
        if chosen := self["topic_group"].value():
            names = {str(pk): name for pk, name in self.flow.topic_groups.values_list("pk", "name")}
            groups[chosen] = names.get(chosen, _("A topic that no longer exists"))
        self.offer("topic_group", groups, _("Any"))

    def add_grouping(self, *, leaving_out: Iterable[str] = ()) -> None:
        """Adds the field `group_by`, whose value is a key for `group_conversations`."""
        keys = {key: label for key, label in self.choices.groupings().items() if key not in leaving_out}
        self.fields["group_by"] = forms.ChoiceField(
            label=_("Group by"), required=False, choices={"": _("No grouping")} | keys
        )


class FilterForm(FieldFilterForm):
    """The inbox's search and all its filters."""

    words = WordsField(
        label=_("Search"),
        widget=forms.SearchInput({"placeholder": _("Words, a name, a phone or an id")}),
    )
    ending = ending_field()
    quality = forms.ChoiceField(
        label=_("Monitors' verdict"),
        required=False,
        choices={
            "": _("Any"),
            "scored": _("Scored"),
            "graded": _("With a verdict"),
            "passed": _("Passed"),
            "failed": _("Failed"),
            "undecided": _("Undecided"),
            "ungraded": _("With no verdict"),
        },
    )
    state = forms.ChoiceField(
        label=_("State"), required=False, choices={"": _("Open or closed"), "open": _("Open"), "closed": _("Closed")}
    )
    spoke = forms.ChoiceField(
        label=_("Who answered"),
        required=False,
        choices={
            "": _("Anyone"),
            "agent": _("The AI agent"),
            "agent_alone": _("The AI agent alone"),
            "teammate": _("A teammate"),
        },
    )
    source = forms.ChoiceField(
        label=_("Came from"),
        required=False,
        choices={"": _("Anywhere"), "traces": _("Traces"), "others": _("Other files or a helpdesk")},
    )
    from_date = day_field(_("First day"))
    to_date = day_field(_("Last day"))
    failed = forms.BooleanField(label=_("Failed, by verdict, rating or ending"), required=False)

    def __init__(self, data: Any, flow: Flow) -> None:
        super().__init__(data, flow)
        self.order_fields(["ending", "quality", "rating", "from_date", "to_date"])
        self.offer_topics()
        self.add_grouping()
