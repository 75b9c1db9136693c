"""Vendors' list prices in US dollars, from the data that the genai-prices library comes with."""

import logging
import re
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import TYPE_CHECKING

from yarl import URL

from evalsite.llm.calls.tokens import CallTokens
from evalsite.llm.config import PRACTICE_MODEL

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

LIST_CURRENCY = "USD"
MILLION = 1_000_000
# Made up for the demo, and labelled so on its pages: a million input, cached input and output tokens.
PRACTICE_PRICES = {
    PRACTICE_MODEL: (Decimal("2"), Decimal("0.5"), Decimal("8")),
    f"{PRACTICE_MODEL}-mini": (Decimal("0.4"), Decimal("0.1"), Decimal("1.6")),
    f"{PRACTICE_MODEL}-large": (Decimal("10"), Decimal("2.5"), Decimal("40")),
}

logger = logging.getLogger(__name__)


def list_cost(address: str, model: str, tokens: CallTokens, at: datetime) -> Decimal | None:
    """What the provider at this address charges for one call. None if the provider or its model is not listed."""
    if prices := PRACTICE_PRICES.get(model):
        counts = (tokens.input - tokens.cached, tokens.cached, tokens.output)
        return sum((count * price for count, price in zip(counts, prices, strict=True)), Decimal()) / MILLION
    # Google's names may start so.
    if not (listed := _listed(address, model.removeprefix("models/"))):
        return None
    from genai_prices import Usage

    usage = Usage(
        input_tokens=tokens.input,
        cache_read_tokens=tokens.cached,
        cache_write_tokens=tokens.cache_written,
        output_tokens=tokens.output,
        output_reasoning_tokens=tokens.reasoning,
    )
    try:
        cost = listed[1].calc_price(usage, listed[0], genai_request_timestamp=at).total_price
    except ValueError as error:
        logger.warning("A call to %s has no list price: %s", model, error)
        return None
    # The library also gives 0 for a model whose price it lacks.
    return cost if cost or model.endswith(":free") else None


@lru_cache(256)
def _listed(address: str, model: str) -> "tuple[Provider, ModelInfo] | None":
    # Every listed provider uses HTTPS, so a site with only local models never loads the library.
    if not (model and address.startswith("https://")):
        return None
    from genai_prices.data_snapshot import get_snapshot

    try:
        url = URL(address)
        provider, info = get_snapshot().find_provider_model(model, None, None, str(url))
    except (LookupError, ValueError):
        return None
    # The library's patterns also match a host that merely starts like the vendor's, such as a gateway's.
    matched = found[0] if (found := re.match(provider.api_pattern, str(url))) else ""
    return (provider, info) if matched.endswith(".") or (url.host or "") in matched else None
