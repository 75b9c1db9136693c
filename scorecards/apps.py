from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ScorecardsApp(AppConfig):
    name = "scorecards"
    verbose_name = _("Scorecards")
