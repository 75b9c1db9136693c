"""The weekly digest: its figures, its wording for each kind of destination, and when it is sent."""

import json
from datetime import datetime

import pytest

from evalsite.inbox.models import Conversation
from evalsite.jobs.models import Deletion
from evalsite.notifications import digest
from evalsite.notifications.models import Delivery, Topic
from evalsite.notifications.tasks import send_weekly_digests
from tests.evalsite.insights.traffic import traffic
from tests.support.factories import FlowFactory
from tests.support.jobs import run_pending
from tests.support.model_server import RawResponse
from tests.support.topics import TopicFactory

WEEK = "from_date=2026-03-02&to_date=2026-03-08"


@pytest.fixture
def set_clock(flow, monkeypatch):
    """Sets the time in the workspace, which is three hours behind UTC. It starts on a Monday at noon."""
    flow.workspace.time_zone = "America/Sao_Paulo"
    flow.workspace.save()

    def set_clock(local):
        class Stopped(datetime):
            @staticmethod
            def now(tz):
                return datetime.fromisoformat(f"{local}-03:00").astimezone(tz)

        monkeypatch.setattr("django.utils.timezone.datetime", Stopped)

    set_clock("2026-03-09T12:00")
    return set_clock


@pytest.fixture
def double(flow, set_clock):
    """A topic that fails, and rises in the last week of a month of steady traffic."""
    steady, double = TopicFactory(flow=flow, name="Delivery"), TopicFactory(flow=flow, name="Twice <!here> @all")
    for day in range(1, 29):
        traffic(steady, 4, days_ago=day, ending="resolved")
    for day in range(1, 5):
        traffic(double, 7, days_ago=day, ending="handoff", score=40, rating=0)
    traffic(double, days_ago=10, ending="handoff")
    # Late on the last Sunday, which is Monday in UTC, and early on Monday.
    traffic(steady, 4, days_ago=13 / 24, ending="resolved", score=80, rating=100)
    traffic(steady, 50, days_ago=11 / 24)
    return double


def test_the_digest_compares_two_weeks_with_denominators_and_no_conversation(flow, double, add, heard):
    add(topics=[Topic.DIGEST])
    send_weekly_digests()
    [event] = heard()
    assert event["text"].splitlines() == [
        f"Weekly digest of “{flow.workspace.name}”: 2 March 2026 to 8 March 2026",
        "Shop",
        "Conversations: 60. The week before: 29.",
        "Resolved conversations: 32 of 60 (53%). The week before: 28 of 29 (97%).",
        "Handoffs: 28 of 60 (47%). The week before: 1 of 29 (3%).",
        "Failed conversations: 28 of 60 (47%). The week before: 1 of 29 (3%).",
        "Mean score: 45, with 32 of 60 graded. The week before: no data.",
        "Satisfied, of the customers who gave a rating: 4 of 32 (12%). The week before: no data.",
        f"Failed in the topic “{double}”: 28 of 28 (100%). The week before: 1 of 1 (100%).",
        f"Rising: “{double}”, with 28 of the 48 conversations in the last 4 days, against a usual 1.",
    ]
    [agent] = event["data"]["agents"]
    assert (event["type"], agent["week"]["resolved"], agent["week_before"]["conversations"]) == (
        "digest.weekly",
        32,
        29,
    )
    assert (
        agent["problems"][0]["url"] == agent["rising"][0]["url"] == f"https://evals.example/topics/{double.pk}/?{WEEK}"
    )
    assert not any(id in json.dumps(event) for id in Conversation.objects.values_list("source_id", flat=True))


def test_each_kind_of_destination_gets_links_and_a_name_stays_text(flow, double, add, hook, mail, heard):
    flow.workspace.language = "pt-br"
    flow.workspace.save()
    for kind in ("slack", "teams"):
        add(kind)
    add("email", recipients=["ana@example.com"])
    send_weekly_digests()
    slack, teams = heard()
    link = f"https://evals.example/topics/{double.pk}/?{WEEK}"
    assert f"\n• <{link.replace('&', '&amp;')}|" in slack["text"]
    assert ("<!here>" in slack["text"], "@all" in slack["text"]) == (False, False)
    last = teams["attachments"][0]["content"]["body"][-1]["inlines"][0]
    assert (last["selectAction"]["url"], "<!here>" in last["text"]) == (link, False)
    [(_recipients, message)] = mail.received
    assert message["Subject"].endswith("8 de março de 2026")
    assert f"\n  {link}\n" in message.get_content().replace("\r", "")


def test_it_is_sent_once_a_week_from_monday_morning_however_late_the_worker(set_clock, add, heard):
    add(topics=[Topic.DIGEST])
    add(topics=[Topic.RUN])

    def sent_at(local):
        set_clock(local)
        send_weekly_digests()
        send_weekly_digests()
        return [event["data"]["first_day"] for event in heard()]

    assert sent_at("2026-03-09T12:00") == ["2026-03-02"]
    assert sent_at("2026-03-16T07:59") == []
    assert sent_at("2026-03-16T08:00") == ["2026-03-09"]
    assert sent_at("2026-03-22T23:59") == []
    assert sent_at("2026-04-02T03:00") == ["2026-03-23"]


@pytest.mark.parametrize(("meanwhile", "sent"), [("another worker", 1), ("deletion", 0), ("another flow", 0)])
def test_what_happens_while_it_is_written_counts(flow, set_clock, add, monkeypatch, meanwhile, sent):
    destination, write = add(), digest.digest_of
    rows = flow.workspace.destinations
    happenings = {
        "another worker": send_weekly_digests,
        "deletion": destination.delete,
        "another flow": lambda: rows.update(flow=flow),
    }

    def interrupted(*arguments):
        monkeypatch.setattr(digest, "digest_of", write)
        happenings[meanwhile]()
        return write(*arguments)

    monkeypatch.setattr(digest, "digest_of", interrupted)
    send_weekly_digests()
    assert Delivery.objects.count() == sent


def test_none_is_written_for_a_deleted_workspace(flow, set_clock, add):
    add()
    Deletion.objects.create(workspace=flow.workspace)
    send_weekly_digests()
    assert not Delivery.objects.exists()


def test_a_destination_hears_only_of_its_own_agents_and_the_busiest_first(flow, set_clock, add, heard, monkeypatch):
    monkeypatch.setattr(digest, "AGENTS_SHOWN", 1)
    traffic(None, flow=flow)
    traffic(None, 2, flow=FlowFactory(workspace=flow.workspace, name="Bank"))
    traffic(None, flow=FlowFactory(name="Elsewhere"))
    for only in (None, flow, FlowFactory(workspace=flow.workspace, name="Idle")):
        add(flow=only)
    send_weekly_digests()
    every, own, idle = events = heard()
    assert [[agent["flow"] for agent in it["data"]["agents"]] for it in events] == [["Bank", "Shop"], ["Shop"], []]
    assert every["text"].endswith("Other agents, with fewer conversations: 1.")
    assert "No conversation is recorded as resolved." in own["text"]
    assert idle["text"].endswith("There was no conversation that week, or the week before.")


def test_an_admin_previews_it_and_sends_one_now_which_is_not_mondays(flow, double, browser, add, hook):
    before = browser.open("destinations", flow.workspace.pk).follow("Preview the weekly digest")
    preview = browser.open("destination", add().pk).follow("Weekly digest")
    assert preview.texts("#digest p") == before.texts("#digest p")
    failed = preview.follow(preview.texts("#digest p")[3])
    assert failed.texts("#match-count") == ["28 conversations"]
    assert "The digest was delivered." in preview.press("Send one now").text
    send_weekly_digests()
    run_pending(Delivery)
    assert [json.loads(it.body)["text"].splitlines()[2:] for it in hook.received] == [preview.texts("#digest p")] * 2
    hook.answer = RawResponse(404, "")
    assert "The digest was not delivered. The answer had status 404." in preview.press("Send one now").text
