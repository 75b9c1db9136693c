from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ReleasesApp(AppConfig):
    name = "releases"
    verbose_name = _("Releases")
