"""Counting model calls and tokens, by the role that made them."""

from collections.abc import Collection, Iterable

from evalsite.core.frozen_models import FrozenModel
from evalsite.llm.calls.tokens import CallTokens
from evalsite.llm.chat import ChatModel, ChatRequest, Completion
from evalsite.llm.config import Role


class TokenUse(FrozenModel):
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    # Parts of the input and of the output.
    cached_tokens: int = 0
    reasoning_tokens: int = 0

    @classmethod
    def of(cls, call: CallTokens | None) -> "TokenUse":
        call = call or CallTokens()
        parts = {"cached_tokens": call.cached, "reasoning_tokens": call.reasoning}
        return cls(calls=1, input_tokens=call.input, output_tokens=call.output, **parts)

    @classmethod
    def total(cls, uses: Collection["TokenUse"]) -> "TokenUse":
        return cls(
            calls=sum(use.calls for use in uses),
            input_tokens=sum(use.input_tokens for use in uses),
            output_tokens=sum(use.output_tokens for use in uses),
            cached_tokens=sum(use.cached_tokens for use in uses),
            reasoning_tokens=sum(use.reasoning_tokens for use in uses),
        )

    def __add__(self, other: "TokenUse") -> "TokenUse":
        return self.total((self, other))


TokensByRole = dict[Role, TokenUse]


def metered(model: ChatModel, role: Role, tally: TokensByRole) -> ChatModel:
    """Wraps the model so that each call's tokens are added to `tally` under the role."""

    async def call(request: ChatRequest) -> Completion:
        answer = await model(request)
        use = TokenUse(calls=1, input_tokens=answer.input_tokens, output_tokens=answer.output_tokens)
        tally[role] = tally.get(role, TokenUse()) + use
        return answer

    return call


def sum_by_role(tallies: Iterable[TokensByRole]) -> TokensByRole:
    by_role: dict[Role, list[TokenUse]] = {}
    for tally in tallies:
        for role, use in tally.items():
            by_role.setdefault(role, []).append(use)
    return {role: TokenUse.total(uses) for role, uses in by_role.items()}
