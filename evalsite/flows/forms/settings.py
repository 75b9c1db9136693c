"""The forms for a new flow, and for its instructions, handoffs and model."""

from typing import Any, ClassVar

from django import forms
from django.db.models import QuerySet
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.edit_forms import EditForm
from evalsite.core.forms.fields import NumberField, RowsField
from evalsite.core.forms.pydantic_forms import PydanticForm, set_queryset, text_area
from evalsite.core.frozen_models import MAX_NAME
from evalsite.core.validation_errors import UserErrorAt
from evalsite.flows.actions import rename_flow
from evalsite.flows.config import FlowConfig
from evalsite.flows.connecting.from_curl import PastedConnection
from evalsite.flows.connection import ExternalConnection
from evalsite.flows.forms.connectors import renamed_in
from evalsite.flows.forms.curl import CurlField, ask_to_paste_again
from evalsite.flows.models import Flow
from evalsite.flows.protocols.registry import PROTOCOLS
from evalsite.flows.renames import Renames, with_renames
from evalsite.llm.providers.model_roles import model_roles_of
from evalsite.workspaces.models import User, Workspace


def _preset(session_path: str = "", **request: str) -> dict[str, Any]:
    return {"request": request, "reply_path": "reply", "session_path": session_path}


# Request templates to start from, for the “Other JSON API” protocol.
REQUEST_PRESETS: list[tuple[Any, dict[str, Any]]] = [
    (_("Evalsite names the session"), _preset(session_id="{{session}}", message="{{message}}")),
    (
        _("The agent names the session"),
        _preset("conversation_id", user="{{user}}", conversation_id="{{session}}", message="{{message}}"),
    ),
    (_("The whole conversation is sent"), _preset(messages="{{messages}}", customer="{{attributes}}")),
]
REAL_AGENT_WARNING = _(
    "Whatever an external agent does is real: it may refund, cancel or send e-mail. "
    "Use a staging address and test accounts."
)
OWN_TOOLS_WARNING = _("Served tools work on test data. Whatever the agent does with tools of its own is real.")
REAL_CONNECTORS_WARNING = _(
    "These connectors call real systems, and whatever they do is real: %(names)s. "
    "Use a staging address and test accounts."
)
EFFORT_LABELS = {"none": _("None"), "minimal": _("Minimal"), "low": _("Low"), "medium": _("Medium"), "high": _("High")}


def real_effects_warning(config: FlowConfig) -> str:
    connectors = REAL_CONNECTORS_WARNING % {"names": ", ".join(config.real_endpoints)} if config.real_endpoints else ""
    agent = OWN_TOOLS_WARNING if config.served_connectors else REAL_AGENT_WARNING if config.external else ""
    return f"{agent} {connectors}".strip()


class AddressField(forms.CharField):
    """An external agent's address. Its template shows the hint of the protocol that is chosen."""

    hints = {key: protocol.address_hint for key, protocol in PROTOCOLS.items()}

    def __init__(self, **options: Any) -> None:
        options["template_name"] = "flows/address_field.html"
        super().__init__(label=_("Address"), widget=forms.TextInput({"spellcheck": "false"}), **options)


def protocol_field() -> forms.ChoiceField:
    # A POST with no protocol means "openai".
    return forms.ChoiceField(
        label=_("It runs on"),
        choices={key: protocol.label for key, protocol in PROTOCOLS.items()},
        initial="openai",
        required=False,
        widget=forms.RadioSelect({"class": "pills"}),
    )


class NewFlowForm(PydanticForm):
    shown_when = {"curl": "kind=external", "protocol": "kind=external", "url": "kind=external"}
    template_name = "flows/new_fields.html"

    name = forms.CharField(label=_("Name"), max_length=MAX_NAME)
    workspace = forms.ModelChoiceField(Workspace.objects.none(), label=_("Workspace"), empty_label=None)
    kind = forms.ChoiceField(
        label=_("The agent"),
        initial="built_in",
        widget=forms.RadioSelect,
        choices={
            "built_in": _("Is built here, from instructions, articles and procedures"),
            "external": _("Already runs elsewhere, such as on Rasa, Dify or n8n"),
        },
    )
    curl = CurlField(required=False)
    protocol = protocol_field()
    url = AddressField(required=False)
    warning = REAL_AGENT_WARNING

    def __init__(self, data: Any, workspaces: QuerySet[Workspace], current: Workspace | None) -> None:
        super().__init__(data, initial={"workspace": current})
        set_queryset(self, "workspace", workspaces)
        if len(workspaces) == 1:
            self.fields["workspace"].widget = forms.HiddenInput()
        ask_to_paste_again(self)

    @property
    def pasted(self) -> PastedConnection | None:
        return self.cleaned_data.get("curl") if self.cleaned_data["kind"] == "external" else None

    def build(self, values: dict[str, Any]) -> FlowConfig:
        if values["kind"] != "external":
            return FlowConfig()
        if not (self.pasted or values["url"]):
            raise UserErrorAt(["curl"], gettext("Paste a curl command, or enter the agent's address below."))
        # The rest of a command is saved once it has been confirmed in the connection's form.
        given = self.pasted.settings if self.pasted else values
        protocol, url = given["protocol"] or "openai", given["url"]
        start = REQUEST_PRESETS[0][1] if protocol == "json" else {}
        external = ExternalConnection.model_validate({"protocol": protocol, "url": url, **start})
        return FlowConfig(external=external)

    def find_more_errors(self, values: dict[str, Any]) -> None:
        with self.checking():
            Flow(workspace=values["workspace"], name=values["name"]).check_name()
        if "curl" in values:
            with self.checking():
                self.build(values)


class FlowSettingsForm(EditForm):
    """Edits the FlowConfig fields that `edits` names. Its result is their new values."""

    edits: ClassVar[tuple[str, ...]]

    def __init__(self, data: Any, flow: Flow) -> None:
        self.flow = flow
        super().__init__(data, initial=self.initial_for(flow.draft.config.model_dump(include=set(self.edits))))

    def initial_for(self, stored: dict[str, Any]) -> dict[str, Any]:
        return dict(stored)

    def build(self, values: dict[str, Any]) -> dict[str, Any]:
        return {name: values[name] for name in self.edits}

    def applied_to(self, config: FlowConfig) -> FlowConfig:
        return config.changed(**self.result)

    def save_related(self, user: User) -> None:
        """Saves what the form holds besides the config, such as the flow's name."""
        if "name" in self.fields:
            rename_flow(user, self.flow, self.cleaned_data["name"])


class InstructionsForm(FlowSettingsForm):
    edits = ("instructions",)

    name = forms.CharField(label=_("Name of the flow"), max_length=MAX_NAME)
    instructions = forms.CharField(
        label=_("Instructions"),
        required=False,
        widget=text_area(14, _("You answer for an online shop. Be brief and warm.")),
        help_text=_("Who the agent is, and how it speaks. It reads this in every conversation."),
    )

    def initial_for(self, stored: dict[str, Any]) -> dict[str, Any]:
        return stored | {"name": self.flow.name}


class NameRow(PydanticForm):
    name = forms.CharField(label=_("Name"), required=False, max_length=MAX_NAME)
    saved_name = forms.CharField(required=False, widget=forms.HiddenInput)

    def build(self, values: dict[str, Any]) -> dict[str, Any] | None:
        return values if values["name"] else None


class HandoffsForm(FlowSettingsForm):
    edits = ("teams", "workflows")

    teams = RowsField(
        NameRow,
        label=_("Teams"),
        add_label=_("Add a team"),
        help_text=_("Teams or teammates. With none here, the agent cannot pass a customer to a person."),
    )
    workflows = RowsField(
        NameRow,
        label=_("Workflows"),
        add_label=_("Add a workflow"),
        help_text=_("Automations that can take over, such as a cancellation survey."),
    )

    def initial_for(self, stored: dict[str, Any]) -> dict[str, Any]:
        return {field: [{"name": name, "saved_name": name} for name in names] for field, names in stored.items()}

    def build(self, values: dict[str, Any]) -> dict[str, Any]:
        return {field: [row["name"] for row in values[field]] for field in self.edits}

    def applied_to(self, config: FlowConfig) -> FlowConfig:
        renames = Renames({field: renamed_in(self.cleaned_data[field]) for field in self.edits})
        return with_renames(super().applied_to(config), config, renames)


class ModelSettingsForm(FlowSettingsForm):
    edits = ("model", "temperature", "max_tokens", "reasoning_effort")

    model = forms.CharField(label=_("Model"), required=False, max_length=MAX_NAME)
    temperature = NumberField(
        label=_("Temperature"),
        required=False,
        help_text=_("From 0 to 2: higher gives more varied replies. It is not sent to models that refuse it."),
    )
    max_tokens = NumberField(whole=True, label=_("Most tokens in a reply"), required=False)
    reasoning_effort = forms.TypedChoiceField(
        label=_("Reasoning effort"),
        required=False,
        empty_value=None,
        help_text=_("Only for reasoning models."),
        choices={"": _("The model's default")} | EFFORT_LABELS,
    )

    def __init__(self, data: Any, flow: Flow) -> None:
        super().__init__(data, flow)
        default = gettext("Leave it empty to use the workspace's, %(model)s.")
        self.fields["model"].help_text = default % {"model": model_roles_of(flow.workspace_id).models["agent"]}
