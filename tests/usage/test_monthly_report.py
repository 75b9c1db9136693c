"""The monthly report: its figures, and closing a month."""

import csv
import io
import json
from datetime import date
from decimal import Decimal

import openpyxl
import pytest
from django.db import connection

from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.edit_evaluation import delete_evaluation
from evaluations.actions.end_run import cancel_run
from evaluations.actions.start_run import start_run
from tests.support.factories import EvaluationFactory, UserFactory, WorkspaceFactory, scenario
from tests.support.pages import Browser
from tests.support.quota import cases_used, use_quota
from tests.support.running import run_now
from usage.actions import report_volume, set_prices
from usage.models import Price, Segment
from usage.monthly_reports import month_and_report

MARCH = date(2026, 3, 1)


def test_a_run_that_spans_midnight_belongs_to_the_month_in_which_it_started(flow, clock, idle_model):
    workspace = flow.workspace
    clock("2026-03-31T23:59Z")
    run = start_run(SYSTEM_ACTOR, EvaluationFactory(flow=flow, scenarios=[scenario(title="A"), scenario(title="B")]))
    clock("2026-04-01T00:01Z")
    month, report = month_and_report(workspace, MARCH)
    assert (month.closed_at, report.total.cases, cases_used(workspace)) == (None, 2, 0)

    run.cases.filter(position=1).update(attempts=1)
    cancel_run(SYSTEM_ACTOR, run)
    assert workspace.months.get(first_day=MARCH).closed_at
    report = month_and_report(workspace, MARCH)[1]
    assert (report.total.cases, report.daily[30], report.given_back, cases_used(workspace)) == (1, 1, 1, 0)


def test_a_closed_months_report_never_changes(flow, browser, clock):
    workspace = flow.workspace
    clock("2026-03-31T23:00Z")
    use_quota(workspace, 7)
    clock("2026-04-01T00:30Z")
    before = browser.download("usage_csv", workspace.pk, month="2026-03")

    report_volume(SYSTEM_ACTOR, workspace, 20_000)
    Segment.objects.update(cases=9)
    set_prices(SYSTEM_ACTOR, workspace, [Price(model="agent", input=1, output=1, currency="BRL")])
    browser.open("workspace_settings", workspace.pk).press("Save", {"time_zone": "America/Sao_Paulo"})
    workspace.refresh_from_db()
    # There it is still March.
    use_quota(workspace, 3)
    assert (workspace.time_zone, cases_used(workspace)) == ("America/Sao_Paulo", 3)
    assert browser.download("usage_csv", workspace.pk, month="2026-03") == before
    assert b'"2026-03 (UTC, closed)",7,' in before


def test_a_report_that_was_closed_in_format_1_keeps_its_costs(flow, browser, clock):
    clock("2026-03-31T23:00Z")
    use_quota(flow.workspace, 7)
    clock("2026-04-01T00:30Z")
    report = month_and_report(flow.workspace, MARCH)[1].model_dump(mode="json")
    use = {"calls": 2, "input_tokens": 30, "output_tokens": 4}
    partly = {"name": None, "runs": 1, "cases": 7, "use": use, "cost": "12.5", "lacks_prices": True}
    old = {name: report[name] for name in ("month", "time_zone", "basis", "extras", "given_back", "daily")}
    old |= {"total": partly, "breakdowns": {"flow": [partly]}, "by_model": [partly | {"cost": None}], "currency": "R$"}
    with connection.cursor() as cursor:
        cursor.execute("UPDATE usage_month SET final_report = %s", [json.dumps({"format": 1, "data": old})])
    page = browser.open("usage", flow.workspace_id, month="2026-03")
    assert "Spent on models: at least R$ 12.50 Some models have no price." in page.text
    table = browser.download("usage_csv", flow.workspace_id, month="2026-03").decode()
    assert ("Cost (R$)" in table, "7,1,2,30,4,12.5,Some models have no price." in table) == (True, True)


def test_the_projection_is_the_daily_mean_so_far(flow, clock):
    clock("2026-03-10T12:00Z")
    use_quota(flow.workspace, 50)
    report = month_and_report(flow.workspace, MARCH)[1]
    assert (report.projection(date(2026, 3, 10)), report.projection(date(2026, 4, 1))) == (155, None)


@pytest.mark.django_db(transaction=True)
def test_breakdowns_tokens_and_cost_outlive_the_evaluation(flow, lead, browser, model):
    workspace = flow.workspace
    flow.name = "=Shop"
    flow.save()
    judged = EvaluationFactory(flow=flow, name="Judged", scenarios=[scenario(checks=[{"reply": "Greets"}])])
    run_now(judged, lead)
    run_now(EvaluationFactory(flow=flow, name="Plain", scenarios=[scenario(title="A"), scenario(title="B")]))
    delete_evaluation(SYSTEM_ACTOR, judged)
    prices = browser.open("prices", workspace.pk)
    assert prices.html.select_one("[name=prices-0-input]")["placeholder"] == "unknown"
    page = prices.press("Save", {"prices-0-input": "1000", "prices-0-output": "2500,50"})
    assert "=Shop · Judged" in page.text
    assert workspace.prices.get().output == Decimal("2500.5")

    rows = list(csv.reader(io.StringIO(browser.download("usage_csv", workspace.pk).decode("utf-8-sig"))))
    found = {(row[0], row[1]): row[2:] for row in rows}
    assert found["Flow", "'=Shop"] == ["3", "2", "4", "40", "8", "0.045003", "No price is known for judge.", "0", "0"]
    assert found["Evaluation", "'=Shop · Judged"][0] == found["Person", lead.display_name][0] == "1"
    assert (found["Person", "Commands and schedules"][0], found["Source", "Simulations"][0]) == ("2", "3")
    assert found["Model", "Judge · judge"][2:6] == ["1", "10", "2", ""]
    sheet = openpyxl.load_workbook(io.BytesIO(browser.download("usage_xlsx", workspace.pk))).active
    assert {cell.data_type for cell in sheet["B"] if cell.value == "=Shop"} == {"s"}


def test_superusers_see_every_workspace_in_one_table(flow):
    idle = WorkspaceFactory()
    use_quota(flow.workspace, 200)
    rows = Browser(UserFactory(is_superuser=True)).open("admin:usage_month_changelist").texts("#result_list tbody tr")
    assert [flow.workspace.name in rows[0], "200 250 ▲ 80% or more" in rows[0], idle.name in rows[1]] == [True] * 3
