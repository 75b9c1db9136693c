from datetime import timedelta
from urllib.parse import urlsplit

import pytest
from django.http import Http404, QueryDict
from django.utils import timezone

from evalsite.inbox.filter_forms import FilterForm
from evalsite.insights.actions.topics import add_topic, request_update
from evalsite.insights.display import percent
from evalsite.insights.models import MergedTopic, TopicSet
from evalsite.insights.periods import Period
from evalsite.insights.table import TopicTable
from evalsite.monitors.actions import create_monitor
from evalsite.monitors.models import MonitorRule
from evalsite.workspaces.access import SYSTEM_ACTOR, Level
from evalsite.workspaces.sharing import share
from tests.evalsite.insights.traffic import traffic
from tests.support.factories import FlowFactory, ScorecardFactory, UserFactory
from tests.support.topics import TopicFactory


def table_of(flow, days=30):
    return TopicTable(SYSTEM_ACTOR, flow, Period.latest(flow, days))


@pytest.fixture
def charges(flow):
    """The smaller of two topics, and the one with more failures."""
    delivery = TopicFactory(flow=flow, name="Delivery", group__name="Orders")
    charges = TopicFactory(flow=flow, name="Double charge", group__name="Payments")
    traffic(delivery, 20, days_ago=20, ending="resolved", channel="chat")
    traffic(delivery, 1, ending="abandoned", channel="email")
    traffic(charges, 3, ending="handoff", channel="email")
    traffic(charges, 2, days_ago=12, rating=0, score=30, quality="failed", channel="chat")
    traffic(charges, 4, rating=100, score=90, quality="passed", channel="chat")
    traffic(None, 2, flow=flow)
    traffic(charges, 7, days_ago=50, ending="handoff")
    traffic(charges, 1, ending="handoff", erased_at=timezone.now())
    return charges


def test_a_conversation_fails_by_its_grade_its_rating_or_an_ending_that_no_monitor_passed(flow):
    failing = [
        {"ending": "handoff"},
        {"ending": "abandoned"},
        {"ending": "handoff", "quality": "undecided"},
        {"ending": "resolved", "quality": "failed"},
        {"ending": "resolved", "quality": "passed", "rating": 25},
        {"ending": "handoff", "quality": "failed", "rating": 0},
    ]
    fine = [{}, {"rating": 50}, {"ending": "handoff", "quality": "passed"}, {"rating": 0, "agent_spoke": False}]
    for columns in failing + fine:
        traffic(TopicFactory(flow=flow, name=str(columns)), **columns)
    failed = {row.name: row.figures.failed for row in table_of(flow).topics}
    assert failed == dict.fromkeys(map(str, failing), 1) | dict.fromkeys(map(str, fine), 0)


def test_the_page_ranks_by_failures_and_gives_each_figure_its_denominator(browser, flow, charges):
    page = browser.open("topics", flow.pk)
    assert page.texts("h1") == ["6 of 32 conversations failed. “Double charge” has the most failures: 5."]
    assert page.texts("td.name") == ["Double charge Payments", "Delivery Orders", "No topic", "All"]
    first = page.texts("#topics-table tbody tr")[0]
    for figure in ("5 56% of 9", "9 28% of 32", "7 in the last 7 days", "33% 3 of 9", "≈ 70 estimate, 6 of 9"):
        assert figure in first
    assert "67% 4 of 6 rated" in first
    assert "13 of 39" in browser.open("topics", flow.pk, days=90).texts("h1")[0]


@pytest.mark.parametrize(
    ("query", "expected"),
    [({}, [5, 9, 7, 3, 6, 6]), ({"level": "groups"}, [5, 9, 7, 3, 6, 6]), ({"channel": "chat"}, [2, 6, 4, 6, 6])],
)
def test_each_figure_opens_exactly_its_conversations(browser, flow, charges, query, expected):
    row = browser.open("topics", flow.pk, **query).html.select("table.topics tbody tr")[0]
    links = [urlsplit(link.get("href")).query for link in row.select("a[href*='/inbox/']")]
    forms = [FilterForm(QueryDict(link), flow) for link in links]
    assert [form.errors for form in forms] == [{}] * len(expected)
    assert [flow.conversations.filter(form.result.condition(flow)).count() for form in forms] == expected


def test_it_groups_by_a_field_in_all_topics_and_in_one(browser, flow, charges):
    everything = browser.open("topics", flow.pk, group_by="channel").texts("#field-table tbody tr")
    assert [row.split(" of ")[0] for row in everything] == [
        "email 4 100%",
        "chat 2 8%",
        "Not recorded – not known 2 6%",
    ]
    assert (
        browser.open("topics", flow.pk, group_by="ending").follow("Abandoned").texts("td.name")[0] == "Delivery Orders"
    )
    one = browser.open("topic", charges.pk, group_by="channel").texts("#field-table tbody tr")
    assert [row.split(" of ")[0] for row in one] == ["email 3 100%", "chat 2 33%"]


def test_the_trend_is_the_change_in_share_and_not_in_volume(flow):
    steady, growing = TopicFactory.create_batch(2, flow=flow)
    for topic, earlier, recent in ((steady, 10, 50), (growing, 10, 100), (None, 20, 50)):
        traffic(topic, earlier, flow=flow, days_ago=15)
        traffic(topic, recent, flow=flow)
    assert {row.topic: row.trend.change for row in table_of(flow).topics} == {steady: None, growing: 100}


@pytest.mark.parametrize(
    ("rule", "estimate"),
    [
        ({"percent": 10}, 46),
        ({"percent": 10, "filter": {"words": "refund"}}, 6),
        ({"filter": {"words": "refund"}}, 6),
        ({}, 6),
    ],
)
def test_failures_are_estimated_only_from_a_random_sample(browser, flow, rule, estimate):
    create_monitor(SYSTEM_ACTOR, flow, "Watch", ScorecardFactory(workspace=flow.workspace), MonitorRule(**rule))
    wrong, handed_off = TopicFactory.create_batch(2, flow=flow)
    traffic(wrong, 5, score=10, quality="failed")
    traffic(wrong, 4, score=90, quality="passed")
    traffic(wrong, 1, ending="handoff")
    traffic(wrong, 80)
    traffic(handed_off, 20, ending="handoff")
    rows = table_of(flow).topics
    assert [row.figures.estimated_failed for row in rows] == sorted([estimate, 20], reverse=True)
    assert ("≈ 46 estimate, 6 of 90 known" in browser.open("topics", flow.pk).text) == (estimate == 46)
    said = "About 46" if estimate == 46 else "At least 6" if rule else "6"
    assert browser.open("topic", wrong.pk).texts("h1") == [f"{wrong}: {said} of 90 conversations failed."]
    for page in (browser.open("topic", wrong.pk), browser.open("home")):
        assert ("not a random sample" in page.text, "≈ 46" in page.text) == ("filter" in rule, "filter" not in rule)


def test_a_sample_says_nothing_of_the_days_before_its_monitor_or_of_open_conversations(flow):
    rule = MonitorRule(percent=10, since=timezone.localdate() - timedelta(days=5))
    create_monitor(SYSTEM_ACTOR, flow, "Watch", ScorecardFactory(workspace=flow.workspace), rule)
    traffic(topic := TopicFactory(flow=flow), 4, score=10, quality="failed")
    traffic(topic, 10)
    traffic(topic, 10, closes_at=None)
    traffic(topic, 30, days_ago=20)
    assert table_of(flow).total.figures.estimated_failed == 4 + 8


def test_with_no_score_rating_or_ending_nothing_says_that_none_failed(browser, flow):
    traffic(topic := TopicFactory(flow=flow), 5)
    page = browser.open("topics", flow.pk)
    assert page.texts("h1") == ["No score, rating or ending shows yet whether these conversations failed."]
    cells = page.texts("#topics-table td")
    assert (cells[1], cells[4]) == ("– not known", "– none recorded")
    assert browser.open("home").texts("#agents td")[3:5] == ["– not graded", "All topics"]
    traffic(topic, ending="resolved")
    cells = browser.open("topics", flow.pk).texts("#topics-table td")
    assert (cells[1], cells[4]) == ("0 0% of 6", "0% 0 of 6")


@pytest.mark.parametrize(
    ("count", "recent", "has_stopped"),
    [
        (6, {"score": 90, "quality": "passed"}, True),
        (2, {"score": 90, "quality": "passed"}, False),
        (6, {"score": 10, "quality": "failed"}, False),
        (6, {"rating": 100}, False),
    ],
)
def test_a_topic_has_stopped_failing_only_if_failures_would_still_be_seen(browser, flow, count, recent, has_stopped):
    traffic(topic := TopicFactory(flow=flow, name="Warranty"), 10, days_ago=15, score=10, quality="failed")
    traffic(topic, count, **recent)
    traffic(TopicFactory(flow=flow, name="Delivery"), ending="handoff")
    assert ("none in the last 7 days" in browser.open("topics", flow.pk).texts("#topics-table td")[1]) == has_stopped
    assert browser.open("home").texts(".problems li a")[0] == ("Delivery" if has_stopped else "Warranty")


def test_an_added_topic_says_that_it_waits_for_an_update(browser, flow, charges):
    added = add_topic(SYSTEM_ACTOR, flow, "Gift cards")
    request_update(SYSTEM_ACTOR, flow)
    assert browser.open("topic", added.pk).texts("#updating") == ["An update is waiting for its turn."]
    assert not browser.open("topic", charges.pk).texts("#updating")


def test_an_old_export_has_figures_and_a_date_in_the_future_does_not_hide_them(flow):
    topic = TopicFactory(flow=flow)
    traffic(topic, 3, days_ago=400)
    traffic(topic, 1, days_ago=-400)
    assert table_of(flow).total.figures.conversations == 3


@pytest.mark.parametrize("days", [1, 2, 7, 30, 31, 365])
def test_a_periods_parts_cover_each_day_once(days):
    period = Period.ending(timezone.localdate(), days)
    covered = [part.first + timedelta(days=day) for part in period.parts() for day in range(part.days)]
    assert sorted(covered) == [period.first + timedelta(days=day) for day in range(days)]


def test_a_wrong_filter_is_reported_and_the_widest_dates_work(browser, flow, charges):
    for query in ({"from_date": "2026-01-01"}, {"days": "x"}, {"group_by": "x"}):
        assert "The filters are not applied" in browser.open("topics", flow.pk, **query).text
    widest = browser.open("topics", flow.pk, from_date="0001-01-01", to_date="9999-12-31")
    assert "13 of 39" in widest.texts("h1")[0]


def test_without_topics_the_page_says_why_and_still_counts_failures(browser, flow):
    assert "this flow has none yet" in browser.open("topics", flow.pk).text
    traffic(None, 2, flow=flow, ending="handoff")
    TopicSet.objects.update_or_create(flow=flow, defaults={"stage": "grouping", "percent": 40})
    page = browser.open("topics", flow.pk)
    assert page.texts("#updating") == ["Grouping the conversations. 40%"]
    assert page.texts("h2") == ["2 of 2 conversations failed."]
    TopicSet.objects.update(stage="", due_at=None)
    polled = browser.client.get(f"/flows/{flow.pk}/topics/?first", headers={"HX-Request": "1", "HX-Target": "updating"})
    assert polled.headers["HX-Refresh"] == "true"


def test_a_topics_page_lists_its_failures_and_a_merged_topic_leads_to_it(browser, flow, charges):
    MergedTopic.objects.create(id=9999, flow=flow, into=charges)
    page = browser.open("topic", 9999)
    assert page.texts("h1") == ["Double charge: 5 of 9 conversations failed."]
    assert len(page.texts("#conversations tbody tr")) == 9
    assert len(browser.open("topic", charges.pk, show="failed").texts("#conversations tbody tr")) == 5


def test_only_readers_of_the_flow_get_its_table(flow):
    with pytest.raises(Http404):
        TopicTable(UserFactory(workspace=flow.workspace), flow, Period.latest(flow))


def test_a_percentage_is_never_rounded_to_none_or_all():
    assert [percent(part, 1000) for part in (0, 1, 999, 1000)] == ["0%", "<1%", "99%", "100%"]


def test_a_field_with_too_many_values_says_that_some_are_left_out(browser, flow, charges):
    notice = "These are the 50 largest groups."
    assert notice not in browser.open("topics", flow.pk, group_by="channel").text
    for number in range(51):
        traffic(charges, channel=f"shop {number}")
    assert notice in browser.open("topics", flow.pk, group_by="channel").text
    assert notice in browser.open("topic", charges.pk, group_by="channel").text


def test_a_topics_pages_open_in_its_own_workspace(browser, lead, flow):
    other = TopicFactory(flow=FlowFactory())
    other.flow.workspace.memberships.create(user=lead)
    share(SYSTEM_ACTOR, other.flow, lead, Level.EDIT)
    for name, pk in (("topic", other.pk), ("edit_topic_group", other.group_id)):
        browser.open("topics", flow.pk)
        assert browser.open(name, pk).response.wsgi_request.workspace == other.flow.workspace
