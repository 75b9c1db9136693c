"""Installs Evalsite's Django admin site. Its models are registered with the URLs, which most commands never load."""

from typing import Any

from django.contrib.admin.apps import SimpleAdminConfig
from django.contrib.admin.checks import check_admin_app, check_dependencies
from django.core import checks


class AdminApp(SimpleAdminConfig):
    default_site = "evalsite.workspaces.admin_site.EvalsiteAdminSite"

    def ready(self) -> None:
        checks.register(check_dependencies, checks.Tags.admin)
        checks.register(_check_model_admins, checks.Tags.admin)


def _check_model_admins(app_configs: Any, **options: Any) -> list[checks.CheckMessage]:
    from evalsite.workspaces.admin_site import site_with_models

    site_with_models()
    return check_admin_app(app_configs, **options)
