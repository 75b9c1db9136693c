"""Reading vendors' token counts, and pricing them."""

from datetime import UTC, datetime
from decimal import Decimal

import pytest

from evalsite.llm.calls.list_prices import list_cost
from evalsite.llm.calls.tokens import CallTokens, read_usage
from evalsite.llm.embeddings.api import read_embeddings
from usage.costs import UNKNOWN_COST, Cost, OwnPrice, cost_of
from usage.tokens import TokenUse

TOKENS = CallTokens(input=1000, output=300, cached=400, reasoning=200)
DAY = datetime(2025, 1, 15, tzinfo=UTC)
PARTS = {"prompt_tokens_details": {"cached_tokens": 400}, "completion_tokens_details": {"reasoning_tokens": 200}}


@pytest.mark.parametrize(
    "usage",
    [
        pytest.param({"prompt_tokens": 1000, "completion_tokens": 300, "total_tokens": 1300} | PARTS, id="OpenAI"),
        pytest.param(
            {
                "input_tokens": 1000,
                "output_tokens": 300,
                "input_tokens_details": {"cached_tokens": 400},
                "output_tokens_details": {"reasoning_tokens": 200},
            },
            id="Responses",
        ),
        pytest.param({"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1300} | PARTS, id="xAI"),
        pytest.param(
            {"prompt_tokens": 1000, "completion_tokens": 100, "total_tokens": 1300}
            | PARTS
            | {"completion_tokens_details": None},
            id="Gemini",
        ),
        pytest.param(
            {"prompt_tokens": 1000, "completion_tokens": 300, "prompt_cache_hit_tokens": 400}
            | PARTS
            | {"prompt_tokens_details": None},
            id="DeepSeek",
        ),
        pytest.param(
            {"prompt_tokens": 600, "completion_tokens": 300, "total_tokens": 1300} | PARTS, id="cache counted apart"
        ),
    ],
)
def test_cached_tokens_are_inside_the_input_and_reasoning_inside_the_output(usage):
    assert read_usage(usage) == TOKENS


def test_anthropics_own_format_counts_the_cache_apart_and_a_gateways_does_not():
    cache = {"cache_read_input_tokens": 300, "cache_creation_input_tokens": 100}
    own, gateway = {"input_tokens": 600, "output_tokens": 50}, {"prompt_tokens": 1000, "completion_tokens": 50}
    expected = CallTokens(input=1000, output=50, cached=300, cache_written=100)
    assert read_usage(own | cache) == read_usage(gateway | cache) == expected
    assert read_usage({"input_tokens": 1000, "output_tokens": 50, "total_tokens": 1050} | cache) == expected


@pytest.mark.parametrize(
    "usage",
    [None, [], {}, {"prompt_tokens": 0}, {"prompt_tokens": "many"}, {"prompt_tokens": -5}, {"input_tokens": 1e18}],
)
def test_counts_that_say_nothing_are_unknown(usage):
    assert read_usage(usage) is None


def test_a_count_without_the_input_is_unknown_but_an_embeddings_total_is_its_input():
    assert read_usage({"total_tokens": 900}) is read_usage({"prompt_tokens": 0, "completion_tokens": 50}) is None
    answer = b'{"data": [{"embedding": [1]}], "usage": {"total_tokens": 900}}'
    assert read_embeddings(answer, 1).tokens == CallTokens(input=900)


def test_a_list_price_applies_only_at_its_vendors_address():
    # 600 * 0.15 + 400 * 0.075 + 300 * 0.60, for a million tokens.
    assert list_cost("https://api.openai.com/v1", "gpt-4o-mini-2024-07-18", TOKENS, DAY) == Decimal("0.0003")
    assert list_cost("https://shop.openai.azure.com/openai/v1", "gpt-4o-mini", TOKENS, DAY) > 0
    gemini = "https://generativelanguage.googleapis.com/v1beta/openai/"
    assert list_cost(gemini, "models/gemini-2.5-flash", TOKENS, DAY) > 0
    for address in (
        "http://localhost:11434/v1",
        "https://llm.example.com/v1",
        "https://api.openai.com.example.com",
        "",
    ):
        assert list_cost(address, "gpt-4o-mini", TOKENS, DAY) is None
    assert list_cost("https://api.openai.com/v1", "our-own-model", TOKENS, DAY) is None


def test_an_admins_price_wins_and_cached_input_without_a_price_costs_as_other_input():
    use, listed = TokenUse.of(TOKENS), Decimal(9)
    assert cost_of("m", use, {"m": OwnPrice(Decimal(2), Decimal(10), "r$")}, listed).amounts == {
        "BRL": Decimal("0.005")
    }
    cheaper = {"m": OwnPrice(Decimal(2), Decimal(10), "USD", Decimal("0.5"))}
    assert cost_of("m", use, cheaper, listed).amount == Decimal("0.0044")


def test_a_sum_says_what_is_unknown_and_keeps_currencies_apart():
    dollars, reais = Cost(amounts={"USD": Decimal("0.00001234")}), Cost(amounts={"BRL": Decimal("1234.5")})
    unpriced = cost_of("m", TokenUse.of(TOKENS), {})
    sums = [unpriced, UNKNOWN_COST, dollars + unpriced, dollars + reais]
    assert list(map(str, sums)) == ["unknown", "unknown", "at least USD 0.0000123", "BRL 1,234.50 + USD 0.0000123"]
    assert [cost.amount for cost in sums] == [None] * 4
    assert (dollars.ratio_to(reais), (dollars + unpriced).ratio_to(dollars), (dollars * 3).ratio_to(dollars)) == (
        None,
        None,
        3,
    )
