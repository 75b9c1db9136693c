"""Base classes that put Django admin under the product's permissions. Django's model permissions grant nothing."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any

from django.contrib import admin
from django.contrib.admin.helpers import ACTION_CHECKBOX_NAME
from django.core.exceptions import BadRequest
from django.db.models import Model, PositiveIntegerField, QuerySet
from django.http import Http404, HttpResponse
from django.utils.text import capfirst
from django.utils.translation import gettext_lazy as _

from evalsite.core.forms.edit_forms import EditModelForm, locked_for_saving
from evalsite.core.forms.fields import WholeField
from evalsite.core.paging import IdsFirstPaginator
from evalsite.jobs.deleted_rows import lookup_of, paths_to
from evalsite.jobs.deletions import deleting
from evalsite.workspaces.access import Level, accessible, has_access
from evalsite.workspaces.admin_actions import AdminAction
from evalsite.workspaces.models import User
from evalsite.workspaces.sharing import ROLE_NAMES, share
from evalsite.workspaces.view_helpers import whole_number


class AccessibleFilter(admin.RelatedFieldListFilter):
    """A list filter on a foreign key. It offers only the rows that the user may read."""

    def field_choices(self, field: Any, request: Any, model_admin: Any) -> Any:
        return [(row.pk, str(row)) for row in accessible(field.related_model, request.user)]


def _unlink_accounts(form: Any, opts: Any) -> None:
    """Shows read-only users as text. Django would link to their accounts, which only superusers may open."""
    displays = {
        field.name: admin.display(description=field.verbose_name)(
            lambda row, name=field.name: getattr(row, name) or "-"
        )
        for field in opts.fields
        if field.related_model is User and field.name in form.readonly_fields
    }

    def swapped(names: Any) -> list[Any]:
        return [swapped(name) if isinstance(name, list | tuple) else displays.get(name, name) for name in names]

    form.readonly_fields = swapped(form.readonly_fields)
    form.fieldsets = [(title, options | {"fields": swapped(options["fields"])}) for title, options in form.fieldsets]


class LockingAdmin(admin.ModelAdmin):
    """Saves a change form under its row's lock. A custom `form` must derive from EditModelForm."""

    form = EditModelForm

    def changeform_view(self, request: Any, object_id: str | None = None, *args: Any, **kwargs: Any) -> HttpResponse:
        with locked_for_saving(request, self.model._base_manager.filter(pk=whole_number(object_id))):
            return self.edit_page(request, object_id, *args, **kwargs)

    def edit_page(self, request: Any, object_id: str | None, *args: Any, **kwargs: Any) -> HttpResponse:
        return super().changeform_view(request, object_id, *args, **kwargs)


class GuardedAdmin(LockingAdmin):
    """Shows and changes only the rows that the model's `permission_filter` allows the user."""

    # The foreign key to the row's parent. It is chosen when the row is added, and is read-only afterwards.
    owner: str | None = None
    # The access to the parent that adding a row needs.
    adding_needs = Level.EDIT
    # Offered in the list's action menu, and as buttons on a row's page.
    row_actions: Sequence[type[AdminAction]] = ()
    # Lookups that links may put in the list's URL, besides those of `list_filter`.
    link_filters: Sequence[str] = ()

    formfield_overrides = {PositiveIntegerField: {"form_class": WholeField}}
    show_facets = admin.ShowFacets.NEVER
    paginator = IdsFirstPaginator

    def get_queryset(self, request: Any) -> QuerySet[Any]:
        return accessible(self.model, request.user)

    def get_object(self, request: Any, object_id: str, from_field: Any = None) -> Any:
        if found := super().get_object(request, object_id, from_field):
            return found
        raise Http404

    def get_owners(self, request: Any) -> QuerySet[Model]:
        """The parents that the user may add a row to."""
        field: Any = self.opts.get_field(self.owner or "")
        return accessible(field.related_model, request.user, self.adding_needs)

    def has_module_permission(self, request: Any) -> bool:
        return self.admin_site.has_permission(request)

    def get_model_perms(self, request: Any) -> dict[str, bool]:
        """Only index pages get Add links: for the sidebar of every page they would cost a query for each model."""
        is_index = request.resolver_match.url_name in ("index", "app_list")
        return super().get_model_perms(request) if is_index else {"view": self.has_view_permission(request)}

    def has_view_permission(self, request: Any, obj: Any = None) -> bool:
        return obj is None or has_access(request.user, Level.READ, obj)

    def has_change_permission(self, request: Any, obj: Any = None) -> bool:
        # Without a row, Django uses the answer only to label a link.
        return obj is None or has_access(request.user, Level.EDIT, obj)

    def has_delete_permission(self, request: Any, obj: Any = None) -> bool:
        return obj is None or has_access(request.user, Level.EDIT, obj)

    def has_add_permission(self, request: Any) -> bool:
        return self.get_owners(request).exists() if self.owner else bool(request.user.is_superuser)

    def get_readonly_fields(self, request: Any, obj: Any = None) -> Any:
        return [*super().get_readonly_fields(request, obj), *([self.owner] if obj and self.owner else [])]

    def formfield_for_foreignkey(self, db_field: Any, request: Any, **kwargs: Any) -> Any:
        if db_field.name == self.owner:
            kwargs["queryset"] = self.get_owners(request)
        return super().formfield_for_foreignkey(db_field, request, **kwargs)

    def lookup_allowed(self, lookup: str, value: str, request: Any = None) -> bool:
        """Refuses other filters in the URL, since they could probe fields that no page shows."""
        filters: Any = self.list_filter
        listed = [item[0] if isinstance(item, tuple) else item for item in filters]
        return lookup.removesuffix("__exact").removesuffix("__id") in [*listed, *self.link_filters]

    def get_deleted_objects(self, objs: Any, request: Any) -> Any:
        """Lists only the chosen rows, and counts their children. Children go too, even those that are read-only."""
        # Django would load every child, inside the transaction that deletes them.
        counts = {}
        owner: Any = self.model
        for model in self.admin_site._registry if request.method != "POST" else ():
            for path in paths_to(owner, model)[:1]:
                if count := model._base_manager.filter(**{f"{lookup_of(path)}__in": [row.pk for row in objs]}).count():
                    counts[model._meta.verbose_name_plural] = count
        return [str(row) for row in objs], counts, set(), []

    def delete_view(self, request: Any, *args: Any, **kwargs: Any) -> HttpResponse:
        with deleting() if request.method == "POST" else nullcontext():
            return super().delete_view(request, *args, **kwargs)

    def get_view_on_site_url(self, obj: Any = None) -> str | None:
        return obj.get_absolute_url() if hasattr(obj, "get_absolute_url") else None

    def get_actions(self, request: Any) -> dict[str, Any]:
        """Leaves out Django's bulk delete, which would skip the product's delete actions."""
        if not (self.row_actions and accessible(self.model, request.user, Level.EDIT).exists()):
            return {}
        return {action.name: (action.respond, action.name, action.label) for action in self.row_actions}

    def response_action(self, request: Any, queryset: Any) -> Any:
        # Django passes the ticked values to the database unchecked.
        if not all(map(whole_number, request.POST.getlist(ACTION_CHECKBOX_NAME))):
            raise BadRequest
        return super().response_action(request, queryset)

    def get_links(self, request: Any, obj: Any) -> list[tuple[Any, str]]:
        """The label and URL of each related page, shown beside the buttons on a row's page."""
        return []

    def toolbar_context(self, request: Any, obj: Any) -> dict[str, Any]:
        """The context of admin/toolbar.html."""
        actions = self.row_actions if self.row_actions and has_access(request.user, Level.EDIT, obj) else []
        return {
            "original": obj,
            "row_actions": [action for action in actions if action.is_offered(request.user, obj)],
            "links": self.get_links(request, obj),
            "absolute_url": self.get_view_on_site_url(obj),
        }

    def render_change_form(self, request: Any, context: Any, *args: Any, **kwargs: Any) -> Any:
        if row := context["original"]:
            context |= self.toolbar_context(request, row) | {"title": str(row), "subtitle": None}
        if not request.user.is_superuser:
            _unlink_accounts(context["adminform"], self.opts)
        return super().render_change_form(request, context, *args, **kwargs)

    def changelist_view(self, request: Any, extra_context: Any = None) -> Any:
        return super().changelist_view(request, {"title": capfirst(self.opts.verbose_name_plural)})


class DeleteOnlyAdmin(GuardedAdmin):
    """For rows that are added and changed elsewhere. Editors may delete them here."""

    def has_add_permission(self, request: Any) -> bool:
        return False

    def has_change_permission(self, request: Any, obj: Any = None) -> bool:
        return False


class ReadOnlyAdmin(DeleteOnlyAdmin):
    def has_delete_permission(self, request: Any, obj: Any = None) -> bool:
        return False


class ReadOnlyInline(admin.TabularInline):
    """A table of child rows, for everyone who may open their parent."""

    view_on_site = False

    def has_view_permission(self, request: Any, obj: Any = None) -> bool:
        return True

    def has_change_permission(self, request: Any, obj: Any = None) -> bool:
        return False

    has_add_permission = has_delete_permission = has_change_permission

    def get_readonly_fields(self, request: Any, obj: Any = None) -> Any:
        return self.fields


class ShareAdmin(DeleteOnlyAdmin):
    """Lists and removes django-guardian's grants. The Share action adds them."""

    list_display = ["content_object", "holder", "level"]
    fields = ["content_object", "holder", "level"]

    def delete_model(self, request: Any, obj: Any) -> None:
        share(request.user, obj.content_object, obj.user if hasattr(obj, "user") else obj.group.membergroup, None)

    @admin.display(description=_("shared with"))
    def holder(self, grant: Any) -> str:
        return str(grant.user if hasattr(grant, "user") else grant.group.membergroup)

    @admin.display(description=_("role"))
    def level(self, grant: Any) -> Any:
        return str(ROLE_NAMES[Level(grant.permission.codename.partition("_")[0])])
