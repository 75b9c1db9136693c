from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class MonitorsApp(AppConfig):
    name = "evalsite.monitors"
    label = "monitors"
    verbose_name = _("Monitors")

    def ready(self) -> None:
        from evalsite.inbox.signals import conversations_changed
        from evalsite.jobs.cascade import batch_deleting
        from evalsite.monitors.day_totals import revise_results
        from evalsite.monitors.review_queue import update_reviewed_score
        from evalsite.monitors.scores import forget_scores, update_scores_of_run
        from evalsite.reviews.actions.cases import answers_changed
        from evaluations.actions.end_run import run_ended
        from evaluations.actions.erase_conversation import erasing

        answers_changed.connect(update_reviewed_score)
        conversations_changed.connect(revise_results)
        erasing.connect(revise_results)
        run_ended.connect(update_scores_of_run)
        batch_deleting.connect(forget_scores, self.get_model("MonitorResult"))
