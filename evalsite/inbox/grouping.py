"""Groups conversations by a field, in SQL, and lists the fields and values that a flow has."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from django.db import connection
from django.db.models import Aggregate, Avg, Case, Count, F, FilteredRelation, Q, QuerySet, Value, When
from django.db.models.functions import Coalesce
from django.utils.translation import gettext_lazy as _

from evalsite.flows.models import Flow
from evalsite.inbox.failures import FAILED, SATISFIED, SATISFIED_FROM, UNSATISFIED_UP_TO
from evalsite.inbox.filters import COLUMNS, ENDINGS, FIELD_PREFIX, ConversationFilter, stored_name
from evalsite.inbox.models import ConversationField

MOST_CHOICES, MOST_GROUPS = 200, 50
RATING_LABELS = {
    "satisfied": _("Satisfied"),
    "neutral": _("Neutral"),
    "unsatisfied": _("Unsatisfied"),
    "unrated": _("Not rated"),
}
FIGURES: dict[str, Aggregate] = {
    "failed": Count("pk", filter=FAILED),
    "scored": Count("score"),
    "mean_score": Avg("score"),
    "rated": Count("rating"),
    "satisfied": Count("pk", filter=SATISFIED),
}


@dataclass(frozen=True)
class FieldChoices:
    """What a flow's conversations can be filtered and grouped by."""

    columns: dict[str, list[str]]
    tags: list[str]
    field_names: list[str]

    @classmethod
    def of(cls, flow: Flow) -> "FieldChoices":
        combinations = list(flow.conversations.values_list(*COLUMNS).distinct()[: MOST_CHOICES**2])
        columns = {
            column: sorted({values[place] for values in combinations} - {""})[:MOST_CHOICES]
            for place, column in enumerate(COLUMNS)
        }
        stored = ConversationField.objects.filter(flow=flow)
        tags = stored.filter(name=ConversationField.TAG).order_by("value").values_list("value", flat=True)
        return cls(columns, list(tags.distinct()[:MOST_CHOICES]), _field_names(flow))

    def groupings(self) -> dict[str, Any]:
        """The label of each key that `group_conversations` takes."""
        return {
            "topic": _("Topic"),
            "ending": _("Ending"),
            "rating": _("Customer's rating"),
            **{column: label for column, label in COLUMNS.items() if self.columns[column]},
            **({"tag": _("Tag")} if self.tags else {}),
            **{FIELD_PREFIX + name: name for name in self.field_names},
        }


def _field_names(flow: Flow) -> list[str]:
    """Steps through the index from each name to the next. For DISTINCT, PostgreSQL would read every row."""
    following = "SELECT MIN(name) FROM inbox_conversationfield WHERE flow_id = %s AND name >"
    with connection.cursor() as cursor:
        cursor.execute(
            f"WITH RECURSIVE names(found) AS ({following} %s UNION ALL "
            f"SELECT ({following} found) FROM names WHERE found IS NOT NULL) "
            "SELECT found FROM names WHERE found IS NOT NULL LIMIT %s",
            [flow.pk, ConversationField.TAG, flow.pk, MOST_CHOICES],
        )
        return [name for (name,) in cursor.fetchall()]


@dataclass(frozen=True)
class Group:
    key: str
    # Empty for the conversations that have no value.
    value: Any
    label: Any
    count: int
    figures: dict[str, Any]

    def narrowing(self, wider: ConversationFilter) -> ConversationFilter:
        """The filter that finds this group's conversations among those of `wider`."""
        change: dict[str, Any]
        if self.key == "topic":
            change = {"topic": self.value or "none"}
        elif not self.value:
            change = {"without": list(dict.fromkeys([*wider.without, self.key]))}
        elif self.key == "tag":
            change = {"tags": list(dict.fromkeys([*wider.tags, self.value]))}
        elif self.key.startswith(FIELD_PREFIX):
            change = {"fields": wider.fields | {stored_name(self.key): self.value}}
        else:
            change = {self.key: self.value}
        return wider.model_copy(update=change)


def rating_band(path: str = "") -> Case:
    """A conversation's key in RATING_LABELS."""
    return Case(
        When(Q((f"{path}rating__gte", SATISFIED_FROM)), then=Value("satisfied")),
        When(Q((f"{path}rating__lte", UNSATISFIED_UP_TO)), then=Value("unsatisfied")),
        When(Q((f"{path}rating", None)), then=Value("unrated")),
        default=Value("neutral"),
    )


def with_group(rows: QuerySet[Any], key: str, path: str = "") -> QuerySet[Any]:
    """Annotates each conversation with `group`, its value for the key. One with several tags has a row for each.

    For rows of another model, `path` leads to their conversation, as "conversation__" does.
    """
    if key == "topic":
        rows = rows.annotate(group=F(f"{path}placement__topic"))
    elif key == "rating":
        rows = rows.annotate(group=rating_band(path))
    elif key == "ending" or key in COLUMNS:
        rows = rows.annotate(group=F(path + key))
    else:
        chosen = FilteredRelation(f"{path}fields", condition=Q((f"{path}fields__name", stored_name(key))))
        rows = rows.annotate(chosen=chosen).annotate(group=Coalesce("chosen__value", Value("")))
    return rows


def group_conversations(
    rows: QuerySet[Any], key: str, figures: Mapping[str, Aggregate] = FIGURES, most: int = MOST_GROUPS, path: str = ""
) -> list[Group]:
    """Returns the largest groups, each with its count and these figures."""
    named = {"topic_name": F(f"{path}placement__topic__name")} if key == "topic" else {}
    groups = with_group(rows, key, path).values("group", **named).annotate(count=Count("pk"), **figures)
    return [
        Group(key, row["group"] or "", _label(key, row), row["count"], {name: row[name] for name in figures})
        for row in groups.order_by("-count", "group")[:most]
    ]


def _label(key: str, row: dict[str, Any]) -> Any:
    if key == "topic":
        return row["topic_name"] or _("No topic")
    labels = {"ending": ENDINGS, "rating": RATING_LABELS}.get(key, {})
    return labels.get(row["group"], row["group"]) or (_("No tag") if key == "tag" else _("Not recorded"))
