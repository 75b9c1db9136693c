"""The tasks that django-q2 starts on a timer. Each is harmless if it runs twice, or late."""

from django_q.models import Schedule

# By name: the task, the minutes between its runs, and its queue. The names are stored, so they must not change.
SCHEDULES = {
    "Check monitors": ("evalsite.monitors.tasks.check_monitors", 1, "evalsite"),
    "Total monitors' results": ("evalsite.monitors.tasks.store_totals", 5, "evalsite"),
    "Start scheduled runs": ("evalsite.releases.tasks.advance_schedules", 1, "evalsite"),
    "Resume confirmations": ("evalsite.releases.tasks.resume_confirmations", 1, "evalsite"),
    "Start article syncs": ("evalsite.article_sources.tasks.start_scheduled_syncs", 5, "evalsite"),
    "Match tests to topics": ("evalsite.insights.coverage.update_after_edits", 2, "evalsite"),
    "Check topics": ("evalsite.insights.tasks.check_topic_sets", 30, "evalsite"),
    "Send weekly digests": ("evalsite.notifications.tasks.send_weekly_digests", 15, "cleanup"),
    "Close usage months": ("usage.tasks.close_months", 15, "evalsite"),
    "Check spending caps": ("usage.tasks.check_spending_caps", 1, "evalsite"),
    "Apply retention": ("evaluations.tasks.apply_retention", 60, "cleanup"),
    "Maintain search indexes": ("evalsite.flows.indexing.tasks.maintain_indexes", 60, "cleanup"),
    "Delete abandoned uploads": ("evalsite.inbox.tasks.delete_abandoned_uploads", 60, "cleanup"),
    "Delete ended cases": ("evalsite.flows.open_cases.tasks.delete_ended_cases", 60, "cleanup"),
    "Delete old spans": ("evalsite.traces.retention.delete_old_spans", 60, "cleanup"),
    "Delete unused traces": ("evalsite.inbox.assembly.tasks.delete_unused_traces", 60, "cleanup"),
    "Delete unused article versions": ("evalsite.flows.tasks.delete_unused_articles", 24 * 60, "cleanup"),
    "Delete article previews": ("evalsite.article_sources.tasks.delete_abandoned_previews", 60, "cleanup"),
    "Delete old deliveries": ("evalsite.notifications.tasks.delete_old_deliveries", 60, "cleanup"),
    "Delete expired sessions": ("evalsite.accounts.tasks.delete_expired_sessions", 60, "cleanup"),
}


def ensure_schedules() -> None:
    for name, (task, minutes, queue) in SCHEDULES.items():
        # Not the schedule's `cluster` column: only a cluster of that name would ever look at the row.
        fields = {"func": task, "minutes": minutes, "kwargs": repr({"q_options": {"cluster": queue}})}
        if not Schedule.objects.filter(name=name).update(**fields):
            Schedule.objects.create(name=name, schedule_type=Schedule.MINUTES, **fields)
