import re

import pytest

from flows.config import FlowConfig
from flows.transcript import ConnectorCall, Message
from inbox.masking import Masker
from inbox.recorded import Customer


def masked(*texts, names=(), config=None, also=()):
    transcript = [Message(role="customer", text=text) for text in texts]
    masker = Masker(transcript, Customer(names=list(names)), config or FlowConfig(), also)
    return [entry.text for entry in masker.transcript(transcript)]


@pytest.mark.parametrize(
    "detail",
    [
        "maria.souza+loja@correio.com.br",
        "529.982.247-25",
        "52998224725",
        "11.222.333/0001-81",
        "11222333000181",
        "4111 1111 1111 1111",
        "5555555555554444",
        "3782 822463 10005",
        "+55 11 98765-4321",
        "(11) 98765-4321",
        "202-555-0143",
        "+34 612 345 678",
        "01310-100",
        "SW1A 1AA",
        "12345678Z",
        "078-05-1120",
    ],
)
def test_a_personal_detail_gets_one_stand_in_wherever_it_stands(detail):
    first, second = masked(f"It is {detail}.", f"So, {detail}?")
    stand_in = first.removeprefix("It is ").removesuffix(".")
    assert second == f"So, {stand_in}?"
    assert re.sub(r"\W", "", detail)[-6:] not in re.sub(r"\W", "", stand_in)


@pytest.mark.parametrize(
    "text",
    [
        "Order A-1002, #W2378156 and 48213.",
        "It cost $1,299.00, or R$ 1.299,00.",
        "On 2026-03-04 at 10:30, or 04/03/2026.",
    ],
)
def test_orders_amounts_and_dates_stay(text):
    assert masked(text) == [text]


def test_a_label_or_the_question_before_marks_a_bare_number():
    assert "94107" not in masked("My zip code is 94107")[0]
    assert "94107" not in masked("What is your postal code?", "94107")[1]


def test_a_known_name_is_replaced_in_any_case_and_without_its_accents():
    assert masked("JOAO Conceição here", "Hi joão!", names=["João da Conceição"]) == ["Alex Doe here", "Hi alex!"]


def test_a_name_that_the_customer_gives_is_replaced_earlier_too():
    assert masked("Is this Maria?", "Meu nome é Maria Souza") == ["Is this Alex?", "Meu nome é Alex Doe"]


def test_a_name_that_is_also_a_word_spares_the_word():
    assert masked("Bill wants the bill", names=["Bill Tran"]) == ["Alex wants the bill"]


def test_the_companys_own_contacts_stay():
    config, text = (
        FlowConfig(instructions="Write to help@shop.example or call 202-555-0100."),
        "help@shop.example, 202-555-0100",
    )
    assert masked(text, config=config) == [text]


def test_connector_calls_get_the_same_stand_ins_as_messages():
    result = '{"name": {"first_name": "In\\u00eas"}, "address": {"zip": "78750"}, "email": "ines@mail.example"}'
    transcript = [
        Message(role="agent", text="Inês, ines@mail.example, 78750"),
        ConnectorCall(name="get", result=result),
    ]
    message, call = Masker(transcript, Customer(), FlowConfig()).transcript(transcript)
    assert message.text == "Alex, customer1@example.com, 90001"
    assert all(stand_in in call.result for stand_in in message.text.split(", "))


@pytest.mark.parametrize("also", ["Rua das Flores, 12", "Flores", "order #77", "@maria_s"])
def test_whatever_the_user_asks_to_hide_is_hidden(also):
    assert also not in masked("Rua das Flores, 12, order #77, @maria_s", also=[also])[0]
