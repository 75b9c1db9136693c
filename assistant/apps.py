from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class AssistantApp(AppConfig):
    name = "assistant"
    verbose_name = _("Operator")
