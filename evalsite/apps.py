from django.apps import AppConfig
from django.utils.translation import gettext

from records import phrases


class EvalsiteApp(AppConfig):
    name = "evalsite"

    def ready(self) -> None:
        phrases.translate = gettext
