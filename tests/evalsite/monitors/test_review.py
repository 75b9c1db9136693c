import pytest
from pydantic import ValidationError

from evalsite.monitors import trends
from evalsite.monitors.day_totals import daily_totals
from evalsite.monitors.models import Monitor, MonitorRule
from evalsite.workspaces.access import SYSTEM_ACTOR, Level
from evalsite.workspaces.sharing import share
from evaluations.models import Case, Run
from scorecards.actions import change_scorecard
from tests.support.conversations import import_conversations, real_conversation
from tests.support.factories import UserFactory, card, criterion
from tests.support.model_server import requested_fields
from tests.support.pages import Browser
from tests.support.running import finish


@pytest.fixture
def reviewer(flow):
    user = UserFactory(workspace=flow.workspace)
    share(SYSTEM_ACTOR, flow, user, Level.REVIEW)
    return Browser(user)


@pytest.fixture
def keys(scorecard):
    return [item.key for item in scorecard.card.criteria]


@pytest.mark.parametrize(("auto_review", "queued"), [(False, ["A", "B", "C"]), (True, ["B", "C"])])
def test_the_queue_holds_all_or_only_what_did_not_plainly_pass(flow, watch, auto_review, queued):
    import_conversations(
        flow, real_conversation("A", "Good"), real_conversation("B", "Poor"), real_conversation("C", "No such option")
    )
    assert sorted(map(str, watch(auto_review=auto_review).queue())) == queued


def test_a_review_counts_and_the_judges_grade_stays(flow, watch, reviewer, scorecard, keys):
    import_conversations(
        flow, real_conversation("Newer", "Poor", hours_ago=48), real_conversation("Older", "Poor", hours_ago=48.001)
    )
    monitor = watch()
    second = reviewer.open("review_queue", monitor.pk).press(
        "Save and go on", {f"rating_{keys[0]}": "Good", "note": "Fine"}
    )
    assert second.texts("h1") == ["Older"]
    page = second.press("Save")

    result = monitor.graded().first()
    assert (result.score, result.quality, result.case.score, monitor.queue().count()) == (50, "failed", 0, 0)
    assert (result.case.grades.get(key=keys[0]).rating, result.case.answers.get(key=keys[0]).choice) == ("Poor", "Good")
    by_name = {
        it.criterion.name: (it.mean, it.count)
        for it in trends.by_criterion(daily_totals(monitor), scorecard.card.criteria)
    }
    assert by_name == {"Clarity": (50, 2), "Tone": (0, 2)}
    assert ("with people's ratings in 2" in page.text, "50 judge: 0" in page.texts("td.number")) == (True, True)


def test_a_criterion_for_a_person_is_not_put_to_the_judge(model, flow, watch, reviewer, keys):
    import_conversations(flow, real_conversation("A", "Good"))
    monitor = watch(by_person=keys[1:])
    assert (list(requested_fields(model.requests[0])), monitor.graded().get().quality) == (["criterion_1"], "undecided")
    form = reviewer.open("review_queue", monitor.pk)
    assert form.press("Save").texts(".errorlist") == ["Choose a rating."]
    form.press("Save", {f"rating_{keys[1]}": "Fair"})
    assert [(result.score, result.quality) for result in monitor.graded()] == [(75, "passed")]


def test_a_monitor_rated_only_by_people_needs_no_model(flow, watch, keys, settings):
    settings.MODEL_PROVIDER = None
    import_conversations(flow, real_conversation())
    assert watch(by_person=keys).queue().count() == 1


def test_auto_review_needs_every_criterion_rated_by_the_judge():
    with pytest.raises(ValidationError, match="every criterion"):
        MonitorRule(auto_review=True, by_person=["tone"])


def test_a_review_uses_the_scorecard_as_it_was(flow, watch, reviewer, scorecard):
    import_conversations(flow, real_conversation("A", "Fair"))
    monitor = watch()
    change_scorecard(SYSTEM_ACTOR, scorecard, "Quality", card(criterion("Speed")))
    form = reviewer.open("review_queue", monitor.pk)
    assert form.texts("legend") == ["Clarity", "Tone"]
    form.press("Save")
    assert monitor.graded().get().reviewed_score == 50


def test_the_form_counts_creates_changes_and_deletes(model, flow, scorecard, browser, keys):
    import_conversations(flow, real_conversation("Refund", "A"), real_conversation("Track", "A"))
    form = browser.open("monitors", flow.pk).follow("New monitor")
    count = browser.post(form.path, {"subject": "agent", "percent": 100, "words": "refund"}, **{"HX-Request": "true"})
    assert count.text.startswith("1 conversation in the inbox")
    assert form.press("Create and start", {"name": "Watch", "percent": "0"}).texts(".errorlist") == [
        "This must be 0.01 or more."
    ]
    page = form.press("Create and start", {"name": "Watch", "words": "refund", f"by_person_{scorecard.pk}": keys[:1]})
    assert "0 of 1 done" in page.text
    finish(Run.objects.get())
    rule = Monitor.objects.get().rule
    assert (rule.filter.words, rule.by_person, rule.auto_review) == ("refund", keys[:1], False)

    page = page.follow("Settings").press("Save", {"name": "Refunds"})
    assert (str(Monitor.objects.get()), Monitor.objects.get().rule) == ("Refunds", rule)
    page.press("Delete")
    assert (Monitor.objects.count(), Case.objects.count(), flow.conversations.count()) == (0, 0, 2)


def test_the_inbox_shows_a_score_with_the_readers_decimal_mark(flow, watch, browser):
    import_conversations(flow, real_conversation("A", "Fair"))
    result = watch().results.get()
    Case.objects.update(score=59.6)
    page = browser.get(result.conversation.get_absolute_url(), **{"Accept-Language": "pt-br"})
    assert page.texts(f"a[href='{result.get_absolute_url()}']") == ["Nota 59,6 de 100 em “Watch 0”"]
