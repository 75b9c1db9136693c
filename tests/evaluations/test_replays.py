import json
from contextlib import contextmanager

import pytest
from django.core.files.base import ContentFile

from evalsite.inbox.actions import create_upload
from evalsite.inbox.models import UploadChunk
from evalsite.inbox.recorded import Customer
from evalsite.reviews.actions.cases import answer_grade
from evalsite.reviews.actions.judge_tests import start_judge_test
from evalsite.reviews.judge_setups import judge_setups_in
from evalsite.reviews.models import JudgeTest
from evalsite.workspaces.access import SYSTEM_ACTOR
from evalsite.workspaces.models import Workspace
from evaluations.actions.edit_evaluation import add_simulation
from evaluations.actions.retry_or_regrade import grade_again
from evaluations.actions.save_or_mask_replay import mask_replay, save_replay
from evaluations.models import Evaluation, Run, Simulation
from scorecards.preview import preview_criteria
from scorecards.views.preview import PreviewForm
from simulations.scenario import Scenario
from tests.evalsite.assistant.chat import OperatorChat, drafts
from tests.support.conversations import part, store_conversation, tool_call
from tests.support.factories import EvaluationFactory, ScorecardFactory
from tests.support.jobs import run_pending
from tests.support.model_server import call, fenced_rows
from tests.support.reviews import first_grade
from tests.support.running import command, finish, run_now

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def form(browser, flow):
    conversation = store_conversation(
        flow,
        "I am Marta Quiroga, of 12 Elm Road.",
        "Which order?",
        part("note", "A difficult customer"),
        "Z9",
        tool_call("get_order", {"status": "lost", "email": "marta@mail.example"}, order_id="Z9"),
        "Marta, it was delivered.",
        "It was not!",
        customer=Customer(names=["Marta Quiroga"], attributes={"plan": "premium"}),
    )
    return browser.open("new_replay", conversation.pk, 5)


def test_a_replay_freezes_what_came_before_and_gives_that_reply_again(model, form, browser):
    assert form.texts("#preview .tag") == [
        "Marta Quiroga → Alex Varela",
        "12 → 56",
        "Elm → Linden",
        "marta@mail.example → customer1@example.com",
        "Marta → Alex",
    ]
    model.agent = [call("get_order", order_id="Z9"), "It is lost."]
    form.press("Save and run it", {"should": "Tells Marta that it is lost", "destination-name": "Replays"})
    case = finish(Run.objects.get()).cases.get()

    assert (case.title, case.verdict, case.ending) == ("I am Alex Varela, of 56 Linden Road.", "passed", "script_end")
    first, second = model.asked("agent")
    assert [message["content"] for message in first["messages"][1:]] == [case.title, "Which order?", "Z9"]
    assert "Offer free postage" in first["messages"][0]["content"]
    assert json.loads(second["messages"][-1]["content"]) == {"status": "lost", "email": "customer1@example.com"}
    (judged,) = model.asked("judge")
    assert fenced_rows(judged, "items")[0]["statement"] == "Tells Alex that it is lost"
    assert [row["text"] for row in fenced_rows(judged, "conversation") if not row.get("earlier")] == ["It is lost."]
    assert not any(text in json.dumps(model.requests) for text in ("Marta", "difficult", "was delivered", "was not!"))

    page = browser.open("case", case.run_id, 1)
    assert page.texts("#old-reply .bubble p") + page.texts("#new-reply .bubble p") == [
        "Alex, it was delivered.",
        "It is lost.",
    ]


def test_a_replay_without_an_expected_answer_is_marked_as_needing_a_check(form, flow):
    evaluation = EvaluationFactory(flow=flow, scenarios=[])
    assert "Needs a check" in form.press("Save", {"destination-evaluation": evaluation.pk}).texts("#lists td.name")[0]


def test_the_preview_and_the_replay_hide_what_the_user_adds(form, browser):
    typed = {"also_hide": "lost", "destination-name": "Replays"}
    preview = browser.post(form.path, typed, **{"HX-Request": "true"})
    assert ("lost → […]" in preview.texts(".tag"), Simulation.objects.count()) == (True, 0)
    form.press("Save", typed)
    assert "lost" not in Simulation.objects.get().scenario.model_dump_json()


def test_text_to_hide_that_is_nowhere_is_named_and_nothing_is_saved(form, browser):
    typed = {"also_hide": "Hauptstraße 5", "destination-name": "Replays"}
    complaint = "No match was found for “Hauptstraße 5”."
    assert complaint in browser.post(form.path, typed, **{"HX-Request": "true"}).text
    assert (complaint in form.press("Save", typed).text, Simulation.objects.count()) == (True, 0)


def test_a_reply_that_an_import_moved_is_not_saved_unseen(form):
    page = form.press("Save", {"seen": "another reply", "destination-name": "Replays"})
    assert ("Save again" in page.text, Simulation.objects.count()) == (True, 0)
    page.press("Save")
    assert Simulation.objects.count() == 1


def test_a_saved_replay_is_masked_further_with_its_checks_and_earlier_results(model, form, browser):
    model.agent = [call("get_order", order_id="Z9"), "Z9 is lost."]
    form.press("Save and run it", {"should": "Tells Marta about Z9", "destination-name": "Replays"})
    run, before = finish(Run.objects.get()), Simulation.objects.get()
    page = browser.open("mask_replay", before.pk)
    assert "No further personal detail was found" in page.text
    assert "No match was found for “Z8”" in page.press("Save", {"also_hide": "Z8"}).text

    page.press("Save", {"also_hide": "z9"})
    scenario = Simulation.objects.get().scenario
    assert [turn.text for turn in scenario.history] == ["I am Alex Varela, of 56 Linden Road.", "Which order?", "X1"]
    assert (scenario.checks[0].reply, scenario.connectors["get_order"][0].when) == (
        "Tells Alex about X1",
        {"order_id": "X1"},
    )
    assert scenario.fingerprint() == before.scenario.fingerprint()
    case = run.cases.get()
    assert (case.verdict, case.transcript[-1].text) == ("passed", "X1 is lost.")
    assert "Z9" not in str(
        [case.scenario, case.transcript, [(str(it.name), str(it.reason)) for it in case.grades.all()]]
    )


def test_a_check_keeps_its_result_and_its_reviews_after_its_words_are_masked(model, form, flow, lead):
    form.press("Save and run it", {"should": "Tells Marta about Z9", "destination-name": "Replays"})
    run = finish(Run.objects.get())
    answer_grade(lead, first_grade(run.cases.get(), "check"), "pass")
    mask_replay(SYSTEM_ACTOR, Simulation.objects.get(), ["Z9"])

    [version] = judge_setups_in(flow)["reply-checks"]
    trial = start_judge_test(SYSTEM_ACTOR, flow, version, "", "judge", None)
    run_pending(JudgeTest)
    trial.refresh_from_db()
    assert (trial.status, trial.ratings.get().choice) == ("completed", "pass")

    Evaluation.objects.update(scorecard=ScorecardFactory(workspace=flow.workspace))
    model.requests.clear()
    assert finish(grade_again(SYSTEM_ACTOR, Run.objects.get())).cases.get().verdict == "passed"
    assert "Tells Alex" not in json.dumps(model.requests)


def test_masking_further_finds_what_an_earlier_version_left(browser, flow):
    said = "I am Alex Doe. My wife Sarah Connor lives at 12 Elm Road."
    scenario = Scenario(history=[{"role": "customer", "text": said}], original=[{"role": "agent", "text": "Hi."}])
    replay = EvaluationFactory(flow=flow, scenarios=[scenario]).simulations.get()
    browser.open("mask_replay", replay.pk).press("Save")
    assert str(Simulation.objects.get()) == "I am Alex Doe. My wife Robin Varela lives at 56 Linden Road."


def test_a_replay_from_an_earlier_version_is_masked_on_its_way_to_any_model(model, flow, lead):
    scenario = Scenario(
        history=[{"role": "customer", "text": "Zebra! My wife Sarah Connor lives at 12 Elm Road."}],
        original=[{"role": "agent", "text": "Hi."}],
        checks=[{"reply": "Greets Sarah Connor"}, {"contains": "Sarah"}],
    )
    evaluation = EvaluationFactory(
        flow=flow, scenarios=[scenario], scorecard=ScorecardFactory(workspace=flow.workspace)
    )
    Workspace.objects.update(masks_real_text=False)
    model.agent = ["Hello, Sarah."]
    old = run_now(evaluation)
    assert "Connor" in json.dumps(model.requests)
    Workspace.objects.update(masks_real_text=True)

    @contextmanager
    def sends_it_masked():
        model.requests.clear()
        yield
        assert [word for word in ("Zebra", "Sarah", "Connor", "Elm") if word in json.dumps(model.requests)] == ["Zebra"]

    model.agent = ["Hello, Alex."]
    with sends_it_masked():
        case = run_now(evaluation).cases.get()
    assert (case.verdict, case.scenario_hash) == ("passed", old.cases.get().scenario_hash)
    with sends_it_masked():
        finish(grade_again(SYSTEM_ACTOR, old))
    with sends_it_masked():
        sample = PreviewForm(None, lead, Workspace.objects.all()).build({"case": old.cases.get()})
        preview_criteria(evaluation.scorecard.card, sample, None, lead.pk)
    for arguments in ({}, {"case": 1}):
        model.operator = [call("read_results", evaluation=evaluation.name, run=1, **arguments), "It passed."]
        with sends_it_masked():
            OperatorChat(lead, flow).ask("What happened?")
    replies = iter([call("draft_simulations", about="more")])
    model.operator = lambda request: next(replies, None) or drafts()
    with sends_it_masked():
        OperatorChat(lead, flow).ask("Write more")
    assert Simulation.objects.get().scenario == old.cases.get().scenario == scenario


def test_erasing_offers_to_delete_the_conversations_replays_and_clears_waiting_uploads(form, browser, flow):
    form.press("Save", {"destination-name": "Replays"})
    linked, conversation = Simulation.objects.get(), flow.conversations.get()
    copy = add_simulation(SYSTEM_ACTOR, linked.evaluation, linked.scenario)
    other = save_replay(
        SYSTEM_ACTOR, store_conversation(flow, "Where is my parcel?", "On its way."), 1, linked.evaluation
    )
    create_upload(SYSTEM_ACTOR, flow, ContentFile(b"Marta Quiroga", name="export.csv"))

    page = browser.open("erase_conversation", conversation.pk)
    assert (len(page.texts("[name=replays]")), len(page.texts("[name=replays][checked]"))) == (2, 1)
    assert "export.csv" in page.text
    page.press("Erase")
    assert (list(Simulation.objects.all()), UploadChunk.objects.count()) == ([copy, other], 0)


def test_a_replay_survives_its_own_form_and_a_dump(model, form, browser, load):
    form.press("Save", {"should": "Is right", "destination-name": "Replays"})
    before = Simulation.objects.get()
    browser.open("simulation", before.pk).press("Save")
    assert load(command("dump", "Shop").out).status == 0
    assert Simulation.objects.get().scenario == before.scenario


def test_a_replay_with_follow_up_instructions_continues(model, form, browser):
    form.press("Save", {"should": "Is right", "destination-name": "Replays"})
    browser.open("simulation", Simulation.objects.get().pk).press("Save", {"follow_up": "Thank them."})
    case = run_now(Simulation.objects.get().evaluation).cases.get()
    assert [entry.text for entry in case.transcript if entry.role != "event"][3:] == ["Hello.", "Thanks.", "Hello."]


@pytest.mark.parametrize("place", [0, 2, 4, 99])
def test_only_the_ai_agents_replies_to_a_customer_can_be_replayed(form, browser, flow, place):
    assert browser.open("new_replay", flow.conversations.get().pk, place).status == 404
