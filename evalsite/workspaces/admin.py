"""Django admin for accounts, workspaces, members, groups and the audit log."""

import uuid
from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.contrib.auth.forms import UserChangeForm
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.edit_forms import EditModelForm
from evalsite.core.stored_messages import listed, stored
from evalsite.flows.actions import refuse_while_running
from evalsite.jobs.deletions import hide_and_purge_workspace
from evalsite.workspaces.actions import (
    SETTINGS,
    allow_operator,
    create_workspace,
    delete_group,
    remove_member,
    save_group,
    save_settings,
    set_member,
)
from evalsite.workspaces.admin_base import AccessibleFilter, GuardedAdmin, LockingAdmin, ReadOnlyAdmin
from evalsite.workspaces.audit import Kind, audit, audit_deletion, stored_label
from evalsite.workspaces.models import AuditEntry, MemberGroup, Membership, User, Workspace
from usage.monthly_reports import close_past_months


class AccountForm(EditModelForm, UserChangeForm):
    pass


@admin.register(User)
class AccountAdmin(LockingAdmin, UserAdmin):
    """For superusers alone, since one account may belong to several workspaces."""

    form = AccountForm
    actions = None
    list_filter = ["is_active", "is_superuser"]
    fieldsets = [
        (None, {"fields": ["username", "password", "first_name", "last_name", "email", "language"]}),
        (_("Access"), {"fields": ["is_active", "is_staff", "is_superuser"]}),
    ]

    def has_module_permission(self, request: Any, obj: Any = None) -> bool:
        return bool(request.user.is_active and request.user.is_superuser)

    has_view_permission = has_add_permission = has_change_permission = has_delete_permission = has_module_permission

    def save_model(self, request: Any, obj: User, form: Any, change: bool) -> None:
        super().save_model(request, obj, form, change)
        if changed := [name for name in form.changed_data if "password" not in name]:
            text = stored(
                "audit.account_changed",
                "Changed the account of %(person)s: %(fields)s.",
                person=obj.display_name,
                fields=listed(
                    stored_label(f"account.{name}", getattr(User, name).field.verbose_name) for name in changed
                ),
            )
            audit(request.user, None, Kind.MEMBERS, text)

    def log_change(self, request: Any, obj: Any, message: Any) -> Any:
        """Audits a new password. This is the only hook that Django's set-password page calls."""
        if request.resolver_match.url_name == "auth_user_password_change":
            text = stored("audit.password_set", "Set the password of %(person)s.", person=obj.display_name)
            audit(request.user, None, Kind.CREDENTIALS, text)
        return super().log_change(request, obj, message)

    def delete_model(self, request: Any, obj: User) -> None:
        for membership in obj.memberships.all():
            remove_member(request.user, membership)
        audit_deletion(request.user, None, obj)
        obj.delete()


@admin.register(Workspace)
class WorkspaceAdmin(GuardedAdmin):
    list_display = ["name", "time_zone", "simulation_limit"]
    fields = [*SETTINGS]
    # Changed only on the product's settings page, which confirms what a shorter period would erase.
    readonly_fields = ["retention_days"]

    def save_model(self, request: Any, obj: Workspace, form: Any, change: bool) -> None:
        if change:
            close_past_months(Workspace.objects.get(pk=obj.pk))
        (save_settings if change else create_workspace)(request.user, obj)

    def has_delete_permission(self, request: Any, obj: Any = None) -> bool:
        return bool(request.user.is_superuser)

    def delete_model(self, request: Any, obj: Workspace) -> None:
        refuse_while_running(obj.flows.all())
        audit_deletion(request.user, None, obj)
        # The ways in go at once, and the name is freed.
        obj.invitations.all().delete()
        obj.memberships.all().delete()
        Workspace.objects.filter(pk=obj.pk).update(name_hash=uuid.uuid4().hex)
        hide_and_purge_workspace(obj)


@admin.register(Membership)
class MembershipAdmin(GuardedAdmin):
    owner = "workspace"
    list_display = ["user", "workspace", "is_admin", "uses_operator"]
    list_filter = ["is_admin", ("workspace", AccessibleFilter)]
    search_fields = ["user__username", "user__first_name", "user__last_name"]
    fields = ["workspace", "user", "is_admin", "uses_operator"]

    def save_model(self, request: Any, obj: Membership, form: Any, change: bool) -> None:
        # Set the Operator permission first: an admin who gives up their own role cannot set it afterwards.
        if change:
            allow_operator(request.user, obj, is_allowed=obj.uses_operator)
        obj.pk = set_member(request.user, obj.workspace, obj.user, is_admin=obj.is_admin).pk
        if not change:
            allow_operator(request.user, obj, is_allowed=obj.uses_operator)

    def delete_model(self, request: Any, obj: Membership) -> None:
        remove_member(request.user, obj)

    def get_readonly_fields(self, request: Any, obj: Any = None) -> Any:
        return [*super().get_readonly_fields(request, obj), *(["user"] if obj else [])]

    def has_add_permission(self, request: Any) -> bool:
        """Superusers only, since the form lists every account on the server. Workspace admins send invitations."""
        return bool(request.user.is_superuser)


class MemberGroupForm(EditModelForm):
    members = forms.ModelMultipleChoiceField(
        User.objects.none(),
        label=_("Members"),
        required=False,
        widget=forms.CheckboxSelectMultiple,
        help_text=_("A new group's members are chosen once it is saved."),
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        picker: Any = self.fields.get("members")
        if picker and self.instance.pk:
            picker.queryset = User.objects.filter(memberships__workspace=self.instance.workspace)
            picker.initial = self.instance.user_set.all()


@admin.register(MemberGroup)
class MemberGroupAdmin(GuardedAdmin):
    owner = "workspace"
    form = MemberGroupForm
    list_display = ["title", "workspace"]

    def get_fields(self, request: Any, obj: Any = None) -> Any:
        return ["workspace", "title", *(["members"] if not obj or self.has_change_permission(request, obj) else [])]

    def save_model(self, request: Any, obj: MemberGroup, form: Any, change: bool) -> None:
        save_group(request.user, obj, form.cleaned_data["members"])

    def delete_model(self, request: Any, obj: MemberGroup) -> None:
        delete_group(request.user, obj)


@admin.register(AuditEntry)
class AuditEntryAdmin(ReadOnlyAdmin):
    list_display = ["at", "workspace", "actor", "kind", "text"]
    list_select_related = ["workspace"]
    fields = ["at", "workspace", "actor", "kind", "text"]
    list_filter = ["kind", ("workspace", AccessibleFilter)]
