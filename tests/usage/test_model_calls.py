"""Recording model calls, and the costs that runs and the usage report read from them."""

import asyncio
import json
import re
from contextlib import aclosing
from decimal import Decimal
from pathlib import Path

import pytest
from django.conf import settings as site

from evalsite.llm.calls.models import CallTotal, ModelCall
from evalsite.llm.calls.recording import Caller, recording, save_calls
from evalsite.llm.calls.reporting import Call, UnrecordedCall
from evalsite.llm.calls.tokens import CallTokens
from evalsite.llm.chat import ChatRequest
from evalsite.llm.client import ModelClient
from evalsite.llm.providers.model_roles import model_roles_of
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.edit_evaluation import delete_evaluation
from evaluations.actions.end_run import cancel_run
from evaluations.actions.retry_or_regrade import retry_errors
from evaluations.actions.start_run import start_run
from evaluations.costs import agent_figures, agent_figures_by_simulation, run_cost
from evaluations.likely_cost import likely_cost
from tests.support.factories import EvaluationFactory, scenario
from tests.support.model_server import failure, passes_everything, using
from tests.support.running import command, finish, run_now
from usage.ledger import current_month
from usage.monthly_reports import month_and_report
from usage.tokens import TokenUse


def report_of(workspace):
    return month_and_report(workspace, current_month(workspace))[1]


def ask(provider):
    async def call():
        async with aclosing(ModelClient(provider, 5)) as client:
            return await client.complete("judge", ChatRequest([{"role": "user", "content": "Hi"}]))

    return asyncio.run(call())


@pytest.mark.django_db(transaction=True)
def test_costs_equal_a_hand_calculation_everywhere_and_a_retry_pays_only_for_what_it_plays(flow, model, browser):
    workspace = flow.workspace
    workspace.prices.create(model="agent", input=2, cached_input="0.5", output=10, currency="USD")
    workspace.prices.create(model="judge", input=1, output=5, currency="USD")
    # 600 * 2 + 400 * 0.5 + 300 * 10 and 2,000 * 1 + 100 * 5, for a million tokens.
    turn, grading = Decimal("0.0044"), Decimal("0.0025")
    answer, refusals = using("Hello.", 1000, 300, cached=400, reasoning=200), [failure(429, retry_after=1)]
    model.agent = lambda request: failure(400) if "Pizza" in json.dumps(request) else (refusals or [answer]).pop()
    model.judge = lambda request: using(passes_everything(request), 2000, 100)
    checks = [{"reply": "Greets"}]
    scenarios = [
        scenario(title="A", says=["Hi", "Bye"], checks=checks),
        scenario(title="B", says=["Pizza"], checks=checks),
    ]
    evaluation = EvaluationFactory(flow=flow, scenarios=scenarios)
    first = run_now(evaluation)
    assert (run_cost(first).agent.amount, run_cost(first).testing.amount) == (2 * turn, grading)
    # The wait for the rate limit took over a second.
    assert (len(agent_figures(first).reply_times), agent_figures(first).p95_ms < 1000) == (2, True)

    model.agent = answer
    retry = finish(retry_errors(SYSTEM_ACTOR, first))
    assert (run_cost(retry).agent.amount, run_cost(retry).spent.amount) == (turn, turn + grading)
    assert [it.cost.amount for it in agent_figures_by_simulation(retry).values()] == [2 * turn, turn]
    shown = json.loads(command("show", retry.pk, "--json").out)
    assert shown["agent"]["cost_per_conversation"]["amount"] == 0.0066
    assert [(it["agent_cost"]["amount"], len(it["reply_times_ms"])) for it in shown["cases"]] == [
        (0.0088, 2),
        (0.0044, 1),
    ]
    assert "Agent USD 0.0066 a conversation" in browser.open("run", retry.pk).text
    assert "Agent's cost: USD 0.0088" in browser.open("case", retry.pk, 1).text
    assert likely_cost(evaluation, 10).total.amount == 10 * (2 * turn + grading)

    delete_evaluation(SYSTEM_ACTOR, evaluation)
    report = report_of(workspace)
    assert (report.agent_cost.amount, report.other_cost.amount) == (3 * turn, 2 * grading)
    assert report.by_model[0].use == TokenUse(
        calls=3, input_tokens=3000, cached_tokens=1200, output_tokens=900, reasoning_tokens=600
    )
    assert json.loads(command("usage", "--json").out)["spent"]["amount"] == 0.0182
    assert "Spent on models: USD 0.0182" in browser.open("usage", workspace.pk).text


def test_a_call_that_nothing_records_is_refused_before_it_is_sent(flow, model):
    with pytest.raises(UnrecordedCall):
        ask(model_roles_of(flow.workspace_id).providers("judge")["judge"])
    assert model.requests == []


def test_no_module_makes_its_own_client_without_recording():
    """The refusal above covers the providers that the site looks up. This finds code that goes around them."""
    root, packages = Path(__file__).parents[2], ("evalsite", "evaluations", "scorecards", "simulations", "usage")
    sources = (path for package in packages for path in (root / package).rglob("*.py"))
    makes_a_client = re.compile(r"\b(ModelClient|Embedder|ProviderConnection)\(|open_runtime\([^)]*\)?, {}, {}")
    unrecorded = {
        path.relative_to(root).as_posix()
        for path in sources
        if makes_a_client.search(text := path.read_text("utf-8")) and "with recording(" not in text
    }
    assert unrecorded == {"evalsite/llm/client.py", "evalsite/llm/embeddings/embedder.py", "evalsite/flows/runtime.py"}


def test_an_unusable_answer_counts_and_one_without_token_counts_is_unknown(flow, model, lead):
    provider = model_roles_of(flow.workspace_id).providers("judge")["judge"]
    flow.workspace.prices.create(model="judge", input=1, output=1, currency="USD")
    broken, silent = using("Hal", 700, 300), using("Hello.", 0, 0)
    broken.body["choices"][0]["finish_reason"] = "error"
    model.judge = [broken, failure(500), silent]
    with recording("judge_test", flow.workspace_id, flow.pk, lead.pk):
        assert ask(provider).text == "Hello."
    report = report_of(flow.workspace)
    assert (report.total.runs, report.total.use.calls, str(report.total.cost)) == (0, 2, "at least USD 0.001")
    names = [str(rows[0].name) for rows in report.breakdowns.values()]
    assert names == ["Shop", "Outside runs", "Judge tests", lead.display_name]


def test_a_call_is_saved_once_and_priced_by_the_name_in_its_answer(flow):
    call = Call("our-deployment", "https://api.openai.com/v1", CallTokens(input=1000, output=100), "gpt-4o-mini")
    own, external = Caller("operator", flow.workspace_id), Caller("agent", flow.workspace_id)
    reported = Call("gpt-4o-mini", "", call.tokens, is_external=True)
    for _attempt in range(2):
        save_calls([(own, call), (external, reported), (Caller("operator", 10**9), Call("gone", "", None))])
    assert (ModelCall.objects.count(), list(CallTotal.objects.values_list("calls", flat=True))) == (2, [1, 1])
    flow.workspace.prices.create(model="judge", input=1, output=1, currency="BRL")
    save_calls([(own, Call("judge", "", call.tokens))])
    report = report_of(flow.workspace)
    assert (str(report.total.cost), str(report.external[0].cost)) == ("BRL 0.0011 + USD 0.00021", "unknown")


def test_try_it_is_recorded_under_its_flow_and_person(flow, model, browser, lead):
    browser.post(f"/flows/{flow.pk}/try/", {"text": "Hello"})
    assert list(ModelCall.objects.values_list("role", "flow_id", "user_id")) == [("try_it", flow.pk, lead.pk)]


def test_tokens_that_a_run_used_before_calls_were_recorded_still_count(flow, idle_model):
    flow.workspace.prices.create(model=site.AGENT_MODEL, input=1, output=1, currency="USD")
    run = start_run(SYSTEM_ACTOR, EvaluationFactory(flow=flow, scenarios=[scenario()]))
    run.cases.update(ending="finished", tokens={"agent": TokenUse(calls=2, input_tokens=900, output_tokens=100)})
    cancel_run(SYSTEM_ACTOR, run)
    costs = (report_of(flow.workspace).total.cost, run_cost(run).agent, agent_figures(run).cost_per_conversation)
    assert [cost.amount for cost in costs] == [Decimal("0.001")] * 3
