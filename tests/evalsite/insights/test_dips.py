import pytest

from evalsite.insights.dips import latest_dip
from evalsite.monitors.actions import check_now, create_monitor
from evalsite.monitors.alerts import update_alert
from evalsite.monitors.models import MonitorResult, MonitorRule
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.models import Case
from tests.evalsite.insights.traffic import traffic
from tests.support.conversations import store_conversation
from tests.support.factories import ScorecardFactory
from tests.support.topics import TopicFactory


@pytest.fixture
def monitor(flow, model):
    scorecard = ScorecardFactory(workspace=flow.workspace)
    return create_monitor(SYSTEM_ACTOR, flow, "Watch", scorecard, MonitorRule(alert_below=80))


@pytest.fixture
def graded(flow, monitor):
    """Stores results of the monitor, as a finished check leaves them."""
    store_conversation(flow)
    case = check_now(SYSTEM_ACTOR, monitor).cases.get()

    def graded(topic, count, score, days_ago, version="v1"):
        for row in traffic(topic, count, days_ago=days_ago, agent_version=version):
            case.pk, case.position, case.status, case.score = None, case.position + 1, Case.Status.DONE, score
            case.save()
            seen = {"seen_last_at": row.last_at, "seen_message_count": 0}
            MonitorResult.objects.create(
                monitor=monitor, conversation=row, case=case, at=row.last_at, day=row.last_at.date(), **seen
            )

    return graded


@pytest.fixture
def delivery(flow, graded):
    topic = TopicFactory(flow=flow, name="Delivery")
    graded(topic, 20, 90, days_ago=15)
    return topic


def test_the_page_and_the_alert_name_the_topic_behind_a_dip(browser, lead, flow, monitor, graded, delivery):
    graded(delivery, 10, 90, days_ago=1)
    graded(TopicFactory(flow=flow, name="Double charge"), 10, 20, days_ago=1)
    assert browser.open("monitor", monitor.pk).texts("#dip li") == [
        "Topic: Double charge 10 of the 20, with a score of 20. The rest score 90."
    ]
    assert browser.open("home").texts("#agents td")[5] == "40"
    update_alert(monitor)
    assert str(lead.notifications.get().text).endswith("The topic “Double charge” scores 20 in 10 of them.")


def test_a_new_version_that_lowers_every_topic_is_named_and_no_topic_is(flow, monitor, graded, delivery):
    returns = TopicFactory(flow=flow)
    graded(returns, 20, 90, days_ago=15)
    for topic in (delivery, returns):
        graded(topic, 10, 60, days_ago=1, version="v2")
    dip = latest_dip(monitor)
    assert (dip.topics, [(cause.subject, cause.points) for cause in dip.versions]) == ([], [("v2", 30)])


def test_a_general_drop_blames_nothing_and_steady_scores_are_no_dip(browser, monitor, graded, delivery):
    graded(delivery, 10, 89, days_ago=2)
    assert latest_dip(monitor) is None
    graded(delivery, 20, 50, days_ago=1)
    assert "No topic or agent version stands out." in browser.open("monitor", monitor.pk).texts("#dip")[0]


def test_a_version_or_topic_that_grew_is_not_blamed_if_the_others_fell_as_far(flow, monitor, graded, delivery):
    graded(delivery, 10, 60, days_ago=1)
    graded(TopicFactory(flow=flow), 10, 60, days_ago=1, version="v2")
    dip = latest_dip(monitor)
    assert (dip.score, dip.topics, dip.versions) == (60, [], [])
