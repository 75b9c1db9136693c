from django.core.cache.backends.locmem import LocMemCache

from evalsite.releases.actions.check import check_release
from evalsite.releases.models import ReleaseCheck
from evalsite.workspaces.access import SYSTEM_ACTOR, Level
from evalsite.workspaces.sharing import share
from evaluations.actions.start_run import start_run
from tests.evalsite.insights.traffic import traffic
from tests.support.factories import EvaluationFactory, FlowFactory, UserFactory
from tests.support.pages import Browser
from tests.support.topics import TopicFactory


def test_an_agents_row_has_its_traffic_and_its_three_worst_topics(browser, flow):
    for failures, name in enumerate(["Fine", "Fourth", "Third", "Second", "First"]):
        topic = TopicFactory(flow=flow, name=name)
        traffic(topic, failures, ending="handoff")
        traffic(topic, 2, days_ago=20, ending="resolved", score=90)
    traffic(topic, 5, ending="resolved", score=60)
    assert browser.open("home").texts("#agents td") == [
        "Shop 0 evaluations",
        "25 30 days",
        "60% 15 of 25 resolved 40% handed off",
        "≈ 80 15 of 25 scored 60 in the last week, 90 before",
        "First 4 of 11 failed Second 3 of 5 failed Third 2 of 4 failed All topics",
        "0",
        "○ Not checked",
    ]


def test_agents_with_real_conversations_come_first(browser, flow):
    FlowFactory(workspace=flow.workspace, name="Airline")
    traffic(None, flow=flow)
    assert browser.open("home").texts("#agents td.name b") == ["Shop", "Airline"]


def test_a_run_names_its_agent_but_not_to_someone_who_has_only_its_evaluation(browser, flow, model):
    evaluation, guest = EvaluationFactory(flow=flow, name="Refunds"), UserFactory(workspace=flow.workspace)
    topic = TopicFactory(flow=flow, name="Double charge")
    traffic(topic, ending="handoff")
    start_run(SYSTEM_ACTOR, evaluation)
    share(SYSTEM_ACTOR, evaluation, guest, Level.EDIT)
    assert "Refunds Run 1 Shop" in browser.open("home").text
    home = Browser(guest).open("home").text
    assert "Refunds Run 1" in home
    assert "Shop" not in home
    assert "Double charge" not in home
    assert [Browser(guest).open(*page).status for page in (("topics", flow.pk), ("topic", topic.pk))] == [404, 404]


def test_a_large_flows_figures_are_kept_for_a_while_and_say_so(browser, flow, monkeypatch):
    monkeypatch.setattr("evalsite.web.agent_rows.LARGE_FLOW", 3)
    monkeypatch.setattr("evalsite.web.agent_rows.cache", LocMemCache("home", {}))
    shown = []
    for _visit in range(3):
        traffic(TopicFactory(flow=flow), 2, ending="handoff")
        shown.append(browser.open("home").texts("#agents td")[1].split(" at ")[0])
    assert shown == ["2 30 days", "4 30 days counted", "4 30 days counted"]


def test_the_row_has_the_latest_release_check(browser, flow, model):
    EvaluationFactory(flow=flow)
    check = check_release(SYSTEM_ACTOR, flow, 1)
    assert browser.open("home").texts("#agents .badge") == ["◐ Running"]
    ReleaseCheck.objects.filter(pk=check.pk).update(is_candidate=True)
    assert browser.open("home").texts("#agents .badge") == ["○ Not checked"]
