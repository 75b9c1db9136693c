"""What is taken as the customer's question, and the boilerplate that is learnt."""

import itertools

import numpy as np
import pytest

from evalsite.insights.grouping.boilerplate import find_boilerplate
from evalsite.insights.grouping.key_words import key_word_names
from evalsite.insights.grouping.questions import question_in
from evalsite.insights.grouping.vectors import unit
from tests.support.model_server import word_vector

ITEMS = ["kettle", "blender", "teapot", "skillet", "grinder", "toaster", "whisk", "ladle", "scales", "apron", "mixer"]
FAULTS = ["leaks", "rattles", "smokes", "cracked", "melted", "sparks", "wobbles", "rusts", "stinks", "chipped", "bent"]
COMPLAINTS = [f"my {item} {fault}." for item, fault in itertools.product(ITEMS, FAULTS)]


@pytest.mark.parametrize(
    ("turns", "question"),
    [
        (["Hi there! Hope you're well. Where is my parcel? Thanks in advance!"], "Where is my parcel?"),
        (["hello team my card was declined thanks so much"], "my card was declined"),
        (["Hi", "I have a quick question", "Do you ship abroad?", "And to Peru?"], "Do you ship abroad?"),
        (["Good morning, this is Ana Silva. I was charged twice."], "I was charged twice."),
        (
            ["Dear Support,\nThe lid broke.\nKind regards,\nJohn Smith\nSent from my iPhone"],
            "The lid broke.",
        ),
        (["The lid broke.\n-- \nwe sell bicycles"], "The lid broke."),
        (["Olá, bom dia! Tudo bem? Meu nome é João. Fui cobrado duas vezes. Obrigado!"], "Fui cobrado duas vezes."),
        (["Hola, buenas tardes. Disculpe la molestia, ¿hacen envíos? Muchas gracias"], "¿hacen envíos?"),
        (["My order number is A-50012. It came broken. My email is ana@example.org"], "It came broken."),
        (["I have a problem with my order", "It came broken"], "I have a problem with my order It came broken"),
        (["hey guys the lid broke my order number is 50012"], "the lid broke"),
        (["你好，我的订单在哪里？谢谢"], "我的订单在哪里？"),
        (["Hello!", "Thanks, bye", "👍"], ""),
    ],
)
def test_small_talk_is_left_out(turns, question):
    assert question_in(turns) == question


@pytest.mark.parametrize(
    "text",
    ["Problem with Apple Pay", "I can't get in", "Where is order 12?", "Error E104", "Refund", "customer service"],
)
def test_a_short_request_is_kept(text):
    assert question_in([text]) == question_in([f"Hi, {text}"]) == text


def learnt(conversations):
    return find_boilerplate(conversations, lambda texts: unit(np.array(list(map(word_vector, texts)))))


def test_boilerplate_is_learnt_in_any_language():
    names = itertools.cycle(["Aino", "Eero", "Liisa"])
    conversations = [["Aloita keskustelu", f"Hyvää päivää, {it} Terveisin {next(names)}"] for it in COMPLAINTS]
    boilerplate = learnt(conversations)
    assert [question_in(turns, boilerplate) for turns in conversations] == COMPLAINTS
    assert question_in(["hyvää päivää my oven died"], boilerplate) == "my oven died"


def test_a_sign_off_is_learnt_although_most_questions_run_into_it():
    questions = [it if number % 20 == 0 else it.rstrip(".") for number, it in enumerate(COMPLAINTS)]
    conversations = [[f"{it} ystävällisin terveisin ja kiitos, Aino Virtanen"] for it in questions[:60]]
    boilerplate = learnt([*conversations, *([it] for it in COMPLAINTS[60:])])
    assert [question_in(turns, boilerplate) for turns in conversations] == questions[:60]


def test_a_frequent_question_is_not_boilerplate():
    frequent = [[f"{it}, where is my parcel?"] for it in ("Terve", "Moikka", "Huomenta", "Iltaa", "Morjens")] * 30
    refunds = [[f"I want a refund. Refund the broken {item} today."] for item in ITEMS]
    others = [[f"{it[0].split(',')[0]}, {complaint}"] for it, complaint in zip(frequent, COMPLAINTS, strict=False)]
    boilerplate = learnt(frequent + refunds + others)
    assert question_in(frequent[0], boilerplate) == "where is my parcel?"
    assert question_in(refunds[0], boilerplate) == refunds[0][0]


def test_key_words_are_those_that_customers_share():
    samples = {1: ["My parcel is late, Zoltan", "Late parcels again", "parcel late"], 2: ["Ola", "Adeus"]}
    assert key_word_names(samples) == {1: "Late, parcel", 2: ""}


def test_a_request_that_follows_varied_reasons_is_not_boilerplate():
    reasons = [[f"The {item} is not for me. I would like a refund."] for item in ITEMS]
    boilerplate = learnt([*reasons, ["A refund is what I would like"], *([it] for it in COMPLAINTS)])
    assert question_in(reasons[0], boilerplate) == reasons[0][0]
