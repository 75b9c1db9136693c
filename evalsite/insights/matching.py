"""Stores each simulation's topic and each topic's article after an update, so that no page has to embed a text."""

from django.db import transaction
from django.db.models import Q

from evalsite.core.batches import in_batches
from evalsite.core.frozen_models import fingerprint
from evalsite.flows.models import Flow
from evalsite.insights.articles import answering_articles
from evalsite.insights.coverage import MADE_FROM_A_TOPIC, UNMATCHED
from evalsite.insights.grouping.questions import question_in
from evalsite.insights.models import Centre, ConversationTopic, SimulationTopic, TopicSet
from evalsite.insights.nearest import nearest_topics
from evaluations.models import Simulation
from simulations.scenario import Scenario

BATCH = 500


def match_articles(flow: Flow) -> None:
    """Sets `Topic.article`. Its key stays empty for an external agent whose articles Evalsite does not have."""
    # An edit made earlier in this update asks for no other.
    flow.draft.refresh_from_db()
    if (config := flow.draft.config).articles:
        answering_articles(flow)
    else:
        flow.topics.update(article="", article_key="" if config.external else "no articles")


def match_simulations(flow: Flow) -> None:
    """Embeds the openings of new and edited simulations, and of all once the topics have changed."""
    key = _topics_key(flow)
    simulations = Simulation.objects.filter(evaluation__flow=flow)
    stale = simulations.filter(UNMATCHED | (~MADE_FROM_A_TOPIC & ~Q(topic_match__topics_key=key)))
    for ids in in_batches(list(stale.values_list("pk", flat=True)), BATCH):
        batch = list(simulations.filter(pk__in=ids))
        nearest = nearest_topics(flow, [opening_of(item.scenario) for item in batch])
        with transaction.atomic():
            # A topic or a simulation may have been deleted while the model worked.
            TopicSet.lock(flow.pk)
            topics = set(flow.topics.values_list("pk", flat=True))
            unpinned = set(simulations.filter(~MADE_FROM_A_TOPIC, pk__in=ids).values_list("pk", flat=True))
            rows = [
                SimulationTopic(
                    simulation=item,
                    topic_id=topic if topic in topics else None,
                    seen_updated_at=item.updated_at,
                    topics_key=key,
                )
                for item, topic in zip(batch, nearest, strict=True)
                if item.pk in unpinned
            ]
            SimulationTopic.objects.filter(pk__in=unpinned).delete()
            SimulationTopic.objects.bulk_create(rows)


def opening_of(scenario: Scenario) -> str:
    """What the customer first asks for, or else the instructions that they follow."""
    earlier = [turn.text for turn in scenario.history if turn.role == "customer"]
    return question_in([*earlier, *scenario.says]) or scenario.follow_up


def _topics_key(flow: Flow) -> str:
    """It changes with the topics and the model. Centres drift as conversations join, so also when those double."""
    centres = Centre.objects.filter(topic__flow=flow).exclude(vector=None).order_by("pk").values_list("pk", "topic")
    size = ConversationTopic.objects.filter(flow=flow).count().bit_length()
    return fingerprint([TopicSet.of(flow).embedding_key, size, [list(centre) for centre in centres]])[:16]
