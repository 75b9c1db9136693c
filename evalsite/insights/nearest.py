"""Finds the topic of any text, such as a simulation's opening. It runs a model, so it is not for web requests."""

from collections.abc import Sequence

import numpy as np

from evalsite.core.batches import in_batches
from evalsite.flows.models import Flow
from evalsite.insights.embedding import QuestionEmbedder
from evalsite.insights.grouping.questions import question_in
from evalsite.insights.grouping.vectors import from_bytes, nearest
from evalsite.insights.models import Centre, TopicSet

# Stricter than for conversations: a text that is only in the same area must not count as a test of the topic.
LEAST_SIMILARITY = 0.55
BATCH = 256


def nearest_topics(flow: Flow, texts: Sequence[str]) -> list[int | None]:
    """Each text's topic, by its id, or None if none is near. Mask real customers' text first.

    Raises ConfigurationError or CallFailed if the embedding model fails.
    """
    centres = list(Centre.objects.filter(topic__flow=flow).exclude(vector=None).values_list("topic", "vector"))
    state, found = TopicSet.of(flow), dict[str, int]()
    questions = [question_in([text], frozenset(state.boilerplate)) for text in texts]
    if centres and (embedder := QuestionEmbedder(flow)).model.key == state.embedding_key:
        vectors = np.stack([from_bytes(vector) for _topic, vector in centres if vector])
        for batch in in_batches(filter(None, dict.fromkeys(questions)), BATCH):
            for question, label, cosine in zip(batch, *nearest(embedder.embed(batch), vectors), strict=True):
                if cosine >= LEAST_SIMILARITY:
                    found[question] = centres[label][0]
    return [found.get(question) for question in questions]
