"""Says in a sentence how much more or less an agent costs than before, and how much slower or faster it replies."""

import math
from functools import reduce

from evalsite.core.frozen_models import FrozenModel
from evalsite.core.stored_messages import StoredMessage, numeral, stored, with_detail
from evalsite.releases.budget_statistics import SMALLEST_RISE_MS
from evaluations.costs import AgentFigures

# Two runs of one agent can differ by less than these factors, so smaller changes are left to the table of figures.
NOTABLE_COST, NOTABLE_TIME = 1.25, 1.5
# With fewer conversations or replies than this, chance moves the figures more, so it takes a larger factor.
ENOUGH_SAMPLES = 64
# From this factor on, a rise reads better as "3 times" than as a percentage.
AS_TIMES_FROM = 2


class CostChange(FrozenModel):
    sentence: StoredMessage
    is_worse: bool
    caveat: StoredMessage | None = None


def cost_change(before: AgentFigures, now: AgentFigures) -> CostChange | None:
    """None if neither changed much. Where the costs cannot be compared, it speaks of tokens."""
    found: list[tuple[float, StoredMessage]] = []
    caveat = None
    cost = now.cost_per_conversation.ratio_to(before.cost_per_conversation)
    tokens = _ratio(now.tokens_per_conversation, before.tokens_per_conversation)
    conversations = min(before.conversations, now.conversations)
    if before.cost_per_conversation.amount == 0 and now.cost_per_conversation.amount:
        found.append((math.inf, stored("cost.not_free", "The agent is no longer free.")))
    elif cost is not None and _is_beyond(cost, NOTABLE_COST, conversations):
        found.append((cost, _of_cost(cost)))
    elif cost is None and tokens and _is_beyond(tokens, NOTABLE_COST, conversations):
        found.append((tokens, _of_tokens(tokens)))
    if before.median_ms is not None and now.median_ms is not None:
        time = max(now.median_ms, 1) / max(before.median_ms, 1)
        replies = min(len(before.reply_times), len(now.reply_times))
        if _is_beyond(time, NOTABLE_TIME, replies) and abs(now.median_ms - before.median_ms) >= SMALLEST_RISE_MS:
            found.append((time, _of_time(time)))
            caveat = stored(
                "cost.speed_varies",
                "A provider's speed varies from one run to the next. An experiment times both agents at once.",
            )
    if not found:
        return None
    sentence = reduce(with_detail, (text for _ratio, text in found))
    return CostChange(sentence=sentence, is_worse=any(ratio > 1 for ratio, _text in found), caveat=caveat)


def _ratio(now: float | None, before: float | None) -> float | None:
    return now / before if now and before else None


def _is_beyond(ratio: float, least: float, samples: int) -> bool:
    factor = 1 + (least - 1) * math.sqrt(max(ENOUGH_SAMPLES / samples, 1))
    return not 1 / factor < ratio < factor


def _times(ratio: float) -> StoredMessage:
    return numeral(round(ratio, 1 if ratio < 10 else 0))


def _percent(ratio: float) -> int:
    # Only a free model costs 100% less.
    return min(round(100 * abs(ratio - 1)), 99) if ratio else 100


def _of_cost(ratio: float) -> StoredMessage:
    if ratio >= AS_TIMES_FROM:
        return stored("cost.times", "The agent costs %(times)s times as much.", times=_times(ratio))
    if ratio > 1:
        return stored("cost.more", "The agent costs %(percent)s%% more.", percent=_percent(ratio))
    return stored("cost.less", "The agent costs %(percent)s%% less.", percent=_percent(ratio))


def _of_tokens(ratio: float) -> StoredMessage:
    if ratio >= AS_TIMES_FROM:
        return stored("cost.tokens_times", "The agent uses %(times)s times the tokens.", times=_times(ratio))
    if ratio > 1:
        return stored("cost.tokens_more", "The agent uses %(percent)s%% more tokens.", percent=_percent(ratio))
    return stored("cost.tokens_fewer", "The agent uses %(percent)s%% fewer tokens.", percent=_percent(ratio))


def _of_time(ratio: float) -> StoredMessage:
    if ratio > 1:
        return stored("cost.slower", "Replies take %(times)s times as long.", times=_times(ratio))
    return stored("cost.faster", "Replies are %(times)s times as fast.", times=_times(1 / ratio))
