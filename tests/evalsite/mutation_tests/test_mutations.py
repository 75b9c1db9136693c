import random
from uuid import uuid4

import pytest

from evalsite.flows.builtin.prompt import AgentPrompt
from evalsite.mutation_tests.caught_or_missed import Finding, Outcome, judge_variant
from evalsite.mutation_tests.mutations import mutations_of, parts_of
from evalsite.mutation_tests.numbers import changed_numbers
from evalsite.releases.broke_or_fixed import Trial
from tests.support.factories import SHOP

CHANGES = {
    "Within 30 days. After 30 days, pay $30.": [
        "Within 60 days. After 60 days, pay $30.",
        "Within 30 days. After 30 days, pay $60.",
    ],
    "It takes 3 to 5 days, or 2-3 weeks.": [
        "It takes 3 to 10 days, or 2-3 weeks.",
        "It takes 3 to 5 days, or 2-6 weeks.",
    ],
    "Leva de 3 a 5 dias.": ["Leva de 3 a 10 dias."],
    "Custa R$ 1.299,90.": ["Custa R$ 2.299,90."],
    "Up to $600,000.": ["Up to $300,000."],
    "You get 80% back.": ["You get 40% back."],
    "A 2-year warranty on 10kg.": ["A 4-year warranty on 10kg.", "A 2-year warranty on 20kg."],
    "1. Call get_order.\n2. If total is over 300, go to step 4.": [
        "1. Call get_order.\n2. If total is over 600, go to step 4."
    ],
    "Order A-1001, model X200, {line2}, https://shop.example/faq/12 or help24@shop.example.": [],
    "Open 24/7, from 9:30 to 5 pm, às 18, since 2019, not on December 25 or 12 de outubro.": [],
    "Call +1 (800) 555-0199 on the 2nd floor within 1 day, with code 007.": [],
}


@pytest.mark.parametrize("text", CHANGES)
def test_only_amounts_are_changed_and_they_read_naturally(text):
    assert [it.text for it in changed_numbers(text, 3)] == CHANGES[text]


def test_a_removed_part_reaches_no_customer_and_a_changed_number_is_quoted():
    def broken(section):
        return [(it, it.applied_to(SHOP)) for it in mutations_of(SHOP, parts_of(SHOP, section)[0])]

    premium = {"plan": "premium"}
    assert list(AgentPrompt(broken("procedures")[0][1], premium).procedures) == ["Exchange"]
    prompt = AgentPrompt(broken("guidance")[0][1], premium).system_message([])["content"]
    assert ("Be brief." in prompt, "free postage" in prompt) == (False, True)
    (_removal, without), (change, changed) = broken("articles")
    assert without.articles[0].audience not in without.audiences_of(premium)
    assert changed.articles[0].body == change.sentence_after == "Items can be returned within 60 days."
    assert str(change.title) == "The article “Returns” says 60 instead of 30"


def outcome_of(*simulations):
    """Plays what the rule asks for. A simulation is two functions, which give its results unbroken and broken."""
    plays = {uuid4(): it for it in simulations}
    trials = [{key: [Trial(it[0]())] for key, it in plays.items()}, {}]
    while not isinstance(step := judge_variant(list(plays), *trials), Finding):
        for side, needed in enumerate([step.unbroken, step.broken]):
            for key, count in needed.items():
                trials[side].setdefault(key, []).extend(Trial(plays[key][side]()) for _ in range(count))
    return step.outcome


def gives(*results):
    """These results in turn, and then the last one again."""
    left = iter(results)
    return lambda: next(left, results[-1])


@pytest.mark.parametrize(
    ("simulations", "outcome"),
    [
        ([], Outcome.UNUSED),
        (["passed / failed"], Outcome.CAUGHT),
        (["passed / passed"] * 5 + ["passed / failed"], Outcome.CAUGHT),
        (["passed / error failed", "passed / error"], Outcome.CAUGHT),
        (["passed / passed", "failed / failed"], Outcome.MISSED),
        (["failed / failed"], Outcome.ALREADY_FAILING),
        (["passed / failed passed"], Outcome.FLAKY),
        (["passed failed / failed"], Outcome.FLAKY),
        (["passed passed passed failed passed failed passed / failed"], Outcome.FLAKY),
        (["passed / error", "passed / passed"], Outcome.ERROR),
        (["error / failed", "passed / passed"], Outcome.ERROR),
        (["passed / failed error"], Outcome.ERROR),
        (["passed error / failed"], Outcome.ERROR),
    ],
)
def test_the_outcome_of_a_variant(simulations, outcome):
    assert outcome_of(*([gives(*side.split()) for side in it.split("/")] for it in simulations)) == outcome


def test_flaky_simulations_seldom_make_a_catch_and_do_not_hide_a_real_one():
    chance = random.Random(1)

    def passes(share):
        return lambda: "passed" if chance.random() < share else "failed"

    flaky = [(passes(0.6), passes(0.6))] * 8
    assert [outcome_of(*flaky) for _ in range(200)].count(Outcome.CAUGHT) <= 4
    assert [outcome_of(*flaky, (passes(1), passes(0))) for _ in range(50)].count(Outcome.CAUGHT) == 50
