"""One form for each kind of part that a flow has many of."""

from typing import Any, ClassVar

from django import forms
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.edit_forms import EditForm
from evalsite.core.forms.fields import NameChoiceField, PairsField, RowsField, set_name_choices
from evalsite.core.forms.pydantic_forms import text_area
from evalsite.core.frozen_models import MAX_NAME, FrozenModel
from evalsite.flows.config import Guidance, Procedure
from evalsite.flows.connectors import Connector
from evalsite.flows.forms import connectors
from evalsite.flows.forms.connector_endpoint import (
    ENDPOINT_FIELDS,
    ENDPOINT_SHOWN_WHEN,
    ConnectorEndpointFields,
    endpoint_initial,
)
from evalsite.flows.forms.record_operation import FIELD_OF, RecordOperationFields, field_suggestions, operation_values
from evalsite.flows.models import Flow
from evalsite.flows.parts import Audience, Part
from evalsite.knowledge.articles import MAX_LOCALE, MAX_URL, Article
from evalsite.workspaces.models import User


def audience_field() -> NameChoiceField:
    return NameChoiceField(label=_("Audience"), required=False, help_text=_("Only these customers get it."))


class PartForm(EditForm):
    record: ClassVar[type[FrozenModel]]
    # Old and new names, once a connector's form is valid.
    renamed_arguments: dict[str, str] = {}

    def __init__(self, data: Any, part: Part | None, flow: Flow) -> None:
        self.part = part
        super().__init__(data, initial=self.initial_for(part) if part else {})
        self.is_stored = part is not None
        if "audience" in self.fields:
            set_name_choices(self, "audience", flow.draft.config.audiences, _("Everyone"))

    def initial_for(self, part: Any) -> dict[str, Any]:
        return dict(part)

    def build(self, values: dict[str, Any]) -> Any:
        return self.record.model_validate({name: values[name] or None for name in self.record.model_fields})

    def find_more_errors(self, values: dict[str, Any]) -> None:
        texts = [name for name, value in values.items() if isinstance(value, str) and name in self.record.model_fields]
        self.check_fields(self.record, {name: values[name] or None for name in texts}, *texts)

    def save_related(self, user: User, flow: Flow) -> None:
        """Saves what the form holds besides the part, such as a key."""


class GuidanceForm(PartForm):
    record = Guidance

    text = forms.CharField(label=_("Rule"), widget=text_area(4, _("Never promise a delivery date.")))
    audience = audience_field()


class ArticleForm(PartForm):
    record = Article

    title = forms.CharField(label=_("Title"), max_length=MAX_NAME)
    body = forms.CharField(label=_("Text"), required=False, widget=text_area(14))
    audience = audience_field()
    locale = forms.CharField(
        label=_("Locale"),
        required=False,
        max_length=MAX_LOCALE,
        help_text=_("Such as pt-BR. Needed only when one title exists in several languages."),
    )
    url = forms.CharField(label=_("Web address"), required=False, max_length=MAX_URL, widget=forms.URLInput)

    def build(self, values: dict[str, Any]) -> Any:
        source = {name: getattr(self.part, name, "") for name in ("source", "source_id")}
        return super().build(values | source)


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


class ConnectorFields(PartForm):
    """What a connector is, apart from what answers it."""

    record = Connector

    name = forms.CharField(
        label=_("Name"),
        widget=forms.TextInput({"list": "tool-names", "autocomplete": "off"}),
        help_text=_("Letters, digits and underscores, such as get_order."),
    )
    description = forms.CharField(
        label=_("What it does"),
        required=False,
        widget=text_area(2),
        help_text=_("The agent reads this to decide when to call it."),
    )
    parameters = RowsField(
        connectors.ArgumentRow,
        label=_("Arguments"),
        add_label=_("Add an argument"),
        help_text=_("What the agent must pass to it."),
    )
    action = forms.BooleanField(
        label=_("It changes something"),
        required=False,
        help_text=_("Such as a refund. A simulation can then list the actions that must take effect."),
    )

    def initial_for(self, part: Connector) -> dict[str, Any]:
        return dict(part) | {"parameters": connectors.argument_rows(part.parameters)}

    def connector(self, values: dict[str, Any], **answers: Any) -> Connector:
        """What the form has no field for is kept as it is stored."""
        stored = dict(self.part) if self.part else {}
        self.renamed_arguments = connectors.renamed_in(values["parameters"])
        parameters = connectors.parameters_from(values["parameters"], stored.get("parameters", {}))
        typed = {name: values[name] for name in ("name", "description", "action")}
        return Connector.model_validate(stored | typed | {"parameters": parameters} | answers)


class ConnectorForm(ConnectorEndpointFields, RecordOperationFields, ConnectorFields):
    shown_when = ENDPOINT_SHOWN_WHEN | RecordOperationFields.operation_shown_when
    linked_fields = {
        "key": ("url",),
        "parameters": ("responses", "url", *RecordOperationFields.operation_shown_when),
        "table": tuple(RecordOperationFields.operation_shown_when),
        "record_key": ("key_kind",),
    }

    responses = RowsField(
        connectors.ResponseRow,
        label=_("Canned responses"),
        add_label=_("Add a response"),
        ordered=True,
        help_text=_(
            "The first one that matches is used. If none does, the records answer, or the call gets “not found”."
        ),
    )

    def __init__(self, data: Any, part: Connector | None, flow: Flow) -> None:
        super().__init__(data, part, flow)
        self.describe_endpoint(flow, part)
        set_name_choices(self, "table", flow.draft.config.records)
        self.suggested_fields = field_suggestions(flow.draft.config)
        if flow.draft.config.records:
            self.fields["action"].help_text = _("One that updates, creates or deletes a record counts without this.")
            self.fields["parameters"].help_text = _(
                "What the agent must pass to it. With none listed, it gets those that are named under Records."
            )

    def answer_fields(self) -> list[forms.BoundField]:
        return [self[name] for name in ("responses", *ENDPOINT_FIELDS) if name in self.fields]

    def initial_for(self, part: Connector) -> dict[str, Any]:
        responses = {"responses": list(map(connectors.response_row, part.responses))}
        return super().initial_for(part) | responses | operation_values(part.does) | endpoint_initial(part)

    def build(self, values: dict[str, Any]) -> Any:
        names = connectors.renamed_in(values["parameters"])
        values = values | {
            "responses": [
                response.changed(when={names.get(name, name): value for name, value in response.when.items()})
                for response in values["responses"]
            ],
        }
        does = self.operation(values)
        endpoint = self.endpoint_from(values, [row["name"] for row in values["parameters"]], names)
        connector = self.connector(
            values, responses=values["responses"], does=does and does.with_renamed_arguments(names), **endpoint
        )
        if connector.endpoint:
            self.require_key_for(connector.endpoint.url)
        return connector

    def find_more_errors(self, values: dict[str, Any]) -> None:
        super().find_more_errors(values)
        with self.checking():
            connectors.parameters_from(values["parameters"], {})
        with self.checking():
            self.operation(values)
        with self.checking():
            endpoints = self.endpoint_from(values, [], {})
            self.check_fields(Connector, endpoints, "http", "mcp")

    def field_at(self, path: Any) -> str | None:
        if "does" in path:
            inner = path[path.index("does") + 1 :]
            return FIELD_OF.get(inner[0], inner[0]) if inner else "parameters"
        return super().field_at(path)

    def save_related(self, user: User, flow: Flow) -> None:
        self.save_key(user, flow, self.result.endpoint and self.result.endpoint.url)
