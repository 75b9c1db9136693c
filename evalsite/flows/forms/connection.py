"""Forms for reaching an external agent: its connection, and its other endpoints."""

import json
from typing import Any

from django import forms
from django.utils.translation import gettext_lazy as _

from evalsite.core.encryption import decrypted
from evalsite.core.forms.fields import NumberField
from evalsite.core.forms.pydantic_forms import PydanticForm
from evalsite.core.frozen_models import MAX_NAME
from evalsite.core.http.addresses import origin_of
from evalsite.core.validation_errors import Path, UserErrorAt
from evalsite.flows.connecting.kept_paste import PASTED, KeptPaste
from evalsite.flows.connecting.secret_headers import as_key, secret_headers
from evalsite.flows.connection import MAIN_ENDPOINT, ExternalConnection, OtherEndpoint
from evalsite.flows.forms.keys import FlowKeyFields
from evalsite.flows.forms.parts import PartForm
from evalsite.flows.forms.setting_fields import SETTING_FIELDS, applies, fields_in, shown_when, text_setting
from evalsite.flows.forms.settings import REQUEST_PRESETS, AddressField, FlowSettingsForm, protocol_field
from evalsite.flows.models import Flow
from evalsite.flows.protocols.registry import PROTOCOLS, PROTOCOLS_BY_SETTING
from evalsite.workspaces.models import User


def _version_field() -> forms.CharField:
    advice = _("Evalsite can freeze only this connection and label, not the agent. Change it when the agent changes.")
    return text_setting(_("Agent version"), help_text=advice)


def as_typed(settings: dict[str, Any]) -> dict[str, Any]:
    request = json.dumps(settings["request"], indent=2, ensure_ascii=False) if settings.get("request") else ""
    return settings | {"request": request}


def _external_of(flow: Flow) -> ExternalConnection:
    external: ExternalConnection | None = flow.draft.config.external
    assert external
    return external


class ConnectionForm(FlowKeyFields, FlowSettingsForm):
    template_name = "flows/connection_fields.html"
    edits = ("external",)
    shown_when = {name: shown_when(name) for name in PROTOCOLS_BY_SETTING}
    linked_fields = {"key": ("url",)}

    name = forms.CharField(label=_("Name of the flow"), max_length=MAX_NAME)
    protocol = protocol_field()
    url = AddressField()
    key_header = text_setting(
        _("Header that carries the key"), help_text=_("Such as X-Api-Key. Leave it empty for Authorization: Bearer.")
    )
    model = text_setting(_("Model name to send"))
    request = forms.CharField(
        label=_("Request"), required=False, widget=forms.Textarea({"rows": 5, "spellcheck": "false", "class": "code"})
    )
    reply_path = text_setting(
        _("Path to the reply"),
        help_text=_("Keys with dots between them, such as data.reply. A list is several messages."),
    )
    session_path = text_setting(
        _("Path to the session id"), help_text=_("Only where the agent chooses the id. It is sent back as {{session}}.")
    )
    calls_path = text_setting(
        _("Path to the tool calls"),
        help_text=_(
            "Such as tool_calls, or intermediateSteps in n8n. Without it, connector checks cannot be evaluated."
        ),
    )
    handoff_tool = text_setting(_("Handoff tool"), help_text=_("The tool that it calls, such as transfer_to_human."))
    handoff_path = text_setting(
        _("Path to the handoff"), help_text=_("Such as handoff, or custom.handoff_to_human in Rasa.")
    )
    handoff_value = text_setting(_("Value that means a handoff"), help_text=_("Empty for anything but false, no or 0."))
    handoff_text = text_setting(
        _("Text that means a handoff"), help_text=_("Words in its reply that it uses for nothing else.")
    )
    endpoint_name = text_setting(
        _("Name of this endpoint"), MAIN_ENDPOINT, _("Such as staging. A run uses it unless you pick another.")
    )
    version = _version_field()
    concurrency = NumberField(whole=True, label=_("Most conversations at once"))

    def __init__(self, data: Any, flow: Flow, paste: KeptPaste | None = None) -> None:
        super().__init__(data, flow)
        self.paste, self.key_from_header = paste, ""
        self.find_endpoints_key(flow, _external_of(flow).name)
        if paste:
            self._fill_from(paste)

    def _fill_from(self, paste: KeptPaste) -> None:
        if paste.encrypted_key and not self.data.get("key"):
            self.fields["key"].help_text = _("The command's key is kept encrypted. Leave this empty to use it.")
        values = as_typed(paste.settings)
        if values["protocol"] != _external_of(self.flow).protocol:
            # A first guess, until the reply is clicked in an answer.
            values["reply_path"] = "reply" if values["protocol"] == "json" else ""
        for name, value in values.items():
            self.suggest(name, value)

    @property
    def new_key(self) -> str | None:
        if self.key_from_header:
            return self.key_from_header
        if self.paste and self.paste.encrypted_key and not self.cleaned_data["key"]:
            return decrypted(self.paste.encrypted_key)
        return super().new_key

    def require_key_for(self, url: str) -> None:
        if self.data.get(PASTED) and not self.cleaned_data["key"]:
            if self.paste is None:
                raise UserErrorAt(["key"], _("The pasted command is no longer kept. If it had a key, enter it here."))
            if self.paste.encrypted_key and origin_of(self.paste.settings["url"]) != origin_of(url):
                raise UserErrorAt(["key"], _("The pasted key belongs to the command's address. Enter the key again."))
        super().require_key_for(url)

    @property
    def key_hints(self) -> dict[str, Any]:
        return {key: protocol.key_hint for key, protocol in PROTOCOLS.items() if protocol.key_hint}

    @property
    def groups(self) -> dict[str, list[forms.BoundField]]:
        """The fields that protocols bring, by where they stand."""
        return fields_in(self)

    @property
    def presets(self) -> list[tuple[Any, str]]:
        return [(label, json.dumps(as_typed(settings))) for label, settings in REQUEST_PRESETS]

    def initial_for(self, stored: dict[str, Any]) -> dict[str, Any]:
        endpoint = stored["external"]["name"]
        names = {"name": self.flow.name, "endpoint_name": "" if endpoint == MAIN_ENDPOINT else endpoint}
        return as_typed(stored["external"]) | names

    def build(self, values: dict[str, Any]) -> dict[str, Any]:
        stored = _external_of(self.flow)
        protocol = values["protocol"] or stored.protocol
        values = values | self._take_secret_header(protocol, values)
        # Other protocols' fields are hidden, so their values are ignored.
        given = {name: values.get(name) for name in ExternalConnection.model_fields if applies(name, protocol, values)}
        given = {name: None if value == "" and name in SETTING_FIELDS else value for name, value in given.items()}
        external = ExternalConnection.model_validate(
            given | {"protocol": protocol, "name": values["endpoint_name"] or None, "endpoints": stored.endpoints}
        )
        self.require_key_for(external.url)
        return {"external": external}

    def find_more_errors(self, values: dict[str, Any]) -> None:
        self.check_fields(ExternalConnection, values, "url", "concurrency")
        if set(self.errors) == {"name"}:
            # The flow's name is no part of the connection.
            with self.checking():
                self.build(values)

    def _take_secret_header(self, protocol: str, values: dict[str, Any]) -> dict[str, Any]:
        """Makes a credential among the other headers the key, which is encrypted. Returns the values that change."""
        self.key_from_header = ""
        if not (secrets := secret_headers(values["headers"] or {})):
            return {}
        name = next(iter(secrets))
        key_header, key = as_key(name, secrets[name])
        is_for_another = key_header.lower() != _external_of(self.flow).key_header.lower()
        has_other_key = self.new_key or (self.new_key is None and self.credential and is_for_another)
        if has_other_key or len(secrets) > 1 or (key_header and not applies("key_header", protocol, values)):
            reason = _(
                "These look secret, and other headers are stored as plain text: %(names)s. "
                "An endpoint keeps one secret, which is its key."
            )
            raise UserErrorAt(["headers"], reason % {"names": ", ".join(secrets)})
        self.key_from_header = key
        return {"key_header": key_header, "headers": {it: text for it, text in values["headers"].items() if it != name}}

    def field_at(self, path: Path) -> str | None:
        return "endpoint_name" if tuple(path) == ("name",) else None if "endpoints" in path else super().field_at(path)

    @property
    def connection(self) -> ExternalConnection:
        return self.result["external"].at("")  # type: ignore[no-any-return]

    def save_related(self, user: User) -> None:
        super().save_related(user)
        self.save_key(user, self.flow, self.connection.url, self.connection.name)


ConnectionForm.base_fields.update(SETTING_FIELDS)


def connection_labels() -> dict[str, Any]:
    """Each setting's label, as the form words it."""
    labels = {name: field.label for name, field in ConnectionForm.base_fields.items()}
    return labels | {"name": labels["endpoint_name"]}


class EndpointForm(FlowKeyFields, PartForm):
    record = OtherEndpoint
    field_order = ["name", "url", "key", "remove_key"]
    linked_fields = {"key": ("url",)}

    name = forms.CharField(label=_("Name"), max_length=MAX_NAME, widget=forms.TextInput({"placeholder": "production"}))
    url = AddressField()
    model = text_setting(_("Model name to send"), help_text=_("Leave it empty to send the main endpoint's."))
    version = _version_field()

    def __init__(self, data: Any, part: OtherEndpoint | None, flow: Flow) -> None:
        super().__init__(data, part, flow)
        self.external = _external_of(flow)
        self.fixed_protocol = self.external.protocol
        if "model" not in self.external.adapter.settings:
            del self.fields["model"]
        self.fields["key"].help_text = _("Each endpoint has a key of its own, and is never sent another's.")
        self.find_endpoints_key(flow, part.name if part else None)

    def build(self, values: dict[str, Any]) -> Any:
        endpoint = super().build({"model": ""} | values)
        self.require_key_for(endpoint.url)
        self.connection = self.external.changed(endpoints=[endpoint]).at(endpoint.name)
        return endpoint

    def field_at(self, path: Path) -> str | None:
        return super().field_at(path[-1:])

    def save_related(self, user: User, flow: Flow) -> None:
        self.save_key(user, flow, self.result.url, self.result.name)


class ConnectionTestForm(PydanticForm):
    test_message = forms.CharField(label=_("Message"), max_length=5000)
