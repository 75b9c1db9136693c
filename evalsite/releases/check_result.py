"""The saved result of a release check. It holds all that pages and reports need, even if the runs are deleted."""

from enum import StrEnum
from typing import Any, Literal
from uuid import UUID

from evalsite.core.frozen_models import FrozenModel
from evalsite.core.stored_messages import StoredMessage
from evalsite.releases.broke_or_fixed import NEWLY_FAILING, ChangeClass
from evalsite.releases.budgets import BudgetResult
from evalsite.releases.cost_change import CostChange


class CheckState(StrEnum):
    NOT_CHECKED = "not_checked"
    RUNNING = "running"
    BROKE = "broke"
    OVER_BUDGET = "over_budget"
    INCONCLUSIVE = "inconclusive"
    # The simulations, criteria or budgets are no longer those that were checked.
    OUTDATED = "outdated"
    CLEAR = "clear"


Effect = Literal["regression", "unknown", "old_failure", "none"]


class RowResult(FrozenModel):
    """One simulation's result in a release check."""

    key: UUID
    title: str
    change: ChangeClass
    label: str
    movement: StoredMessage
    is_unconfirmed: bool
    # A regression blocks the release, and an unknown makes the check inconclusive.
    effect: Effect
    # For a regression: the repeats that a later, clear check needs to overrule it.
    repeats_to_overrule: int = 0


class EvaluationResult(FrozenModel):
    name: str
    summary: StoredMessage
    run_id: int
    old_run_id: int | None = None
    # All the runs that the result was computed from.
    run_ids: list[int]
    rows: list[RowResult]
    comparison_json: dict[str, Any] | None = None
    is_its_own_baseline: bool
    is_incomplete: bool
    # Why a confirmation could not finish.
    problem: StoredMessage | None = None

    def rows_with(self, effect: Effect) -> list[RowResult]:
        return [row for row in self.rows if row.effect == effect]


class ReleaseCheckResult(FrozenModel):
    state: CheckState
    headline: StoredMessage
    evaluations: list[EvaluationResult]
    repeats: int
    # Empty for an external agent.
    agent_model: str
    # True if nothing is left to retry or confirm.
    is_complete: bool
    budgets: list[BudgetResult] = []
    cost_change: CostChange | None = None

    def rows_with(self, effect: Effect) -> list[RowResult]:
        return [row for evaluation in self.evaluations for row in evaluation.rows_with(effect)]

    @property
    def rows(self) -> list[RowResult]:
        return [row for evaluation in self.evaluations for row in evaluation.rows]

    @property
    def run_ids(self) -> list[int]:
        return [pk for evaluation in self.evaluations for pk in evaluation.run_ids]

    @property
    def label(self) -> str:
        """The state to display. If every regression is unconfirmed, it is shown as newly failing."""
        is_unconfirmed = all(row.label == NEWLY_FAILING for row in self.rows_with("regression"))
        return NEWLY_FAILING if self.state == CheckState.BROKE and is_unconfirmed else self.state

    @property
    def repeats_to_overrule(self) -> int:
        return max((row.repeats_to_overrule for row in self.rows), default=0)

    @property
    def exit_status(self) -> int:
        return {CheckState.CLEAR: 0, CheckState.BROKE: 1, CheckState.OVER_BUDGET: 1}.get(self.state, 2)
