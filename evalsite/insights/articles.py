"""Finds the article that answers each topic. It runs a model, so it is not for web requests."""

import threading

from django.db.models import Count

from evalsite.core.frozen_models import fingerprint
from evalsite.flows.indexing.indexes import finished_index_of_draft
from evalsite.flows.models import Flow
from evalsite.insights.conversation_text import sample_questions
from evalsite.insights.embedding import QuestionEmbedder
from evalsite.insights.grouping.answers import ArticleMatcher
from evalsite.insights.models import Topic, TopicSet

QUESTIONS = 6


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
        matcher = ArticleMatcher(index, embedder.embed)
        for topic in stale:
            asked = sample_questions(topic, flow, QUESTIONS, state.boilerplate, masked=embedder.needs_masking)
            topic.article = matcher.article_for(asked or [topic.name, *topic.examples]) or ""
            Topic.objects.filter(pk=topic.pk).update(article=topic.article, article_key=keys[topic])
    return {topic.pk: topic.article or None for topic in topics}
