"""A workspace's cap on its monthly spending."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from evalsite.assistant.actions import start_thread
from evalsite.assistant.contents import OperatorQuestion
from evalsite.core.errors import UserError
from evalsite.core.stored_messages import verbatim
from evalsite.llm.calls.recording import Caller, save_calls
from evalsite.llm.calls.reporting import Call
from evalsite.llm.calls.tokens import CallTokens
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.retry_or_regrade import retry_errors
from evaluations.actions.start_run import start_run
from tests.support.factories import EvaluationFactory, scenario
from tests.support.model_server import using
from tests.support.quota import cases_used, use_quota
from tests.support.running import finish, outcomes, run_now
from usage.actions import set_spending_cap
from usage.costs import Cost
from usage.spending_cap import cap_warning, require_under_cap
from usage.tasks import check_spending_caps


def alerts(user):
    return [text for it in user.notifications.order_by("pk") if "spending cap:" in (text := str(it.text))]


@pytest.mark.django_db(transaction=True)
def test_a_run_stops_in_good_order_at_the_cap_and_a_retry_plays_the_rest(
    flow, model, lead, browser, settings, monkeypatch
):
    monkeypatch.setattr("evaluations.runner.spending_watch.SECONDS_BETWEEN_LOOKS", 0)
    settings.CONCURRENCY, model.agent = 1, using("Hello.", 1_000_000, 0)
    flow.workspace.prices.create(model="agent", input=1, output=1, currency="USD")
    browser.open("usage", flow.workspace_id).follow("Spending cap").press("Save", {"amount": "1,50"})
    evaluation = EvaluationFactory(flow=flow, scenarios=[scenario(checks=[{"contains": "Hello"}])] * 3)
    run = run_now(evaluation)
    assert (run.status, outcomes(run), cases_used(flow.workspace)) == ("error", ["passed", "passed", "cancelled"], 2)
    assert "USD 2.00 of USD 1.50" in str(run.message)
    assert ["100%" in text for text in alerts(lead)] == [True]
    with pytest.raises(UserError, match="reached its monthly spending cap"):
        start_thread(lead, flow, OperatorQuestion(text=verbatim("Why?")))

    refused = browser.open("evaluation", evaluation.pk).press("Run")
    refused.follow("Change it now").press("Save", {"amount": "10"})
    assert (evaluation.runs.count(), outcomes(finish(retry_errors(SYSTEM_ACTOR, run)))) == (1, ["passed"] * 3)


def test_a_model_that_the_cap_could_not_count_is_refused(flow, idle_model):
    workspace, evaluation = flow.workspace, EvaluationFactory(flow=flow, scenarios=[scenario()])
    set_spending_cap(SYSTEM_ACTOR, workspace, Decimal(5), "usd")
    with pytest.raises(UserError, match="agent has no price in USD"):
        start_run(SYSTEM_ACTOR, evaluation)
    workspace.prices.create(model="agent", input=1, output=1, currency="BRL")
    with pytest.raises(UserError, match="agent has no price in USD"):
        start_run(SYSTEM_ACTOR, evaluation)
    workspace.prices.update(input=0, output=0)
    assert start_run(SYSTEM_ACTOR, evaluation).is_evaluating


def test_a_forecast_warns_of_work_that_the_cap_would_stop(flow):
    def warning(amount):
        return cap_warning(flow.workspace, Cost(amounts={"USD": Decimal(amount)}))

    assert warning(6) is None
    set_spending_cap(SYSTEM_ACTOR, flow.workspace, Decimal(5), "USD")
    assert warning(5) is None
    assert str(warning(6)).startswith("Only USD 5.00 is left")


def test_admins_are_alerted_once_for_each_level_and_the_cap_resets_at_their_midnight(flow, lead, clock):
    workspace = flow.workspace
    workspace.time_zone = "America/Sao_Paulo"
    workspace.save()
    workspace.prices.create(model="m", input=1, output=1, currency="USD")
    clock("2026-04-01T02:00Z")
    set_spending_cap(SYSTEM_ACTOR, workspace, Decimal(10), "USD")
    for dollars, is_external in ((7, False), (50, True), (1, False), (1, False), (1, False)):
        at, tokens = datetime(2026, 4, 1, 2, tzinfo=UTC), CallTokens(input=dollars * 1_000_000)
        save_calls([(Caller("topics", workspace.pk), Call("m", "", tokens, is_external=is_external, at=at))])
        check_spending_caps()
    assert [text.partition("reached ")[2][:4] for text in alerts(lead)] == ["80% ", "100%"]
    with pytest.raises(UserError, match=r"USD 10\.00 of USD 10\.00\. It resets on 1 April 2026"):
        require_under_cap(workspace)
    clock("2026-04-01T03:00Z")
    require_under_cap(workspace)


def test_the_quotas_refusal_leads_an_admin_to_where_it_is_raised(flow, browser, idle_model, clock):
    clock("2026-03-10T12:00Z")
    page = browser.open("evaluation", EvaluationFactory(flow=flow, scenarios=[scenario()]).pk)
    use_quota(flow.workspace, 250)
    refused = page.press("Run")
    assert "It resets on 1 April 2026." in refused.texts(".toast")[0]
    assert "Report the volume" in refused.follow("Change it now").text
