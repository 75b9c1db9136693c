"""The content of a thread's messages (plain text, or a card to approve), and the questions that buttons ask."""

from collections.abc import Sequence
from typing import Annotated, Literal

from pydantic import Field

from evalsite.assistant.check_trials import Trial
from evalsite.assistant.flow_parts import FlowEdit, PartReference
from evalsite.core.frozen_models import FrozenModel, Values
from evalsite.core.stored_messages import StoredMessage, stored
from evaluations.models import Run
from simulations.scenario import Scenario


class PageContext(FrozenModel):
    """The evaluation and run that a message is about. The ids are looked up only in the thread's flow."""

    evaluation_id: int | None = None
    run_id: int | None = None


class Problem(FrozenModel):
    """A topic of the flow's traffic that the user wants tested or fixed."""

    topic_id: int
    name: str
    # The ids of varied conversations to write tests from, and of those that a teammate answered.
    examples: list[int]
    answered: list[int] = []
    # The evaluation that holds the tests that were made for it.
    evaluation_id: int | None = None


class OperatorToolCall(FrozenModel):
    tool: str
    arguments: Values = {}
    # The model's reasoning. It is never shown, but some models require it to be sent back.
    reasoning: str = ""


class OperatorQuestion(FrozenModel):
    kind: Literal["question"] = "question"
    text: StoredMessage
    place: PageContext = PageContext()
    # A button names its tool, so no model has to choose one.
    button: OperatorToolCall | None = None
    problem: Problem | None = None


class OperatorAnswer(FrozenModel):
    kind: Literal["answer"] = "answer"
    text: str
    reasoning: str = ""


class Notice(FrozenModel):
    """A status or error message that Evalsite wrote, not the model."""

    kind: Literal["notice"] = "notice"
    text: StoredMessage
    is_problem: bool = False


class SimulationProposal(FrozenModel):
    kind: Literal["draft"] = "draft"
    name: str
    # The evaluation that it goes into. Empty for a new one.
    place: PageContext = PageContext()
    scenarios: list[Scenario]
    # The numbers of the unticked simulations, from 1.
    left_out: list[int] = []
    basis: StoredMessage
    is_edited: bool = False
    # The topic that the simulations test.
    topic_id: int | None = None
    # By a simulation's number: how its checks did on the real conversation that it was written from.
    trials: dict[int, Trial] = {}

    @property
    def kept(self) -> list[Scenario]:
        return [scenario for number, scenario in enumerate(self.scenarios, 1) if number not in self.left_out]


class Citation(FrozenModel):
    """A teammate's words, masked, that back a paragraph of an article."""

    paragraph: int
    conversation_id: int
    quote: str


class ArticleDraft(FrozenModel):
    kind: Literal["article"] = "article"
    place: PageContext = PageContext()
    topic_id: int | None = None
    title: str
    body: str
    citations: list[Citation]
    answers_read: int
    # How many paragraphs were dropped because nothing backed them.
    left_out: int = 0
    is_edited: bool = False

    @property
    def addition(self) -> FlowEdit:
        return FlowEdit(part=PartReference(section="articles", name=self.title), new=self.body)


class RunOffer(FrozenModel):
    """An offer to run an evaluation. `place.run_id` is set once the user has started it."""

    kind: Literal["run"] = "run"
    place: PageContext
    is_explained: bool = False


class Cause(FrozenModel):
    blame: Literal["part", "missing", "test", "outage", "unknown"]
    # Positions in the run.
    cases: list[int]
    why: StoredMessage
    advice: str = ""
    part: PartReference | None = None
    # An exact quote from the flow part.
    quote: str = ""
    # How many of the cases used the part, where transcripts record that.
    used_in: int | None = None
    is_from_code: bool = False

    @property
    def is_the_flows(self) -> bool:
        return self.blame in ("part", "missing")


class Explanation(FrozenModel):
    kind: Literal["explanation"] = "explanation"
    place: PageContext
    causes: list[Cause]

    @property
    def has_models_words(self) -> bool:
        return not all(cause.is_from_code for cause in self.causes)


class Fix(FrozenModel):
    kind: Literal["fix"] = "fix"
    # The run whose failures it should fix.
    place: PageContext
    cases: list[int] = []
    change: FlowEdit
    why: str
    # The two runs that verify it: the draft without the change, and with it.
    before_id: int | None = None
    trial_id: int | None = None
    # The same two for each of the flow's other evaluations.
    other_runs: list[tuple[int, int]] = []
    # The topic that it should fix, and the teammates' words that its text rests on.
    topic_id: int | None = None
    citations: list[Citation] = []


Card = SimulationProposal | ArticleDraft | RunOffer | Explanation | Fix
Content = OperatorQuestion | OperatorAnswer | Notice | Card
STORED = Annotated[Content, Field(discriminator="kind")]


def context_of(run: Run) -> PageContext:
    return PageContext(evaluation_id=run.evaluation_id, run_id=run.pk)


def explain_question(run: Run) -> OperatorQuestion:
    text = stored(
        "operator.ask_explain", "Explain run %(number)s of “%(name)s”", number=run.number, name=run.evaluation.name
    )
    return OperatorQuestion(text=text, place=context_of(run), button=OperatorToolCall(tool="explain_run"))


def fix_question(run: Run, cases: Sequence[int]) -> OperatorQuestion:
    text = stored(
        "operator.ask_fix",
        "Propose a fix for run %(number)s of “%(name)s”",
        number=run.number,
        name=run.evaluation.name,
    )
    return OperatorQuestion(
        text=text, place=context_of(run), button=OperatorToolCall(tool="propose_fix", arguments={"cases": list(cases)})
    )


def suggest_question(place: PageContext) -> OperatorQuestion:
    call = OperatorToolCall(tool="draft_simulations", arguments={"source": "coverage_gaps"})
    return OperatorQuestion(text=stored("operator.ask_suggest", "Suggest simulations"), place=place, button=call)


def problem_question(tool: str, problem: Problem) -> OperatorQuestion:
    text = {
        "test_topic": stored("operator.ask_topic_tests", "Make tests for “%(name)s”", name=problem.name),
        "draft_article": stored("operator.ask_article", "Draft an article for “%(name)s”", name=problem.name),
        "fix_topic": stored("operator.ask_topic_fix", "Fix “%(name)s”", name=problem.name),
    }[tool]
    return OperatorQuestion(text=text, button=OperatorToolCall(tool=tool), problem=problem)


def learn_question() -> OperatorQuestion:
    call = OperatorToolCall(tool="draft_simulations", arguments={"source": "bad_conversations"})
    return OperatorQuestion(
        text=stored("operator.ask_learn", "Draft simulations from conversations that went badly"), button=call
    )
