"""An experiment's request and report. `--server` uses them without a database."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field

from evalsite.core.frozen_models import FrozenModel, Whole
from evalsite.experiments.spec import VariantSpec


class ExperimentRequest(FrozenModel):
    """What to compare."""

    flow: str = Field(description="Its name.")
    evaluation: str = Field(description="Its name.")
    variants: list[VariantSpec] = Field(description="From 2 to 8. The others are compared with the first.")
    repeats: Whole = Field(1, description="Trials of each simulation.")


class ComparisonReport(BaseModel):
    baseline: str = Field(description="The letter of the variant that it is compared with.")
    quality: Literal["better", "worse", "equal", "too_close", "mixed", "in_doubt", "unknown"]
    answer: str
    verdict: str
    simulations: int = Field(description="How many both have a result for.")
    pass_rate_difference: tuple[float, float] | None = Field(description="Its range, from -1 to 1.")
    score_difference: tuple[float, float] | None = Field(description="Its range, in points.")
    cost_ratio: float | None = Field(description="Null unless the costs clearly differ.")
    latency_ratio: float | None = Field(description="Null unless the median reply times clearly differ.")
    trials_to_settle: int | None
    newly_failing: list[str] = Field(
        [], description="The titles of the simulations that failed every trial, and passed every one in the baseline."
    )


class VariantReport(BaseModel):
    """A figure that is unknown is null."""

    letter: str
    name: str
    run: int
    status: str
    error: str | None = Field(description="Why it stopped.")
    cases: int = Field(description="How many have finished.")
    errors: int
    pass_rate: float | None = Field(description="From 0 to 1, of the cases that passed or failed.")
    interval: tuple[float, float] | None = Field(description="The pass rate's own 95% interval.")
    pass_k: float | None = Field(description="The chance that all of a simulation's trials pass.")
    score: float | None
    tokens_per_case: float | None = Field(description="The agent's.")
    cost_per_case: float | None = Field(description="The agent's.")
    cost_per_resolved: float | None
    currency: str | None
    latency_p50_ms: int | None
    latency_p95_ms: int | None
    comparison: ComparisonReport | None = Field(
        description="Null for the first variant, and until the experiment ends."
    )


class ExperimentState(BaseModel):
    id: int
    flow: str
    evaluation: str
    status: str
    is_running: bool
    repeats: int
    started_at: datetime
    summary: str | None


class ExperimentReport(ExperimentState):
    winner: str | None = Field(description="The letter of the variant whose quality is clearly the better, if any.")
    variants: list[VariantReport] = Field(description="In the order given.")
