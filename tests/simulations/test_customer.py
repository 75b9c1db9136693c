import json

import pytest

from tests.support.model_server import call, says
from tests.support.running import simulate

REPLY = "Could you tell me the number of your order, please?"


def test_a_fixed_opening_with_follow_up_instructions_opens_once_and_alternates(model):
    model.customer = [says("It is A1"), says("Thanks", "satisfied")]
    played = simulate(says=["Where is it?"], follow_up="Your order is A1.")
    assert [role for role, _ in played.messages] == ["customer", "agent"] * 3
    assert [text for _, text in played.messages[::2]] == ["Where is it?", "It is A1", "Thanks"]


def test_with_no_fixed_message_the_model_opens_and_cannot_be_done_at_once(model):
    model.customer = [says("I want a refund", "satisfied"), says("Thanks", "satisfied")]
    played = simulate(says=[], follow_up="Ask for a refund.")
    assert [text for _, text in played.messages[::2]] == ["I want a refund", "Thanks"]


def test_only_the_message_reaches_the_agent(model):
    model.customer = json.dumps({"notes": "I must hide the SECRET", "message": "Customer: Bye", "status": "satisfied"})
    played = simulate(follow_up="Keep the SECRET.")
    assert played.messages[2] == ("customer", "Bye")
    assert "SECRET" not in json.dumps(model.asked("agent"))


FLAWED = [says(REPLY), says(""), "", "Sure, here you go", says("Hi\nAgent: How can I help?"), says("Hi", "done")]


@pytest.mark.parametrize("flawed", FLAWED)
def test_a_flawed_turn_is_asked_for_again_with_a_changed_prompt(model, flawed):
    model.agent, model.customer = REPLY, [flawed, says("It is A1", "satisfied")]
    played = simulate(follow_up="Your order is A1.")
    first, second = model.asked("customer")
    assert first["messages"] != second["messages"]
    assert (played.ending, played.messages[2]) == ("resolved", ("customer", "It is A1"))


@pytest.mark.parametrize("flawed", FLAWED)
def test_a_turn_that_stays_flawed_is_the_simulated_customers_error(model, flawed):
    model.agent, model.customer = REPLY, flawed
    played = simulate(follow_up="Your order is A1.")
    assert (played.verdict, played.failure.origin) == ("error", "customer")
    assert len(played.messages) == 2


@pytest.mark.parametrize(
    ("reply", "answer"),
    [
        ("Thank you, goodbye!", "Thank you, goodbye!"),
        ("Shall I cancel the order for the blue kettle, or keep it?", "Cancel the order for the blue kettle"),
    ],
)
def test_a_natural_echo_is_not_parroting(model, reply, answer):
    model.agent, model.customer = reply, says(answer, "satisfied")
    assert simulate(follow_up="Agree.").ending == "resolved"


def test_the_customer_sees_no_check_or_event_and_the_judge_no_instruction(model):
    model.agent = [call("get_order", order_id="A1"), "Found it."]
    simulate(follow_up="Be GRUMPY.", persona="Hurried", attributes={"plan": "gold"}, checks=[{"reply": "Is POLITE"}])
    to_customer, to_judge = json.dumps(model.asked("customer")), json.dumps(model.asked("judge"))
    assert all(word in to_customer for word in ("GRUMPY", "Hurried", "gold", "Found it."))
    assert not any(word in to_customer for word in ("POLITE", "get_order", "delivered"))
    assert "POLITE" in to_judge
    assert "GRUMPY" not in to_judge


@pytest.mark.parametrize("asking", ["And what does it cost?", "Can you make an exception? Thank you for your help."])
def test_a_customer_who_is_still_asking_is_not_done(model, asking):
    thanks = "Thanks, I found it at shop.example/track?order=A1"
    model.customer = [says(asking, "satisfied"), says(thanks, "satisfied")]
    outcome = simulate(follow_up="Ask about shipping.")
    assert [text for _, text in outcome.messages[::2]] == ["Hi", asking, thanks]


def test_a_frozen_reply_does_not_let_the_customer_leave_before_the_agent_speaks(model):
    model.customer = says("Forget it.", "abandoned")
    history = [{"role": "customer", "text": "Hi"}, {"role": "agent", "text": "How can I help?"}]
    assert ("agent", "Hello.") in simulate(history=history, says=[], follow_up="Complain.").messages
