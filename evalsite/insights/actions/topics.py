"""Actions on a flow's topics. No later update undoes an edit."""

import time
from collections.abc import Collection, Sequence

from django.db import transaction
from django.db.models.functions import Now
from django.utils.translation import gettext as _

from evalsite.core.batches import in_batches
from evalsite.core.errors import UserError
from evalsite.core.text import name_key, one_line, storable
from evalsite.flows.models import Flow
from evalsite.insights.membership import delete_empty_groups, delete_empty_topics, lock_for_edit, save_topics
from evalsite.insights.models import (
    MAX_DESCRIPTION,
    MAX_TOPIC_NAME,
    Centre,
    ConversationTopic,
    ConversationVector,
    MergedTopic,
    NamedBy,
    Topic,
    TopicGroup,
    TopicSet,
)
from evalsite.insights.scheduling import mark_due
from evalsite.insights.signals import topics_merging
from evalsite.insights.tasks import update_topic_set
from evalsite.workspaces.access import Actor, Level, require_access

MAX_PARTS, MAX_EXAMPLES = 10, 20
POLL_SECONDS = 0.2


def request_update(actor: Actor, flow: Flow) -> None:
    require_access(actor, Level.EDIT, flow)
    with transaction.atomic():
        _make_due_now(flow).enqueue()


def update_topics(actor: Actor, flow: Flow) -> None:
    """Updates the topics in this process. If a worker is at it, waits for that first."""
    require_access(actor, Level.EDIT, flow)
    with transaction.atomic():
        row = TopicSet.objects.filter(pk=(state := _make_due_now(flow)).pk)
        asked_at = row.values_list("due_at", flat=True).get()
    # An update that starts after the request clears `due_at`, whichever process runs it.
    waiting = row.filter(due_at__lte=asked_at) | row.exclude(stage="")
    while waiting.exists():
        update_topic_set(state.pk)
        time.sleep(POLL_SECONDS * waiting.exists())
    if error := TopicSet.of(flow).error:
        raise UserError(error)


@transaction.atomic
def rename_topic(actor: Actor, topic: Topic, name: str, description: str | None = None) -> None:
    require_access(actor, Level.EDIT, topic)
    _lock(topic)
    topic.name, topic.named_by, topic.is_edited = _free_name(name, topic), NamedBy.PERSON, True
    topic.description = topic.description if description is None else _checked(description, MAX_DESCRIPTION)
    topic.save()


@transaction.atomic
def rename_group(actor: Actor, group: TopicGroup, name: str) -> None:
    require_access(actor, Level.EDIT, group)
    _lock(group)
    group.name, group.named_by = _free_name(name, group), NamedBy.PERSON
    group.save()


@transaction.atomic
def merge_topics(actor: Actor, into: Topic, others: Collection[Topic]) -> None:
    """`into` keeps its name, and from now on gets the conversations that the others would have."""
    require_access(actor, Level.EDIT, into)
    others = [topic for topic in dict.fromkeys(others) if topic != into]
    if not others:
        raise UserError(_("Choose another topic to merge with."))
    _lock(into, *others)
    topics_merging.send(Topic, into=into, others=others)
    Centre.objects.filter(topic__in=others).update(topic=into)
    ConversationVector.objects.filter(centre__topic=into).update(is_fixed=True)
    ConversationTopic.objects.filter(topic__in=others).update(topic=into)
    MergedTopic.objects.filter(into__in=others).update(into=into)
    MergedTopic.objects.bulk_create(MergedTopic(pk=topic.pk, flow_id=into.flow_id, into=into) for topic in others)
    Topic.objects.filter(pk__in=[topic.pk for topic in others]).delete()
    into.is_edited, into.article_key = True, ""
    into.save()
    delete_empty_groups(into.flow_id)
    mark_due(into.flow_id)


@transaction.atomic
def split_topic(actor: Actor, topic: Topic, parts: int = 2) -> list[Topic]:
    """Divides the topic by what its customers asked. The largest part stays this topic, and comes first."""
    # It loads NumPy and SciPy.
    from evalsite.insights.splitting import split

    require_access(actor, Level.EDIT, topic)
    if not 2 <= parts <= MAX_PARTS:
        raise UserError(_("A topic can be split into 2 to %(limit)s parts.") % {"limit": MAX_PARTS})
    _lock(topic)
    topics = split(topic, parts)
    TopicSet.objects.filter(flow=topic.flow_id).update(names_retried_at=None)
    mark_due(topic.flow_id)
    return topics


@transaction.atomic
def move_conversations(actor: Actor, flow: Flow, conversation_ids: Collection[int], topic: Topic | None) -> None:
    """Puts the conversations in the topic, or in none, for good."""
    require_access(actor, Level.EDIT, flow)
    lock_for_edit(flow.pk)
    if topic:
        _refresh(topic, flow.pk)
    left = set[int | None]()
    for ids in in_batches(set(conversation_ids)):
        if flow.conversations.filter(pk__in=ids, erased_at=None).count() < len(ids):
            raise UserError(_("Some of these conversations have been erased, or belong to another flow."))
        save_topics(flow.pk, dict.fromkeys(ids, (topic.pk if topic else None, 0)), is_pinned=True)
        vectors = ConversationVector.objects.filter(pk__in=ids)
        left.update(vectors.values_list("centre", flat=True))
        vectors.update(centre=None)
    Centre.objects.filter(pk__in=left - {None}).update(vector=None)
    delete_empty_topics(flow.pk)
    mark_due(flow.pk)


@transaction.atomic
def move_topic(actor: Actor, topic: Topic, group: TopicGroup | str) -> None:
    """A name stands for the group that has it, which is added if there is none."""
    require_access(actor, Level.EDIT, topic)
    _lock(topic)
    topic.group, topic.is_edited = _group(topic.flow_id, group), True
    topic.save()
    delete_empty_groups(topic.flow_id)


@transaction.atomic
def add_topic(
    actor: Actor,
    flow: Flow,
    name: str,
    description: str = "",
    examples: Sequence[str] = (),
    group: TopicGroup | str | None = None,
) -> Topic:
    """The next update gives it the conversations that fit. Without a group, it gets one of its own name."""
    require_access(actor, Level.EDIT, flow)
    lock_for_edit(flow.pk)
    topic = Topic(flow=flow, named_by=NamedBy.PERSON, is_edited=True)
    topic.name, topic.description = _free_name(name, topic), _checked(description, MAX_DESCRIPTION)
    topic.examples = [text for example in examples if (text := _checked(example, MAX_DESCRIPTION))]
    if len(topic.examples) > MAX_EXAMPLES:
        raise UserError(_("Give at most %(limit)s examples.") % {"limit": MAX_EXAMPLES})
    topic.group = _group(flow.pk, group or topic.name)
    topic.save()
    topic.centres.create(is_anchored=True)
    mark_due(flow.pk)
    return topic


def _make_due_now(flow: Flow) -> TopicSet:
    state = TopicSet.lock(flow.pk)
    TopicSet.objects.filter(pk=state.pk).update(due_at=Now(), error=None, names_retried_at=None)
    return state


def _lock(first: Topic | TopicGroup, *others: Topic) -> None:
    lock_for_edit(first.flow_id)
    for row in (first, *others):
        _refresh(row, first.flow_id)


def _refresh(row: Topic | TopicGroup, flow_id: int) -> None:
    if not type(row).objects.filter(pk=row.pk, flow=flow_id).exists():
        raise UserError(_("This topic or group no longer exists in the flow. Reload the page."))
    row.refresh_from_db()


def _group(flow_id: int, group: TopicGroup | str) -> TopicGroup:
    if isinstance(group, TopicGroup):
        _refresh(group, flow_id)
        return group
    known = {name_key(it.name): it for it in TopicGroup.objects.filter(flow=flow_id)}
    row = known.get(name_key(group)) or TopicGroup(flow_id=flow_id, named_by=NamedBy.PERSON)
    if not row.pk:
        row.name = _free_name(group, row)
        row.save()
    return row


def _free_name(name: str, row: Topic | TopicGroup) -> str:
    if not (name := _checked(name, MAX_TOPIC_NAME)):
        raise UserError(_("Give it a name."))
    others = type(row).objects.filter(flow=row.flow_id).exclude(pk=row.pk)
    if name_key(name) in map(name_key, others.values_list("name", flat=True)):
        raise UserError(_("The name “%(name)s” is in use. Choose another.") % {"name": name})
    return name


def _checked(text: str, limit: int) -> str:
    if len(line := one_line(storable(text))) > limit:
        raise UserError(_("“%(text)s” is longer than %(limit)s characters.") % {"text": line[:30], "limit": limit})
    return line
