"""The limit, the warnings, and the one check that every run passes."""

import json
import multiprocessing
import re
from datetime import date

import pytest
from django.core.exceptions import PermissionDenied
from django.db import connection
from django.urls import reverse

from evalsite.core.errors import UserError
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.end_run import end_run
from evaluations.actions.retry_or_regrade import grade_again, retry_errors
from evaluations.actions.start_run import start_run
from evaluations.models import Run
from tests.support.conversations import import_conversations, live_evaluation, real_conversation
from tests.support.factories import EvaluationFactory, GeneratedFactory, ScorecardFactory, UserFactory, scenario
from tests.support.model_server import failure
from tests.support.pages import Browser
from tests.support.quota import cases_used, use_quota
from tests.support.running import command, finish, run_now
from usage.actions import grant_cases, report_volume
from usage.ledger import allowance_of, current_month
from usage.models import LedgerEntry, Segment
from usage.tasks import close_months


def simulations(count):
    return [scenario(title=f"Case {number}") for number in range(count)]


@pytest.mark.parametrize(
    ("least", "most", "limit"),
    [(0, 999, 250), (1000, 14_999, 1000), (15_000, 99_999, 1750), (100_000, 999_999, 5000), (10**6, 10**9, 12_500)],
)
def test_the_limit_at_each_segments_boundaries(flow, least, most, limit):
    for volume in (least, most):
        report_volume(SYSTEM_ACTOR, flow.workspace, volume)
        assert allowance_of(flow.workspace).limit == limit


def test_the_larger_of_the_inbox_and_the_reported_volume_counts(flow, clock):
    Segment.objects.create(least=2, cases=300)
    Segment.objects.create(least=3, cases=400)
    for moment in ("2026-01-31T23:59:59Z", "2026-02-01T00:00:00Z", "2026-02-28T23:59:59Z", "2026-03-01T00:00:00Z"):
        clock(moment)
        import_conversations(flow, real_conversation(hours_ago=0))
    report_volume(SYSTEM_ACTOR, flow.workspace, 1)
    assert allowance_of(flow.workspace).limit == 300
    report_volume(SYSTEM_ACTOR, flow.workspace, 3)
    assert allowance_of(flow.workspace).limit == 400


@pytest.mark.parametrize(
    ("cases", "level", "banner"),
    [
        (790, "ok", None),
        (799, "ok", None),
        (800, "warning", "warning"),
        (999, "warning", "warning"),
        (1000, "reached", "spent"),
    ],
)
def test_the_banner_and_the_usage_command_show_the_quota(flow, browser, cases, level, banner):
    report_volume(SYSTEM_ACTOR, flow.workspace, 1000)
    use_quota(flow.workspace, cases)
    printed = json.loads(command("usage", "--json").out)
    assert (printed["used"], printed["limit"], printed["level"]) == (cases, 1000, level)
    for page in (browser.open("evaluations", flow.pk), browser.open("evaluation", EvaluationFactory(flow=flow).pk)):
        assert [it["class"][-1] for it in page.html.select(".quota")] == ([banner] if banner else [])
        assert (f"{cases}/1000" in page.text) == bool(banner)


def test_admins_are_told_once_at_each_level(flow, lead):
    member, told = UserFactory(workspace=flow.workspace), []
    for cases in (199, 1, 10, 40):
        use_quota(flow.workspace, cases)
        told.append(lead.notifications.count())
    assert told == [0, 1, 1, 2]
    assert sorted("100%" in str(it.text) for it in lead.notifications.all()) == [False, True]
    assert not member.notifications.exists()


def alerts(admin):
    return [re.search(r"\d+%.*/\d+", str(it.text))[0] for it in admin.notifications.order_by("pk")]


def test_the_levels_of_a_granted_limit_are_alerted_too(flow, lead):
    use_quota(flow.workspace, 250)
    grant_cases(SYSTEM_ACTOR, flow.workspace, current_month(flow.workspace), 250, "A launch")
    for cases in (149, 1, 100):
        use_quota(flow.workspace, cases)
    grant_cases(SYSTEM_ACTOR, flow.workspace, current_month(flow.workspace), 10, "One more run")
    use_quota(flow.workspace, 10)
    assert [alert.replace(" of its monthly quota", "") for alert in alerts(lead)] == [
        "100%: 250/250",
        "80%: 400/500",
        "100%: 500/500",
        "100%: 510/510",
    ]


def test_a_run_that_a_provider_fault_stops_raises_no_alert(flow, lead, browser, idle_model):
    evaluation = EvaluationFactory(flow=flow, scenarios=simulations(25))
    stopped = start_run(SYSTEM_ACTOR, evaluation, repeats=10)
    close_months()
    page = browser.open("evaluations", flow.pk)
    assert "Runs in progress have reserved 250" in page.texts(".quota.warning")[0]
    stopped.cases.filter(position__lte=8).update(attempts=1)
    end_run(Run.objects.all(), stopped.pk, Run.Status.ERROR)
    again = start_run(SYSTEM_ACTOR, evaluation, repeats=10)
    assert alerts(lead) == []
    again.cases.update(attempts=1, status="done", ending="resolved")
    end_run(Run.objects.all(), again.pk, Run.Status.COMPLETED)
    assert alerts(lead) == ["100% of its monthly quota: 250/250"]


def test_an_alert_that_an_earlier_version_sent_too_soon_does_not_silence_the_real_one(flow, lead):
    use_quota(flow.workspace, 1)
    flow.workspace.months.update(notified_percent=100)
    use_quota(flow.workspace, 249)
    assert alerts(lead) == ["100% of its monthly quota: 250/250"]


@pytest.mark.parametrize(
    ("zone", "last_second", "first_second", "resets_on"),
    [
        ("America/Sao_Paulo", "2026-07-01T02:59:59Z", "2026-07-01T03:00:00Z", date(2026, 7, 1)),
        ("America/Sao_Paulo", "2027-01-01T02:59:59Z", "2027-01-01T03:00:00Z", date(2027, 1, 1)),
        ("Pacific/Auckland", "2026-06-30T11:59:59Z", "2026-06-30T12:00:00Z", date(2026, 7, 1)),
        ("Pacific/Auckland", "2026-12-31T10:59:59Z", "2026-12-31T11:00:00Z", date(2027, 1, 1)),
    ],
)
def test_the_month_changes_in_the_workspaces_zone(flow, clock, idle_model, zone, last_second, first_second, resets_on):
    flow.workspace.time_zone = zone
    flow.workspace.save()
    evaluation = EvaluationFactory(flow=flow)
    clock(last_second)
    use_quota(flow.workspace, 250)
    with pytest.raises(UserError, match=f"Remaining: 0 of 250. It resets on 1 {resets_on:%B %Y}"):
        start_run(SYSTEM_ACTOR, evaluation)
    clock(first_second)
    start_run(SYSTEM_ACTOR, evaluation)
    assert (allowance_of(flow.workspace).month, cases_used(flow.workspace)) == (resets_on, 1)


def test_a_run_is_refused_whole_and_its_form_says_so_first(flow, browser, idle_model):
    evaluation = EvaluationFactory(flow=flow, scenarios=simulations(3))
    use_quota(flow.workspace, 248)
    page = browser.open("evaluation", evaluation.pk)
    assert "Cases that a run uses: 3 . Remaining this month: 2." in page.text
    assert "Cases needed: 3. Remaining: 2 of 250" in browser.post(reverse("run_evaluation", args=[evaluation.pk])).text
    assert (Run.objects.count(), cases_used(flow.workspace)) == (0, 248)
    start_run(SYSTEM_ACTOR, evaluation, only=evaluation.simulations.first())
    assert cases_used(flow.workspace) == 249


@pytest.mark.django_db(transaction=True)
def test_at_the_limit_no_simulated_run_starts_but_grading_is_free(flow, model):
    model.agent = [failure(400), "Hello."]
    evaluation = EvaluationFactory(
        flow=flow, scenarios=simulations(2), scorecard=ScorecardFactory(workspace=flow.workspace)
    )
    with_an_error, reserved = run_now(evaluation), start_run(SYSTEM_ACTOR, EvaluationFactory(flow=flow))
    use_quota(flow.workspace, 250 - cases_used(flow.workspace))
    for start in (
        lambda: start_run(SYSTEM_ACTOR, evaluation),
        lambda: start_run(SYSTEM_ACTOR, evaluation, only=evaluation.simulations.first()),
        lambda: start_run(SYSTEM_ACTOR, GeneratedFactory(flow=flow)),
        lambda: retry_errors(SYSTEM_ACTOR, with_an_error),
    ):
        with pytest.raises(UserError, match="quota"):
            start()
    printed = command("run", flow.name, evaluation.name)
    assert (printed.status, "Remaining: 0" in printed.err) == (2, True)
    import_conversations(flow, real_conversation())
    runs = [finish(reserved), finish(grade_again(SYSTEM_ACTOR, with_an_error)), run_now(live_evaluation(flow))]
    assert ([run.status for run in runs], cases_used(flow.workspace)) == (["completed"] * 3, 250)


def test_only_a_superuser_grants_cases_and_for_one_month(flow, lead, clock):
    workspace = flow.workspace
    with pytest.raises(PermissionDenied):
        grant_cases(lead, workspace, current_month(workspace), 50, "Mine")
    form = Browser(UserFactory(is_superuser=True)).open("grant_cases", workspace.pk)
    assert "required" in form.press("Save", {"cases": "50"}).text
    assert "Black Friday" in form.press("Save", {"cases": "50", "reason": "Black Friday"}).text
    month = f"{current_month(workspace):%B %Y}"
    assert str(workspace.audit_log.get(kind="quota").text) == f"Granted extra cases for {month}: 50. Black Friday"
    assert allowance_of(workspace).limit == 300
    clock(f"{allowance_of(workspace).resets_on}T00:00Z")
    assert allowance_of(workspace).limit == 250


def test_the_ledger_is_append_only(flow):
    use_quota(flow.workspace, 5)
    entry = LedgerEntry.objects.earliest("pk")
    for change in (
        entry.save,
        entry.delete,
        LedgerEntry.objects.all().delete,
        lambda: LedgerEntry.objects.update(cases=0),
    ):
        with pytest.raises(TypeError):
            change()


@pytest.mark.django_db(transaction=True)
def test_twenty_processes_at_once_never_overspend(flow, idle_model):
    evaluations = [GeneratedFactory(flow=flow, conversations=30) for _ in range(20)]
    forking = multiprocessing.get_context("fork")
    together = forking.Barrier(20)

    def start(evaluation):
        together.wait(60)
        try:
            start_run(SYSTEM_ACTOR, evaluation)
        except UserError:
            raise SystemExit(2) from None
        finally:
            connection.close()

    connection.close()
    processes = [forking.Process(target=start, args=[evaluation]) for evaluation in evaluations]
    for process in processes:
        process.start()
    for process in processes:
        process.join(90)
    assert sorted(process.exitcode for process in processes) == [0] * 8 + [2] * 12
    assert (Run.objects.count(), cases_used(flow.workspace)) == (8, 240)
