"""The built-in agent's tool-calling loop. It keeps no state besides the transcript."""

import time
from collections.abc import Mapping
from typing import Any, ClassVar, Literal

from evalsite.core.errors import CallFailed
from evalsite.core.json_values import as_text
from evalsite.core.stored_messages import stored
from evalsite.core.text import one_line
from evalsite.flows.builtin.prompt import NOTHING_FOUND, AgentPrompt, ChatHistory, articles_text, steps_text
from evalsite.flows.config import FlowConfig
from evalsite.flows.connectors import PROCEDURE_TOOL, SEARCH_TOOL, TEAM_TOOL, WORKFLOW_TOOL
from evalsite.flows.tools.canned import result_for_model
from evalsite.flows.tools.dispatch import ConnectorTools
from evalsite.flows.transcript import (
    ConnectorCall,
    Handoff,
    InvalidCall,
    Message,
    ProcedureStart,
    ProcedureSwitch,
    Reasoning,
    Retrieval,
    RetrievedPassage,
    Timing,
    Transcript,
    handoff_in,
    procedures_started,
    timing_since,
    visible_messages,
)
from evalsite.flows.turns import ErrorOrigin, InvalidToolCall, TurnFailed, require_complete_reply
from evalsite.knowledge.search import ArticleIndex, Passage, Question
from evalsite.knowledge.search.locales import locale_of
from evalsite.llm.chat import (
    ChatModel,
    ChatRequest,
    Completion,
    EnumChoices,
    Json,
    OnWait,
    ToolCall,
    agent_timer_paused,
)
from evalsite.llm.errors import PromptTooLong

MAX_TOOL_STEPS = 25
PASSAGES_KEPT = 8
# Enough to try other words and another language. Small models would go on to the step limit.
MOST_FRUITLESS_SEARCHES = 3


class BuiltInAgent:
    times_its_messages: ClassVar[bool] = False

    def __init__(
        self,
        config: FlowConfig,
        knowledge: ArticleIndex,
        model: ChatModel,
        attributes: Mapping[str, Any],
        connectors: ConnectorTools,
    ) -> None:
        self.config = config
        self.knowledge = knowledge
        self.model = model
        self.connectors = connectors
        self.prompt = AgentPrompt(config, attributes)
        self.locale = locale_of(attributes)

    async def answer(self, transcript: Transcript, on_wait: OnWait) -> None:
        await self._retrieve_for_customer(transcript, on_wait)
        passages = (await self._passages_in(transcript))[:PASSAGES_KEPT]
        system = self.prompt.system_message(passages)
        history = ChatHistory(transcript, self.prompt)
        may_search = True
        steps, turn_start = 0, len(transcript)
        while True:
            if may_search and _fruitless_searches(transcript, turn_start) >= MOST_FRUITLESS_SEARCHES:
                # A model that sees its searches goes on searching, so what they found moves to the system message.
                passages += [it for it in await self._passages_in(transcript[turn_start:]) if it not in passages]
                system = self.prompt.system_message(passages, already_said=history.forget_searches())
                may_search = False
            tools = self.prompt.tools if may_search else _without_search(self.prompt.tools, history)
            began = time.monotonic()
            completion = await self._ask([system, *history.messages], tools, on_wait)
            timing = timing_since(began)
            if completion.reasoning:
                transcript.append(Reasoning(text=completion.reasoning, **timing))
            if text := completion.text or completion.refusal:
                transcript.append(Message(role="agent", text=text, **timing))
                history.add_text("assistant", text)
            require_complete_reply(completion)
            if not completion.calls:
                break
            steps += len(completion.calls)
            if steps > MAX_TOOL_STEPS:
                reason = stored(
                    "agent.too_many_steps",
                    "The agent took over %(limit)s tool steps in one turn.",
                    limit=MAX_TOOL_STEPS,
                )
                raise TurnFailed(ErrorOrigin.AGENT, reason)
            # A handoff ends the turn, so it runs after the other calls of the same step.
            calls = sorted(completion.calls, key=lambda call: call.name in (TEAM_TOOL, WORKFLOW_TOOL))
            step_start = len(transcript)
            results = [
                await self._run_tool(call, transcript, timing, on_wait, may_search=may_search)
                for call in calls
                if not handoff_in(transcript)
            ]
            _mark_parallel_calls(transcript, step_start)
            if handoff_in(transcript):
                return
            history.add_calls(calls, results, completion.echo)

    async def _ask(self, messages: list[Json], tools: list[Json], on_wait: OnWait) -> Completion:
        request = ChatRequest(
            messages,
            tools=tools,
            temperature=self.config.temperature,
            max_tokens=self.config.max_tokens,
            reasoning_effort=self.config.reasoning_effort,
            on_wait=on_wait,
        )
        try:
            return await self.model(request)
        except CallFailed as failure:
            origin = ErrorOrigin.AGENT if isinstance(failure, PromptTooLong) else ErrorOrigin.PROVIDER
            raise TurnFailed(origin, failure.reason) from None

    async def _run_tool(
        self, call: ToolCall, transcript: Transcript, timing: Timing, on_wait: OnWait, *, may_search: bool
    ) -> str:
        """Runs a tool call, adds its event to the transcript, and returns the result for the model."""
        try:
            if call.name not in (tool["function"]["name"] for tool in self.prompt.tools):
                raise InvalidToolCall("There is no such tool.")
            if (arguments := call.arguments) is None:
                raise InvalidToolCall("The arguments must be one JSON object.")
            if call.name == SEARCH_TOOL:
                if not may_search:
                    raise InvalidToolCall("No more searches in this turn. Answer with what you have.")
                query = as_text(arguments.get("query", ""))
                return articles_text(await self._search(query, transcript, on_wait)) or NOTHING_FOUND
            if call.name == PROCEDURE_TOOL:
                return self._start_procedure(arguments, transcript, timing)
            if call.name in (TEAM_TOOL, WORKFLOW_TOOL):
                self._hand_off("team" if call.name == TEAM_TOOL else "workflow", arguments, transcript, timing)
                return ""
            connector = next(item for item in self.config.connectors if item.name == call.name)
            return result_for_model(await self.connectors.call(connector, arguments, transcript))
        except InvalidToolCall as problem:
            transcript.append(InvalidCall(name=call.name, text=call.raw_arguments, **timing))
            return f"Error: {problem}"

    def _start_procedure(self, arguments: Json, transcript: Transcript, timing: Timing) -> str:
        name = _chosen(self.prompt.procedure_choices, arguments, "name")
        started = procedures_started(transcript)
        if not started:
            transcript.append(ProcedureStart(name=name, **timing))
        elif started[-1] != name:
            transcript.append(ProcedureSwitch(name=name, previous=started[-1], **timing))
        return steps_text(self.prompt.procedures[name])

    def _hand_off(
        self, to: Literal["team", "workflow"], arguments: Json, transcript: Transcript, timing: Timing
    ) -> None:
        choices = self.prompt.team_choices if to == "team" else self.prompt.workflow_choices
        name = _chosen(choices, arguments, to)
        transcript.append(Handoff(to=to, name=name, text=as_text(arguments.get("reason", "")), **timing))

    async def _retrieve_for_customer(self, transcript: Transcript, on_wait: OnWait) -> None:
        """Searches for what the customer wrote since the last reply. A search with no results is not recorded."""
        unanswered: list[str] = []
        for message in visible_messages(transcript):
            unanswered = [*unanswered, message.text] if message.role == "customer" else []
        if not await self._search(" ".join(unanswered), transcript, on_wait):
            transcript.pop()

    async def _search(self, query: str, transcript: Transcript, on_wait: OnWait) -> list[Passage]:
        began = time.monotonic()
        try:
            # A slow embedding model is not the agent's fault, and has a time limit of its own.
            with agent_timer_paused(on_wait):
                passages = await self.knowledge.search(Question(query, self.prompt.audiences, self.locale))
        except CallFailed as failure:
            raise TurnFailed(ErrorOrigin.PROVIDER, failure.reason) from None
        found = [
            RetrievedPassage(title=it.article.title, locale=it.article.locale, passage=it.number) for it in passages
        ]
        transcript.append(Retrieval(query=one_line(query, 300), articles=found, **timing_since(began)))
        return passages

    async def _passages_in(self, transcript: Transcript) -> list[Passage]:
        """The passages found so far, newest first. A follow-up such as "and how long?" needs the earlier ones."""
        searches = [entry for entry in reversed(transcript) if isinstance(entry, Retrieval)]
        passages = await self.knowledge.passages_at(found.place for search in searches for found in search.articles)
        return [item for item in passages if item.article.audience in self.prompt.audiences]


def _mark_parallel_calls(transcript: Transcript, start: int) -> None:
    """Marks each connector call from `start` on, except the first."""
    positions = [at for at in range(start, len(transcript)) if isinstance(transcript[at], ConnectorCall)]
    for at in positions[1:]:
        transcript[at] = transcript[at].model_copy(update={"is_parallel": True})


def _fruitless_searches(transcript: Transcript, start: int) -> int:
    """Counts the searches from `start` on that found no new passage."""
    seen: set[tuple[str, str, int]] = set()
    fruitless = 0
    for position, entry in enumerate(transcript):
        if isinstance(entry, Retrieval):
            keys = {found.place for found in entry.articles}
            fruitless += position >= start and keys <= seen
            seen |= keys
    return fruitless


def _without_search(tools: list[Json], history: ChatHistory) -> list[Json]:
    others = [tool for tool in tools if tool["function"]["name"] != SEARCH_TOOL]
    # Some providers refuse earlier calls in a request that lists no tool.
    return others if others or not history.has_calls else tools


def _chosen(choices: EnumChoices, arguments: Json, key: str) -> str:
    name = choices.name_for(arguments.get(key))
    if name is None:
        raise InvalidToolCall(f"{key} must be one of: {', '.join(choices.names)}.")
    return name
