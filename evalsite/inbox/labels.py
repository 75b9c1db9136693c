"""What a source says about a conversation as a whole: the customer's rating, tags, channel and other fields."""

from itertools import islice

from pydantic import Field

from evalsite.core.frozen_models import MAX_NAME, FrozenModel

MAX_TAGS = MAX_FIELDS = 50
MAX_FIELD_NAME, MAX_VALUE, MAX_COMMENT = 100, MAX_NAME, 5000
SINGLE_VALUES = ("channel", "language", "agent_version")


class Rating(FrozenModel):
    """The customer's rating."""

    # From 0, the worst on its scale, to 100, the best. None if its scale is not known.
    value: float | None = Field(default=None, ge=0, le=100)
    # As the source wrote it. A bare number has its scale added, as in "4/5".
    original: str
    comment: str = ""


class Labels(FrozenModel):
    rating: Rating | None = None
    # None if the source does not say. An empty list means that it has none.
    tags: list[str] | None = None
    channel: str = ""
    language: str = ""
    agent_version: str = ""
    fields: dict[str, str] = Field(default_factory=dict)

    def field_pairs(self) -> list[tuple[str, str]]:
        """For templates, in which `fields.items` would find a field that is called "items"."""
        return list(self.fields.items())

    def within_limits(self) -> tuple["Labels", list[str]]:
        """Returns a copy without what is past a limit, and the names of what it lacks."""
        if self is NO_LABELS:
            return self, []
        fitting = (item for item in self.fields.items() if len(item[0]) <= MAX_FIELD_NAME and len(item[1]) <= MAX_VALUE)
        fields = dict(islice(fitting, MAX_FIELDS))
        changes: dict[str, object] = {name: "" for name in SINGLE_VALUES if len(getattr(self, name)) > MAX_VALUE}
        if self.tags and (tags := [tag for tag in self.tags if len(tag) <= MAX_VALUE][:MAX_TAGS]) != self.tags:
            changes["tags"] = tags
        lost = [*changes, *(name for name in self.fields if name not in fields)]
        if self.rating and len(self.rating.comment) > MAX_COMMENT:
            changes["rating"] = self.rating.model_copy(update={"comment": ""})
            lost.append("rating_comment")
        return (self.model_copy(update=changes | {"fields": fields}) if lost else self), lost

    def updated(self, later: "Labels", *, removes_tags: bool = False) -> "Labels":
        """These labels with what `later` says. Tags add up, unless `later` is known to be the newer copy."""
        if later is NO_LABELS or later == self:
            return self
        tags = self.tags if later.tags is None else later.tags
        if self.tags and later.tags is not None and not removes_tags:
            tags = list(dict.fromkeys([*self.tags, *later.tags]))
        singles = {name: getattr(later, name) or getattr(self, name) for name in SINGLE_VALUES}
        return Labels(
            rating=_rating(self.rating, later.rating), tags=tags, fields=self.fields | later.fields, **singles
        )


NO_LABELS = Labels()


def _rating(known: Rating | None, later: Rating | None) -> Rating | None:
    if not known or not later:
        return later or known
    # The same rating may come again without its comment, or in a file that does not show its scale.
    is_same = later.original == known.original.partition("/")[0] if later.value is None else later.value == known.value
    return known.model_copy(update={"comment": later.comment or known.comment}) if is_same else later
