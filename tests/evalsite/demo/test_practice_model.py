import pytest
from django.utils import translation

from evalsite.authoring.coverage import parts_of, starter_for
from evalsite.demo.practice_model.agent import PracticeAgent
from evalsite.demo.practice_model.judge import judge_answer
from evalsite.demo.practice_model.key_words import closest
from evalsite.flows.builtin.prompt import articles_text
from evalsite.flows.config import FlowConfig
from evalsite.flows.transcript import as_tagged_json
from evalsite.knowledge.articles import Article
from evalsite.knowledge.search import Passage


@pytest.mark.parametrize("language", ["en", "pt-br", "es"])
@pytest.mark.parametrize(("reply", "rating"), [("Shipping is free.", "pass"), ("Shipping costs money.", "fail")])
def test_the_judge_reads_a_starters_check_in_any_language(language, reply, rating):
    config = FlowConfig(articles=[Article(title="Delivery", body="Shipping is free.")])
    with translation.override(language):
        [check] = starter_for(parts_of(config)[-1], config).checks
    chat = as_tagged_json("conversation", [{"turn": 1, "from": "agent", "text": reply}])
    items = as_tagged_json("items", [{"id": "check", "statement": check.reply}])
    assert judge_answer({"messages": [{"content": f"{chat}\n{items}"}]})["check"]["rating"] == rating


@pytest.mark.parametrize("marks", ["#", "##", "###"])
def test_the_agent_answers_from_below_an_articles_own_heading(marks):
    article = Article(title="Manual", body=f"{marks} Returns\nReturns take 30 days.")
    prompt = f"# Articles that may help\n{articles_text([Passage(article, 1, article.body)])}"
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": "How long do returns take?"}]
    assert PracticeAgent({"messages": messages}).message()["content"] == "Returns take 30 days."


@pytest.mark.parametrize("order", [list, reversed])
def test_a_question_gets_the_text_in_its_own_language_whichever_comes_first(order):
    texts = ["A cobrança duplicada é só uma reserva do banco.", "El cobro duplicado es solo una retención del banco."]
    asked = ["Apareceu uma cobrança duplicada na fatura.", "Veo un cobro duplicado en mi banco."]
    assert [closest(question, order(texts)) for question in asked] == texts
