"""Checking a release, and publishing it."""

import json

import pytest
from junitparser import Error, Failure, JUnitXml, Skipped

from evalsite.core.errors import UserError
from evalsite.flows.actions import edit_draft, publish
from evalsite.flows.config import FlowConfig
from evalsite.releases.actions.publish import PublishGate, require_checks
from evalsite.releases.models import ConfirmationRound
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.edit_evaluation import add_simulation, delete_evaluation
from evaluations.actions.retry_or_regrade import retry_errors
from evaluations.models import Run
from tests.evalsite.releases.conftest import AGAINST, asking, by_the_book, checked, result, rewrite_returns, with_pizza
from tests.support.factories import EvaluationFactory, GeneratedFactory, scenario
from tests.support.model_server import failure
from tests.support.quota import cases_used, use_quota
from tests.support.running import command, finish, finish_all, run_now
from usage.ledger import allowance_of

pytestmark = pytest.mark.django_db(transaction=True)


def state(flow):
    flow.refresh_from_db()
    return PublishGate.of(flow, flow.draft.config.fingerprint()).state


def outcomes_in(path):
    return {
        test.name: [type(result) for result in test.result] for suite in JUnitXml.fromfile(str(path)) for test in suite
    }


def test_an_old_failure_does_not_block_and_a_new_one_does(suite, flow, tmp_path):
    GeneratedFactory(flow=flow)
    EvaluationFactory(flow=flow, scenarios=[])
    rewrite_returns(flow, "Items can be returned within 30 days, by post.")
    printed = command(*AGAINST, "--junit", tmp_path / "junit.xml")
    assert (printed.status, printed.out.splitlines()[-1], cases_used(flow.workspace)) == (0, "Nothing broke.", 6)
    assert outcomes_in(tmp_path / "junit.xml") == {"returned items": [], "pizza": [], "tea": [Skipped]}

    # The published snapshot is not played twice.
    rewrite_returns(flow)
    files = ("--junit", tmp_path / "junit.xml", "--markdown", tmp_path / "summary.md")
    printed = command(*AGAINST, "--no-confirm", "--json", *files)
    assert (printed.status, json.loads(printed.out)["broke"], cases_used(flow.workspace)) == (1, ["returned items"], 9)
    assert outcomes_in(tmp_path / "junit.xml") == {"returned items": [Failure], "pizza": [], "tea": [Skipped]}
    assert "- **Newly failing** `returned items`: passed → failed, unconfirmed" in (tmp_path / "summary.md").read_text()

    # With three simulations, a clean break takes four more trials of each snapshot.
    found = json.loads(command(*AGAINST, "--confirm", "--json").out)
    assert (found["broke"], found["unconfirmed"], cases_used(flow.workspace)) == (["returned items"], [], 9 + 3 + 8)


def test_a_stored_run_is_reused_for_the_published_snapshot_only_if_it_is_comparable(suite, flow, browser, settings):
    def forecast(repeats=1):
        return browser.open("release", flow.pk, repeats=repeats).texts("#forecast b")

    run_now(suite)
    rewrite_returns(flow)
    assert (forecast(), forecast(2)) == (["3"], ["12"])
    settings.AGENT_MODEL = "other"
    assert forecast() == ["6"]
    settings.AGENT_MODEL = "agent"
    add_simulation(SYSTEM_ACTOR, suite, asking("milk", "milk"))
    assert forecast() == ["8"]


def test_a_check_that_the_quota_cannot_cover_starts_nothing(suite, flow):
    rewrite_returns(flow)
    use_quota(flow.workspace, allowance_of(flow.workspace).remaining - 5)
    before = Run.objects.count()
    printed = command(*AGAINST)
    assert (printed.status, Run.objects.count()) == (2, before)
    assert "Cases needed: 6. Remaining: 5" in printed.err


def test_errors_on_both_sides_are_no_clear_result_until_they_are_retried(suite, flow, model):
    rewrite_returns(flow, "Items can be returned within 30 days, by post.")
    model.agent = lambda request: failure(500) if "pizza" in json.dumps(request) else by_the_book(request)
    found = result(checked(flow))
    assert (found.state, found.exit_status) == ("inconclusive", 2)
    model.agent = by_the_book
    for run in Run.objects.filter(pk__in=found.run_ids):
        assert finish(retry_errors(SYSTEM_ACTOR, run)).purpose == run.purpose
    assert state(flow) == "clear"


def test_a_check_holds_only_for_that_draft_those_simulations_and_that_published_snapshot(suite, flow):
    other = EvaluationFactory(flow=flow, scenarios=[asking("milk", "milk")])
    rewrite_returns(flow)
    assert state(flow) == "not_checked"
    assert command("run", "Shop", other.name, "--against", "published").status == 0
    assert state(flow) == "outdated"
    checked(flow)
    assert state(flow) == "broke"
    delete_evaluation(SYSTEM_ACTOR, suite)
    # The first check covered all that is left.
    assert state(flow) == "clear"
    add_simulation(SYSTEM_ACTOR, other, asking("tea", "tea"))
    assert state(flow) == "outdated"
    publish(SYSTEM_ACTOR, flow)
    assert state(flow) == "not_checked"


def test_moving_the_simulations_and_deleting_their_evaluation_clears_nothing(suite, flow):
    other = EvaluationFactory(flow=flow, scenarios=[])
    EvaluationFactory(flow=flow, scenarios=[asking("milk", "milk")])
    rewrite_returns(flow)
    assert result(checked(flow)).state == "broke"
    suite.simulations.update(evaluation=other)
    delete_evaluation(SYSTEM_ACTOR, suite)
    assert state(flow) == "outdated"


def test_one_lucky_trial_does_not_undo_a_break_that_more_trials_showed(suite, flow, model, browser):
    rewrite_returns(flow)
    checked(flow)
    model.agent = "Within 30 days, pizza."
    assert (result(checked(flow)).state, state(flow)) == ("clear", "broke")
    assert "check again with at least 5 trials each" in browser.open("release", flow.pk).text
    checked(flow, repeats=5)
    assert state(flow) == "clear"


def test_a_retry_keeps_the_confirmation_and_cannot_change_its_verdict(suite, flow, model, browser):
    run_now(suite)
    rewrite_returns(flow)
    edit_draft(SYSTEM_ACTOR, flow, lambda config: config.changed(instructions="Be rude."))
    model.agent = with_pizza(lambda: failure(500))
    check = checked(flow)
    assert "press “Retry errors” on Run 2" in browser.open("release", flow.pk).text
    # The first retry uncovers a suspect, which is then confirmed without being asked.
    for reply in ("Pardon?", "pizza"):
        model.agent = lambda request, reply=reply: reply if "Be rude" in json.dumps(request) else by_the_book(request)
        retry_errors(SYSTEM_ACTOR, check.pairs.get().new)
        finish_all()
        broken = {row.title: row.label for row in result(check).rows_with("regression")}
        assert broken == {"returned items": "broke", "pizza": "broke"}


def test_publishing_over_a_break_takes_a_reason_where_the_flow_requires_a_check(suite, flow, browser):
    browser.open("release", flow.pk).press("Require a check")
    rewrite_returns(flow)
    assert command("publish", "Shop").status == 2
    with pytest.raises(UserError, match="clear release check"):
        publish(SYSTEM_ACTOR, flow)
    checked(flow)
    dialog = browser.open("publish_draft", flow.pk)
    assert "1 broke. ✕ returned items" in dialog.text
    assert "or else with a written reason" in dialog.press("Set as baseline anyway", {"reason": " "}).text

    rewrite_returns(flow, "Never.")
    assert "The draft has changed" in dialog.press("Set as baseline anyway", {"reason": "Agreed"}).text
    rewrite_returns(flow)
    assert (
        "Snapshot 2 is now the baseline."
        in dialog.press("Set as baseline anyway", {"reason": "The policy is now 60 days."}).text
    )
    assert "The policy is now 60 days." in browser.open("release", flow.pk).texts("#publications")[0]
    assert (
        "without a clear release check: The policy is now 60 days." in browser.open("audit_log", flow.workspace_id).text
    )


def test_the_first_snapshot_needs_no_baseline(model, flow):
    EvaluationFactory(flow=flow, scenarios=[asking("tea", "coffee")])
    require_checks(SYSTEM_ACTOR, flow, is_required=True)
    assert "no baseline" in command(*AGAINST).err
    assert str(result(checked(flow)).headline) == "There is no baseline yet, so nothing can break."
    assert command("publish", "Shop").out == "Snapshot 1 is now the baseline. Nothing changes for your customers.\n"


def test_an_external_agent_is_compared_with_its_stored_run_and_never_replayed(model, flow, settings):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    external = {"protocol": "openai", "url": model.base_url, "model": "agent"}
    edit_draft(SYSTEM_ACTOR, flow, lambda config: FlowConfig.model_validate({"external": external}))
    evaluation, model.agent = EvaluationFactory(flow=flow, scenarios=[asking("tea", "tea")]), "Have some tea."
    run_now(evaluation)
    publish(SYSTEM_ACTOR, flow)
    # It changes behind the same version label, and a later run of that label must not become the baseline.
    model.agent = "Have some coffee."
    run_now(evaluation)
    printed = command(*AGAINST)
    assert (printed.status, printed.out.splitlines()[-1], len(model.requests)) == (1, "1 broke.", 3 + 8)
    assert not ConfirmationRound.objects.exclude(old_again=None).exists()

    # One fresh pass shows that it is flaky.
    model.agent = ["Have some coffee.", "Have some tea.", *["Have some coffee."] * 3]
    printed = command(*AGAINST, "--json")
    assert (printed.status, json.loads(printed.out)["flaky"], len(model.requests)) == (0, ["tea"], 11 + 5)


def test_run_all_uses_one_snapshot_and_junit_keeps_any_text_as_text(model, flow, tmp_path):
    nasty = "<b>&\"'\x1b[31m\x08 ]]> \ufffe @all `x`"
    model.agent = lambda request: failure(500, message=nasty) if "crash" in json.dumps(request) else "Fine."
    scenarios = [
        scenario(title=nasty, checks=[{"contains": nasty}]),
        scenario(title="Same", checks=[{"contains": "Fine"}]),
    ]
    EvaluationFactory(flow=flow, name="<One> & \x07", scenarios=[*scenarios, scenario(title="Same", handoff="any")])
    EvaluationFactory(flow=flow, scenarios=[scenario(title="Crash", says=["crash"], checks=[{"contains": "a"}])])
    printed = command("run", "Shop", "--all", "--repeats", 2, "--json", "--junit", tmp_path / "new" / "junit.xml")
    assert (printed.status, len({run["snapshot"] for run in json.loads(printed.out)["runs"]})) == (1, 1)

    shown = "<b>&\"'\ufffd[31m\ufffd ]]> \ufffd @all `x`"
    report = JUnitXml.fromfile(str(tmp_path / "new" / "junit.xml"))
    assert (report.tests, report.failures, report.errors, report.skipped) == (4, 1, 1, 1)
    assert outcomes_in(tmp_path / "new" / "junit.xml") == {
        shown: [Failure],
        "Same": [],
        "Same (2)": [Skipped],
        "Crash": [Error],
    }
    [failed] = next(iter(next(iter(report)))).result
    assert failed.message.startswith("In 2 of 2 trials: ")
    assert "<b>&" in failed.message


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Name an evaluation, or give --all."),
        (["Basics", "--all"], "EVALUATION cannot be given with --all."),
        (["Basics", "--confirm"], "--confirm needs --against published."),
        (["Basics", "--no-confirm"], "--no-confirm needs --against published."),
        (["Basics", "--confirm", "--no-confirm"], "--confirm cannot be given with --no-confirm."),
        (["Basics", "--no-wait", "--junit", "x"], "--junit cannot be given with --no-wait."),
        (["Basics", "--junit", "."], ". cannot be written: Is a directory."),
    ],
)
def test_options_that_cannot_work_are_refused_before_anything_runs(suite, options, message):
    printed = command("run", "Shop", *options)
    assert (printed.status, printed.err.strip(), Run.objects.count()) == (2, message, 0)


def test_a_retry_of_an_external_agents_old_run_is_not_a_baseline(model, flow, settings):
    settings.PRIVATE_HOSTS = ["127.0.0.1"]
    external = {"protocol": "openai", "url": model.base_url, "model": "agent"}
    edit_draft(SYSTEM_ACTOR, flow, lambda config: FlowConfig.model_validate({"external": external}))
    evaluation = EvaluationFactory(flow=flow, scenarios=[asking("tea", "tea"), asking("milk", "milk")])
    model.agent = lambda request: failure(500) if "tea" in json.dumps(request) else "Some milk."
    old = run_now(evaluation)
    publish(SYSTEM_ACTOR, flow)
    model.agent = "Some milk."
    finish(retry_errors(SYSTEM_ACTOR, old))
    assert result(checked(flow)).state == "inconclusive"
