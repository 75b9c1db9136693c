"""The app's configuration, which connects it to other apps' signals."""

from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class TopicFixesApp(AppConfig):
    name = "evalsite.topic_fixes"
    label = "topic_fixes"
    verbose_name = _("Fixes of topics")

    def ready(self) -> None:
        from evalsite.topic_fixes import receivers  # noqa: F401
