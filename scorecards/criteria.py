"""Criteria and scorecards as validated records, shared by the pages, Django admin and suite files."""

import uuid
from typing import Annotated, Any, Literal, Self

from pydantic import Field, PlainSerializer, StringConstraints, field_validator, model_validator

from evalsite.core.errors import UserError
from evalsite.core.frozen_models import FrozenModel, Name, Real, TrimmedText, fingerprint, require_unique
from evalsite.core.stored_messages import StoredMessage, numeral, verbatim
from evalsite.core.text import name_key, words
from evalsite.core.translation import gettext as _
from evalsite.core.validation_errors import SeveralErrors, UserErrorAt

NOT_APPLICABLE = "Not applicable"
# Options cannot have these names: "Not applicable" is left out of the score, and an option would count in it.
RESERVED = (NOT_APPLICABLE, "Não se aplica", "Não aplicável", "No aplica", "No aplicable")
MAX_DESCRIPTION = 255
DEFAULT_FAIL_MARK = 50
HIGH_FROM = 75
# OpenAI takes 1,000 enum values in one schema.
MAX_CRITERIA, MAX_OPTIONS = 40, 20
MAX_WEIGHT = 1000

Number = Annotated[Real, PlainSerializer(lambda number: int(number) if number == int(number) else number)]
Points = Annotated[Number, Field(ge=0, le=100)]
Description = Annotated[TrimmedText, StringConstraints(max_length=MAX_DESCRIPTION)]
# What the judge is shown. The last two differ only if events were not recorded: "events" is then not evaluated.
Evidence = Literal["messages", "events", "knowledge"]
Subject = Literal["agent", "teammate"]


class Option(FrozenModel):
    name: Name
    value: Points | None = None
    meaning: Description = ""

    @field_validator("name")
    @classmethod
    def _is_not_reserved(cls, name: str) -> str:
        if words(name) in map(words, RESERVED):
            raise UserError(_("“Not applicable” is always offered, and is not one of the options."))
        return name


class Criterion(FrozenModel):
    # Stays the same when the criterion is edited, so that results can be followed from run to run.
    key: Annotated[str, StringConstraints(pattern=r"^[a-z0-9_]{0,64}$")] = ""
    name: Name
    description: Description = ""
    # A numeric criterion's options are only anchors for the judge.
    type: Literal["rated", "numeric", "boolean"] = "rated"
    options: list[Option] = Field(default=[], max_length=MAX_OPTIONS)
    not_applicable_when: Description = ""
    weight: Annotated[Number, Field(ge=0, le=MAX_WEIGHT)] | None = None
    critical: bool = False
    fail_mark: Points = DEFAULT_FAIL_MARK
    scored: bool = True
    show_reasons: bool = True
    evidence: Evidence = "messages"
    # A built-in criterion's name and description are translated.
    is_built_in: bool = False

    @model_validator(mode="after")
    def _can_be_rated(self) -> Self:
        if self.type != "numeric" and len(self.options) < 2:
            raise UserErrorAt(["options"], _("A criterion needs at least two options, besides “Not applicable”."))
        return self

    @model_validator(mode="after")
    def _has_distinct_options(self) -> Self:
        try:
            require_unique(option.name for option in self.options)
        except UserError as refusal:
            raise UserErrorAt(["options"], refusal.reason) from None
        return self

    @model_validator(mode="after")
    def _options_have_values(self) -> Self:
        reason = _("The option “%(name)s” needs a value from 0 to 100.")
        missing = [(position, it.name) for position, it in enumerate(self.options) if self.scored and it.value is None]
        if missing:
            raise SeveralErrors([UserErrorAt(["options", at], reason % {"name": name}) for at, name in missing])
        return self

    @model_validator(mode="after")
    def _has_consistent_scoring(self) -> Self:
        if not self.scored and self.critical:
            raise UserErrorAt(["critical"], _("A criterion that is not scored cannot be critical."))
        if not self.scored and self.weight:
            raise UserErrorAt(["weight"], _("A criterion that is not scored has no weight."))
        return self

    @model_validator(mode="after")
    def _can_fail_if_critical(self) -> Self:
        if self.critical and self.scored and self.lowest >= self.fail_mark:
            reason = _("No rating could fail this critical criterion: none is below its fail mark of %(mark)s.")
            raise UserErrorAt(["critical"], reason % {"mark": numeral(self.fail_mark)})
        return self

    @property
    def label(self) -> StoredMessage:
        return StoredMessage(template=self.name) if self.is_built_in else verbatim(self.name)

    @property
    def question(self) -> StoredMessage:
        return StoredMessage(template=self.description) if self.is_built_in else verbatim(self.description)

    @property
    def counted_weight(self) -> float:
        return (1 if self.weight is None else self.weight) if self.scored else 0

    @property
    def lowest(self) -> float:
        return 0 if self.type == "numeric" else min((option.value or 0 for option in self.options), default=0)

    @property
    def highest(self) -> float:
        return 100 if self.type == "numeric" else max(option.value or 0 for option in self.options)

    def is_low(self, value: float | None) -> bool:
        return value is not None and self.scored and value < self.fail_mark

    def fingerprint(self) -> str:
        """Hash the fields that the judge reads. Weights and marks are left out, since they do not affect a rating."""
        deciding = {"name", "description", "type", "options", "not_applicable_when", "evidence"}
        return fingerprint(self.model_dump(mode="json", include=deciding, exclude_defaults=True))


class CriteriaSet(FrozenModel):
    """A list of criteria, with an optional pass mark."""

    pass_mark: Points | None = None
    criteria: list[Criterion] = Field(max_length=MAX_CRITERIA)

    @field_validator("criteria")
    @classmethod
    def _has_criteria_with_unique_names(cls, criteria: list[Criterion]) -> list[Criterion]:
        if not criteria:
            raise UserError(_("Give at least one criterion."))
        require_unique(criterion.name for criterion in criteria)
        return criteria

    @property
    def can_score(self) -> bool:
        return any(criterion.counted_weight for criterion in self.criteria)

    @property
    def can_fail(self) -> bool:
        return bool(self.pass_mark) or any(criterion.critical for criterion in self.criteria)


class ScorecardContent(CriteriaSet):
    """What a saved Scorecard holds. Its criteria are always rated by choosing an option."""

    @field_validator("criteria", mode="before")
    @classmethod
    def _has_only_rated_criteria(cls, criteria: Any) -> Any:
        for position, criterion in enumerate(criteria if isinstance(criteria, list) else []):
            if isinstance(criterion, dict) and criterion.get("type", "rated") != "rated":
                raise UserErrorAt([position, "type"], _("A scorecard's criteria have options, and no type."))
            if isinstance(criterion, dict) and criterion.get("is_built_in"):
                raise UserErrorAt([position, "is_built_in"], _("Unknown key."))
        return criteria

    def with_keys(self, previous: CriteriaSet | None) -> "ScorecardContent":
        """Give each criterion a key: its own, that of the criterion with the same name in `previous`, or a new one."""
        by_name = {name_key(criterion.name): criterion.key for criterion in previous.criteria} if previous else {}
        given, taken = {criterion.key for criterion in self.criteria}, set()
        keyed = []
        for criterion in self.criteria:
            inherited = by_name.get(name_key(criterion.name))
            key = criterion.key or (inherited if inherited not in given else "")
            taken.add(key := key if key and key not in taken else uuid.uuid4().hex)
            keyed.append(criterion.model_copy(update={"key": key}))
        return ScorecardContent(pass_mark=self.pass_mark, criteria=keyed)

    def brief(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude_defaults=True, exclude={"criteria": {"__all__": {"key"}}})


class ScorecardSnapshot(CriteriaSet):
    """The criteria that a run grades with, copied when it starts."""

    # The scorecard's name. Empty if the evaluation has its own criteria instead.
    name: str = ""
    scores_handoffs: bool = True
    # The rest is set by monitors: whose part is rated, which criteria (by key) a person rates, and a yes/no question
    # that a conversation must meet to be rated at all.
    subject: Subject = "agent"
    by_person: list[str] = []
    question: str = ""
