from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class InboxApp(AppConfig):
    name = "inbox"
    verbose_name = _("Inbox")
