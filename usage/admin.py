"""Django admin for quotas, the ledger and prices."""

from typing import Any

from django.contrib import admin
from django.db import transaction
from django.urls import reverse
from django.utils.html import format_html
from django.utils.translation import gettext_lazy as _

from evalsite.core.stored_messages import stored
from evalsite.workspaces.access import Level, accessible
from evalsite.workspaces.admin_base import AccessibleFilter, GuardedAdmin, ReadOnlyAdmin
from evalsite.workspaces.admin_forms import ProductFormAdmin
from evalsite.workspaces.audit import Kind, audit, audit_deletion
from evalsite.workspaces.models import Workspace
from usage.actions import grant_cases, report_volume, set_prices
from usage.forms import ExtraCasesForm, PricesForm, VolumeForm
from usage.ledger import Allowance, current_month, open_month
from usage.models import LedgerEntry, Month, Price, QuotaGrant, Segment
from usage.monthly_reports import close_past_months

LEVELS = {"ok": "", "warning": _("▲ 80% or more"), "reached": _("✕ Limit reached")}


@admin.register(Segment)
class SegmentAdmin(GuardedAdmin):
    list_display = ["__str__", "cases"]
    fields = ["least", "cases"]

    def has_delete_permission(self, request: Any, obj: Any = None) -> bool:
        return bool(request.user.is_superuser) and not (obj and obj.least == 0)

    def save_model(self, request: Any, obj: Segment, form: Any, change: bool) -> None:
        obj.save()
        text = stored(
            "audit.tier_saved",
            "From %(least)s conversations, the quota is now %(cases)s.",
            least=obj.least,
            cases=obj.cases,
        )
        audit(request.user, None, Kind.QUOTA, text)

    def delete_model(self, request: Any, obj: Segment) -> None:
        audit_deletion(request.user, None, obj)
        obj.delete()


@admin.register(Month)
class MonthAdmin(ProductFormAdmin):
    """Lists every workspace's quota by month. The current month's page has the form for the reported volume."""

    owner = "workspace"
    form_template = "admin/quota_form.html"
    list_display = ["workspace", "month", "used", "limit", "level", "segment", "extra", "closed_at", "links"]
    fields = ["workspace", "month", "used", "limit", "segment", "extra", "closed_at"]
    list_filter = [("workspace", AccessibleFilter)]
    list_select_related = ["workspace"]
    has_add_permission = ReadOnlyAdmin.has_add_permission
    has_delete_permission = ReadOnlyAdmin.has_delete_permission

    def has_change_permission(self, request: Any, obj: Any = None) -> bool:
        is_current = obj is None or obj.first_day == current_month(obj.workspace)
        return is_current and super().has_change_permission(request, obj)

    def rows_to_lock(self, owner: Workspace, row: Any) -> Any:
        return [Workspace.objects.filter(pk=owner.pk)]

    def product_form(self, request: Any, data: Any, owner: Workspace, row: Any) -> VolumeForm:
        return VolumeForm(data, initial={"volume": owner.reported_volume})

    def save_product_form(self, request: Any, form: VolumeForm, owner: Workspace, row: Any) -> tuple[Any, Any]:
        report_volume(request.user, owner, form.result["volume"])
        return _("The volume is saved."), row

    def get_links(self, request: Any, obj: Month) -> list[tuple[Any, str]]:
        grant = self.admin_site.get_model_admin(QuotaGrant).add_url(obj.workspace)  # type: ignore[attr-defined]
        ledger = reverse("admin:usage_ledgerentry_changelist", query={"month": obj.pk})
        return [*([(_("Grant extra cases"), grant)] if request.user.is_superuser else []), (_("Ledger"), ledger)]

    def changelist_view(self, request: Any, extra_context: Any = None) -> Any:
        # A workspace that has run nothing this month has no row yet.
        for workspace in accessible(Workspace, request.user, Level.EDIT):
            with transaction.atomic():
                close_past_months(workspace)
                open_month(workspace)
        return super().changelist_view(request, extra_context)

    def get_queryset(self, request: Any) -> Any:
        return super().get_queryset(request).defer("final_report")

    @admin.display(description=_("month"), ordering="first_day")
    def month(self, row: Month) -> str:
        return f"{row.first_day:%Y-%m}"

    @admin.display(description=_("limit"))
    def limit(self, row: Month) -> int:
        return row.limit

    @admin.display(description=_("level"))
    def level(self, row: Month) -> Any:
        return LEVELS[Allowance.of(row).level]

    @admin.display(description=_("segment"))
    def segment(self, row: Month) -> str:
        return str(row.basis.segment)

    @admin.display(description=_("report"))
    def links(self, row: Month) -> str:
        return format_html('<a href="{}">{}</a>', row.get_absolute_url(), _("View report"))


@admin.register(LedgerEntry)
class EntryAdmin(ReadOnlyAdmin):
    list_display = ["month", "run", "kind", "cases", "at"]
    fields = ["month", "run", "kind", "cases", "day", "at"]
    list_filter = ["kind"]
    link_filters = ["month"]
    list_select_related = ["month__workspace"]

    @admin.display(description=_("run"), ordering="run_id")
    def run(self, entry: LedgerEntry) -> str:
        return _("Run id %(id)s") % {"id": entry.run_id}


@admin.register(QuotaGrant)
class QuotaGrantAdmin(ProductFormAdmin):
    """Superusers add grants. Nobody changes or deletes one."""

    owner = "workspace"
    list_display = ["month", "cases", "reason", "granted_by", "at"]
    fields = ["month", "cases", "reason", "granted_by", "at"]
    list_select_related = ["month__workspace"]
    has_change_permission = ReadOnlyAdmin.has_change_permission
    has_delete_permission = ReadOnlyAdmin.has_delete_permission

    def get_owners(self, request: Any) -> Any:
        return Workspace.objects.all() if request.user.is_superuser else Workspace.objects.none()

    def get_readonly_fields(self, request: Any, obj: Any = None) -> Any:
        return self.fields

    def product_form(self, request: Any, data: Any, owner: Workspace, row: Any) -> ExtraCasesForm:
        return ExtraCasesForm(data, owner)

    def save_product_form(self, request: Any, form: ExtraCasesForm, owner: Workspace, row: Any) -> tuple[Any, Any]:
        grant_cases(request.user, owner, form.result["month"], form.result["cases"], form.result["reason"])
        return _("The extra cases are granted."), None


@admin.register(Price)
class PriceAdmin(ProductFormAdmin):
    owner = "workspace"
    is_form_per_owner = True
    list_display = ["model", "workspace", "input", "cached_input", "output", "currency"]
    list_filter = [("workspace", AccessibleFilter)]
    search_fields = ["model"]
    # A price is deleted by removing its row from the form.
    has_delete_permission = ReadOnlyAdmin.has_delete_permission

    def product_form(self, request: Any, data: Any, owner: Workspace, row: Any) -> PricesForm:
        return PricesForm(data, owner)

    def save_product_form(self, request: Any, form: PricesForm, owner: Workspace, row: Any) -> tuple[Any, Any]:
        set_prices(request.user, owner, form.result)
        return _("The prices are saved."), None
