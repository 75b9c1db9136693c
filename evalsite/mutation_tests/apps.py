from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class MutationTestsConfig(AppConfig):
    name = "evalsite.mutation_tests"
    label = "mutation_tests"
    verbose_name = _("Test the tests")

    def ready(self) -> None:
        from evalsite.mutation_tests.tasks import on_run_ended
        from evaluations.actions.end_run import run_ended

        run_ended.connect(on_run_ended)
