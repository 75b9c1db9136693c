"""Puts new topics into groups, the broader of the two levels."""

import numpy as np

from evalsite.insights.grouping.vectors import Array, nearest
from evalsite.insights.grouping.ward import WardTree

# A new topic joins the group of a known one if their cosine is at least this.
SAME_GROUP = 0.45
GROUPS_PER_ROOT = 1.3


def groups_for(topics: Array, known: Array) -> list[int]:
    """For each new topic, the known centre whose group it joins. Numbers from len(known) on stand for new groups."""
    places, cosines = nearest(topics, known)
    others = np.flatnonzero(cosines < SAME_GROUP)
    count = round(GROUPS_PER_ROOT * len(others) ** 0.5)
    places[others] = len(known) + (WardTree(topics[others]).cut(count) if len(others) > 2 else np.arange(len(others)))
    return [int(place) for place in places]
