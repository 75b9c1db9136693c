import json
from datetime import timedelta

import pytest
from django.utils import timezone

from benchmarks.rising_topics import Traffic, finds_planted, week_flags_anything
from evalsite.insights.rises import update_rises
from evalsite.insights.rising import rising_topics
from evalsite.notifications.models import Delivery
from tests.evalsite.insights.traffic import traffic
from tests.evalsite.notifications.conftest import add, hook  # noqa: F401
from tests.support.topics import TopicFactory

DAYS = 35


def flagged(**counts):
    return set(rising_topics(counts, [sum(day) for day in zip(*counts.values(), strict=True)]))


def latest(recent, usual, days=DAYS):
    return [*recent, *[usual] * (days - len(recent))]


def test_under_one_steady_week_in_twenty_flags_anything_though_it_is_looked_at_daily():
    rough = Traffic(topics=20, has_weekends=True, surges=True, wobble=0.3, bursts=0.3)
    weeks = [week_flags_anything(kind, seed) for kind in (Traffic(topics=20), rough) for seed in range(15)]
    assert sum(weeks) / len(weeks) < 0.05


@pytest.mark.parametrize(("extra", "days"), [(20, 4), (126, 7), (126, 9)])
def test_a_planted_intent_is_flagged(extra, days):
    assert all(finds_planted(Traffic(days=30), seed, extra, days=days) for seed in range(5))


def test_more_of_everything_is_no_rise_and_neither_is_less_of_something_else():
    assert flagged(a=latest([60] * 4, 20), b=latest([240] * 4, 80)) == set()
    assert flagged(a=latest([], 20), b=latest([0] * 4, 80)) == set()
    assert flagged(a=latest([60] * 4, 20), b=latest([], 80)) == {"a"}


def test_a_weekend_topic_does_not_rise_every_weekend():
    assert flagged(a=[40, 40, 40, 0, 0, 0, 0] * 5, b=latest([], 200)) == set()


def test_one_days_burst_is_no_rise_unless_it_is_overwhelming():
    assert flagged(a=latest([0, 15], 0), b=latest([], 100)) == set()
    assert flagged(a=latest([80], 0), b=latest([], 100)) == {"a"}


def test_a_rise_that_has_ended_is_not_flagged():
    assert flagged(a=latest([1, 1, 1, 1, *[30] * 8], 1), b=latest([], 100)) == set()


def test_nothing_rises_without_a_week_of_earlier_traffic():
    assert flagged(a=latest([30] * 4, 0), b=latest([100] * 10, 0)) == set()
    assert flagged(a=[], b=[]) == set()


def plant(flow, days_ago=0):
    steady, planted = TopicFactory(flow=flow), TopicFactory(flow=flow, name="Double charge")
    for day in range(21):
        traffic(steady, 5, days_ago=days_ago + day)
    for day in range(4):
        traffic(planted, 6, days_ago=days_ago + day, ending="handoff")
    return planted


def test_a_rise_is_shown_and_announced_once(browser, lead, flow, add):  # noqa: F811
    add(topics=["rising"]), add(topics=["monitor"])
    planted = plant(flow)
    update_rises(flow)
    traffic(planted, 5, days_ago=0)
    update_rises(flow)
    news = "The topic “Double charge” is rising: 24 conversations in 4 days, against a usual 0."
    assert [(str(it.text), it.link) for it in lead.notifications.all()] == [(news, planted.get_absolute_url())]
    sent = json.loads(json.dumps(Delivery.objects.get().news.as_json()))
    assert (sent["type"], sent["text"], sent["data"]["conversations"]) == ("topic.rising", f"Shop · {news}", 24)
    assert "Double charge is rising: 29 conversations" in browser.open("topics", flow.pk).texts("#rising")[0]

    planted.placements.update(topic=None)
    update_rises(flow)
    assert browser.open("topics", flow.pk).texts("#rising") == []


def test_a_rise_in_an_old_export_is_shown_but_not_announced(browser, lead, flow):
    plant(flow, days_ago=60)
    update_rises(flow)
    assert len(browser.open("topics", flow.pk).texts("#rising")) == 1
    assert not lead.notifications.exists()


def test_conversations_that_people_moved_are_no_rise(lead, flow):
    plant(flow).placements.update(is_pinned=True)
    update_rises(flow)
    assert not lead.notifications.exists()


def test_a_rise_is_shown_in_an_evening_that_is_already_the_next_day_in_utc(browser, flow):
    flow.workspace.time_zone = "America/Sao_Paulo"
    flow.workspace.save()
    now = timezone.now()
    plant(flow, days_ago=1 + (now - now.replace(hour=1)) / timedelta(days=1))
    update_rises(flow)
    assert len(browser.open("topics", flow.pk).texts("#rising")) == 1
