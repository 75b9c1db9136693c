"""What the Operator has to fix a topic with: its tests, its teammates' answers, and an article written from them."""

from collections.abc import Sequence

from evalsite.assistant.article_drafts import article_request, checked_article
from evalsite.assistant.contents import ArticleDraft, Fix, PageContext, Problem, SimulationProposal
from evalsite.assistant.masked_conversations import MaskedConversation
from evalsite.assistant.models import ThreadMessage
from evalsite.assistant.real_conversations import read_conversations
from evalsite.assistant.turn import OperatorTurn
from evalsite.core.stored_messages import stored
from evalsite.llm.chat import Json

MOST_TITLES = 20


def topic_evaluation_id(turn: OperatorTurn, problem: Problem) -> int | None:
    """The evaluation that has the topic's tests: those that were last saved in this thread, or else earlier ones."""
    saved = [
        message.content.place
        for message in turn.earlier
        if isinstance(message.content, SimulationProposal)
        if message.content.topic_id and message.state == ThreadMessage.State.APPROVED
    ]
    found = map(turn.thread.evaluation_at, [*reversed(saved), PageContext(evaluation_id=problem.evaluation_id)])
    return next((evaluation.pk for evaluation in found if evaluation and evaluation.simulations.exists()), None)


def answered_conversations(turn: OperatorTurn, problem: Problem) -> list[MaskedConversation]:
    return [conversation for conversation in read_conversations(turn, problem.answered) if conversation.teammate_answer]


def write_article(turn: OperatorTurn, problem: Problem, answered: Sequence[MaskedConversation]) -> ArticleDraft:
    turn.show_activity(stored("operator.writing_article", "Writing an article…"))
    nearest = [passage.article.title for passage in turn.search(problem.name)]
    titles = list(dict.fromkeys([*nearest, *(entry.title for entry in turn.config.articles.entries[:MOST_TITLES])]))
    request = {"text": str(turn.question.text), "about": problem.name}

    def read(written: Json) -> ArticleDraft:
        article = checked_article(written, answered)
        if not turn.config.external:
            # Raises if the draft has an article with that title.
            article.addition.applied_to(turn.config)
        return article.changed(topic_id=problem.topic_id)

    return turn.ask_for(lambda budget: article_request(answered, titles, request, budget), read)


def take_open_article(turn: OperatorTurn) -> ArticleDraft | None:
    """The thread's latest article that waits for the user. Its card is set aside, since a fix takes its place."""
    for message in reversed(turn.earlier):
        if isinstance(message.content, ArticleDraft) and message.is_open:
            turn.dismiss(message)
            return message.content
    return None


def article_fix(article: ArticleDraft, place: PageContext) -> Fix:
    why = stored("fix.adds_article", "Adds an article that was written from what teammates answered.")
    return Fix(
        place=place, change=article.addition, why=str(why), topic_id=article.topic_id, citations=article.citations
    )
