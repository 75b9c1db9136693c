"""Experiments on the real engine. They need PostgreSQL for the leases of a group."""

import json
import threading
import time
from collections import Counter
from datetime import timedelta

import pytest
from django.utils import timezone

from evalsite.experiments.models import Experiment
from evalsite.experiments.results import ExperimentResults
from evalsite.experiments.tasks import conclude
from evalsite.flows.models import Draft
from evaluations.costs import run_cost
from evaluations.models import Case, Run
from evaluations.runner.leases import claim_oldest
from tests.support.factories import SHOP, EvaluationFactory, GeneratedFactory, scenario
from tests.support.model_server import RawResponse, last_user_message
from tests.support.running import command, finish, finish_all, in_background
from usage.ledger import allowance_of

pytestmark = pytest.mark.django_db(transaction=True)


def replies(text, sent, cached, written, reasoning):
    usage = {"prompt_tokens": sent, "prompt_tokens_details": {"cached_tokens": cached}, "completion_tokens": written}
    usage["completion_tokens_details"] = {"reasoning_tokens": reasoning}
    return RawResponse(200, {"choices": [{"message": {"content": text}, "finish_reason": "stop"}], "usage": usage})


def test_the_command_compares_models_and_one_with_a_bad_name_stops_alone(model, flow, evaluation, browser):
    model.large, model.small = replies("Hello.", 1000, 400, 300, 200), replies("Go away.", 1000, 0, 100, 0)
    model.unpriced = "Hello."
    flow.workspace.prices.create(model="large", input=10, cached_input=1, output=40, currency="USD")
    flow.workspace.prices.create(model="small", input=1, output=4, currency="USD")
    variants = [f"--variant=model={name}" for name in ("large", "absent", "small", "unpriced")]
    result = command("experiment", "Shop", "Greetings", *variants, "--json")

    large, absent, small, unpriced = (report := json.loads(result.out))["variants"]
    assert (result.status, report["status"]) == (2, "completed")
    assert [it["name"] for it in report["variants"]] == ["large", "absent", "small", "unpriced"]
    assert "absent" in absent["error"]
    assert f"Variant B stopped, and is left out. {absent['error']}" in result.err
    assert (large["pass_rate"], small["pass_rate"], absent["pass_rate"]) == (1, 0, None)
    # (600 * 10 + 400 * 1 + 300 * 40) and (1,000 * 1 + 100 * 4) millionths.
    assert (large["cost_per_case"], small["cost_per_case"], unpriced["cost_per_case"]) == (0.0184, 0.0014, None)
    assert float(run_cost(Run.objects.get(pk=large["run"])).agent.amount) == 8 * 0.0184
    assert large["tokens_per_case"] == 1300
    assert 0 <= large["latency_p50_ms"] <= large["latency_p95_ms"]
    assert small["comparison"]["answer"].startswith("C costs 92% less")
    assert small["comparison"]["verdict"] == "A does better than C."
    assert "cost" not in unpriced["comparison"]["answer"]
    assert allowance_of(flow.workspace).used == 24
    assert Draft.objects.get(flow=flow).config.fingerprint() == SHOP.fingerprint()

    page = browser.open("experiment", report["id"])
    assert page.texts("h1") == [unpriced["comparison"]["answer"]]
    assert f"Variant B stopped, and is left out. {absent['error']}" in page.text
    rows = page.texts("#figures tbody tr")
    assert ["USD 0.0184" in rows[0], "unknown" in rows[3]] == [True, True]
    assert page.texts("#plot .name") == ["A", "C"]
    assert page.texts("#grid tbody tr")[0] == "1 ✓ 1/1 – ✕ 0/1 ✓ 1/1"
    sides = page.follow("1").texts(".versus > section")
    assert ["Hello." in sides[0], "Go away." in sides[2]] == [True, True]
    assert "USD 0.147" in browser.open("usage", flow.workspace_id).text
    assert report["summary"] in browser.open("experiments", flow.pk).text
    assert browser.open("run", large["run"]).follow("variant A of experiment 1").path == page.path


def test_a_simulation_that_only_a_variant_fails_is_named_and_each_trial_opens(model, flow, start, browser):
    model.old = "Hello."
    model.new = lambda request: "Go away." if last_user_message(request) == "2" else "Hello."
    scenarios = [scenario(says=[said], checks=[{"contains": "Hello"}]) for said in "12"]
    experiment = start("old", "new", on=EvaluationFactory(flow=flow, scenarios=scenarios), repeats=2)
    finish_all()

    summary = str(ExperimentResults(experiment).summary)
    assert "too close to call" in summary
    assert summary.endswith("Simulations that A always passed and B always failed: 1.")
    page = browser.open("experiment", experiment.pk)
    assert page.texts(".newly-failing a") == ["2"]
    sides = page.follow("2")
    assert sides.texts("#side-B .squares a") == ["✕", "✕"]
    assert 'href="?B=2"' in str(sides.html)


def test_a_free_model_is_compared_and_plotted_with_a_paid_one(model, flow, evaluation, browser):
    model.paid = model.free = replies("Hello.", 1000, 0, 100, 0)
    flow.workspace.prices.create(model="paid", input=1, output=4, currency="BRL")
    flow.workspace.prices.create(model="free", input=0, output=0, currency="BRL")
    printed = command("experiment", "Shop", "Greetings", "--variant=model=paid", "--variant=model=free").out
    assert printed.startswith("B costs nothing")
    assert "Cost per conversation: 0 ·" in printed
    page = browser.open("experiment", Experiment.objects.get().pk)
    assert page.texts("#plot .name") == ["A", "B"]
    assert "BRL 0.002" in page.texts("#plot text")
    # A scripted customer never leaves satisfied, which says nothing of the agent.
    assert "resolved" not in page.texts("#figures")[0]
    assert not page.texts("#currencies")
    flow.workspace.prices.filter(model="free").update(input=1, currency="USD")
    assert "different currencies are not compared" in browser.get(page.path).text


def test_a_slow_spell_falls_on_all_variants_alike_though_several_workers_want_them(model, start, settings):
    settings.CONCURRENCY, lock, slowed, in_flight = 2, threading.Lock(), Counter(), [0, 0]

    def agent(request):
        with lock:
            in_flight[0] += 1
            in_flight[1] = max(in_flight)
            slowed[request["model"]] += (is_slow := 6 < len(model.requests) <= 15)
        # The third is always slower, so on its own it would fall behind and meet the spell on other simulations.
        time.sleep(0.1 if is_slow else 0.03 if request["model"] == "third" else 0)
        with lock:
            in_flight[0] -= 1
        return "Hello."

    model.first = model.second = model.third = agent
    experiment = start("first", "second", "third")
    with in_background(*[lambda run=run: finish(run) for run in experiment.runs]):
        pass
    assert len(model.requests) == 24
    assert max(slowed.values()) - min(slowed.values()) <= 2
    assert in_flight[1] == 2
    started = Case.objects.order_by("started_at").values_list("position", "run__variant__position")
    assert [position for position, _variant in started] == sorted([*range(1, 9)] * 3)
    assert [variant for _position, variant in started][::3] == [1, 2, 0, 1, 2, 0, 1, 2]
    assert [last_user_message(it) for it in model.asked("third")].count("8") == 1


def test_a_dead_workers_experiment_is_taken_up_whole_and_announced_once(start, lead):
    experiment = start("agent", "agent")
    first, second = experiment.runs
    assert [lease.pk for lease in claim_oldest(Run.claimable().filter(pk=second.pk))] == [first.pk, second.pk]
    Case.objects.filter(position=1).update(status="running", attempts=1)
    expired = timezone.now() - timedelta(minutes=1)
    Run.objects.filter(pk=first.pk).update(lease_until=expired)
    assert claim_oldest(Run.claimable()) == []
    assert not Experiment.claimable().exists()

    Run.objects.update(lease_until=expired)
    finish(first)
    for _twice in range(2):
        conclude(experiment.pk)
    assert [it.pass_rate.passed for it in ExperimentResults(experiment).variants] == [8, 8]
    [notice] = lead.notifications.all()
    assert "too close to call" in str(notice.text)
    assert notice.link == experiment.get_absolute_url()


def test_generated_scenarios_are_written_once_and_the_customer_and_judge_are_shared(model, flow, start):
    model.other = "Hi."
    experiment = start({}, {"model": "other", "effort": "low"}, on=GeneratedFactory(flow=flow))
    finish_all()
    first, second = (list(run.cases.values_list("simulation_key", "scenario_hash")) for run in experiment.runs)
    assert first == second
    assert len(first) == 5
    assert [bool(run.tokens) for run in experiment.runs] == [True, False]
    assert len(model.asked("judge")) == 10
    assert {it["model"] for it in model.requests if "reasoning_effort" in it} == {"other"}
    assert ExperimentResults(experiment).findings[0].comparison.score.simulations == 5
