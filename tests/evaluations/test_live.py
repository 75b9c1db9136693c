import json
import random
from collections import Counter

import pytest
from django.utils import translation

from evalsite.core.errors import UserError
from evalsite.flows.actions import edit_draft, publish
from evalsite.flows.config import FlowConfig
from evalsite.inbox.sampling import Sampling
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.retry_or_regrade import grade_again, retry_errors
from evaluations.actions.start_run import start_run
from evaluations.models import Evaluation, Run
from tests.support.conversations import (
    import_conversations,
    live_evaluation,
    part,
    real_conversation,
    store_conversation,
    tool_call,
)
from tests.support.model_server import fenced_rows, passes_everything, rates, requested_fields
from tests.support.running import command, finish, run_now

pytestmark = pytest.mark.django_db(transaction=True)


def suite(**evaluation):
    return {"format": 1, "flow": {"name": "Shop"}, "evaluations": [{"name": "Live", "source": "live"} | evaluation]}


def test_it_grades_closed_conversations_in_the_window_in_which_the_ai_agent_spoke(model, flow):
    others = [
        real_conversation("Open", "A", hours_ago=1),
        real_conversation("Old", "A", hours_ago=8 * 24),
        real_conversation("Human", part("teammate", "A")),
    ]
    import_conversations(flow, real_conversation("Wanted", "A", ending="resolved"), *others)
    run = run_now(live_evaluation(flow))
    assert [(case.title, case.ending, case.score, case.verdict) for case in run.cases.all()] == [
        ("Wanted", "resolved", 100, "")
    ]
    assert str(run.message).startswith("Only 1 of the 50 conversations")
    assert [request["model"] for request in model.requests] == ["judge"]


def test_low_ratings_stand_out_where_nothing_can_fail(model, flow, browser):
    import_conversations(flow, real_conversation("Badly answered", "A"), real_conversation("Well answered", "A"))
    model.judge = lambda request: rates(
        **dict.fromkeys(requested_fields(request), 10 if "Badly" in str(request) else 90)
    )
    page = browser.open("run", run_now(live_evaluation(flow)).pk)
    assert "A rating is low in 1." in page.texts("h1")[0]
    [row] = page.follow("Rated low 1").texts("td.name")
    assert row.startswith("Badly answered Perceived error: About")


def test_tool_choice_starts_ticked_only_where_tool_calls_are_recorded(flow, browser):
    def ticked():
        form = browser.open("new_evaluation", flow.pk, source="live")
        return len(form.html.select("[name=criteria][checked]"))

    store_conversation(flow)
    assert ticked() == 4
    flow.conversations.update(has_events=True)
    assert ticked() == 5


def test_an_empty_sample_is_refused_with_the_date_of_the_latest_conversation(model, flow):
    old = store_conversation(flow, hours_ago=40 * 24)
    with pytest.raises(UserError, match=f"latest one is from {old.last_at.day} {old.last_at:%B %Y}") as refused:
        start_run(SYSTEM_ACTOR, live_evaluation(flow))
    with translation.override("pt-br"):
        assert f" de {old.last_at.year}" in str(refused.value)
    assert not Run.objects.exists()
    day = old.last_at.date()
    assert run_now(live_evaluation(flow, conversations=1, from_date=day, to_date=day)).message is None


def test_the_sample_is_uniform():
    random.seed(1)
    draws = [Sampling(conversations=5).draw(list(range(20))) for _ in range(2000)]
    assert {len(set(draw)) for draw in draws} == {5}
    counts = Counter(item for draw in draws for item in draw)
    assert all(430 < counts[item] < 570 for item in range(20))


def test_a_teammates_reply_is_a_handoff_which_is_not_scored(model, flow):
    import_conversations(flow, real_conversation("A", "Bot", part("teammate", "Human")), real_conversation("B", "Bot"))
    cases = run_now(live_evaluation(flow)).cases.order_by("title")
    assert [(case.ending, case.score) for case in cases] == [("handoff", None), ("unknown", 100)]


@pytest.mark.parametrize(("calls", "status"), [([], "not_evaluated"), ([tool_call("get_order", "ok")], "graded")])
def test_a_criterion_whose_evidence_was_not_imported_is_not_evaluated(model, flow, calls, status):
    edit_draft(SYSTEM_ACTOR, flow, lambda config: FlowConfig())
    store_conversation(flow, "Hi", *calls, "Hello.")
    case = run_now(live_evaluation(flow, ["Tool choice", "Hallucinations"])).cases.get()
    assert [grade.status for grade in case.grades.all()] == [status] * 2


def test_facts_are_checked_against_the_published_snapshot(model, flow):
    publish(SYSTEM_ACTOR, flow)
    edit_draft(
        SYSTEM_ACTOR, flow, lambda config: FlowConfig(articles=[{"title": "Returns", "body": "Items: never returned."}])
    )
    store_conversation(flow, "Can items be returned?", "Yes.")
    run_now(live_evaluation(flow, ["Hallucinations"]))
    articles = [row["text"] for row in fenced_rows(model.requests[0], "knowledge") if "article" in row]
    assert articles == ["Items can be returned within 30 days."]


def test_a_later_import_changes_no_result_and_child_runs_keep_the_sample(model, flow):
    import_conversations(flow, real_conversation("Hi", "Hello.", id="1"))
    model.judge = "{}"
    first = run_now(live_evaluation(flow))
    import_conversations(flow, real_conversation("Hi", "Hello.", "More", "Yes.", id="1"), real_conversation())
    model.judge = passes_everything
    for child in (finish(retry_errors(SYSTEM_ACTOR, first)), finish(grade_again(SYSTEM_ACTOR, first))):
        case = child.cases.get()
        assert (len(case.transcript), case.score, case.conversation.source_id, child.sample.out_of) == (2, 100, "1", 1)


def test_the_form_runs_it_and_each_case_leads_to_its_conversation(model, flow, browser):
    row = store_conversation(flow)
    form = browser.open("new_evaluation", flow.pk, source="live")
    assert "Give both dates." in form.press("Save", {"name": "Live", "window_days": "dates"}).texts(".errorlist")
    assert "This must be 1,000 or less." in form.press("Save", {"name": "Live", "conversations": 1001}).texts(
        ".errorlist"
    )
    table = form.press("Save and run", {"name": "Live", "window_days": "3"})
    assert (Evaluation.objects.get().sampling.days, table.texts("tbody td")[:3]) == (3, ["Live", "Live", "1"])
    page = browser.open("case", finish(Run.objects.get()).pk, 1).follow("Open in the inbox")
    assert (page.path, "Add this reply to an evaluation" in page.text) == (row.get_absolute_url(), True)


def test_it_is_loaded_run_and_dumped_from_the_command_line(model, flow, load):
    store_conversation(flow, id="t-1")
    assert load(suite(conversations=10, window_days=7, criteria=["Perceived error"])).status == 0
    printed = command("run", "Shop", "Live", "--json")
    result = json.loads(printed.out)
    assert (printed.status, result["score"], result["cases"][0]["conversation"]) == (0, 100, "t-1")
    load(suite(from_date="2025-01-01", to_date="2025-01-31"))
    before = Evaluation.objects.get().sampling
    assert (load(command("dump", "Shop").out).status, Evaluation.objects.get().sampling) == (0, before)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"conversations": 1001}, "1,000 or less"),
        ({"window_days": 5}, "one of: 1, 3, 7, 14, 30"),
        ({"from_date": "2025-01-01"}, "Give both dates"),
        ({"from_date": "2025-02-01", "to_date": "2025-01-01"}, "cannot be before"),
        ({"from_date": "01/02/2025", "to_date": "2025-03-01"}, "must be a date"),
        ({"personas": ["Friendly"]}, "no such key"),
    ],
)
def test_sampling_limits_apply_in_a_suite_file(flow, load, fields, cause):
    assert cause in load(suite(**fields)).err
