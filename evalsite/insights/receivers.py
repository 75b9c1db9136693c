"""Signal receivers that keep rises, tests and articles in step with the topics, and explain a monitor's alert."""

from django.db.models import Max
from django.dispatch import receiver

from evalsite.core.stored_messages import StoredMessage
from evalsite.flows.models import Flow
from evalsite.insights.dips import alerted_dip
from evalsite.insights.models import SimulationTopic, Topic, TopicStatus
from evalsite.insights.rises import update_rises
from evalsite.insights.signals import topics_merging, topics_updated
from evalsite.monitors.alerts import causes_wanted
from evalsite.monitors.models import Monitor


@receiver(topics_updated)
def update_rises_and_matches(flow: Flow, **_signal: object) -> None:
    # It loads NumPy.
    from evalsite.insights.matching import match_articles, match_simulations

    update_rises(flow)
    match_simulations(flow)
    match_articles(flow)


@receiver(topics_merging)
def keep_tests_and_rises(into: Topic, others: list[Topic], **_signal: object) -> None:
    """Moves their simulations, and remembers a rise that was announced under another name."""
    SimulationTopic.objects.filter(topic__in=others).update(topic=into)
    if rising_on := TopicStatus.objects.filter(topic__in=[into, *others]).aggregate(day=Max("rising_on"))["day"]:
        TopicStatus.objects.update_or_create(topic=into, defaults={"rising_on": rising_on})


@receiver(causes_wanted)
def name_causes_of_dip(monitor: Monitor, **_signal: object) -> StoredMessage | None:
    dip = alerted_dip(monitor)
    return dip.message if dip else None
