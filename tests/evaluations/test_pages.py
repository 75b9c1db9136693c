from datetime import timedelta

import pytest
from django.db import connection
from django.db.models.functions import Now
from django.test.utils import CaptureQueriesContext

from evalsite.workspaces.access import SYSTEM_ACTOR, Level
from evalsite.workspaces.sharing import share
from evaluations.actions.end_run import cancel_run
from evaluations.actions.start_run import start_run
from evaluations.models import Evaluation, Run
from tests.support.factories import EvaluationFactory, UserFactory, scenario
from tests.support.model_server import call, failure, last_user_message
from tests.support.pages import Browser
from tests.support.running import finish, run_now

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def refunds(model, flow):
    model.agent = lambda request: failure(400) if last_user_message(request) == "Breaks" else "Have a voucher."
    scenarios = [
        scenario(says=["Passes"]),
        scenario(says=["Breaks"]),
        scenario(says=["Fails"], checks=[{"reply": "Greets"}, {"contains": "voucher", "never": True}]),
    ]
    return EvaluationFactory(flow=flow, name="Refunds", scenarios=scenarios)


def polls(page, selector):
    return "every" in page.html.select_one(selector).get("hx-trigger", "")


def test_the_table_polls_only_while_something_is_evaluating(browser, flow, refunds):
    table = browser.open("evaluations", flow.pk)
    assert (table.texts("td")[:6], polls(table, "#evaluations")) == (
        ["Refunds", "Simulations", "3", "○ Not run", "–", "–"],
        False,
    )

    table = table.press("Run")
    assert "“Refunds” is running" in table.text
    assert (table.texts("td")[3:6], polls(table, "#evaluations")) == (["◐ Evaluating", "0 of 3 done", ""], True)
    assert table.texts(".menu :is(a, button)") == [
        "View results",
        "Simulations and runs",
        "Duplicate",
        "Move to a folder",
        "Cancel the run",
    ]

    finish(Run.objects.get())
    part = browser.poll(table.html.select_one("#evaluations")["hx-get"])
    assert (part.texts("td")[3:5], polls(part, "#evaluations")) == (["● Completed", "1 of 3 1 error"], False)
    assert part.html.nav is None


def test_the_table_shows_the_latest_full_run_newest_first_and_a_poll_keeps_the_order(browser, flow, refunds):
    run_now(refunds)
    EvaluationFactory(flow=flow, name="Newer")
    run_now(refunds, only=refunds.simulations.first())
    table = browser.poll(f"/flows/{flow.pk}/evaluations/", target="panel")
    assert (table.texts(".panel td.name"), table.texts("td strong")) == (["Newer", "Refunds"], ["1 of 3"])
    start_run(SYSTEM_ACTOR, refunds)
    assert browser.poll(table.html.select_one("#evaluations")["hx-get"]).texts("td.name") == ["Newer", "Refunds"]
    assert browser.open("evaluations", flow.pk).texts("td.name") == ["Refunds", "Newer"]


def test_a_run_that_no_worker_takes_says_so(browser, flow, refunds):
    run = start_run(SYSTEM_ACTOR, refunds)
    assert "No worker" not in browser.open("run", run.pk).text
    Run.objects.update(lease_until=Now() - timedelta(minutes=1))
    assert all("No worker" in page.text for page in (browser.open("run", run.pk), browser.open("evaluations", flow.pk)))


def test_the_run_page_leads_with_a_sentence_and_says_why_each_case_failed(browser, refunds):
    page = browser.open("run", run_now(refunds).pk)
    assert page.texts("h1") == ["1 of 3 passed. 1 failed. 1 error."]
    assert "50% of 2 that passed or failed" in page.text
    assert page.texts("td.name") == [
        "Fails The agent wrote “voucher”. That must never happen.",
        "Breaks Model provider: The provider answered 400: No.",
        "Passes",
    ]
    assert page.follow("Errors 1").texts("td.name a") == ["Breaks"]
    assert not polls(page, "#run")


def test_rows_stay_in_place_for_whoever_watches_a_run_end(browser, refunds):
    run = start_run(SYSTEM_ACTOR, refunds)
    address = browser.open("run", run.pk).html.select_one("#run")["hx-get"]
    assert browser.poll(address).status == 204
    finish(run)
    assert browser.poll(address).texts("td.name a") == ["Passes", "Breaks", "Fails"]


def test_a_case_has_its_own_url_with_failed_checks_first_and_their_turns_highlighted(browser, refunds):
    page = browser.open("run", run_now(refunds).pk).follow("Fails")
    assert page.texts("#panel .checks .text") == ["No reply contains “voucher”", "Greets"]
    assert page.texts("#panel .cited p") == ["Have a voucher."]
    assert browser.poll(page.html.select_one("#next-case")["hx-get"], target="panel").texts("h2") == ["Breaks"]


def test_users_and_models_text_stays_text(model, browser, flow):
    markup = '"><i id="injected">'
    model.agent = [call("get_order", order_id=markup), call(markup), markup]
    written = scenario(title=markup, says=[markup], checks=[{"contains": markup, "never": True}, {"procedure": markup}])
    evaluation = EvaluationFactory(flow=flow, name=markup, scenarios=[written])
    pages = [browser.open("evaluation", evaluation.pk).press("Run")]
    run = finish(Run.objects.get())
    pages += [browser.open(name) for name in ("home", "bell", "notifications")]
    pages += [browser.open(name, evaluation.pk) for name in ("evaluation", "share_evaluation", "duplicate_evaluation")]
    pages += [browser.open("case", run.pk, 1), browser.open("simulation", evaluation.simulations.get().pk)]
    for page in pages:
        assert markup in page.text
        assert page.html.select("#injected") == []
    assert markup in pages[4].html.select_one("[data-confirm]")["data-confirm"]
    assert "&" not in pages[4].html.select_one("[data-confirm]")["data-confirm"]


def test_a_notification_arrives_once_and_opening_the_run_marks_it_read(browser, refunds):
    bell = browser.open("evaluation", refunds.pk).press("Run")
    assert polls(bell, "#bell")
    finish(Run.objects.get())
    bell = browser.poll(bell.html.select_one("#bell")["hx-get"])
    assert (bell.texts("#bell"), polls(bell, "#bell")) == (["1"], False)
    assert "Refunds: 1 of 3 passed." in bell.text
    assert "Refunds" not in browser.poll(bell.html.select_one("#bell")["hx-get"]).text
    assert bell.follow("View results").texts("#bell") == [""]


def test_cancel_retry_and_run_one_from_their_buttons(browser, refunds):
    page = browser.open("run", run_now(refunds).pk).press("Retry errors")
    assert "retries the errors of run 1" in page.text
    assert page.press("Cancel the run").texts("h1") == ["Cancelled after 2 of 3. 1 failed."]
    assert browser.open("evaluation", refunds.pk).press("Run this one").texts("td.name") == ["Passes"]


def test_names_are_unique_in_a_flow_whatever_their_case(browser, flow):
    form = browser.open("new_evaluation", flow.pk)
    assert "at least 3" in form.press("Create", {"name": "ab"}).text
    form.press("Create", {"name": "Devolução"})
    assert "already in use" in form.press("Create", {"name": "DEVOLUÇÃO"}).text
    assert flow.evaluations.count() == 1


def test_duplicate_opens_a_prefilled_form_and_delete_asks_first(browser, flow, refunds):
    copy = browser.open("evaluations", flow.pk).follow("Duplicate").press("Create")
    assert (copy.texts("h1"), copy.texts("td.name a")) == (["Copy of Refunds"], ["Passes", "Breaks", "Fails"])
    assert "cannot be undone" in copy.html.select_one("#evaluation-menu form")["data-confirm"]
    copy.press("Delete")
    assert list(Evaluation.objects.all()) == [refunds]


def test_a_poll_after_the_login_expired_leads_to_the_sign_in_page(flow):
    headers = {"HX-Request": "true", "HX-Current-URL": "http://testserver/flows/1/"}
    answer = Browser().get(f"/flows/{flow.pk}/evaluations/", **headers).response
    assert answer["HX-Redirect"] == "/sign-in/?next=%2Fflows%2F1%2F"


def test_the_number_of_queries_does_not_grow_with_the_rows(browser, flow, refunds):
    def queries(run):
        with CaptureQueriesContext(connection) as captured:
            for page in (("home",), ("evaluations", flow.pk), ("evaluation", run.evaluation_id), ("case", run.pk, 1)):
                assert browser.open(*page).status == 200
        return len(captured)

    # Only a second run is compared with an earlier one.
    few = queries([run_now(refunds) for _ in range(2)][-1])
    large = [EvaluationFactory(flow=flow, scenarios=[scenario()] * 20) for _ in range(3)]
    assert queries([run_now(evaluation) for evaluation in large * 2][-1]) <= few


def test_viewers_of_a_large_live_run_share_its_table_but_not_their_rights(browser, flow, model, monkeypatch):
    monkeypatch.setattr("evaluations.views.run_page.CASES_PER_SECOND", 25)
    flow.workspace.simulation_limit = 61
    flow.workspace.save()
    run = start_run(SYSTEM_ACTOR, EvaluationFactory(flow=flow, scenarios=[scenario()] * 61), repeats=2)
    reader = UserFactory(workspace=flow.workspace)
    share(SYSTEM_ACTOR, run.evaluation, reader, Level.READ)
    first = browser.open("run", run.pk)
    assert (len(first.follow("Next").texts("tbody tr")), len(first.html.select(".many a"))) == (11, 122)
    assert "order=played" in first.html.select_one("#next-page")["href"]
    second = Browser(reader).open("run", run.pk)
    rendered = [[template.name for template in page.response.templates] for page in (first, second)]
    assert ["evaluations/run/case_table.html" in names for names in rendered] == [True, False]
    assert second.html.select_one("table") == first.html.select_one("table")
    assert ("Cancel the run" in first.text, "Cancel the run" in second.text) == (True, False)
    cancel_run(SYSTEM_ACTOR, run)
    ended = browser.poll(first.html.select_one("#run")["hx-get"], "run")
    assert (polls(ended, "#run"), len(ended.html.select(".many .cancelled"))) == (False, 122)


def test_an_evaluation_with_only_a_partial_run_is_not_listed_as_not_run(refunds, browser):
    run_now(refunds, only=refunds.simulations.first())
    listed = browser.open("evaluations", refunds.flow_id).text
    assert ("Partly run" in listed, "Not run" in listed) == (True, False)
