from datetime import timedelta

import pytest
from django.utils import timezone

from evalsite.insights.actions.topics import merge_topics
from evalsite.topic_fixes.before_after import BeforeAfter, FailureRate, before_and_after
from evalsite.topic_fixes.models import TopicFix
from evalsite.workspaces.access import SYSTEM_ACTOR
from tests.evalsite.insights.traffic import traffic
from tests.evalsite.topic_fixes.traffic import add_to
from tests.support.conversations import real_conversation
from tests.support.topics import TopicFactory


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ((40, 40), (0, 9), "too_early"),
        ((40, 40), (0, 10), "better"),
        ((20, 40), (3, 12), "too_early"),
        ((20, 40), (12, 40), "unchanged"),
        ((2, 40), (30, 40), "worse"),
        ((3, 3), (0, 50), "no_baseline"),
    ],
)
def test_a_change_is_claimed_only_when_chance_cannot_explain_it(before, after, verdict):
    assert BeforeAfter(FailureRate(*before), FailureRate(*after)).verdict == verdict


FINE, HANDOFF, POOR, LIKED = {}, {"ending": "handoff"}, {"rating": 0}, {"rating": 100}
FAILED, PASSED = {"quality": "failed"}, {"quality": "passed"}


@pytest.mark.parametrize(
    ("before", "after", "verdict"),
    [
        ([(20, FAILED), (80, FINE)], [(100, FINE)], "unevenly_graded"),
        ([(20, POOR), (80, FINE)], [(100, FINE)], "unevenly_graded"),
        ([(40, HANDOFF)], [(40, HANDOFF | PASSED)], "unevenly_graded"),
        ([(40, FINE)], [(30, FAILED), (10, PASSED)], "unevenly_graded"),
        ([(20, FAILED), (80, FINE)], [(20, PASSED), (80, FINE)], "better"),
        ([(20, POOR), (80, FINE)], [(18, LIKED), (82, FINE)], "better"),
        ([(40, HANDOFF | FAILED)], [(40, FINE)], "better"),
        ([(40, HANDOFF)], [(40, PASSED)], "better"),
    ],
)
def test_no_change_is_claimed_that_more_or_less_grading_or_rating_explains(topic, before, after, verdict):
    for days_ago, side in ((9, before), (2, after)):
        for count, columns in side:
            traffic(topic, count, days_ago=days_ago, **columns)
    fix = TopicFix(flow=topic.flow, topic=topic, day=timezone.localdate() - timedelta(days=5))
    assert before_and_after(fix).verdict == verdict


def test_a_fix_made_elsewhere_is_compared_by_day_or_by_version_and_survives_a_merge(browser, topic):
    def ended(count, ending, days_ago, state="closed"):
        return [real_conversation(ending=ending, hours_ago=24 * days_ago, state=state) for _ in range(count)]

    add_to(topic, *ended(10, "handoff", 9), *ended(1, "handoff", 5), *ended(1, "handoff", 60))
    after = add_to(topic, *ended(11, "resolved", 2), *ended(1, "abandoned", 2), *ended(1, None, 1, "open"))
    topic.flow.conversations.filter(pk__in=[it.pk for it in after[:3]]).update(agent_version="v2")

    def mark(**values):
        return browser.get(topic.get_absolute_url()).press("Compare before and after", values)

    assert "Give either a day or an agent version." in mark().text
    page = mark(day=timezone.localdate() - timedelta(days=5))
    assert page.texts("#before-after p b, #before-after td a") == [
        "✓ Fewer conversations fail since the fix.",
        "10 of 10",
        "1 of 12",
    ]
    mark(agent_version="v2")
    merge_topics(SYSTEM_ACTOR, other := TopicFactory(flow=topic.flow), [topic])
    shown = browser.get(other.get_absolute_url()).texts("#before-after p b, #before-after td a")
    assert shown == ["It is too early to tell.", "11 of 11", "0 of 3"]


def test_the_table_links_to_the_comparison_once_a_fix_has_reached_customers(browser, topic):
    traffic(topic, ending="handoff")
    fix = TopicFix.objects.create(flow=topic.flow, topic=topic)
    assert "Has a fix" not in browser.open("topics", topic.flow_id).text
    TopicFix.objects.filter(pk=fix.pk).update(day=timezone.localdate())
    assert "too early to tell" in browser.open("topics", topic.flow_id).follow("Has a fix: did it work?").text
