"""Test the tests, from its page to an approved simulation. Its steps take locks, so it needs PostgreSQL too."""

import json
from collections import Counter
from uuid import uuid4

import pytest
from django.db.models.functions import Now

from evalsite.flows.actions import edit_draft
from evalsite.flows.config import FlowConfig
from evalsite.jobs.leases import claim
from evalsite.mutation_tests.actions import start_mutation_test
from evalsite.mutation_tests.models import MutationTest, Suggestion
from evalsite.mutation_tests.plan import LeftOut, SimulationUse, plan_variants
from evalsite.mutation_tests.rounds import Round
from evalsite.mutation_tests.tasks import advance_test
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.models import Case, Run
from tests.support.api_client import ApiClient
from tests.support.factories import EvaluationFactory, scenario
from tests.support.jobs import run_pending
from tests.support.model_server import call, failure, fenced_rows, last_user_message, rates, requested_fields
from tests.support.quota import use_quota
from tests.support.running import finish_all, run_now
from usage.ledger import allowance_of

AGENT = FlowConfig.model_validate(
    {
        "audiences": {"Club": {"plan": "club"}},
        "guidance": [{"text": "Offer free postage.", "audience": "Club"}],
        "articles": [{"title": "Returns", "body": "Returns are accepted for 30 days."}],
        "procedures": [{"name": "Refund", "when": "Money back", "steps": "Pay it."}],
    }
)


def by_the_book(request):
    prompt = request["messages"][0]["content"]
    if "money" in last_user_message(request) and "Refund" in prompt and request["messages"][-1]["role"] == "user":
        return call("start_procedure", name="Refund")
    return prompt.partition("## Returns\n")[2] or "I do not know."


@pytest.fixture
def tests(model, flow):
    """One simulation needs the procedure. The other needs the article, but does not check its number."""
    model.agent = by_the_book
    edit_draft(SYSTEM_ACTOR, flow, lambda _old: AGENT)
    refund = scenario(title="Refund", says=["My money, please"], checks=[{"procedure": "Refund"}])
    returns = scenario(title="Weak", says=["Are returns accepted?"], checks=[{"contains": "accepted"}])
    return EvaluationFactory(flow=flow, name="Basics", scenarios=[refund, returns])


def work():
    while Run.objects.filter(status="evaluating").exists() or MutationTest.claimable().exists():
        finish_all()
        run_pending(MutationTest)


@pytest.mark.django_db(transaction=True)
def test_a_weak_test_is_found_and_a_proved_simulation_is_approved(tests, flow, model, browser, lead):
    latest = run_now(tests)
    start = browser.open("mutation_tests", flow.pk)
    assert "Mistakes to try: 4 . Cases: about 25 ." in start.text
    page = start.press("Test the tests")
    assert "A test is running" in browser.post(start.path, start.values("Test the tests")).text
    work()
    page = browser.get(page.path)
    assert page.texts("h1") == ["Your tests caught 2 of 4."]
    assert page.texts("#caught a") == ["The procedure “Refund” is missing", "The article “Returns” is missing"]
    assert page.texts("#missed a") == [
        "The rule “Offer free postage.” is missing",
        "The article “Returns” says 60 instead of 30",
    ]
    test = MutationTest.objects.get()
    played = Case.objects.filter(run__in=test.played.exclude(variant=None).values("run"))
    assert Counter(played.values_list("title", flat=True)) == {"Refund": 5, "Weak": 6}
    assert (list(tests.runs.all()), flow.snapshots.filter(is_listed=True).count()) == ([latest], 1)
    assert "caught 2 of 4" in str(lead.notifications.get().text)
    evidence = page.follow("The procedure “Refund” is missing").follow("Read the conversation")
    assert "Never started the procedure" in evidence.text
    assert evidence.texts("#mutation-test") == ["Test the tests · Broken on purpose: The procedure “Refund” is missing"]

    page = page.follow("The article “Returns” says 60 instead of 30")
    drafts = [{"customer_says": "How long are returns accepted?", "reply_must": it} for it in ("days", "30 days")]
    model.operator = [json.dumps({"simulations": [it]}) for it in drafts]
    model.judge = lambda request: rates(
        **dict.fromkeys(
            requested_fields(request),
            "pass"
            if fenced_rows(request, "items")[0]["statement"] in str(fenced_rows(request, "conversation"))
            else "fail",
        )
    )
    for button, proof in (("Draft a simulation", "It was not shown to catch"), ("Draft another", "It catches")):
        page = page.press(button)
        run_pending(Suggestion)
        finish_all()
        page = browser.get(page.path)
        assert proof in page.text
    assert fenced_rows(model.asked("operator")[1], "earlier_attempt")[0]["passed_with_it"]
    assert tests.simulations.count() == 2
    assert "has been drafted since" in page.press("Approve and save", {"seen": "earlier"}).text
    page.press("Approve and save")
    assert "A simulation was added" in page.press("Approve and save").text
    assert [it.scenario.checks[0].reply for it in tests.simulations.all()[2:]] == ["30 days"]


@pytest.mark.django_db(transaction=True)
def test_another_worker_takes_over_and_an_error_is_neither_caught_nor_missed(tests, flow, model, lead, monkeypatch):
    model.agent = lambda request: by_the_book(request) if "Refund" in str(request) else failure(400)
    api = ApiClient(lead)
    test = api.post("start_mutation_test", flow="shop", section="procedures").json()["id"]
    finish_all()

    def die_after_starting_a_run(*arguments, play=Round.play):
        play(*arguments)
        raise SystemExit

    with monkeypatch.context() as patched, pytest.raises(SystemExit):  # noqa: PT012
        patched.setattr(Round, "play", die_after_starting_a_run)
        advance_test(test)
    assert (Run.objects.count(), claim(MutationTest, test)) == (1, None)
    MutationTest.objects.update(lease_until=Now())
    work()
    result = api.get("read_mutation_test", test).json()
    assert [result[name] for name in ("status", "caught", "missed", "without_result")] == ["completed", 0, 0, 1]
    assert [it["outcome"] for it in result["variants"]] == ["error"]


@pytest.mark.django_db(transaction=True)
def test_it_stops_and_says_so_when_the_quota_runs_out(tests, flow, browser):
    test = start_mutation_test(SYSTEM_ACTOR, flow)
    finish_all()
    use_quota(flow.workspace, allowance_of(flow.workspace).remaining - 1)
    work()
    page = browser.get(test.get_absolute_url())
    assert page.texts("h1") == ["Stopped early. Your tests had caught 0 of 1."]
    assert (len(page.texts("#without-result li")), Run.objects.count()) == (3, 1)
    assert "would be refused" in browser.open("mutation_tests", flow.pk).text
    assert browser.open("mutation_tests", flow.pk).press("Test the tests").texts("[role=alert]")
    assert MutationTest.objects.count() == 1


def test_cancelling_ends_its_runs_and_real_connectors_are_never_switched_on(tests, flow, lead):
    real = {"name": "pay", "http": {"url": "https://shop.example/pay", "enabled": True}}
    edit_draft(SYSTEM_ACTOR, flow, lambda config: config.changed(connectors=[real]))
    test = start_mutation_test(lead, flow)
    assert ApiClient(lead).post("cancel_mutation_test", test.pk).json()["status"] == "cancelled"
    advance_test(test.pk)
    assert [(run.status, run.settings.has_real_effects) for run in Run.objects.all()] == [("cancelled", False)]


def test_an_external_agent_gets_an_explanation_and_no_button(flow, browser):
    external = {"protocol": "openai", "url": "https://bot.example/v1", "model": "bot"}
    edit_draft(SYSTEM_ACTOR, flow, lambda _old: FlowConfig.model_validate({"external": external}))
    page = browser.open("mutation_tests", flow.pk)
    assert "This agent runs outside Evalsite" in page.text
    assert not page.texts("main form")


def test_a_large_help_centre_is_bounded_and_later_tests_take_other_articles():
    config = FlowConfig.model_validate({"articles": [{"title": f"A{it}", "body": "For 5 days."} for it in range(5000)]})
    uses = [SimulationUse(uuid4(), scenario(), {("article", f"a{4000 + it}")}) for it in range(25)]
    first = plan_variants(config, ["articles"], uses, Counter())
    assert Counter(len(keys) for _mutation, keys in first.variants) == {1: 40, 0: 20}
    assert first.left_out == [LeftOut(section="articles", used=5, unused=4955)]
    tested = Counter(("articles", it.name) for it, _keys in first.variants)
    second = plan_variants(config, ["articles"], uses, tested)
    assert len({it.name for plan in (first, second) for it, keys in plan.variants if keys}) == 25
