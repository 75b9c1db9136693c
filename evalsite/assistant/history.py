"""Builds the system message and the chat history that the Operator's model is sent."""

from collections.abc import Sequence

from evalsite.assistant import prompts
from evalsite.assistant.contents import (
    ArticleDraft,
    Explanation,
    Fix,
    Notice,
    OperatorAnswer,
    OperatorQuestion,
    PageContext,
    RunOffer,
    SimulationProposal,
)
from evalsite.assistant.models import Thread, ThreadMessage
from evalsite.assistant.verification_results import verification_of
from evalsite.core.text import one_line
from evalsite.flows.transcript import as_tagged_json
from evalsite.llm.chat import Json, MessageList
from evaluations.models import Run
from evaluations.report import summary
from evaluations.results import counts_of

MOST_EVALUATIONS = 50


def focus_of(messages: Sequence[ThreadMessage]) -> PageContext:
    """The evaluation and run under discussion: those of the latest card or button, or of a page opened since."""
    focus = page = PageContext()
    for content in (message.content for message in messages):
        if isinstance(content, OperatorAnswer | Notice):
            continue
        if isinstance(content, OperatorQuestion) and not content.button:
            if content.place == page:
                continue
            page = content.place
        focus = content.place if content.place.evaluation_id else focus
    return focus


def system_message(thread: Thread, focus: PageContext) -> Json:
    names = thread.flow.evaluations.order_by("-pk").values_list("name", flat=True)[:MOST_EVALUATIONS]
    evaluation, run = thread.evaluation_at(focus), thread.run_with(focus.run_id)
    facts = {"agent": thread.flow.name, "evaluations": list(names)}
    facts |= {"on_screen": evaluation.name} if evaluation else {}
    facts |= {"run": result_of(run)} if run else {}
    return {"role": "system", "content": f"{prompts.CHAT}\n{as_tagged_json('workspace', [facts])}"}


def history_of(messages: Sequence[ThreadMessage], questions: int) -> MessageList:
    """The history from the last `questions` questions. A card appears as its tool call and its current state."""
    starts = [number for number, message in enumerate(messages) if isinstance(message.content, OperatorQuestion)]
    history = MessageList()
    for message in messages[starts[-questions:][0] :]:
        content, last = message.content, history.messages[-1]["role"] if history.messages else ""
        if isinstance(content, OperatorQuestion):
            # Some servers require an assistant message between two user messages.
            if last in ("user", "tool"):
                history.add_text("assistant", "…")
            history.add_text("user", str(content.text))
        elif isinstance(content, OperatorAnswer):
            history.add_text("assistant", content.text, content.reasoning)
        elif call := message.call:
            history.add_past_call(
                call.tool, call.arguments, as_tagged_json("card", [card_summary(message)]), call.reasoning
            )
    return history


def result_of(run: Run) -> str:
    return f"{run}: {summary(run.status, counts_of(run), run.pass_mark)}"


def card_summary(message: ThreadMessage) -> Json:
    content = message.content
    state = {"open": "waits for the user", "approved": "approved by the user"}.get(message.state, message.state)
    match content:
        case SimulationProposal():
            titles = [one_line(scenario.display_title, 80) for scenario in content.kept]
            return {"draft": content.name, "simulations": titles, "state": state}
        case ArticleDraft():
            return {"article": content.title, "text": one_line(content.body, 600), "state": state}
        case RunOffer():
            run = message.thread.run_with(content.place.run_id)
            return {"run": result_of(run) if run else state}
        case Explanation():
            causes = content.causes
            return {"causes": [[it.cases, str(it.part.title) if it.part else it.blame, str(it.why)] for it in causes]}
        case Fix():
            verification = verification_of(message.thread, content)
            marked = "".join(
                f"[{kind}: {it}]" if kind in ("added", "removed") else it for kind, it in content.change.diff
            )
            edit = {"part": str(content.change.part.title), "edit": one_line(marked, 600), "state": state}
            broke = (
                {"broke": [row.title for row in verification.broken]} if verification and verification.broken else {}
            )
            return edit | {"verification": str(verification.headline) if verification else "not run"} | broke
    return {}
