import pytest

from evalsite.assistant.simulation_proposals import SimulationSchema
from evalsite.flows.actions import edit_draft
from evalsite.flows.config import FlowConfig
from evalsite.workspaces.access import SYSTEM_ACTOR
from simulations.checks.kinds import all_labels
from tests.evalsite.assistant.chat import DRAFTING, drafts, simulation, work
from tests.support.conversations import store_conversation
from tests.support.factories import SHOP, EvaluationFactory, scenario
from tests.support.model_server import call, completion, failure, fenced_rows, last_user_message


def test_what_the_model_picks_becomes_checks_and_context():
    data = [
        ("get_order", "days", "34"),
        ("get_order", "item", "wok"),
        ("cancel_order", "error", "Down"),
        ("get_order", "error", "Nothing"),
        ("x", "y", "z"),
        ("get_order", "get_order", "junk"),
        ("get_order", "status", '{"status": "sent"}'),
    ]
    written = SimulationSchema(SHOP).scenario(
        simulation(
            reply_must_not="Offers a voucher",
            must_do="start refund",
            must_not_do="call cancel_order",
            handoff="team Billing",
            customer_is="Premium",
            customer_goal="N/A",
            data=[dict(zip(("connector", "field", "value"), row, strict=True)) for row in data],
        )
    )
    assert list(map(str, all_labels(written))) == [
        "Starts the procedure Refund",
        "Never calls cancel_order",
        "Names the 30 days",
        "Never: Offers a voucher",
        "Hands off to the team Billing",
    ]
    assert (written.attributes, written.follow_up) == ({"plan": "premium"}, "")
    assert written.brief()["connectors"] == {
        "get_order": [{"return": {"days": 34, "item": "wok"}}],
        "cancel_order": [{"error": "Down"}],
    }


@pytest.mark.parametrize("fields", [{"customer_says": " "}, {"customer_says": ["Hi"]}, {"reply_must": "None."}])
def test_a_simulation_needs_a_message_and_a_check(fields):
    assert SimulationSchema(SHOP).scenario(simulation(**fields)) is None


@pytest.mark.parametrize(
    ("must", "must_not"), [("call get_order",) * 2, ("call delete_everything", "nothing"), (7, [])]
)
def test_an_action_that_is_contradicted_or_unknown_is_no_check(must, must_not):
    written = SimulationSchema(SHOP).scenario(simulation(must_do=must, must_not_do=must_not))
    assert [check.kind for check in written.checks] == ["reply"]


def test_an_external_agent_gets_no_check_that_it_cannot_answer():
    writing = SimulationSchema(FlowConfig(external={"protocol": "openai", "url": "https://bot.example/v1"}))
    assert writing.scenario(simulation(handoff="nowhere")).handoff_check == "any"


def test_the_card_is_edited_and_saved_as_the_user_left_it(chat, model, flow):
    EvaluationFactory(flow=flow, name="Returns")
    model.operator = [DRAFTING, drafts(simulation("One"), simulation("Two"), simulation("Three"))]
    chat.ask()
    prefix = f"draft{chat.last.pk}"
    assert chat.last.content.name == "Returns 2"
    assert fenced_rows(model.requests[-1], "already_tested") == [{"title": "Hi"}]
    assert "already in use" in chat.press("Approve and save", {f"{prefix}-name": "RETURNS"}).text
    assert "Tick at least one" in chat.press("Approve and save", {f"{prefix}-keep": []}).text
    form = chat.press("Edit", {f"{prefix}-name": "Devoluções", f"{prefix}-keep": ["1", "3"]})
    form.press("Save", {"title": "First"})
    page = chat.press("Approve and save")
    assert [str(item) for item in flow.evaluations.get(name="Devoluções").simulations.all()] == ["First", "Three"]
    assert page.texts(".run-card h3") == ["Run “Devoluções” on the draft?"]


def test_suggestions_fill_coverage_gaps_in_the_evaluation_on_screen(chat, model, flow):
    evaluation = EvaluationFactory(flow=flow, scenarios=[scenario(checks=[{"procedure": "Refund"}])])
    model.operator = drafts(simulation("One"), simulation("Two"))
    assert "Suggest simulations" in chat.browser.open("coverage", flow.pk).texts("button")
    chat.browser.open("evaluation", evaluation.pk).press("Suggest simulations")
    work()
    page = chat.page
    gaps = [row["part"] for row in fenced_rows(model.requests[0], "untested")]
    assert (gaps[0], "procedure Refund" in gaps, len(model.requests)) == ("procedure Exchange", False, 1)
    assert "For what no simulation checks yet: Exchange" in page.text

    type(flow.workspace).objects.update(simulation_limit=2)
    assert "this would make 3" in chat.press("Approve and save").text
    type(flow.workspace).objects.update(simulation_limit=3)
    chat.press("Approve and save")
    assert evaluation.simulations.count() == 3


def test_only_conversations_that_went_badly_are_read_and_they_are_masked(chat, model, flow):
    assert "The inbox has no closed conversation that failed" in chat.button("learn").text
    store_conversation(flow, "All fine", "Good.", ending="resolved")
    store_conversation(flow, "Write to ana@example.org", "No.", ending="abandoned")
    model.operator = drafts()
    assert "From inbox conversations that went badly: 1" in chat.button("learn").text
    (row,) = fenced_rows(model.requests[0], "conversations")
    assert (row["chat"][0].startswith("customer: Write to "), "ana@example.org" in row["chat"][0]) == (True, False)


def test_a_revision_sets_the_earlier_draft_aside(chat, model):
    revising = call("draft_simulations", source="last_draft")
    model.operator = [DRAFTING, drafts(simulation("One")), revising, drafts(simulation("Um"), name="Other")]
    chat.ask()
    page = chat.ask("In Portuguese.")
    assert [row["says"] for row in fenced_rows(model.requests[-1], "draft")] == [["One"]]
    assert (page.texts(".drafted b"), chat.last.content.name) == (["Um"], "Returns")
    assert chat.press("Bring it back").texts(".drafted b") == ["One", "Um"]


def test_an_unusable_answer_is_corrected_and_a_long_prompt_is_shortened(chat, model, flow):
    articles = [{"title": f"Topic {number}", "body": "Nothing much. " * 20} for number in range(99)]
    edit_draft(SYSTEM_ACTOR, flow, lambda config: config.changed(articles=[*articles, *config.articles]))
    too_long = failure(400, "context_length_exceeded")
    model.operator = [call("draft_simulations", count="3"), too_long, too_long, drafts({"title": "Empty"}), drafts()]
    page = chat.ask("Test that items can be returned.")
    assert "No simulation had a" in last_user_message(model.requests[-1])
    first, last = ([row["part"] for row in fenced_rows(model.requests[at], "flow")] for at in (1, -1))
    assert (len(last) < len(first) / 3, "article Returns" in last) == (True, True)
    assert "The proposal has 1 of the 3 simulations asked for." in page.text

    model.operator = completion("length", content='{"name": "Ret')
    assert "no usable answer in three tries. The answer was cut off." in chat.button("suggest").text


def test_a_model_that_writes_until_it_is_cut_off_gives_its_whole_simulations(chat, model):
    text = drafts(simulation(title="Whole"), simulation(title="Half", customer_says="Hi", reply_must_not="Offers cash"))
    model.operator = [call("draft_simulations", count=2), completion("length", content=text[: text.index("cash")])]
    page = chat.ask("Two tests of returns.")
    assert ("Whole" in page.text, "Half" in page.text, len(model.requests)) == (True, False, 2)
    assert "The proposal has 1 of the 2 simulations asked for." in page.text


def test_no_title_is_saved_twice_in_an_evaluation(chat, model, flow):
    evaluation = EvaluationFactory(flow=flow, name="Returns", scenarios=[scenario(title="Late return")])
    twins = [simulation(says, title="late  RETURN") for says in ("Too late?", "Day 40?")]
    model.operator = [call("draft_simulations", add_to="Returns"), drafts(*twins)]
    chat.ask()
    chat.press("Approve and save")
    assert len({str(simulation).casefold() for simulation in evaluation.simulations.all()}) == 3
