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


def masked_data(data, names=()):
    transcript = [ConnectorCall(name="get", result=data)]
    return Masker(transcript, Customer(names=list(names)), FlowConfig()).transcript(transcript)[0].result


@pytest.mark.parametrize(
    "text",
    [
        "You charged my card with 129.99",
        "Use the card for order 48213",
        "Call me about order 12345678",
        "The zip for order no. 48213 is wrong",
        "O celular custou 12999,90",
        "O celular de R$ 1.299.000",
        "El móvil de 1.299.000 pesos",
        "My phone was 1299.99",
        "Passport fee 15000",
        "El pedido 48213 Madrid",
        "Pago 48213 Gracias",
        "The cvv failed on order 123",
    ],
)
def test_a_label_does_not_claim_an_amount_or_an_order_number(text):
    assert masked(text) == [text]


def test_an_amount_with_the_digits_of_a_postal_code_stays():
    assert masked("Zip 12999, paid 129.99") == ["Zip 90001, paid 129.99"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("fone 3456-7891", "fone 5550-0001"),
        ("fixo 3456-7891", "fixo 5550-0001"),
        ("phone for order 48213 is 34567891", "phone for order 48213 is 55500001"),
        ("Vivo en 28013 Madrid", "Vivo en 90001 Madrid"),
        ("Calle Mayor 5, 28223 Pozuelo", "Calle Mayor 5, 90001 Pozuelo"),
        ("cvv 123, 123 items", "cvv 999, 123 items"),
        ("O código de segurança é 1234.", "O código de segurança é 9999."),
    ],
)
def test_short_details_are_known_by_the_words_around_them(text, expected):
    assert masked(text) == [expected]


def test_a_security_code_is_known_by_the_question_before_it():
    assert masked("And the CVV?", "It is 123", "Room 123")[1:] == ["It is 999", "Room 123"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("My name is wrong on the ticket", "My name is wrong on the ticket"),
        ("MY NAME IS MISSPELLED", "MY NAME IS MISSPELLED"),
        ("my name is not there", "my name is not there"),
        ("mi nombre es incorrecto", "mi nombre es incorrecto"),
        ("meu nome é joão pedro quaresma", "meu nome é alex doe roe"),
        ("Meu nome é João da silva e quero trocar", "Meu nome é Alex da doe e quero trocar"),
        ("me llamo ana ruiz necesito ayuda", "me llamo alex doe necesito ayuda"),
        ("My name is Will Tran writing again", "My name is Alex Doe writing again"),
        ("my name is ana i'm lost", "my name is alex i'm lost"),
    ],
)
def test_an_introduction_gives_the_whole_name_and_nothing_else(text, expected):
    assert masked(text) == [expected]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Maria, leite causa dores", "Alex, leite causa dores"),
        ("comprei uma panela", "comprei uma panela"),
        ("sou maria das dores leite", "sou alex das doe roe"),
        ("fale com a sra. leite", "fale com a sra. roe"),
        ("a maria ligou", "a alex ligou"),
        ("leite", "roe"),
    ],
)
def test_a_word_of_a_name_is_spared_only_in_everyday_use(text, expected):
    assert masked(text, names=["Maria das Dores Leite Panela"]) == [expected]


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("Maria Souza 2", "Maria Souza has 2", "Alex Doe has 2"),
        ("joao123", "Oi João, joao123", "Oi Alex, alex123"),
        ("m4ria", "Oi m4ria", "Oi 90001"),
        ("Visitor 12", "A visitor", "A visitor"),
    ],
)
def test_a_name_may_have_digits(name, text, expected):
    assert masked(text, names=[name]) == [expected]


def test_the_author_of_a_customers_message_is_a_known_name():
    transcript = [Message(role="customer", text="Hi", author="Inês Vaz"), Message(role="agent", text="Hi Inês")]
    first, second = Masker(transcript, Customer(), FlowConfig()).transcript(transcript)
    assert (first.author, second.text) == ("Alex Doe", "Hi Alex")


@pytest.mark.parametrize(
    ("data", "expected"),
    [
        ({"phoneNumber": "34567891"}, {"phoneNumber": "55500001"}),
        ({"mobilePhone": 34567891}, {"mobilePhone": 55500001}),
        ({"phone": {"number": "34567891", "id": 1234567}}, {"phone": {"number": "55500001", "id": 1234567}}),
        ({"postalCode": "28013"}, {"postalCode": "90001"}),
        ({"post_code": "28013"}, {"post_code": "90001"}),
        ({"national_id": "AB123456"}, {"national_id": "90000001"}),
        ({"card": {"cvv": 123, "limit": 123}}, {"card": {"cvv": 999, "limit": 123}}),
        ({"name": "Inês Vaz", "email": "i@mail.example"}, {"name": "Alex Doe", "email": "customer1@example.com"}),
        ({"nome": "Inês Vaz", "telefone": None}, {"nome": "Alex Doe", "telefone": None}),
        ({"i@mail.example": 1, "52998224725": 2}, {"customer1@example.com": 1, "90000000001": 2}),
    ],
)
def test_keys_say_what_their_values_are(data, expected):
    assert masked_data(data) == expected


@pytest.mark.parametrize(
    "data",
    [
        {"name": "Blue Kettle", "Price": 12, "price": 3},
        '{"Price":12}',
        {"card_balance": "129.99", "gift_card": 15000, "mobile_order_id": 12345678, "phone": "iPhone 15 Pro"},
    ],
)
def test_keys_and_what_is_no_detail_stay(data):
    assert masked_data(data, names=["Ann Price"]) == data
