"""The Django admin site. Staff, superusers and workspace admins may enter, through the product's sign-in page."""

from typing import Any

from django.contrib import admin
from django.contrib.auth.decorators import login_not_required
from django.core.exceptions import PermissionDenied
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.decorators import method_decorator
from django.utils.translation import gettext_lazy as _

# The most used apps come first in the index and the sidebar. The others follow by name.
FIRST_APPS = ["evaluations", "flows", "scorecards", "monitors", "releases", "providers", "usage", "workspaces"]


def site_with_models() -> admin.AdminSite:
    """Imports every app's `admin`, which start-up leaves out."""
    admin.autodiscover()
    # Third-party models ignore workspaces, and a django-q2 schedule can call any function.
    for model in list(admin.site._registry):
        if model._meta.app_label in ("auth", "django_q", "account", "socialaccount"):
            admin.site.unregister(model)
    return admin.site


class EvalsiteAdminSite(admin.AdminSite):
    site_header = site_title = _("Evalsite admin")
    index_title = _("Home")
    final_catch_all_view = False

    def has_permission(self, request: Any) -> bool:
        return bool(request.user.is_authenticated and request.user.may_use_admin)

    @method_decorator(login_not_required)
    def login(self, request: Any, extra_context: Any = None) -> Any:
        if not request.user.is_authenticated:
            return redirect(reverse("login", query={"next": request.GET.get("next", reverse("admin:index"))}))
        if not self.has_permission(request):
            raise PermissionDenied
        return redirect("admin:index")

    def get_app_list(self, request: Any, app_label: str | None = None) -> list[Any]:
        """Lists an app's models in the order of their registration, which puts a parent before its children."""
        apps, registered = super().get_app_list(request, app_label), list(self._registry)
        for app in apps:
            app["models"].sort(key=lambda entry: registered.index(entry["model"]))
        rank = {label: position for position, label in enumerate(FIRST_APPS)}
        return sorted(apps, key=lambda app: rank.get(app["app_label"], len(rank)))

    def get_urls(self) -> Any:
        site_with_models()
        # Django's “view on site” redirect would tell any admin whether a row of another workspace exists.
        return [url for url in super().get_urls() if getattr(url, "name", "") != "view_on_site"]
