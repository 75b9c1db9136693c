"""Monitors and conversations' fields: rules, scores in the inbox, groups, and agreement with customers."""

import random
from collections import Counter
from importlib import import_module

import pytest
from django.db import connection
from django.db.migrations.loader import MigrationLoader

from evalsite.assistant.real_conversations import masked_conversations
from evalsite.flows.config import FlowConfig
from evalsite.inbox.filters import ConversationFilter
from evalsite.inbox.labels import Labels, Rating
from evalsite.inbox.recorded import Customer
from evalsite.monitors.actions import delete_monitor
from evalsite.monitors.models import Monitor
from evalsite.monitors.rating_agreement import Ranking
from evalsite.reviews.actions.cases import save_answers
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.erase_conversation import erase_conversation
from evaluations.judge_inputs import JudgeInputBuilder
from tests.support.conversations import import_conversations, real_conversation
from tests.support.factories import ScorecardFactory, card, criterion


def rated(title, reply, value, channel, **fields):
    labels = Labels(rating=Rating(value=value, original="given", comment="Secret"), channel=channel)
    return real_conversation(title, reply, labels=labels, **fields)


def scores(flow):
    return sorted(flow.conversations.values_list("title", "score", "quality"))


def test_a_monitor_is_sliced_by_fields_and_keeps_the_inboxs_scores(browser, lead, flow, watch):
    customer = Customer(attributes={"csat": "Secret", "plan": "Gold"})
    arrivals = (
        rated("A", "Good", 100, "sms", customer=customer),
        rated("B", "Poor", 0, "sms"),
        rated("C", "Poor", 75, "app"),
    )
    import_conversations(flow, *arrivals, rated("D", "Good", 0, "email", ending="abandoned"))
    monitor = watch(filter=ConversationFilter(ending="unknown"))
    given = JudgeInputBuilder(FlowConfig(), None).of(monitor.results.get(conversation__title="A").case, masked=False)
    assert (given.attributes, "Secret" in repr(given)) == ({"plan": "Gold"}, False)
    expected = [("A", 100, "passed"), ("B", 0, "failed"), ("C", 0, "failed"), ("D", None, "")]
    assert scores(flow) == expected

    page = browser.open("monitor", monitor.pk, group_by="channel")
    assert page.texts("#groups tbody tr:first-child :is(a, small)") == [
        "sms",
        "1 of 2",
        "2 of 2 scored",
        "1 of 2 rated",
    ]
    assert page.texts("#ratings tbody td") == ["Satisfied", "2", "50", "1 of 2", "Unsatisfied", "1", "0", "1 of 1"]
    assert page.texts("#ratings h2")[0].startswith("Too few customers")
    narrowed = page.follow("sms")
    assert (narrowed.texts("#trend .figure"), narrowed.texts("#cases a")[0]) == (["50"], "All 2")
    assert browser.open("monitor", monitor.pk, group_by="field:plan").texts("#groups td.name") == [
        "Not recorded",
        "Gold",
    ]

    case = monitor.results.get(conversation__title="C").case
    assert masked_conversations(flow, [case.conversation_id])[0].faults
    save_answers(lead, case, {grade.definition_hash: "Good" for grade in case.grades.all()}, "")
    assert not masked_conversations(flow, [case.conversation_id])[0].faults
    expected[2] = ("C", 100, "passed")
    assert scores(flow) == expected

    flow.conversations.update(score=None, quality="")
    migration = import_module("evalsite.monitors.migrations.0004_conversation_scores")
    migration.copy_scores(MigrationLoader(connection).project_state().apps, None)
    assert scores(flow) == expected

    delete_monitor(SYSTEM_ACTOR, monitor)
    assert {row[1:] for row in scores(flow)} == {(None, "")}


def test_a_groups_count_and_a_ratings_count_are_those_of_the_list_that_they_open(browser, flow, watch):
    arrivals = [rated(title, "Good", 100, "sms", hours_ago=hours) for title, hours in (("A", 5), ("B", 6), ("C", 1500))]
    import_conversations(flow, *arrivals)
    monitor = watch()
    erase_conversation(SYSTEM_ACTOR, flow.conversations.get(title="B"))
    page = browser.open("monitor", monitor.pk, group_by="channel")
    assert (page.texts("#groups td")[:2], page.texts("#ratings td.name")) == (["sms", "1"], ["Satisfied"])
    opened = [page.follow("sms"), browser.open("monitor", monitor.pk, rating="satisfied")]
    assert [each.texts("#cases a")[0] for each in opened] == ["All 1", "All 1"]


def test_a_rules_fields_are_chosen_on_its_page_and_survive_a_save(browser, flow):
    ScorecardFactory(workspace=flow.workspace, card=card(criterion("Tone")))
    labels = Labels(tags=["vip"], channel="sms", fields={"plan": "007"})
    import_conversations(flow, real_conversation(labels=labels, state="open"))
    chosen = {"name": "Watch", "tags": "vip", "channel": "sms", "fields-name": "plan", "fields-value": "007"}
    browser.open("new_monitor", flow.pk).press("Create and start", chosen | {"rating": "unsatisfied"})
    wanted = ConversationFilter(tags=["vip"], channel="sms", fields={"plan": "007"}, rating="unsatisfied")
    assert Monitor.objects.get().rule.filter == wanted
    flow.conversations.all().delete()
    browser.open("monitor_settings", Monitor.objects.get().pk).press("Save", {"percent": "50"})
    assert (Monitor.objects.get().rule.filter, Monitor.objects.get().rule.percent) == (wanted, 50)


def test_the_ranking_counts_pairs_and_keeps_a_width_when_all_agree():
    assert Ranking.of(Counter({90: 3, 50: 2}), Counter({50: 4, 95: 1})).percent == pytest.approx(100 * (12 + 4) / 25)
    perfect = Ranking.of(Counter({100: 5}), Counter({0: 5}))
    assert (perfect.percent, perfect.high, 55 < perfect.low < 75) == (100, 100, True)
    assert Ranking.of(Counter({100: 500}), Counter({0: 4})) is None


def test_a_judge_that_ignores_the_customers_is_rarely_said_to_agree():
    dice = random.Random(1)
    rankings = [Ranking.of(*(Counter(dice.choices(range(0, 101, 10), k=size)) for size in (40, 8))) for _ in range(200)]
    assert sum(ranking.low > 50 for ranking in rankings) <= 10
