"""Finds the article that answers each topic. It runs a model, so it is not for web requests."""

import threading
from collections import Counter
from collections.abc import Callable, Sequence

from django.db.models import Count

from evalsite.core.frozen_models import fingerprint
from evalsite.flows.indexing.indexes import finished_index_of_draft
from evalsite.flows.models import Flow
from evalsite.insights.conversation_text import sample_questions
from evalsite.insights.embedding import QuestionEmbedder
from evalsite.insights.grouping.vectors import Array
from evalsite.insights.models import Topic, TopicSet
from evalsite.knowledge.search import ArticleIndex, Question

QUESTIONS = 6
# The mean cosine between a topic's questions and the article's title or passage. benchmarks/topic_articles.py tests it.
LEAST_CLOSENESS = 0.4
PASSAGE_CHARACTERS = 600


def answering_articles(flow: Flow) -> dict[int, str | None]:
    """By topic id, the name of the draft's article that answers it, or None.

    A topic is searched for again when the articles or the model change, or its size doubles or halves.
    Raises ConfigurationError or CallFailed if the embedding model fails.
    """
    articles, state = flow.draft.config.articles, TopicSet.of(flow)
    topics = list(flow.topics.annotate(size=Count("placements")))
    if not articles:
        return dict.fromkeys(topic.pk for topic in topics)
    keys = {it: fingerprint([articles.key, state.embedding_key, it.size.bit_length()])[:16] for it in topics}
    if stale := [topic for topic in topics if topic.article_key != keys[topic]]:
        embedder, index = QuestionEmbedder(flow), finished_index_of_draft(flow, threading.Event())[0]
        for topic in stale:
            asked = sample_questions(topic, flow, QUESTIONS, state.boilerplate, masked=embedder.needs_masking)
            topic.article = article_for(asked or [topic.name, *topic.examples], index, embedder.embed) or ""
            Topic.objects.filter(pk=topic.pk).update(article=topic.article, article_key=keys[topic])
    return {topic.pk: topic.article or None for topic in topics}


def article_for(questions: Sequence[str], index: ArticleIndex, embed: Callable[[Sequence[str]], Array]) -> str | None:
    """The article that the search ranks best for these questions, of those that are close enough to answer them."""
    audiences = {None, *(entry.audience for entry in index.articles.entries)}
    votes, passages = Counter[str](), {}
    for found in index.search_now([Question(text, audiences) for text in questions]):
        for rank, passage in enumerate(found):
            votes[passage.article.name] += 6 // (rank + 1)
            passages.setdefault(passage.article.name, passage)
    # A search nearly always finds something, so its best results still have to be near the questions.
    names = [name for name, _votes in votes.most_common(2)]
    if not names:
        return None
    texts = [
        text for name in names for text in (passages[name].article.title, passages[name].text[:PASSAGE_CHARACTERS])
    ]
    vectors = embed([*texts, *questions])
    closeness = (vectors[: len(texts)] @ vectors[len(texts) :].T).mean(axis=1).reshape(len(names), 2).max(axis=1)
    return next((name for name, close in zip(names, closeness, strict=True) if close >= LEAST_CLOSENESS), None)
