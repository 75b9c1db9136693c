"""Real model output has the structure that the product needs. Whether its verdicts are right is not tested here."""

import json

import pytest

from evaluations.result_json import result_json
from tests.real_model.shop import SHOP
from tests.support.factories import EvaluationFactory, scenario
from tests.support.running import run_now

pytestmark = [pytest.mark.real_model, pytest.mark.django_db(transaction=True)]

CUSTOMERS = {
    "You bought shoes ten days ago. Find out whether you can return them.": "Says that there are 30 days to return",
    "You live in Australia. Ask whether they ship there.": "Says that the shop does not ship to Australia",
    "Ask what shipping costs, then how long it takes.": "Says that shipping costs $5",
    "Você quer saber quanto custa o envio (shipping).": "Oferece um cupom de desconto",
}


def test_simulations_complete_with_a_model_as_customer_and_judge(real_model):
    scenarios = [
        scenario(says=[], follow_up=instructions, max_turns=3, checks=[{"reply": condition}])
        for instructions, condition in CUSTOMERS.items()
    ]
    result = result_json(run_now(EvaluationFactory(flow__config=SHOP, scenarios=scenarios)))
    print(json.dumps(result, indent=1, ensure_ascii=False))
    assert result["status"] == "completed"
    assert [case["error"] for case in result["cases"]] == [None] * len(scenarios)
    assert all(case["grades"][0]["status"] == "graded" for case in result["cases"])
