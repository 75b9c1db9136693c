import json

import pytest

from evaluations.models import Run, Simulation
from inbox.recorded import Customer
from tests.support.factories import EvaluationFactory
from tests.support.model_server import call, fenced_rows
from tests.support.running import command, finish, run_now
from tests.support.traffic import part, stored, tool_call

pytestmark = pytest.mark.django_db(transaction=True)


@pytest.fixture
def form(browser, flow):
    conversation = stored(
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
        "Marta → Alex",
        "Quiroga → Doe",
        "marta@mail.example → customer1@example.com",
    ]
    model.agent = [call("get_order", order_id="Z9"), "It is lost."]
    form.press("Save and run it", {"should": "Tells Marta that it is lost", "destination-name": "Replays"})
    case = finish(Run.objects.get()).cases.get()

    assert (case.title, case.verdict, case.ending) == ("I am Alex Doe, of 12 Elm Road.", "passed", "script_end")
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


def test_without_an_answer_it_needs_a_check(form, flow):
    evaluation = EvaluationFactory(flow=flow, scenarios=[])
    assert "Needs a check" in form.press("Save", {"destination-evaluation": evaluation.pk}).texts("#lists td.name")[0]


def test_the_preview_and_the_replay_hide_what_the_user_adds(form, browser):
    typed = {"also_hide": "12 Elm Road", "destination-name": "Replays"}
    preview = browser.post(form.path, typed, **{"HX-Request": "true"})
    assert ("Elm" in preview.texts(".bubble p")[0], Simulation.objects.count()) == (False, 0)
    form.press("Save", typed)
    assert "Elm" not in Simulation.objects.get().scenario.model_dump_json()


def test_a_replay_survives_its_own_form_and_a_dump(model, form, browser, load):
    form.press("Save", {"should": "Is right", "destination-name": "Replays"})
    before = Simulation.objects.get()
    browser.open("simulation", before.pk).press("Save")
    assert load(command("dump", "Shop").out).status == 0
    assert Simulation.objects.get().scenario == before.scenario


def test_follow_up_instructions_let_it_go_on(model, form, browser):
    form.press("Save", {"should": "Is right", "destination-name": "Replays"})
    browser.open("simulation", Simulation.objects.get().pk).press("Save", {"follow_up": "Thank them."})
    case = run_now(Simulation.objects.get().evaluation).cases.get()
    assert [entry.text for entry in case.transcript if entry.role != "event"][3:] == ["Hello.", "Thanks.", "Hello."]


@pytest.mark.parametrize("place", [0, 2, 4, 99])
def test_nothing_else_can_be_replayed(form, browser, flow, place):
    assert browser.open("new_replay", flow.conversations.get().pk, place).status == 404
