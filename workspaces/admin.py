from typing import Any

from django import forms
from django.contrib import admin
from django.contrib.auth.admin import UserAdmin
from django.utils.translation import gettext_lazy as _

from flows.editing import refuse_while_running
from workspaces.admin_base import GuardedAdmin, UneditableAdmin
from workspaces.models import MemberGroup, Membership, Notification, User, Workspace


class MembershipInline(admin.TabularInline):
    model = Membership
    extra = 1


@admin.register(User)
class AccountAdmin(UserAdmin):
    """For superusers alone, since one account may belong to several workspaces."""

    inlines = [MembershipInline]
    list_filter = ["is_active", "is_superuser"]
    fieldsets = [
        (None, {"fields": ["username", "password", "first_name", "last_name", "email"]}),
        (_("Access"), {"fields": ["is_active", "is_staff", "is_superuser"]}),
    ]

    def has_module_permission(self, request: Any, obj: Any = None) -> bool:
        return bool(request.user.is_active and request.user.is_superuser)

    has_view_permission = has_add_permission = has_change_permission = has_delete_permission = has_module_permission


@admin.register(Workspace)
class WorkspaceAdmin(GuardedAdmin):
    list_display = ["name", "simulation_limit"]
    fields = ["name", "simulation_limit", "retention_days", "masks_real_text"]

    def has_delete_permission(self, request: Any, obj: Any = None) -> bool:
        return bool(request.user.is_superuser)

    def delete_model(self, request: Any, obj: Workspace) -> None:
        refuse_while_running(obj.flows.all())
        obj.delete()


@admin.register(Membership)
class MembershipAdmin(GuardedAdmin):
    owner = "workspace"
    list_display = ["user", "workspace", "is_admin"]
    fields = ["workspace", "user", "is_admin"]

    def get_readonly_fields(self, request: Any, obj: Any = None) -> Any:
        return [*super().get_readonly_fields(request, obj), *(["user"] if obj else [])]

    def formfield_for_foreignkey(self, db_field: Any, request: Any, **kwargs: Any) -> Any:
        if db_field.name == "user":
            # Typed and not picked: a list would show every account on the server.
            kwargs |= {"to_field_name": "username", "widget": forms.TextInput, "label": _("Username")}
        return super().formfield_for_foreignkey(db_field, request, **kwargs)


class MemberGroupForm(forms.ModelForm):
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

    def clean_title(self) -> str:
        title, group = self.cleaned_data["title"], self.instance
        if group.pk and group.workspace.groups.filter(title=title).exclude(pk=group.pk).exists():
            raise forms.ValidationError(_("The workspace already has a group with this name."))
        return str(title)


@admin.register(MemberGroup)
class MemberGroupAdmin(GuardedAdmin):
    owner = "workspace"
    form = MemberGroupForm
    list_display = ["title", "workspace"]

    def get_fields(self, request: Any, obj: Any = None) -> Any:
        return ["workspace", "title", *(["members"] if not obj or self.has_change_permission(request, obj) else [])]

    def save_related(self, request: Any, form: Any, formsets: Any, change: bool) -> None:
        form.instance.user_set.set(form.cleaned_data["members"])


@admin.register(Notification)
class NotificationAdmin(UneditableAdmin):
    list_display = ["text", "user", "created_at", "is_read"]
    fields = ["text", "user", "created_at", "is_read"]
