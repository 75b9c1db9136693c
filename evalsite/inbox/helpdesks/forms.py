"""The form that connects a flow to a helpdesk."""

import re
from datetime import timedelta
from typing import Any

from django import forms
from django.conf import settings
from django.utils import timezone
from django.utils.translation import gettext_lazy as _
from yarl import URL

from evalsite.core.errors import UserError
from evalsite.core.forms.edit_forms import EditForm
from evalsite.core.forms.fields import NumberField, day_field
from evalsite.core.frozen_models import MAX_NAME
from evalsite.core.http.addresses import secure_url
from evalsite.core.validation_errors import UserErrorAt
from evalsite.inbox.helpdesks.models import Helpdesk
from evalsite.inbox.helpdesks.source import HelpdeskSource
from evalsite.llm.providers.forms import KeyFields

FIRST_DAYS = 30
MAX_ID = 2**31
SERVICES = {"intercom": "Intercom", "zendesk": "Zendesk", "chatwoot": "Chatwoot"}
REGIONS = {
    "https://api.intercom.io": _("United States (app.intercom.com)"),
    "https://api.eu.intercom.io": _("Europe (app.eu.intercom.com)"),
    "https://api.au.intercom.io": _("Australia (app.au.intercom.com)"),
}


def _id_field(label: Any, help_text: Any) -> NumberField:
    return NumberField(label=label, whole=True, required=False, min_value=1, max_value=MAX_ID, help_text=help_text)


class HelpdeskForm(KeyFields, EditForm):
    field_order = ["service", "region", "zendesk", "login", "chatwoot", "account", "inbox", "key"]
    shown_when = {
        "region": "service=intercom",
        **dict.fromkeys(("zendesk", "login"), "service=zendesk"),
        **dict.fromkeys(("chatwoot", "account", "inbox"), "service=chatwoot"),
    }
    linked_fields = {"key": ("service", *shown_when)}

    service = forms.ChoiceField(label=_("Helpdesk"), choices=SERVICES)
    region = forms.ChoiceField(label=_("Region"), choices=REGIONS, required=False)
    zendesk = forms.CharField(
        label=_("Address"), required=False, max_length=500, widget=forms.TextInput({"placeholder": "acme.zendesk.com"})
    )
    login = forms.CharField(
        label=_("Client identifier or e-mail address"),
        required=False,
        max_length=MAX_NAME,
        help_text=_("The OAuth client's identifier. With an API token instead, an admin's e-mail address."),
    )
    chatwoot = forms.CharField(
        label=_("Address"),
        required=False,
        max_length=500,
        widget=forms.TextInput({"placeholder": "app.chatwoot.com/app/accounts/1"}),
        help_text=_("Copy it from your browser while Chatwoot is open."),
    )
    account = _id_field(_("Account number"), _("Needed only if the address does not hold it."))
    inbox = _id_field(
        _("Inbox number"), _("It follows /inbox/ in the address of an inbox. Leave it empty to read them all.")
    )
    first_day = day_field(_("From this day on"), help_text=_("Conversations that changed on this day or later."))
    minutes = forms.TypedChoiceField(label=_("How often"), choices=Helpdesk.Every.choices, coerce=int)

    def __init__(self, data: Any, helpdesk: Helpdesk | None) -> None:
        initial: dict[str, Any] = {"first_day": timezone.localdate() - timedelta(days=FIRST_DAYS)}
        if helpdesk:
            source = helpdesk.source
            initial = source.model_dump() | {"first_day": helpdesk.first_day, "minutes": helpdesk.minutes}
            initial[_address_field(source.service)] = source.address
        super().__init__(data, initial=initial)
        self.is_stored, self.saved_secret = helpdesk is not None, helpdesk.encrypted_token if helpdesk else ""
        self.fields["first_day"].required = True
        self.fields["key"].label = _("Token or secret")
        self.describe_key(helpdesk.source.address if helpdesk else None)
        self.fields.pop("remove_key", None)

    def build(self, values: dict[str, Any]) -> HelpdeskSource:
        service = values["service"]
        field = _address_field(service)
        typed = _needed(values, field)
        if service == "zendesk" and re.fullmatch(r"[A-Za-z0-9-]+", typed):
            typed += ".zendesk.com"
        try:
            url = URL(secure_url(typed if "://" in typed else f"https://{typed}", settings.PRIVATE_HOSTS))
        except UserError as refusal:
            raise UserErrorAt([field], refusal.reason) from None
        source = HelpdeskSource(service=service, address=str(url.origin()))
        if service == "zendesk":
            return source.changed(login=_needed(values, "login"))
        if service == "chatwoot":
            named = re.search(r"/accounts/([1-9][0-9]{0,9})\b", url.path)
            return source.changed(account=int(named[1]) if named else _needed(values, "account"), inbox=values["inbox"])
        return source

    def find_more_errors(self, values: dict[str, Any]) -> None:
        with self.checking():
            if values["service"] == "zendesk":
                _needed(values, "login")
        with self.checking():
            self.build(values)


def _address_field(service: str) -> str:
    return "region" if service == "intercom" else service


def _needed(values: dict[str, Any], name: str) -> Any:
    if not values[name]:
        raise UserErrorAt([name], _("This is required."))
    return values[name]
