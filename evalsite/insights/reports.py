"""The table of topics as JSON."""

from collections import defaultdict
from typing import Any

from evalsite.insights.table import TopicTable


def topics_json(table: TopicTable) -> dict[str, Any]:
    """Each topic with the source ids of its conversations, in the table's order."""
    ids: defaultdict[int | None, list[str]] = defaultdict(list)
    for topic, source_id in table.conversations.order_by("pk").values_list("placement__topic", "source_id").iterator():
        ids[topic].append(source_id)
    topics = [
        {
            "id": row.topic.pk,
            "name": row.name,
            "group": row.topic.group.name,
            "conversations": ids[row.topic.pk],
            "rising": bool(row.rise),
            "failed": row.figures.failed,
            "handed_off": row.figures.handed_off,
            "simulations": row.simulations,
            "article": row.article or None,
        }
        for row in table.topics
    ]
    return {"topics": topics, "unplaced": ids[None]}
