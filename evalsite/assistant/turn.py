"""The Operator's work on one question: its model calls, and its writes to the thread under the lease."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeVar

from django.conf import settings
from django.db import transaction

from evalsite.assistant.contents import Content, Notice, OperatorQuestion, OperatorToolCall, Problem
from evalsite.assistant.models import Thread, ThreadMessage
from evalsite.core.errors import CallFailed, UserError
from evalsite.core.stored_messages import StoredMessage, require_stored, stored
from evalsite.flows.config import FlowConfig
from evalsite.flows.indexing.indexes import index_of_draft
from evalsite.flows.models import Flow
from evalsite.inbox.models import Inbox
from evalsite.jobs.leases import Lease
from evalsite.knowledge.search import ArticleIndex, Passage, Question
from evalsite.llm.calls.recording import Recorder, recording
from evalsite.llm.chat import ChatModel, ChatRequest, Completion, Json
from evalsite.llm.errors import PromptTooLong
from evalsite.llm.providers.model_roles import model_roles_of
from evalsite.workspaces.access import Level, has_access
from evalsite.workspaces.models import User
from usage.tokens import metered

# A question's time limit, as a multiple of TURN_TIMEOUT.
TIME_LIMIT_IN_AGENT_TURNS = 15
# Characters of the flow in a prompt. The next is tried when the model finds the prompt too long.
PROMPT_BUDGETS = (16_000, 4000, 1200)
ATTEMPTS = 3

T = TypeVar("T")


class AccessLost(Exception):
    """The user may no longer use this thread."""


@dataclass
class OperatorTurn:
    thread: Thread
    lease: Lease[Thread]
    # Calls run on its loop one at a time, so the code between them can use the database directly.
    runner: asyncio.Runner
    model: ChatModel
    ends_at: float
    calls: Recorder

    @property
    def user(self) -> User:
        return self.thread.user

    @property
    def flow(self) -> Flow:
        return self.thread.flow

    @property
    def config(self) -> FlowConfig:
        config: FlowConfig = self.flow.draft.config
        return config

    @cached_property
    def knowledge(self) -> ArticleIndex:
        return index_of_draft(self.flow)

    def search(self, *texts: str) -> list[Passage]:
        """The draft's passages that each text finds, in any audience."""
        questions = [Question(text, {None, *self.config.audiences}) for text in texts]
        return list(dict.fromkeys(passage for found in self.knowledge.search_now(questions) for passage in found))

    @cached_property
    def earlier(self) -> list[ThreadMessage]:
        """The thread up to the question that is being answered."""
        return list(self.thread.messages.all())

    @cached_property
    def questions(self) -> list[OperatorQuestion]:
        return [message.content for message in self.earlier if isinstance(message.content, OperatorQuestion)]

    @property
    def question(self) -> OperatorQuestion:
        return self.questions[-1]

    @property
    def problem(self) -> Problem | None:
        return next((question.problem for question in reversed(self.questions) if question.problem), None)

    @property
    def request(self) -> Json:
        """The question, for a prompt. After a button, it adds the user's last typed text to show their language."""
        typed = [str(question.text) for question in self.questions if not question.button]
        sample = {"answer_in_the_language_of": typed[-1][:200]} if typed and self.question.button else {}
        return {"text": str(self.question.text)} | sample

    def save_progress(self, **fields: Any) -> None:
        self.calls.save()
        self.lease.save(tokens=self.thread.tokens, **fields)

    def show_activity(self, activity: StoredMessage) -> None:
        self.save_progress(activity=activity)

    def require_access(self) -> None:
        self.user.refresh_from_db()
        if not has_access(self.user, Level.READ, self.thread):
            raise AccessLost

    @transaction.atomic
    def add_message(self, content: Content, call: OperatorToolCall | None = None) -> ThreadMessage:
        self.save_progress()
        return self.thread.messages.create(content=content, call=call)

    @transaction.atomic
    def dismiss(self, card: ThreadMessage) -> None:
        """Dismisses the card, unless the user has changed or approved it since it was read."""
        unchanged = ThreadMessage.objects.filter(pk=card.pk, state=ThreadMessage.State.OPEN, content=card.content)
        unchanged.update(state=ThreadMessage.State.DISMISSED)
        # Last, because an approval also locks the card before the thread. A lost lease rolls the update back.
        self.save_progress()

    @contextmanager
    def reading_real_text(self) -> Iterator[list[int]]:
        """Records the ids of the conversations that the block reads. It locks the inbox against erasure meanwhile."""
        ids: list[int] = []
        with transaction.atomic():
            Inbox.lock(self.flow)
            yield ids
            if ids:
                text = stored(
                    "operator.read_conversations",
                    "Read real conversations, with personal details masked: %(count)s.",
                    count=len(ids),
                )
                self.add_message(Notice(text=text)).conversations.set(ids)

    def ask(self, request: ChatRequest) -> Completion:
        return self.wait_for(lambda: self.model(request))

    def wait_for(self, work: Callable[[], Awaitable[T]]) -> T:
        """Does work that calls a model, within the question's time limit and while the lease is held."""
        self.require_access()
        self.save_progress()
        call = asyncio.wait_for(work(), self.ends_at - time.monotonic())
        try:
            return self.runner.run(self.lease.unless_lost(call))
        except TimeoutError:
            raise CallFailed(
                stored("operator.timeout", "The model took too long. Ask for less at a time, or try again later.")
            ) from None

    def ask_for(self, build: Callable[[int], ChatRequest], read: Callable[[Json], T], *, is_batch: bool = False) -> T:
        """Asks for JSON, with retries. `build` gets a budget of characters, and `read` raises for a bad answer."""
        budgets, attempts = list(PROMPT_BUDGETS), ATTEMPTS
        correction = ""
        while True:
            request = build(budgets[0])
            *before, last = request.messages
            try:
                answer = self.ask(
                    replace(request, messages=[*before, last | {"content": last["content"] + correction}])
                )
                if (written := answer.as_batch() if is_batch else answer.as_object()) is None:
                    if answer.cut_off and len(budgets) > 1:
                        budgets.pop(0)
                    raise UserError(
                        stored("operator.cut_off", "The answer was cut off.")
                        if answer.cut_off
                        else stored("operator.not_json", "The answer was not JSON.")
                    )
                return read(written)
            except PromptTooLong:
                if len(budgets) == 1:
                    raise
                budgets.pop(0)
            except UserError as refusal:
                if (attempts := attempts - 1) == 0:
                    reason = stored(
                        "operator.no_usable_answer",
                        "The model gave no usable answer in three tries. %(cause)s",
                        cause=require_stored(refusal.reason),
                    )
                    raise CallFailed(reason) from None
                correction = f"\n\nYour last answer could not be used. {refusal.reason} Answer again."


@contextmanager
def open_turn(thread: Thread, lease: Lease[Thread]) -> Iterator[OperatorTurn]:
    from evalsite.flows.runtime import open_runtime

    model_roles, seconds = model_roles_of(thread.flow.workspace_id), settings.TURN_TIMEOUT
    staging = open_runtime(FlowConfig(), {}, model_roles.providers("operator"), seconds)
    caller = (thread.flow.workspace_id, thread.flow_id, thread.user_id)
    with recording("operator", *caller) as calls, asyncio.Runner() as runner:
        runtime = runner.run(staging.__aenter__())
        try:
            model = metered(runtime.model("operator", model_roles.models["operator"]), "operator", thread.tokens)
            ends_at = time.monotonic() + TIME_LIMIT_IN_AGENT_TURNS * seconds
            yield OperatorTurn(thread, lease, runner, model, ends_at, calls)
        finally:
            runner.run(staging.__aexit__(None, None, None))
