"""Budgets for cost and reply time, and what a comparison says about both."""

import json
import random
from decimal import Decimal

import pytest
from junitparser import Error, Failure

from evalsite.authoring.suite_files import dump_suite, load_suite, read_suite
from evalsite.core.errors import UserError
from evalsite.flows.actions import edit_draft
from evalsite.releases.budget_results import Measurements, budget_results
from evalsite.releases.budgets import Budgets
from evalsite.releases.cost_change import cost_change
from evalsite.releases.models import FlowBudgets
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.costs import AgentFigures
from evaluations.models import Run
from tests.evalsite.releases.conftest import AGAINST, by_the_book
from tests.evalsite.releases.test_release_check import outcomes_in, state
from tests.support.model_server import using
from tests.support.running import command, run_now
from usage.costs import UNKNOWN_COST, Cost
from usage.tokens import TokenUse


def trial(milliseconds=1000, cost="0.01"):
    cost = Cost(amounts={"USD": Decimal(cost)}) if isinstance(cost, str) else cost
    return AgentFigures(1, cost=cost, reply_times=[milliseconds])


def statuses(old, new, **budgets):
    measured = Measurements(AgentFigures.total(new), None if old is None else list(zip(old, new, strict=False)))
    return [result.status for result in budget_results(Budgets(**budgets), measured)]


def test_a_costlier_model_leads_the_comparison_and_fails_the_budget(suite, flow, model, browser, tmp_path):
    model.agent = lambda request: using(by_the_book(request), 100, 10)
    model.large = lambda request: using(by_the_book(request), 5400, 540)
    old = run_now(suite)
    edit_draft(SYSTEM_ACTOR, flow, lambda config: config.changed(model="large"))
    form = browser.open("release", flow.pk).follow("Set budgets")
    form.press("Save", {"cost_per_conversation": "0,01", "cost_rise_percent": "20"})

    printed = command(*AGAINST, "--junit", tmp_path / "junit.xml")
    assert (printed.status, state(flow)) == (2, "inconclusive")
    assert "No price is known for large." in printed.out
    assert outcomes_in(tmp_path / "junit.xml")["Rise in cost"] == [Error]
    # The earlier run of the published snapshot was not reused.
    assert suite.runs.filter(purpose=Run.Purpose.BASELINE).count() == 1

    new = suite.runs.first()
    old.cases.update(reply_times=[400])
    new.cases.update(reply_times=[3600])
    lead = browser.open("comparison", new.pk, old.pk).texts("h1, .cost-change")
    assert lead == ["Nothing broke.", "The agent uses 54 times the tokens. Replies take 9 times as long."]

    for name in ("agent", "large"):
        flow.workspace.prices.create(model=name, input=1, output=4, currency="USD")
    printed = command(*AGAINST, "--json", "--junit", tmp_path / "junit.xml", "--markdown", tmp_path / "summary.md")
    found, tests = json.loads(printed.out), outcomes_in(tmp_path / "junit.xml")
    assert (printed.status, found["state"], state(flow)) == (1, "over_budget", "over_budget")
    assert [(it["status"], it["measured"]) for it in found["budgets"]] == [
        ("within_budget", 0.00756),
        ("over_budget", 5300),
    ]
    assert (tests["Cost per conversation"], tests["Rise in cost"]) == ([], [Failure])
    summary = (tmp_path / "summary.md").read_text()
    assert "❌ Evalsite: The agent is over budget. Nothing broke.\n\n**The agent costs 54 times as much." in summary
    page = browser.open("release", flow.pk)
    assert "USD 0.00014 → USD 0.00756 (+5,300%), against a budget of +20%." in page.text

    page.follow("Set budgets").press("Save", {"cost_rise_percent": ""})
    assert state(flow) == "outdated"


def test_leaving_a_free_model_is_a_rise_in_cost_whatever_the_tokens():
    free = AgentFigures(1, TokenUse(input_tokens=1000), Cost())
    paid = AgentFigures(1, TokenUse(input_tokens=500), Cost(amounts={"USD": Decimal("0.01")}))
    change = cost_change(free, paid)
    assert (str(change.sentence), change.is_worse) == ("The agent is no longer free.", True)
    assert str(cost_change(paid, free).sentence) == "The agent costs 100% less."


def test_a_comparison_of_few_conversations_leads_only_with_a_change_too_large_for_chance():
    def said(count, milliseconds, cost):
        sides = (AgentFigures.total([it] * count) for it in (trial(), trial(milliseconds, cost)))
        return (change := cost_change(*sides)) and str(change.sentence)

    assert said(3, 2500, "0.015") is None
    assert said(3, 9000, "0.54") == "The agent costs 54 times as much. Replies take 9 times as long."
    assert said(70, 1600, "0.013") == "The agent costs 30% more. Replies take 1.6 times as long."


def test_a_change_in_speed_comes_with_its_other_explanation():
    assert "provider's speed varies" in str(cost_change(trial(), trial(90_000)).caveat)
    assert cost_change(trial(), trial(cost="0.54")).caveat is None


def test_a_suite_file_sets_keeps_and_removes_budgets(flow):
    def load(text):
        load_suite(SYSTEM_ACTOR, flow.workspace, read_suite(f"format: 1\nflow: {{name: Shop}}\n{text}".encode()))
        return FlowBudgets.of(flow)

    wanted = Budgets(cost_per_conversation=0.05, currency="BRL", median_reply_seconds=2)
    assert load("budgets: {cost_per_conversation: 0.05, currency: brl, median_reply_seconds: 2}") == load("") == wanted
    assert read_suite(dump_suite(SYSTEM_ACTOR, flow).encode()).budgets == wanted
    assert load("budgets: {}") == Budgets()
    for bad in ("median_reply_seconds: -1", "cost_rise_percent: .nan", "cost: 1"):
        with pytest.raises(UserError, match="budgets"):
            load(f"budgets: {{{bad}}}")


@pytest.mark.parametrize("cost", [UNKNOWN_COST, Cost(unpriced=("m",)), Cost(amounts={"BRL": Decimal("0.001")})])
def test_a_cost_that_is_partly_unknown_or_in_another_currency_is_never_within_budget(cost):
    new = [trial(cost="0.001"), trial(cost=cost)]
    assert statuses([trial()] * 2, new, cost_per_conversation=1, cost_rise_percent=50) == ["inconclusive"] * 2


def test_a_rise_needs_a_baseline_and_more_than_chance():
    rises = {"cost_rise_percent": 10, "reply_time_rise_percent": 30}
    assert statuses(None, [trial()], **rises) == ["not_applicable"] * 2
    assert statuses([], [trial()], **rises) == ["inconclusive"] * 2
    assert statuses([trial()] * 3, [trial(), trial(), trial(9000, "0.02")], **rises) == ["inconclusive"] * 2
    assert statuses([trial()] * 3, [trial(9000, "0.02")] * 3, **rises) == ["over_budget"] * 2
    assert statuses([trial(20)] * 3, [trial(200, "0.011")] * 3, **rises) == ["within_budget"] * 2


def test_a_limit_on_reply_time_needs_enough_replies():
    limits = {"median_reply_seconds": 2, "p95_reply_seconds": 2}
    assert statuses(None, [trial()] * 4, **limits) == ["inconclusive"] * 2
    assert statuses(None, [trial()] * 58, **limits) == ["within_budget", "inconclusive"]
    assert statuses(None, [trial()] * 59, **limits) == ["within_budget"] * 2
    assert statuses(None, [trial()] * 50 + [trial(9000)] * 10, **limits) == ["within_budget", "over_budget"]
    assert statuses(None, [trial(9000)] * 6, **limits) == ["over_budget"] * 2


def test_noise_alone_never_fails_an_unchanged_agent():
    chance = random.Random(1)
    found = set()
    for _check in range(100):
        old, new = ([trial(round(2000 * chance.lognormvariate(0, 0.5))) for _ in range(10)] for _ in range(2))
        found.update(statuses(old, new, reply_time_rise_percent=30, median_reply_seconds=3))
    assert found == {"within_budget", "inconclusive"}
