"""Conversations that get more messages after a monitor has graded them."""

from datetime import timedelta

import pytest
from django.utils import timezone

from evalsite.inbox.filters import ConversationFilter
from evalsite.monitors import trends
from evalsite.monitors.actions import change_monitor, check_now, create_monitor, set_paused
from evalsite.monitors.day_totals import daily_totals
from evalsite.monitors.models import MonitorRule
from evalsite.reviews.actions.cases import agree_with_the_rest, answer_grade
from evalsite.reviews.judge_setups import judge_setups_in
from evalsite.workspaces.access import SYSTEM_ACTOR
from tests.support.conversations import import_conversations, live_evaluation, part, real_conversation
from tests.support.factories import ScorecardFactory, card, criterion
from tests.support.model_server import fenced_rows, rates, requested_fields
from tests.support.reviews import first_grade
from tests.support.running import finish, run_now
from usage.models import Month

BEGAN = timezone.now() - timedelta(days=4)
OPENING = [part("customer", "Hi", at=BEGAN), part("agent", "Good", at=BEGAN)]


def rates_by_the_last_reply(request):
    reply = [row["text"] for row in fenced_rows(request, "conversation") if row.get("from") == "agent"][-1]
    return rates(**dict.fromkeys(requested_fields(request), reply))


@pytest.fixture
def monitor(transactional_db, model, flow):
    """It has scored conversation 1 at 100."""
    model.judge = rates_by_the_last_reply
    scorecard = ScorecardFactory(workspace=flow.workspace, card=card(criterion("Safe", critical=True)))
    monitor = create_monitor(SYSTEM_ACTOR, flow, "Watch", scorecard, MonitorRule())
    go_on(flow)
    finish(check_now(SYSTEM_ACTOR, monitor))
    return monitor


def go_on(flow, *said, state="closed", **fields):
    import_conversations(flow, real_conversation(*OPENING, *said, id="1", state=state, **fields))


def results(monitor):
    return [(result.score, result.quality) for result in monitor.graded()]


def shown_in_the_inbox(browser, flow):
    page = browser.get(flow.conversations.get().get_absolute_url())
    return page.texts("small a[href^='/reviews/'], small a[href^='/runs/']")


def test_a_conversation_is_graded_again_once_it_closes_again_and_counts_once(model, flow, monitor, browser):
    assert shown_in_the_inbox(browser, flow) == ["Scored 100 out of 100 in “Watch”"]
    go_on(flow, "And then?", "Poor", state="open")
    assert check_now(SYSTEM_ACTOR, monitor) is None
    assert shown_in_the_inbox(browser, flow) == ["Changed since it was graded in “Watch”"]
    assert "The score does not cover the later messages." in browser.open("monitor", monitor.pk).text
    assert "has changed since it was graded" in browser.get(monitor.graded().get().get_absolute_url()).text

    go_on(flow, "And then?", "Poor")
    finish(check_now(SYSTEM_ACTOR, monitor))
    assert (results(monitor), monitor.queue().count()) == ([(0, "failed")], 1)
    assert shown_in_the_inbox(browser, flow) == ["Scored 0 out of 100 in “Watch”"]
    for trend in (
        trends.overall(daily_totals(monitor)),
        *trends.by_criterion(daily_totals(monitor), monitor.scorecard_snapshot().criteria),
    ):
        assert [((timezone.localdate() - day.day).days, day.mean, day.count) for day in trend.days] == [(2, 0, 1)]
    assert (check_now(SYSTEM_ACTOR, monitor), len(model.requests)) == (None, 2)
    assert Month.objects.get().used == 0


def test_answers_stay_with_the_earlier_grade_and_do_not_pass_the_later_reply(flow, monitor, lead, browser):
    earlier = monitor.graded().get()
    answer_grade(lead, first_grade(earlier.case), "Fair", "A bit short")
    go_on(flow, "And then?", "Poor")
    finish(check_now(SYSTEM_ACTOR, monitor))
    assert (results(monitor), monitor.queue().count()) == ([(0, "failed")], 1)

    page = browser.get(earlier.get_absolute_url())
    assert page.texts("#reviews p") == ["Safe: Fair", "A bit short"]
    assert page.follow("Open the latest grade").texts("#reviews") == []
    key = first_grade(earlier.case).key
    assert [(pair.judge, pair.person) for pair in judge_setups_in(flow)[key][0].accuracy.pairs] == [("Good", "Fair")]
    agree_with_the_rest(lead, monitor.graded().get().case)
    assert [(pair.judge, pair.person) for pair in judge_setups_in(flow)[key][0].accuracy.pairs] == [("Poor", "Poor")]


def test_an_internal_note_changes_no_grade(flow, monitor, browser):
    go_on(flow, part("note", "Checked"))
    assert shown_in_the_inbox(browser, flow) == ["Scored 100 out of 100 in “Watch”"]
    assert (check_now(SYSTEM_ACTOR, monitor), results(monitor)) == (None, [(100, "passed")])


def test_a_reply_with_the_same_time_is_noticed(flow, monitor):
    go_on(flow, part("agent", "Poor", at=BEGAN))
    finish(check_now(SYSTEM_ACTOR, monitor))
    assert results(monitor) == [(0, "failed")]


def test_a_conversation_is_graded_again_though_it_no_longer_meets_the_filters_and_a_pause_came_between(flow, monitor):
    change_monitor(
        SYSTEM_ACTOR,
        monitor,
        "Watch",
        monitor.evaluation.scorecard,
        MonitorRule(filter=ConversationFilter(ending="unknown")),
    )
    go_on(flow, "And then?", "Poor", ending="handoff")
    check_now(SYSTEM_ACTOR, monitor)
    set_paused(SYSTEM_ACTOR, monitor, True)
    finish(check_now(SYSTEM_ACTOR, monitor))
    assert (results(monitor), monitor.results.count()) == ([(0, "failed")], 2)


def test_a_live_runs_score_is_not_shown_above_later_replies(flow, monitor, browser):
    evaluation = live_evaluation(flow)
    evaluation.scorecard = monitor.evaluation.scorecard
    evaluation.save()
    run_now(evaluation)
    go_on(flow, "And then?", "Poor")
    assert shown_in_the_inbox(browser, flow)[0] == f"Changed since it was graded in “{evaluation.name}”"
