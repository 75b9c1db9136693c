from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class EvaluationsApp(AppConfig):
    name = "evaluations"
    verbose_name = _("Evaluations")
