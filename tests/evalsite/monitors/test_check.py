import pytest
import yaml
from django.utils import timezone
from django_q.models import Schedule
from django_q.scheduler import scheduler

from evalsite.core.errors import UserError
from evalsite.flows.actions import edit_draft
from evalsite.flows.config import FlowConfig
from evalsite.inbox.filters import ConversationFilter
from evalsite.jobs.schedules import SCHEDULES, ensure_schedules
from evalsite.monitors import actions, trends
from evalsite.monitors.actions import change_monitor, check_now, create_monitor, set_paused
from evalsite.monitors.day_totals import daily_totals
from evalsite.monitors.models import Monitor, MonitorRule
from evalsite.monitors.tasks import check_monitors
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.models import Case, Run
from tests.support.conversations import import_conversations, part, real_conversation
from tests.support.factories import EvaluationFactory, UserFactory
from tests.support.model_server import failure, fenced_rows, passes_everything, rates, requested_fields
from tests.support.running import command, eventually, finish, in_background


def titles(monitor):
    return sorted(str(result) for result in monitor.graded())


def tick():
    Monitor.objects.update(next_check_at=timezone.now())
    check_monitors()
    for run in Run.objects.filter(status="evaluating"):
        finish(run)
    check_monitors()


def test_each_closed_conversation_is_graded_once(model, flow, watch):
    import_conversations(
        flow,
        real_conversation("A", "Good", id="1"),
        real_conversation("Open", "Good", hours_ago=1),
        real_conversation("Human", part("teammate", "Hi")),
    )
    monitor = watch()
    import_conversations(flow, real_conversation("B", "Poor", part("teammate", "Sorry")))
    check_monitors()
    assert titles(monitor) == ["A"]
    tick()
    tick()
    assert sorted(monitor.graded().values_list("case__title", "score")) == [("A", 100), ("B", 0)]
    assert (len(model.requests), Run.objects.count()) == (2, 2)


def test_a_real_worker_checks_monitors_on_its_schedule(model, flow, scorecard, spawn):
    import_conversations(flow, real_conversation())
    monitor = create_monitor(SYSTEM_ACTOR, flow, "Watch", scorecard, MonitorRule())
    ensure_schedules()
    # The cluster's own scheduler first looks after half a minute.
    scheduler()
    spawn("worker", OPENAI_BASE_URL=model.base_url)
    assert eventually(monitor.graded().first).score == 100
    assert Schedule.objects.count() == len(SCHEDULES)


def test_two_checks_at_once_start_one_run(model, flow, scorecard):
    import_conversations(flow, real_conversation())
    create_monitor(SYSTEM_ACTOR, flow, "Watch", scorecard, MonitorRule())
    with in_background(*[check_monitors] * 4):
        pass
    assert (Run.objects.count(), Case.objects.count(), Monitor.objects.get().problem) == (1, 1, None)


def test_a_monitor_that_fails_unexpectedly_holds_up_no_other(watch, monkeypatch, caplog):
    monitors = {watch(), watch()}
    monkeypatch.setattr("evalsite.monitors.tasks.update_alert", lambda monitor: 1 / 0)
    check_monitors()
    assert set(caplog.messages) >= {f"Monitor {monitor.pk} failed unexpectedly" for monitor in monitors}


def test_a_sample_keeps_its_percentage_however_often_it_is_checked(flow):
    import_conversations(flow, *(real_conversation(id=str(number)) for number in range(400)))
    first, second = (set(actions.conversations_to_grade(flow, MonitorRule(percent=25), None)) for _ in range(2))
    assert first == second
    assert 75 < len(first) < 125


def test_filters_select_conversations(flow, watch):
    import_conversations(
        flow,
        real_conversation("Refund", "Good"),
        real_conversation("Refund, long", "Good", "A", "B"),
        real_conversation("Track", "Good", "A", "B"),
    )
    assert titles(watch(filter=ConversationFilter(words="refund", least_messages=3))) == ["Refund, long"]
    assert titles(watch(since=timezone.localdate())) == []


def test_a_question_selects_conversations_and_no_answer_is_not_a_no(model, flow, watch):
    import_conversations(
        flow, real_conversation("yes", "A"), real_conversation("no", "A"), real_conversation("maybe", "A")
    )

    def judge(request):
        opening = fenced_rows(request, "conversation")[0]["text"]
        return rates(question=opening) if "question" in requested_fields(request) else passes_everything(request)

    model.judge = judge
    monitor = watch(question="Is it about a refund?", auto_review=True)
    assert {str(result): result.score for result in monitor.graded()} == {"yes": 100, "maybe": None}
    assert ([str(result) for result in monitor.queue()], check_now(SYSTEM_ACTOR, monitor)) == (["maybe"], None)


def test_the_teammates_part_can_be_graded_instead(model, flow, watch):
    import_conversations(
        flow, real_conversation("Both", "Good", part("teammate", "Poor")), real_conversation("Bot alone", "Good")
    )
    assert [(str(result), result.score) for result in watch(subject="teammate").graded()] == [("Both", 0)]
    assert "human support agent" in model.requests[0]["messages"][0]["content"]


def test_a_backlog_goes_on_without_waiting_for_the_interval(flow, watch, monkeypatch):
    monkeypatch.setattr(actions, "BATCH_SIZE", 2)
    import_conversations(flow, *(real_conversation(str(day), "Good", hours_ago=24 * day) for day in (2, 3, 4)))
    monitor = watch()
    assert titles(monitor) == ["2", "3"]
    check_monitors()
    finish(Run.objects.first())
    assert titles(monitor) == ["2", "3", "4"]


def test_what_a_bad_key_kept_from_being_graded_is_graded_later(model, flow, watch, browser):
    import_conversations(flow, real_conversation("A", "Good"))
    working, model.judge = model.judge, failure(401)
    monitor = watch()
    tick()
    assert (Run.objects.count(), "key" in browser.open("monitor", monitor.pk).texts(".banner.warning")[0]) == (1, True)
    model.judge = working
    browser.open("monitor", monitor.pk).press("Check now")
    finish(Run.objects.first())
    assert (titles(monitor), Case.objects.count(), monitor.fault) == (["A"], 1, None)


def test_ratings_that_the_judge_left_out_can_be_retried(model, flow, watch, browser):
    import_conversations(flow, real_conversation("A", "Good"), real_conversation("B", "No such option"))
    monitor = watch()
    model.judge = passes_everything
    model.requests.clear()
    browser.open("monitor", monitor.pk).press("Retry errors")
    finish(Run.objects.first())
    assert ([result.score for result in monitor.graded()], len(model.requests)) == ([100, 100], 1)


def test_a_paused_monitor_and_one_without_a_scorecard_grade_nothing(flow, watch, scorecard):
    paused, orphan = watch(), watch()
    set_paused(SYSTEM_ACTOR, paused, True)
    import_conversations(flow, real_conversation())
    orphan.evaluation.scorecard = None
    orphan.evaluation.save()
    tick()
    assert (Run.objects.count(), "scorecard has been deleted" in str(Monitor.objects.get(pk=orphan.pk).fault)) == (
        0,
        True,
    )


def test_one_dip_is_one_alert_to_the_flows_editors(flow, watch, lead):
    bystander = UserFactory(workspace=flow.workspace)
    watch(alert_below=50, alert_window=2)
    alerts = []
    for age, reply in enumerate(["Good", "Poor", "Poor", "Poor", "Good", "Poor", "Poor"]):
        import_conversations(flow, real_conversation("Hi", reply, hours_ago=99 - age))
        tick()
        alerts.append(lead.notifications.count())
    assert (alerts, bystander.notifications.count()) == ([0, 0, 1, 1, 1, 1, 2], 0)
    assert "The score is 0, below the mark of 50." in str(lead.notifications.first())


def test_the_trend_is_by_the_day_of_the_conversation(flow, watch, scorecard):
    import_conversations(
        flow,
        real_conversation("A", "Good", hours_ago=96),
        real_conversation("B", "Fair", hours_ago=96),
        real_conversation("C", "Poor", hours_ago=48),
    )
    import_conversations(flow, real_conversation("D", "Not applicable", hours_ago=48))
    monitor = watch()
    for trend in (
        trends.overall(daily_totals(monitor)),
        *trends.by_criterion(daily_totals(monitor), scorecard.card.criteria),
    ):
        days = [((timezone.localdate() - day.day).days, day.mean, day.count) for day in trend.days]
        assert (days, trend.mean) == ([(4, 75, 2), (2, 0, 1)], 50)


def test_a_monitors_evaluation_and_runs_are_hidden(flow, watch, browser, scorecard):
    import_conversations(flow, real_conversation("A", "Good"))
    monitor = watch()
    assert str(monitor) not in browser.open("evaluations", flow.pk).text
    assert str(monitor) not in str(yaml.safe_load(command("dump", "Shop").out).get("evaluations"))
    assert (browser.open("evaluation", monitor.pk).status, command("show", "last").status) == (404, 2)
    assert browser.open("scorecard", scorecard.pk).follow(str(monitor)).path == monitor.get_absolute_url()
    EvaluationFactory(flow=flow, name=str(monitor))
    with pytest.raises(UserError, match="already in use"):
        create_monitor(SYSTEM_ACTOR, flow, str(monitor).upper(), scorecard, MonitorRule())


def test_a_retry_keeps_what_the_judge_did_rate(model, flow, watch):
    import_conversations(flow, real_conversation())
    monitor = watch(since=timezone.localdate())
    model.judge = [lambda request: rates(**{next(iter(requested_fields(request))): "Poor"}), "Nonsense"]
    change_monitor(SYSTEM_ACTOR, monitor, "Watch", monitor.evaluation.scorecard, MonitorRule())
    finish(check_now(SYSTEM_ACTOR, monitor))
    model.judge = passes_everything
    finish(check_now(SYSTEM_ACTOR, monitor, retrying=True))
    assert [(result.score, result.quality, result.case.unrated) for result in monitor.graded()] == [(50, "failed", 0)]


def test_a_case_that_kept_killing_its_worker_is_queued_and_can_be_retried(flow, watch):
    monitor = watch(auto_review=True)
    import_conversations(flow, real_conversation("A", "Good"))
    run = check_now(SYSTEM_ACTOR, monitor)
    run.cases.update(attempts=3)
    finish(run)
    assert monitor.queue().count() == 1
    finish(check_now(SYSTEM_ACTOR, monitor, retrying=True))
    assert [result.score for result in monitor.graded()] == [100]


def test_editors_hear_once_that_a_monitor_cannot_grade(model, flow, watch, lead):
    watch()
    import_conversations(flow, real_conversation("A", "Good"))
    model.judge = failure(401)
    finish(check_now(SYSTEM_ACTOR, Monitor.objects.get()))
    check_monitors()
    check_monitors()
    (told,) = lead.notifications.all()
    assert "It cannot grade. The model provider refused the key" in str(told)


def test_teammates_are_not_graded_while_one_of_them_may_be_the_bot(flow, watch):
    import_conversations(flow, real_conversation("Hi", part("unknown", "Good", author="table:Tina")))
    with pytest.raises(UserError, match="which authors are teammates"):
        watch(subject="teammate")


def test_an_external_agent_with_served_tools_can_be_monitored(flow, watch):
    external = {"protocol": "json", "url": "http://127.0.0.1:9/", "request": {"text": "{{message}}"}, "reply_path": "a"}
    tool = {"name": "get_order", "description": "Looks an order up.", "does": {"get": "orders", "key": "{{id}}"}}
    records = {"orders": {"key": "id", "rows": [{"id": "B-1"}]}}
    config = FlowConfig.model_validate({"external": external, "records": records, "connectors": [tool]})
    edit_draft(SYSTEM_ACTOR, flow, lambda _old: config)
    import_conversations(flow, real_conversation("A", "Good"))
    assert titles(watch()) == ["A"]
    assert Run.objects.get().status == "completed"
