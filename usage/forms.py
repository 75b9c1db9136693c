"""The forms for the reported volume, extra cases, prices, the spending cap and a new workspace."""

from datetime import date
from decimal import Decimal
from typing import Any

from django import forms
from django.utils import timezone
from django.utils.formats import date_format
from django.utils.translation import get_language
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.edit_forms import EditForm
from evalsite.core.forms.fields import NumberField, RowsField, number_input, set_row_options
from evalsite.core.forms.pydantic_forms import PydanticForm
from evalsite.core.frozen_models import MAX_NAME, require_unique
from evalsite.core.regions import time_zones
from evalsite.core.validation_errors import UserErrorAt
from evalsite.llm.calls.list_prices import list_cost
from evalsite.llm.calls.tokens import CallTokens
from evalsite.llm.providers.model_roles import model_roles_of, provider_address
from evalsite.workspaces.actions import create_workspace
from evalsite.workspaces.models import User, Workspace
from usage.actions import LARGEST_VOLUME, report_volume
from usage.costs import UNKNOWN_COST, currency_code, money
from usage.ledger import current_month
from usage.models import MOST_CASES, Price, SpendingCap
from usage.months import month_after
from usage.spending import totals_in

MOST_OFFERED = 50
# By the field of a price. A call with a million would be priced as a long prompt.
THOUSAND_TOKENS = {
    "input": CallTokens(input=1000),
    "cached_input": CallTokens(input=1000, cached=1000),
    "output": CallTokens(output=1000),
}


def volume_field() -> NumberField:
    return NumberField(
        label=_("Real conversations last month"),
        whole=True,
        min_value=0,
        max_value=LARGEST_VOLUME,
        help_text=_("In all your support channels, or 0. It sets how many simulated cases you may run a month."),
    )


class VolumeForm(EditForm):
    volume = volume_field()


class ExtraCasesForm(PydanticForm):
    purpose = _("Give the workspace more cases for one month.")
    about = _("They are added to that month's limit alone. A grant cannot be taken back.")

    month = forms.TypedChoiceField(label=_("Month"), coerce=date.fromisoformat)
    cases = NumberField(label=_("Extra cases"), whole=True, min_value=1, max_value=MOST_CASES)
    reason = forms.CharField(label=_("Reason"), max_length=MAX_NAME)

    def __init__(self, data: Any, workspace: Workspace) -> None:
        super().__init__(data)
        now = current_month(workspace)
        picker: Any = self.fields["month"]
        picker.choices = [(str(month), date_format(month, "YEAR_MONTH_FORMAT")) for month in (now, month_after(now))]


class PriceField(forms.DecimalField):
    def __init__(self, label: Any, **options: Any) -> None:
        super().__init__(
            label=label, required=False, min_value=0, max_digits=12, decimal_places=4, widget=number_input(), **options
        )

    def prepare_value(self, value: Any) -> Any:
        """Shows 1.125 as 1.1250, so that the point is not read back as a thousands separator."""
        text = f"{value.normalize():f}" if isinstance(value, Decimal) else value
        return f"{text}0" if isinstance(value, Decimal) and len(text.partition(".")[2]) == 3 else text

    def to_python(self, value: Any) -> Any:
        NumberField().to_python(value)
        return super().to_python(str(value or "").replace(",", "."))


class PriceRow(PydanticForm):
    model = forms.CharField(label=_("Model"), max_length=MAX_NAME)
    input = PriceField(_("A million input tokens"))
    cached_input = PriceField(_("A million cached tokens"))
    output = PriceField(_("A million output tokens"))

    def __init__(self, list_prices: dict[str, dict[str, str]], **kwargs: Any) -> None:
        """An empty box shows the price that applies while it stays empty."""
        super().__init__(**kwargs)
        for name, price in list_prices.get(self["model"].value(), {}).items():
            self.fields[name].widget.attrs["placeholder"] = price

    def build(self, values: dict[str, Any]) -> dict[str, Any] | None:
        missing = [name for name in ("input", "output") if values[name] is None]
        if len(missing) == 1 or (missing and values["cached_input"] is not None):
            raise UserErrorAt(missing, _("Give both prices, or neither."))
        return None if missing else values


class PricesForm(EditForm):
    purpose = _("Enter what each model costs you, so that the costs shown are yours.")
    about = _(
        "Well-known providers' list prices are built in, in US dollars. Your own prices replace them, for all of "
        "this month and no closed one. Cached input without a price costs the same as other input."
    )
    linked_fields = {"currency": ("prices",)}

    currency = forms.CharField(label=_("Currency"), max_length=10, help_text=_("Such as USD, BRL or EUR."))
    prices = RowsField(PriceRow, label=_("Prices"), add_label=_("Add a model"))

    def __init__(self, data: Any, workspace: Workspace) -> None:
        stored, list_prices = list(workspace.prices.all()), _list_prices(workspace)
        rows = [{name: getattr(row, name) for name in PriceRow.declared_fields} for row in stored]
        rows += [{"model": model} for model in sorted(list_prices.keys() - {row.model for row in stored})]
        super().__init__(data, initial={"currency": stored[0].currency if stored else "USD", "prices": rows})
        set_row_options(self, "prices", list_prices=list_prices)

    def build(self, values: dict[str, Any]) -> list[Price]:
        require_unique(row["model"] for row in values["prices"])
        return [Price(currency=values["currency"], **row) for row in values["prices"]]


def _list_prices(workspace: Workspace) -> dict[str, dict[str, str]]:
    """What a million tokens of each kind cost, for the roles' models and those called this month without a price."""
    roles, found = model_roles_of(workspace.pk), {}
    for role, model in roles.models.items():
        address = provider_address(roles.provider_ids.get(role))
        costs = {name: list_cost(address, model, tokens, timezone.now()) for name, tokens in THOUSAND_TOKENS.items()}
        found[model] = {name: money(1000 * cost, "USD") for name, cost in costs.items() if cost is not None}
    unpriced = totals_in(workspace.pk, current_month(workspace)).filter(has_list_price=False).exclude(model="")
    names = unpriced.values_list("model", flat=True).distinct()[:MOST_OFFERED]
    return found | {model: dict.fromkeys(THOUSAND_TOKENS, str(UNKNOWN_COST)) for model in names}


class SpendingCapForm(EditForm):
    purpose = _("Limit what this workspace may spend on models in a month.")
    about = _(
        "At the cap, runs start no more cases, and new runs, monitors, topics and the Operator wait for the next "
        "month or a higher cap. A model that has no price in this currency cannot be used for them."
    )
    linked_fields = {"currency": ("amount",)}

    amount = PriceField(_("Most to spend on models in a month"), help_text=_("Leave it empty for no cap."))
    currency = forms.CharField(label=_("Currency"), max_length=10, help_text=_("List prices are in USD."))

    def __init__(self, data: Any, workspace: Workspace) -> None:
        cap, price = SpendingCap.objects.filter(workspace=workspace).first(), workspace.prices.first()
        currency = cap.currency if cap else currency_code(price.currency) if price else "USD"
        super().__init__(data, initial={"amount": cap and cap.amount, "currency": currency})


class NewWorkspaceForm(PydanticForm):
    name = forms.CharField(label=_("Name of the workspace"), max_length=MAX_NAME, help_text=_("Your company or team."))
    time_zone = forms.ChoiceField(
        label=_("Time zone"), choices=time_zones, widget=forms.Select({"data-local-zone": True})
    )
    language = Workspace._meta.get_field("language").formfield(initial=get_language)
    volume = volume_field()

    def create_workspace(self, creator: User) -> Workspace:
        workspace = Workspace(**{name: self.result[name] for name in ("name", "time_zone", "language")})
        create_workspace(creator, workspace)
        report_volume(creator, workspace, self.result["volume"])
        return workspace
