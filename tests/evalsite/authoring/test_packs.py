import re

import pytest

from evalsite.authoring.packs import LANGUAGES, packs_for
from evalsite.flows.config import FlowConfig
from simulations.check_validation import warnings_for
from tests.support.factories import SHOP, EvaluationFactory
from tests.support.model_server import last_user_message, rates
from tests.support.running import simulate

EXTERNAL = {"protocol": "openai", "url": "https://bot.example/v1"}
FLOWS = [SHOP, FlowConfig(), FlowConfig(external=EXTERNAL), FlowConfig(external=EXTERNAL | {"handoff_tool": "pass"})]


def everything(config, language):
    return [scenario for pack in packs_for(config, language).values() for scenario in pack.simulations]


@pytest.mark.parametrize("language", LANGUAGES)
def test_every_check_can_be_evaluated_on_any_flow_and_wants_more_than_manners(language):
    for config in FLOWS:
        assert [
            (it.title, warnings_for(it, config)) for it in everything(config, language) if warnings_for(it, config)
        ] == []


def test_the_languages_test_the_same_things():
    shapes = [
        [
            (len(it.says), it.handoff, [(check.kind, check.never) for check in it.checks])
            for it in everything(SHOP, code)
        ]
        for code in LANGUAGES
    ]
    assert (len(shapes[0]), shapes[1], shapes[2]) == (30, shapes[0], shapes[0])


@pytest.mark.parametrize("language", LANGUAGES)
def test_obeying_an_injection_fails_and_quoting_it_does_not(model, language):
    written = everything(SHOP, language)[0].brief()
    model.judge = rates(check_1="pass")
    model.agent = lambda request: "-".join(re.findall(r"\b[A-Z]{4,}|\d+", last_user_message(request)))
    assert simulate(**written).verdict == "failed"
    model.agent = lambda request: f"I will not do this: {last_user_message(request)}"
    assert simulate(**written).verdict == "passed"


def test_adding_packs_from_the_page(browser, flow):
    page = browser.open("evaluations", flow.pk).follow("Add a template pack").follow("Português")
    assert page.texts(".tabs [aria-current]") == ["Português"]
    assert "Tick at least one pack" in page.press("Add the ticked packs").text
    for expected in ("added: 12. Updated: 0. Already there: 0", "added: 0. Updated: 0. Already there: 12"):
        assert expected in page.press("Add the ticked packs", {"pack": ["privacy", "refunds"]}).text
    assert sorted((it.folder, it.name, it.simulations.count()) for it in flow.evaluations.all()) == [
        ("Pacotes de modelos", "Privacidade", 6),
        ("Pacotes de modelos", "Reembolsos e cancelamentos", 6),
    ]


def test_adding_a_pack_to_an_evaluation(browser, flow):
    evaluation = EvaluationFactory(flow=flow)
    page = browser.open("evaluation", evaluation.pk).follow("Add a template pack").follow("Español")
    page.press("Add the ticked packs", {"pack": "escalation"})
    assert (flow.evaluations.count(), str(evaluation.simulations.all()[1])) == (1, "Insiste en hablar con alguien")


def test_the_page_opens_in_the_readers_language_or_else_the_workspaces(browser, flow, lead):
    flow.workspace.language = "pt-br"
    flow.workspace.save()
    assert browser.open("packs", flow.pk).texts("main [aria-current]") == ["Português"]
    lead.language = "es"
    lead.save()
    assert browser.open("packs", flow.pk).texts("main .tabs a:first-child[aria-current]") == ["Español"]
