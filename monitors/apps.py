from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class MonitorsApp(AppConfig):
    name = "monitors"
    verbose_name = _("Monitors")
