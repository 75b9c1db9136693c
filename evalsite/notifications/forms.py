"""The form for a destination."""

import re
from typing import Any

from django import forms
from django.core.validators import EmailValidator
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.edit_forms import EditForm
from evalsite.core.forms.pydantic_forms import set_queryset, text_area
from evalsite.core.frozen_models import MAX_NAME
from evalsite.flows.models import Flow
from evalsite.llm.providers.forms import KeyFields
from evalsite.notifications.models import Destination, Topic

MOST_RECIPIENTS = 20
LONGEST_URL = 2000
USUAL_TOPICS = [Topic.REGRESSION, Topic.MONITOR, Topic.RISING, Topic.QUOTA]


class NotificationDestinationForm(KeyFields, EditForm):
    """Adds or edits a destination. The `key` field is the webhook's URL, which is a secret."""

    field_order = ["name", "kind", "key", "recipients", "topics", "flow"]
    shown_when = {"key": "kind=slack teams signed", "recipients": "kind=email"}
    linked_fields = {"key": ()}

    name = forms.CharField(
        label=_("Name"), max_length=MAX_NAME, widget=forms.TextInput({"placeholder": _("QA channel")})
    )
    kind = forms.ChoiceField(label=_("Send by"), choices=Destination.Kind.choices)
    key = forms.CharField(
        label=_("Webhook address"),
        required=False,
        max_length=LONGEST_URL,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text=_(
            "For Slack, add an incoming webhook to the channel. For Teams, add a workflow that posts webhook alerts "
            "to it. The address is a secret, and is not shown again."
        ),
    )
    recipients = forms.CharField(
        label=_("E-mail addresses"),
        required=False,
        max_length=10_000,
        widget=text_area(3),
        help_text=_("One a line, or with commas between them."),
    )
    topics = forms.MultipleChoiceField(
        label=_("Send a notification for"),
        choices=Topic.choices,
        widget=forms.CheckboxSelectMultiple,
        error_messages={"required": _("Tick at least one.")},
    )
    flow = forms.ModelChoiceField(
        Flow.objects.none(),
        label=_("Flow"),
        required=False,
        empty_label=_("All flows"),
        help_text=_("The quota is the whole workspace's, whichever you choose."),
    )

    def __init__(self, data: Any, destination: Destination) -> None:
        initial: dict[str, Any] = {"kind": Destination.Kind.SLACK, "topics": USUAL_TOPICS}
        if destination.pk:
            initial = {name: getattr(destination, name) for name in ("name", "kind", "topics", "flow")}
            initial["recipients"] = "\n".join(destination.recipients)
        super().__init__(data, initial=initial)
        self.destination = destination
        self.is_stored, self.saved_secret = bool(destination.pk), destination.encrypted_url
        self.fields["kind"].disabled = bool(destination.pk)
        set_queryset(self, "flow", destination.workspace.flows.all())
        self.describe_key(None)
        if self.data.get("key"):
            self.fields["key"].help_text = gettext("▲ The address that you typed was not saved. Enter it again.")
        elif destination.origin:
            saved = gettext("An address at %(origin)s is saved. Leave this empty to keep it.")
            self.fields["key"].help_text = saved % {"origin": destination.origin}

    def clean_key(self) -> str:
        if self.has_lost_key and self.destination.pk:
            raise forms.ValidationError(gettext("Enter the address again, or save once more to keep the saved one."))
        return str(self.cleaned_data["key"])

    def clean_recipients(self) -> list[str]:
        if self.cleaned_data.get("kind") != Destination.Kind.EMAIL:
            return []
        # As a mail program copies them: Ana Silva <ana@example.com>; bo@example.com
        listed = re.sub(r"(?:^|(?<=[,;\n]))[^<>@;\n]*+<([^<>]*+)>", r" \1 ", self.cleaned_data["recipients"])
        addresses = list({address.lower(): address for address in re.findall(r"[^\s,;]+", listed)}.values())
        if len(addresses) > MOST_RECIPIENTS:
            raise forms.ValidationError(gettext("Enter at most %(limit)s addresses.") % {"limit": MOST_RECIPIENTS})
        for address in addresses:
            EmailValidator(gettext("“%(value)s” is not an e-mail address."))(address)
        return addresses

    def build(self, values: dict[str, Any]) -> Destination:
        fields = {name: values[name] for name in ("name", "kind", "recipients", "topics", "flow")}
        return Destination(pk=self.destination.pk, workspace=self.destination.workspace, **fields)
