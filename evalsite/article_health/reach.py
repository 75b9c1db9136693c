"""Finds the articles that no question reaches. Customers' words and their vectors are never saved."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from itertools import chain, islice
from typing import Any, NamedTuple

from evalsite.article_health.findings import Reach
from evalsite.core.batches import in_batches
from evalsite.core.text import name_key, words
from evalsite.flows.config import FlowConfig
from evalsite.flows.models import Flow
from evalsite.flows.transcript import visible_messages
from evalsite.inbox.masking import Masker
from evalsite.inbox.models import Inbox
from evalsite.knowledge.articles import ArticleEntry
from evalsite.knowledge.references import finder_of
from evalsite.knowledge.search import ArticleIndex, Question, search_terms
from evalsite.knowledge.search.locales import locale_of
from evalsite.search_tests.models import Outcome, SearchQuestion
from evalsite.search_tests.sheets import MAX_CHARACTERS
from evalsite.workspaces.models import Workspace
from evaluations.models import Simulation
from evaluations.replay_masking import masked_for_models

FEWEST_QUESTIONS, MAX_QUESTIONS = 20, 20_000
MAX_CONVERSATIONS, MESSAGES_OF_A_CONVERSATION = 20_000, 3
# Fewer, as in "yes, please" or an order number, make no question.
FEWEST_KEY_WORDS = 2
BATCH = 100


class Asked(NamedTuple):
    # A field of Reach.
    source: str
    question: Question


def unreached_articles(
    flow: Flow, index: ArticleIndex, on_progress: Callable[[int, int], object]
) -> tuple[list[ArticleEntry], Reach]:
    """With fewer questions than articles, many would go unreached by chance, so none is then named."""
    needed = min(max(FEWEST_QUESTIONS, len(index.articles)), MAX_QUESTIONS)
    counts = Counter(it.source for it in _questions(flow, leaves_the_server=False))
    if counts.total() < needed:
        return [], Reach(needed=needed, **counts)
    is_remote = bool(index.embedder and not index.embedder.model.is_local)
    questions, searched, reached = _questions(flow, leaves_the_server=is_remote), Counter[str](), set[str]()
    while batch := list(islice(questions, BATCH)):
        on_progress(searched.total(), counts.total())
        reached |= {it.article.name for found in index.search_now([it.question for it in batch]) for it in found}
        searched.update(it.source for it in batch)
    reach = Reach(needed=needed, **searched)
    return [entry for entry in index.articles.entries if reach.is_enough and entry.name not in reached], reach


def _questions(flow: Flow, *, leaves_the_server: bool) -> Iterator[Asked]:
    """Each distinct question once, up to the limit."""
    config, seen = flow.draft.config, set[int]()
    sources = (_from_simulations(flow, config), _from_inbox(flow, config, leaves_the_server), _from_tests(flow, config))
    for asked in chain(*sources):
        question = asked.question
        if (key := hash((name_key(question.text), question.audiences, question.locale))) not in seen:
            seen.add(key)
            yield asked
        if len(seen) == MAX_QUESTIONS:
            return


def _is_a_question(text: str) -> bool:
    return sum(word.isalpha() and bool(search_terms(word)) for word in words(text[:500])) >= FEWEST_KEY_WORDS


def _question(text: str, attributes: Mapping[str, Any], config: FlowConfig) -> Question:
    return Question(text[:MAX_CHARACTERS], frozenset(config.audiences_of(attributes)), locale_of(attributes))


def _from_simulations(flow: Flow, config: FlowConfig) -> Iterator[Asked]:
    for simulation in list(Simulation.objects.filter(evaluation__flow=flow).order_by("pk")):
        scenario = masked_for_models(simulation.planned, flow.pk).scenario
        earlier = [turn.text for turn in scenario.history if turn.role == "customer"]
        for text in filter(_is_a_question, earlier + scenario.says):
            yield Asked("from_simulations", _question(text, scenario.attributes, config))


def _from_tests(flow: Flow, config: FlowConfig) -> Iterator[Asked]:
    rows = SearchQuestion.objects.filter(test__flow=flow).exclude(outcome=Outcome.SKIPPED).order_by("question")
    for text, article, locale in rows.values_list("question", "article", "locale").distinct()[:MAX_QUESTIONS]:
        entries = (entry for name in article.splitlines() for entry in finder_of(config.articles).find(name))
        yield Asked("from_tests", Question(text, frozenset({None, *(it.audience for it in entries)}), locale))


def _from_inbox(flow: Flow, config: FlowConfig, leaves_the_server: bool) -> Iterator[Asked]:
    """The newest conversations come first. They are read in batches, so one that is erased meanwhile is left out."""
    kept, rules = flow.conversations.filter(erased_at=None).order_by("-last_at", "-pk"), Inbox.of(flow).rules()
    ids = list(kept.values_list("pk", flat=True)[:MAX_CONVERSATIONS])
    for batch in in_batches(ids, BATCH):
        masks = leaves_the_server and Workspace.objects.filter(pk=flow.workspace_id, masks_real_text=True).exists()
        for recorded in kept.filter(pk__in=batch).values_list("recorded", flat=True):
            if recorded is None:
                continue
            transcript = rules.transcript(recorded)
            said = [it for it in visible_messages(transcript) if it.role == "customer" and _is_a_question(it.text)]
            masker = Masker(transcript, recorded.customer, config) if masks and said else None
            asked = said[:MESSAGES_OF_A_CONVERSATION]
            for message in visible_messages(masker.transcript(list(asked))) if masker else asked:
                yield Asked("from_inbox", _question(message.text, recorded.customer.attributes, config))
