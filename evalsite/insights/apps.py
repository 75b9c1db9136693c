from importlib import import_module

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class InsightsApp(AppConfig):
    name = "evalsite.insights"
    label = "insights"
    verbose_name = _("Topics")

    def ready(self) -> None:
        import_module("evalsite.insights.receivers")
        import_module("evalsite.insights.inbox_changes")
