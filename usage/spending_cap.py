"""A workspace's cap on its monthly spending on models: what counts, refusing work at the cap, and alerting admins."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from django.db import transaction
from django.dispatch import Signal
from django.urls import reverse
from django.utils import timezone

from evalsite.core.errors import ConfigurationError, LimitReached
from evalsite.core.stored_messages import StoredMessage, calendar_day, require_stored, stored
from evalsite.llm.calls.list_prices import list_cost
from evalsite.llm.calls.models import CallTotal
from evalsite.llm.calls.tokens import CallTokens
from evalsite.llm.config import Role
from evalsite.llm.providers.model_roles import model_roles_of, provider_address
from evalsite.workspaces.models import Workspace
from usage.costs import Cost, cost_of, stored_money
from usage.ledger import allowance_of, current_month
from usage.models import SpendingCap
from usage.months import month_after
from usage.quota_table import WARNING_PERCENT
from usage.spending import prices_of, spent_in
from usage.tokens import TokenUse

# Sent inside the transaction, with the `workspace`, its `spending` and the `text` that its admins get.
cap_level_reached = Signal()

# A model's name, and the id of its provider or None for the server's own.
ModelChoice = tuple[str, int | None]


@dataclass(frozen=True)
class CappedSpending:
    month: date
    cap: Decimal
    currency: str
    cost: Cost

    @property
    def spent(self) -> Decimal:
        return self.cost.amounts.get(self.currency, Decimal())

    @property
    def is_reached(self) -> bool:
        return self.spent >= self.cap

    @property
    def level(self) -> int:
        """The percentage for which admins are alerted, or 0."""
        return max(percent for percent in (0, WARNING_PERCENT, 100) if 100 * self.spent >= percent * self.cap)

    @property
    def counts_everything(self) -> bool:
        return self.cost.is_complete and not any(it for name, it in self.cost.amounts.items() if name != self.currency)

    @property
    def figures(self) -> dict[str, StoredMessage]:
        spent, cap = (stored_money(amount, self.currency) for amount in (self.spent, self.cap))
        return {"spent": spent, "cap": cap, "day": calendar_day(month_after(self.month))}

    @property
    def refusal(self) -> StoredMessage:
        return stored(
            "cap.reached",
            "The workspace has reached its monthly spending cap: %(spent)s of %(cap)s. It resets on %(day)s. "
            "An admin can raise it under Settings → Usage.",
            **self.figures,
        )


def capped_spending(workspace: Workspace) -> CappedSpending | None:
    """None if the workspace has no cap."""
    if (cap := SpendingCap.objects.filter(workspace=workspace).first()) is None:
        return None
    month = current_month(workspace)
    return CappedSpending(month, cap.amount, cap.currency, spent_in(workspace.pk, month))


def cap_warning(workspace: Workspace, likely: Cost) -> StoredMessage | None:
    """Says that the cap would refuse, or probably stop, work of this likely cost."""
    if (spending := capped_spending(workspace)) is None:
        return None
    if spending.is_reached:
        return spending.refusal
    if likely.amounts.get(spending.currency, 0) <= (left := spending.cap - spending.spent):
        return None
    return stored(
        "cap.too_little_left",
        "Only %(left)s is left of this month's spending cap, so this would probably stop before it has an answer.",
        left=stored_money(left, spending.currency),
    )


def usage_json(workspace: Workspace) -> dict[str, Any]:
    """This month's quota and spending, for the `usage` command."""
    allowance, cap = allowance_of(workspace), SpendingCap.objects.filter(workspace=workspace).first()
    return allowance.as_json() | {
        "spent": spent_in(workspace.pk, allowance.month).as_json(),
        "spending_cap": cap and {"amount": float(cap.amount), "currency": cap.currency},
    }


def require_under_cap(workspace: Workspace, role: Role | None = None, *, models: Iterable[ModelChoice] = ()) -> None:
    """Raises a UserError at the cap, or if the cap could not count the model of `role` or one of `models`."""
    if (spending := capped_spending(workspace)) is None:
        return
    if spending.is_reached:
        raise LimitReached(spending.refusal, reverse("spending_cap", args=[workspace.pk]))
    roles = model_roles_of(workspace.pk)
    for model, provider in [*models, *([(roles.models[role], roles.provider_ids.get(role))] if role else [])]:
        if not _is_priced_in(spending.currency, workspace, model, provider):
            reason = stored(
                "cap.unpriced",
                "The workspace has a spending cap, and %(model)s has no price in %(currency)s to count towards it. "
                "An admin can enter its price, or 0 for a free model, under Settings → Usage → Prices.",
                model=model,
                currency=spending.currency,
            )
            raise LimitReached(reason, reverse("prices", args=[workspace.pk]))


def stop_at_cap(workspace: Workspace, role: Role | None = None) -> None:
    """As `require_under_cap`, between the batches of background work, which a ConfigurationError ends."""
    try:
        require_under_cap(workspace, role)
    except LimitReached as refusal:
        raise ConfigurationError(require_stored(refusal.reason)) from None


def _is_priced_in(currency: str, workspace: Workspace, model: str, provider_id: int | None) -> bool:
    tokens = CallTokens(input=1000, output=1000)
    listed = list_cost(provider_address(provider_id), model, tokens, timezone.now())
    # An Azure deployment is priced by the name in its answers, which only an earlier call shows.
    earlier = CallTotal.objects.filter(workspace=workspace, model=model, is_counted=True, is_external=False)
    if (
        listed is None
        and earlier.filter(has_list_price=True).exists()
        and not earlier.filter(has_list_price=False).exists()
    ):
        listed = Decimal(1)
    cost = cost_of(model, TokenUse.of(tokens), prices_of(workspace.pk), listed)
    return cost.amount == 0 or cost.currency == currency


@transaction.atomic
def notify_of_spending(workspace: Workspace) -> None:
    """Alerts admins once for each level that the month reaches. A higher cap lets a level be reached again."""
    cap = SpendingCap.objects.select_for_update().filter(workspace=workspace).first()
    if cap is None or (spending := capped_spending(workspace)) is None:
        return
    known = cap.notified_percent if cap.notified_month == spending.month else 0
    SpendingCap.objects.filter(pk=cap.pk).update(notified_month=spending.month, notified_percent=spending.level)
    if spending.level <= known:
        return
    text = stored(
        "cap.notify",
        "“%(workspace)s” has reached %(percent)s%% of its monthly spending cap: %(spent)s of %(cap)s. "
        "It resets on %(day)s.",
        workspace=workspace.name,
        percent=spending.level,
        **spending.figures,
    )
    workspace.notify_admins(text, reverse("spending_cap", args=[workspace.pk]))
    cap_level_reached.send(SpendingCap, workspace=workspace, spending=spending, text=text)
