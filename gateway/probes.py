"""“Test connection”: it really asks a model for each of the three things that Evalsite needs."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import dataclass

from gateway.chat import Completion, Model, Request, strict_object
from gateway.roles import ROLE_LABELS, Role
from records.phrases import Phrase, PhrasedError, numeral
from records.phrases import phrase as _

ORDER = "A17"
LOOK_UP = {
    "name": "get_order",
    "description": "Looks up an order.",
    "parameters": strict_object({"order_id": {"type": "string"}}),
}


@dataclass(frozen=True)
class Probe:
    name: Phrase
    request: Request
    is_met: Callable[[Completion], object]
    advice: Phrase
    needed_by: Collection[Role] = tuple(ROLE_LABELS)


@dataclass(frozen=True)
class Finding:
    name: Phrase
    problem: Phrase | None


def _asking(text: str) -> list[dict[str, str]]:
    return [{"role": "user", "content": text}]


PROBES = [
    Probe(
        _("A reply"),
        Request(_asking("Say hello, in five words at most.")),
        lambda answer: answer.text,
        _("The reply was empty."),
    ),
    Probe(
        _("A structured answer, for the judge, the customer, the writer and the Operator"),
        # The question does not name the field, so a server that ignores the schema cannot pass by luck.
        Request(_asking("What colour is the sky?"), schema=strict_object({"shade_seen": {"type": "string"}})),
        lambda answer: isinstance((answer.as_object() or {}).get("shade_seen"), str),
        _("The answer did not follow the schema. If the server lacks json_schema, turn JSON mode on."),
        ["judge", "customer", "writer", "operator"],
    ),
    Probe(
        _("A tool call, for the agent and the Operator"),
        Request(_asking(f"Look up order {ORDER} with your tool."), tools=[{"type": "function", "function": LOOK_UP}]),
        lambda answer: any(call.name == "get_order" and ORDER in str(call.arguments) for call in answer.calls),
        _("The model did not call the tool. A local server may need a chat template that lists tools."),
        ["agent", "operator"],
    ),
]


async def probe(model: Model, roles: Collection[str], seconds: float) -> list[Finding]:
    async def attempt(wanted: Probe) -> Finding:
        try:
            async with asyncio.timeout(seconds):
                return Finding(wanted.name, None if wanted.is_met(await model(wanted.request)) else wanted.advice)
        except PhrasedError as failure:
            return Finding(wanted.name, failure.reason)
        except TimeoutError:
            return Finding(
                wanted.name, _("The provider did not answer within %(seconds)s s.", seconds=numeral(seconds))
            )

    return await asyncio.gather(*(attempt(wanted) for wanted in PROBES if set(wanted.needed_by) & set(roles)))
