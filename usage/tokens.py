"""Counting model calls and tokens, by the role that made them."""

from collections.abc import Iterable

from gateway.chat import Completion, Model, Request
from gateway.roles import Role
from records.base import Record


class TokenUse(Record):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0

    def __add__(self, other: "TokenUse") -> "TokenUse":
        return TokenUse(
            calls=self.calls + other.calls,
            input_tokens=self.input_tokens + other.input_tokens,
            output_tokens=self.output_tokens + other.output_tokens,
        )


Tally = dict[Role, TokenUse]


def metered(model: Model, role: Role, tally: Tally) -> Model:
    """The same model, with each answer added to the tally."""

    async def call(request: Request) -> Completion:
        answer = await model(request)
        use = TokenUse(calls=1, input_tokens=answer.input_tokens, output_tokens=answer.output_tokens)
        tally[role] = tally.get(role, TokenUse()) + use
        return answer

    return call


def combined(tallies: Iterable[Tally]) -> Tally:
    total: Tally = {}
    for tally in tallies:
        for role, use in tally.items():
            total[role] = total.get(role, TokenUse()) + use
    return total
