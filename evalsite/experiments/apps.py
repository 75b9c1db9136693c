from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class ExperimentsApp(AppConfig):
    name = "evalsite.experiments"
    label = "experiments"
    verbose_name = _("Experiments")

    def ready(self) -> None:
        from evalsite.experiments.actions.end import on_run_ended
        from evaluations.actions.end_run import run_ended

        run_ended.connect(on_run_ended)
