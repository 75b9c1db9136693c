"""Splits a topic by its conversations' stored vectors, with no call to a model."""

import numpy as np
from django.utils.translation import gettext as _

from evalsite.core.batches import in_batches
from evalsite.core.errors import UserError
from evalsite.insights.grouping.vectors import STORED_TYPE, nearest, sums_by_label, to_bytes, unit
from evalsite.insights.grouping.ward import WardTree
from evalsite.insights.membership import save_topics
from evalsite.insights.models import ConversationVector, NamedBy, Topic
from evalsite.insights.naming import key_words_of, samples_of, save_name

# A person is waiting, so the parts are found in a sample.
SAMPLE = 1000


def split(topic: Topic, parts: int) -> list[Topic]:
    """The caller holds the lock. Conversations that a person moved into the topic stay in it."""
    rows = list(ConversationVector.objects.filter(centre__topic=topic).values_list("pk", "key", "vector"))
    if any(vector is None for _pk, _key, vector in rows):
        raise UserError(_("The topics are being rebuilt for another embedding model. Try again when that is done."))
    distinct = np.unique([key or 0 for _pk, key, _vector in rows], return_index=True)[1][:SAMPLE]
    too_few = UserError(_("This topic has too few different questions to make %(parts)s parts.") % {"parts": parts})
    if len(distinct) < parts:
        raise too_few
    vectors = np.stack([np.frombuffer(vector or b"", STORED_TYPE) for _pk, _key, vector in rows])
    centres = unit(sums_by_label(vectors[distinct], WardTree(vectors[distinct]).cut(parts), parts))
    labels, cosines = nearest(vectors, centres)
    sizes = np.bincount(labels, minlength=parts)
    if not sizes.all():
        raise too_few
    topic.centres.all().delete()
    topic.is_edited, topic.article_key = True, ""
    topic.save()
    shared = {"flow": topic.flow, "group": topic.group, "is_edited": True, "named_by": NamedBy.NOBODY}
    added = [Topic.objects.create(**shared) for _part in range(parts - 1)]
    for part, label in zip([topic, *added], np.argsort(-sizes, kind="stable"), strict=True):
        centre = part.centres.create(vector=to_bytes(centres[label]))
        places = {rows[at][0]: (part.pk, float(cosines[at])) for at in np.flatnonzero(labels == label)}
        save_topics(topic.flow_id, places)
        for ids in in_batches(places):
            ConversationVector.objects.filter(pk__in=ids).update(centre=centre, is_fixed=True)
    names = key_words_of(topic.flow, {part.pk: samples_of(part, topic.flow) for part in (topic, *added)})
    for part in added:
        save_name(part, names[part.pk], NamedBy.KEY_WORDS)
        part.refresh_from_db()
    return [topic, *added]
