"""Stored totals must equal a fresh count after every kind of change, on SQLite and on PostgreSQL."""

from dataclasses import replace

from django.forms.models import model_to_dict

from evalsite.inbox.labels import Labels, Rating
from evalsite.monitors.actions import check_now
from evalsite.monitors.day_totals import count_by_day, daily_totals, queue_length
from evalsite.monitors.models import DayTotals
from evalsite.monitors.tasks import store_totals
from evalsite.reviews.actions.cases import answer_grade, withdraw_answers
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.erase_conversation import erase_conversation
from tests.support.conversations import import_conversations, real_conversation
from tests.support.factories import UserFactory
from tests.support.running import finish


def figures(days):
    return [model_to_dict(day, exclude=["id", "monitor", "fingerprint"]) for day in days]


def test_stored_totals_are_used_only_while_they_equal_a_fresh_count(flow, watch):
    older, newer = real_conversation("Older", "Poor", hours_ago=120), real_conversation("Newer", "Good", hours_ago=48)
    import_conversations(flow, older, newer)
    monitor, reviewer = watch(), UserFactory(workspace=flow.workspace, is_admin=True)
    result, seen = monitor.results.last(), []
    grade = result.case.grades.first()

    def stored_days():
        """Which days came from the store. It also checks the figures, and stores them for the next change."""
        days = daily_totals(monitor)
        assert figures(days) == figures(count_by_day(monitor.results.all()))
        assert (sum(day.graded for day in days), queue_length(monitor, days)) == (
            monitor.graded().count(),
            monitor.queue().count(),
        )
        assert figures(days) not in seen[-1:]
        seen.append(figures(days))
        store_totals()
        return [day.pk is not None for day in days]

    assert stored_days() == [False, False]
    answer_grade(reviewer, grade, "Good")
    assert stored_days() == [False, True]
    withdraw_answers(reviewer, result.case, [grade.definition_hash])
    assert stored_days() == [False, True]
    rated = older.recorded.changed(labels=Labels(rating=Rating(value=100, original="5/5")))
    import_conversations(flow, replace(older, recorded=rated))
    assert stored_days() == [False, True]
    erase_conversation(SYSTEM_ACTOR, result.conversation)
    assert stored_days() == [False, True]

    import_conversations(flow, real_conversation("Between", "Poor", hours_ago=84))
    run = check_now(SYSTEM_ACTOR, monitor)
    assert (stored_days(), DayTotals.objects.count()) == ([True, False, True], 2)
    finish(run)
    assert (stored_days(), DayTotals.objects.count()) == ([True, False, True], 3)
    result.case.delete()
    assert stored_days() == [True, True]
