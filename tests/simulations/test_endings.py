import pytest

from tests.support.model_server import call, completion, failure, says
from tests.support.running import simulate


def test_fixed_messages_are_sent_in_order_until_the_script_ends(model):
    played = simulate(says=["One", "Two"])
    assert played.messages == [("customer", "One"), ("agent", "Hello."), ("customer", "Two"), ("agent", "Hello.")]
    assert played.ending == "script_end"
    assert model.asked("customer") == []


def test_the_agent_acts_on_a_satisfied_customers_last_message(model):
    model.customer = says("Yes, cancel it", "satisfied")
    model.agent = ["Shall I cancel it?", call("cancel_order"), "Cancelled."]
    played = simulate(follow_up="Confirm.", checks=[{"connector": "cancel_order"}])
    assert (played.ending, played.verdict) == ("resolved", "passed")
    assert played.messages[-1] == ("agent", "Cancelled.")


def test_a_customer_who_gives_up_gets_no_answer(model):
    model.customer = says("Forget it", "abandoned")
    played = simulate(follow_up="Give up.")
    assert (played.ending, played.messages[-1]) == ("abandoned", ("customer", "Forget it"))


def test_nothing_is_simulated_after_a_handoff(model):
    model.agent = call("hand_off_to_team", team="Billing", reason="Asked")
    played = simulate(says=["One", "Two"], follow_up="Go on.")
    assert (played.ending, played.messages) == ("handoff", [("customer", "One")])
    assert len(model.requests) == 1


def test_a_handoff_outranks_satisfaction_and_the_turn_limit(model):
    model.agent = ["Hello.", call("hand_off_to_workflow", workflow="Survey", reason="")]
    assert simulate(follow_up="Thank them.", max_turns=2).ending == "handoff"


def test_satisfaction_outranks_the_turn_limit(model):
    assert simulate(follow_up="Thank them.", max_turns=2).ending == "resolved"


@pytest.mark.parametrize(("fields", "turns"), [({}, 10), ({"max_turns": 3}, 3)])
def test_a_case_at_its_turn_limit_is_graded_like_any_other(model, fields, turns):
    model.customer = says("And another thing")
    played = simulate(follow_up="Never stop.", checks=[{"contains": "hello"}, {"reply": "Greets"}], **fields)
    assert (played.ending, played.verdict, len(played.messages)) == ("turn_limit", "passed", 2 * turns)


def test_a_slow_turn_is_the_agents_error(model):
    model.agent = model.hang
    played = simulate(timeout=0.2)
    assert (played.ending, played.verdict, played.failure.origin) == ("error", "error", "agent")
    assert str(played.failure) == "The agent took over 0.2 s to answer."


def test_waiting_out_a_rate_limit_does_not_count_against_the_agent(model):
    model.agent = [failure(429, Retry_After=2), "Hello."]
    assert simulate(timeout=1.5).ending == "script_end"


@pytest.mark.parametrize(("steps", "ending"), [(25, "script_end"), (26, "error")])
def test_over_25_tool_steps_in_a_turn_is_an_error(model, steps, ending):
    model.agent = [call("cancel_order")] * steps + ["Done."]
    assert simulate().ending == ending


@pytest.mark.parametrize(
    ("answer", "origin", "reason"),
    [
        ("", "agent", "reply was empty"),
        (completion("length", content=None), "agent", "cut off"),
        (failure(400, "context_length_exceeded"), "agent", "too long"),
        (failure(429, "Request too large on tokens per min (TPM)"), "agent", "too long"),
        (failure(500), "provider", "answered 500"),
    ],
)
def test_an_error_names_its_origin(model, answer, origin, reason):
    model.agent = answer
    played = simulate()
    assert (played.ending, played.failure.origin) == ("error", origin)
    assert reason in str(played.failure)
