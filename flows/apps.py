from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class FlowsApp(AppConfig):
    name = "flows"
    verbose_name = _("Flows")
