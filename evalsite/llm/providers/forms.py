"""The forms for a provider and for the roles, and the key fields that other forms share."""

import json
from typing import Any

from django import forms
from django.conf import settings
from django.utils.translation import gettext
from django.utils.translation import gettext_lazy as _

from evalsite.core.errors import UserError
from evalsite.core.forms.edit_forms import EditForm
from evalsite.core.forms.fields import NumberField
from evalsite.core.forms.pydantic_forms import PydanticForm
from evalsite.core.frozen_models import MAX_NAME
from evalsite.core.http.addresses import checked_url, origin_of
from evalsite.llm.config import ROLE_LABELS, Role
from evalsite.llm.embeddings.config import LOCAL
from evalsite.llm.providers.model_roles import server_default_model
from evalsite.llm.providers.models import WorkspaceProvider
from evalsite.llm.vendors import OPENAI, VENDORS, Vendor
from evalsite.workspaces.models import Workspace


class KeyFields(forms.Form):
    """Fields for entering or removing an API key. A saved key is never shown."""

    has_lost_key = False

    key = forms.CharField(label=_("Key"), required=False, widget=forms.PasswordInput({"autocomplete": "new-password"}))
    remove_key = forms.BooleanField(label=_("Remove the saved key"), required=False)
    key_was_typed = forms.BooleanField(required=False, widget=forms.HiddenInput)

    def describe_key(self, saved_for: str | None) -> None:
        if saved_for:
            saved = gettext("A key is saved, and is sent only to %(origin)s. Leave this empty to keep it.")
            self.fields["key"].help_text = saved % {"origin": saved_for}
        else:
            del self.fields["remove_key"]
        if self.is_bound:
            # A form that comes back with an error has lost its key, which must not pass unnoticed.
            self.has_lost_key = bool(self.data.get("key_was_typed")) and not self.data.get("key")
            self.data = self.data.copy()  # type: ignore[attr-defined]
            self.data["key_was_typed"] = "True" if self.data.get("key") else ""
        if self.data.get("key"):
            self.fields["key"].help_text = gettext("▲ The key that you typed was not saved. Enter it again.")

    def clean_key(self) -> str:
        if self.has_lost_key:
            raise forms.ValidationError(gettext("Enter the key again, or save once more to go on without a new one."))
        return str(self.cleaned_data["key"])

    @property
    def new_key(self) -> str | None:
        """The typed key. Empty means remove the saved key, and None means keep it."""
        return str(self.cleaned_data["key"]) or ("" if self.cleaned_data.get("remove_key") else None)


class ProviderAddressForm(KeyFields, PydanticForm):
    """The address and key alone, which is enough to list a provider's models."""

    base_url = forms.CharField(label=_("Address"), max_length=2000)

    def __init__(self, data: Any, provider: WorkspaceProvider, **kwargs: Any) -> None:
        super().__init__(data, **kwargs)
        self.provider = provider

    def clean_base_url(self) -> str:
        try:
            address = checked_url(self.cleaned_data["base_url"])
        except UserError as refusal:
            raise forms.ValidationError(str(refusal)) from None
        return address if "?" in address else address.rstrip("/").removesuffix("/chat/completions")

    def build(self, values: dict[str, Any]) -> WorkspaceProvider:
        fields = {"name": origin_of(values["base_url"]), "base_url": values["base_url"]}
        return WorkspaceProvider(pk=self.provider.pk, workspace=self.provider.workspace, **fields)


class ProviderForm(ProviderAddressForm, EditForm):
    edits = ("name", "base_url", "model", "embedding_model", "json_mode", "requests_per_minute")
    linked_fields = {"key": ("base_url",), "model": ("base_url",), "embedding_model": ("base_url",)}

    # It only fills in the other fields.
    vendor = forms.CharField(required=False)
    name = forms.CharField(label=_("Name"), max_length=MAX_NAME)
    model = forms.CharField(label=_("Default model"), max_length=MAX_NAME)
    embedding_model = forms.CharField(
        label=_("Embedding model"),
        required=False,
        max_length=MAX_NAME,
        help_text=_(
            "To search articles by meaning with this provider, name a model such as text-embedding-3-small. Leave it "
            "empty to use the server's, which needs no key."
        ),
    )
    json_mode = forms.BooleanField(
        label=_("JSON mode"),
        required=False,
        help_text=_("Never ask for json_schema answers. Evalsite usually finds this out by itself."),
    )
    requests_per_minute = NumberField(
        label=_("Most requests a minute"),
        whole=True,
        required=False,
        min_value=1,
        max_value=100_000,
        help_text=_("For all runs together. Leave it empty for no limit."),
    )

    def __init__(self, data: Any, provider: WorkspaceProvider) -> None:
        stored = {name: getattr(provider, name) for name in self.edits}
        super().__init__(data, provider, initial=stored if provider.pk else _preset(OPENAI) | {"vendor": "openai"})
        self.is_stored, self.saved_secret = bool(provider.pk), provider.encrypted_key
        self.describe_key(origin_of(provider.base_url) if provider.encrypted_key else None)

    def clean_embedding_model(self) -> str:
        if (name := str(self.cleaned_data["embedding_model"])).startswith(LOCAL):
            raise forms.ValidationError(
                gettext("A local model is set for the whole server, in EVALSITE_EMBEDDING_MODEL.")
            )
        return name

    def vendor_choices(self) -> list[dict[str, Any]]:
        return [{"key": key, "vendor": vendor, "fills": json.dumps(_preset(vendor))} for key, vendor in VENDORS.items()]

    def build(self, values: dict[str, Any]) -> WorkspaceProvider:
        fields = {name: values[name] for name in self.edits}
        return WorkspaceProvider(pk=self.provider.pk, workspace=self.provider.workspace, **fields)

    def find_more_errors(self, values: dict[str, Any]) -> None:
        with self.checking():
            WorkspaceProvider(pk=self.provider.pk, workspace=self.provider.workspace, name=values["name"]).check_name()


def _preset(vendor: Vendor) -> dict[str, str]:
    name = "" if vendor is VENDORS["other"] else str(vendor.name)
    # A key that was typed for one vendor must not be sent to the next.
    return {"name": name, "base_url": vendor.base_url, "model": vendor.model, "key": ""}


class RolesForm(EditForm):
    def __init__(self, data: Any, workspace: Workspace) -> None:
        super().__init__(data)
        assigned = {row.role: row for row in workspace.assignments.all()}
        for role in ROLE_LABELS:
            row = assigned.get(role)
            own = gettext("The server's own (%(model)s)") % {"model": server_default_model(role)}
            self.fields[f"{role}_provider"] = forms.ModelChoiceField(
                workspace.providers.all(),
                label=ROLE_LABELS[role],  # type: ignore[arg-type]
                required=False,
                initial=row and row.provider_id,
                empty_label=own if settings.MODEL_PROVIDER else gettext("None"),
            )
            name: Any = forms.CharField(
                label=_("Model"),
                required=False,
                max_length=MAX_NAME,
                initial=row and row.model,
                widget=forms.TextInput({"placeholder": _("The provider's default")}),
            )
            name.shown_when = f"{role}_provider={' '.join(str(item.pk) for item in workspace.providers.all())}"
            self.fields[f"{role}_model"] = name

    def rows(self) -> list[tuple[forms.BoundField, forms.BoundField]]:
        return [(self[f"{role}_provider"], self[f"{role}_model"]) for role in ROLE_LABELS]

    def build(self, values: dict[str, Any]) -> dict[Role, tuple[WorkspaceProvider, str]]:
        chosen = {role: (values[f"{role}_provider"], values[f"{role}_model"]) for role in ROLE_LABELS}
        return {role: pair for role, pair in chosen.items() if pair[0]}
