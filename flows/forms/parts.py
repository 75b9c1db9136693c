"""One form for each kind of part that a flow has many of."""

from typing import Any, ClassVar

from django import forms
from django.utils.translation import gettext_lazy as _

from flows.config import Article, Connector, FlowConfig, Guidance, Procedure
from flows.forms.connectors import ArgumentRow, ResponseRow, argument_rows, parameters_from, response_row
from flows.parts import Audience, Part
from records.base import MAX_NAME, Record
from records.form_fields import NameChoiceField, PairsField, RowsField, offer
from records.forms import EditForm, text_area


def audience_field() -> NameChoiceField:
    return NameChoiceField(label=_("Audience"), required=False, help_text=_("Only these customers get it."))


class PartForm(EditForm):
    record: ClassVar[type[Record]]

    def __init__(self, data: Any, part: Part | None, config: FlowConfig) -> None:
        self.part = part
        super().__init__(data, part and part.brief(), initial=self.initial_for(part) if part else {})
        if "audience" in self.fields:
            offer(self, "audience", config.audiences, _("Everyone"))

    def initial_for(self, part: Any) -> dict[str, Any]:
        return dict(part)

    def build(self, values: dict[str, Any]) -> Any:
        return self.record.model_validate({name: values[name] or None for name in self.record.model_fields})


class GuidanceForm(PartForm):
    record = Guidance

    text = forms.CharField(label=_("Rule"), widget=text_area(4, _("Never promise a delivery date.")))
    audience = audience_field()


class ArticleForm(PartForm):
    record = Article

    title = forms.CharField(label=_("Title"), max_length=MAX_NAME)
    body = forms.CharField(label=_("Text"), required=False, widget=text_area(14))
    audience = audience_field()


class ProcedureForm(PartForm):
    record = Procedure

    name = forms.CharField(label=_("Name"), max_length=MAX_NAME)
    when = forms.CharField(
        label=_("When to start it"), required=False, widget=text_area(2, _("The customer wants their money back."))
    )
    steps = forms.CharField(
        label=_("Steps"),
        required=False,
        widget=text_area(10),
        help_text=_("One step a line. Name the connectors to call and the teams to hand off to."),
    )
    audience = audience_field()


class AudienceForm(PartForm):
    record = Audience

    name = forms.CharField(label=_("Name"), max_length=MAX_NAME)
    conditions = PairsField(
        label=_("Conditions"),
        add_label=_("Add a condition"),
        help_text=_(
            "A customer is in the audience when all these attributes have these values, such as plan = premium."
        ),
    )


class ConnectorForm(PartForm):
    record = Connector

    name = forms.CharField(label=_("Name"), help_text=_("Letters, digits and underscores, such as get_order."))
    description = forms.CharField(
        label=_("What it does"),
        required=False,
        widget=text_area(2),
        help_text=_("The agent reads this to decide when to call it."),
    )
    parameters = RowsField(
        ArgumentRow,
        label=_("Arguments"),
        add_label=_("Add an argument"),
        help_text=_("What the agent must pass to it."),
    )
    responses = RowsField(
        ResponseRow,
        label=_("Canned responses"),
        add_label=_("Add a response"),
        ordered=True,
        help_text=_("The first one that matches is used. A call that matches none gets “not found”."),
    )

    def initial_for(self, part: Connector) -> dict[str, Any]:
        rows = {"parameters": argument_rows(part.parameters), "responses": list(map(response_row, part.responses))}
        return dict(part) | rows

    def build(self, values: dict[str, Any]) -> Any:
        original = self.part.parameters if isinstance(self.part, Connector) else {}
        return super().build(values | {"parameters": parameters_from(values["parameters"], original)})
