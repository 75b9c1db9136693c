"""A finished release check never changes."""

import pytest
from django.core.management import call_command
from django.db import connection
from django.db.migrations.executor import MigrationExecutor

from evalsite.core.errors import UserError
from evalsite.jobs.models import Deletion
from evalsite.operations.local import LocalBackend
from evalsite.releases.actions.check import cancel_check, check_release, confirm_check
from evalsite.releases.actions.confirm import confirm
from evalsite.releases.actions.publish import publish_release
from evalsite.releases.comparison import compare_runs
from evalsite.releases.models import ReleaseCheck
from evalsite.releases.reports import check_json
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.edit_evaluation import delete_evaluation
from evaluations.actions.retry_or_regrade import grade_again, retry_errors
from evaluations.actions.start_run import start_planned
from tests.evalsite.releases.conftest import asking, checked, result, rewrite_returns, with_pizza
from tests.support.factories import EvaluationFactory, ScorecardFactory
from tests.support.jobs import run_pending
from tests.support.model_server import failure
from tests.support.running import finish, finish_all, run_now

pytestmark = pytest.mark.django_db(transaction=True)


def report(check):
    """All that the check says, but for the runs' own results and times."""
    said = LocalBackend(SYSTEM_ACTOR, None).report_check(check.pk, ["text", "json", "markdown", "junit"])
    return said.exit_status, said.text, said.markdown, said.data | {"runs": None}, said.junit.count("<failure")


def test_deleting_the_evaluation_after_publishing_over_a_break_changes_nothing(suite, flow, browser, no_purge):
    EvaluationFactory(flow=flow, scenarios=[asking("milk", "milk")])
    rewrite_returns(flow)
    check = checked(flow)
    publish_release(SYSTEM_ACTOR, flow)
    before = report(check)

    suite.scorecard = ScorecardFactory(workspace=flow.workspace)
    suite.save()
    finish(grade_again(SYSTEM_ACTOR, check.pairs.first().new))
    assert report(check) == before
    delete_evaluation(SYSTEM_ACTOR, suite)
    for _state in ("hidden", "purged"):
        assert report(check) == before
        assert len(check_json(check, result(check))["runs"]) == 1
        page = browser.get(check.get_absolute_url())
        assert (page.texts("#answer h2"), page.texts(".changes .title")) == (["✕ Broke 1 broke."], ["returned items"])
        assert "This evaluation has been deleted." in page.text
        assert browser.open("release", flow.pk).texts("#checks .badge") == ["✕ Broke"]
        run_pending(Deletion)


def test_a_check_used_for_publishing_ignores_retries_and_confirm(suite, flow, model):
    run_now(suite)
    rewrite_returns(flow)
    model.agent = with_pizza(lambda: failure(500))
    check = checked(flow, confirm=False)
    assert publish_release(SYSTEM_ACTOR, flow).state == "newly_failing"
    before, pair = report(check), check.pairs.get()

    model.agent = "Within 30 days, pizza."
    with pytest.raises(UserError, match="no longer changes"):
        confirm_check(SYSTEM_ACTOR, check)
    confirm(SYSTEM_ACTOR, pair.old, finish(retry_errors(SYSTEM_ACTOR, pair.new)))
    finish_all()
    assert compare_runs(pair.old, pair.new.children.get()).exit_status == 0
    assert report(check) == before


@pytest.mark.parametrize("ending", ["finished", "cancelled"])
def test_deleting_an_evaluation_while_the_check_runs_clears_nothing(suite, flow, no_purge, ending):
    EvaluationFactory(flow=flow, name="Kept", scenarios=[asking("milk", "milk")])
    rewrite_returns(flow)
    check = check_release(SYSTEM_ACTOR, flow, confirm=False)
    for run in suite.runs.all():
        finish(run)
    delete_evaluation(SYSTEM_ACTOR, suite)
    if ending == "cancelled":
        cancel_check(SYSTEM_ACTOR, check)
    finish_all()
    assert (result(check).state, [it.name for it in result(check).evaluations]) == ("inconclusive", ["Kept"])


@pytest.mark.upgrades
def test_checks_and_confirmations_from_before_results_were_saved_keep_their_verdicts(suite, flow, model, settings):
    settings.CONCURRENCY = 1
    old, old_repeated = run_now(suite), run_now(suite, repeats=3)
    rewrite_returns(flow)
    new, new_repeated = run_now(suite), run_now(suite, repeats=3)
    planned = [suite.simulations.first().planned]
    old_again = finish(start_planned(SYSTEM_ACTOR, suite, old.snapshot, planned, None, repeats=5, purpose="confirm"))
    # 5 of 5 against 2 of 5 was flaky. With the first trials added it would be a suspect.
    model.agent = ["Within 30 days."] * 2 + ["No."] * 3
    new_again = finish(start_planned(SYSTEM_ACTOR, suite, new.snapshot, planned, None, repeats=5, purpose="confirm"))

    before = ("releases", "0002_schedule_measures")
    stored = MigrationExecutor(connection).migrate([before]).apps
    try:
        for pair in ((old, new), (old_repeated, new_repeated)):
            versions = {"snapshot_id": new.snapshot_id, "against_id": old.snapshot_id}
            check = stored.get_model("releases", "ReleaseCheck").objects.create(flow_id=flow.pk, **versions)
            check.pairs.create(old_id=pair[0].pk, new_id=pair[1].pk)
        # All that is left of a check whose broken evaluation was deleted after publishing.
        lost = stored.get_model("releases", "ReleaseCheck").objects.create(flow_id=flow.pk, **versions)
        lost.pairs.create(old_id=old.pk, new_id=old_repeated.pk)
        published = {"flow_id": flow.pk, "snapshot_id": new.snapshot_id, "release_check": lost, "state": "broke"}
        stored.get_model("releases", "Publication").objects.create(**published)
        runs = {"old_id": old.pk, "new_id": new.pk, "old_again_id": old_again.pk, "new_again_id": new_again.pk}
        stored.get_model("releases", "Confirmation").objects.create(**runs)
    finally:
        call_command("migrate", verbosity=0)

    assert {row.title: row.label for row in compare_runs(old, new).rows}["returned items"] == "flaky"
    delete_evaluation(SYSTEM_ACTOR, suite)
    lost, repeated, confirmed = (report(check) for check in ReleaseCheck.objects.all())
    assert lost[3]["state"] == "inconclusive"
    assert (confirmed[0], confirmed[3]["flaky"], confirmed[3]["unconfirmed"]) == (0, ["returned items"], [])
    assert (repeated[0], repeated[1].splitlines()[-1], repeated[3]["unconfirmed"]) == (1, "1 broke.", [])


@pytest.mark.parametrize(
    ("is_candidate", "subject"), [(False, "Release check of"), (True, "Check of a suite file for")]
)
def test_whoever_started_a_check_is_told_its_result_once(suite, flow, lead, is_candidate, subject):
    rewrite_returns(flow)
    check = check_release(lead, flow, 1)
    ReleaseCheck.objects.filter(pk=check.pk).update(is_candidate=is_candidate)
    finish_all()
    told = lead.notifications.filter(link=check.get_absolute_url())
    assert [str(it.text) for it in told] == [f"{subject} {flow.name}: 1 broke."]
