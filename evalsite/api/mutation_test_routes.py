"""The API's routes that test a flow's tests."""

from typing import Any

from ninja import Query, Router, Status
from pydantic import BaseModel, Field

from evalsite.api.errors import with_errors
from evalsite.api.parameters import ApiRequest, Scope
from evalsite.flows.models import Flow
from evalsite.mutation_tests import actions
from evalsite.mutation_tests.forecast import ALL_SECTIONS, forecast_of
from evalsite.mutation_tests.models import BrokenVariant, MutationTest
from evalsite.mutation_tests.mutations import Section
from evalsite.mutation_tests.plan import LeftOut
from evalsite.mutation_tests.results import Result, explanation
from evalsite.workspaces.access import get_or_404
from evaluations.models import Evaluation

mutation_tests_api = Router(tags=["Test the tests"])


class MutationTestOptions(Scope):
    flow: str = Field(description="Its name.")
    section: list[Section] = Field(ALL_SECTIONS, description="What to break. Repeat it for several.")
    evaluation: list[str] = Field([], description="Repeat it for several. By default, every stored one.")

    def chosen(self, request: ApiRequest) -> tuple[Flow, list[Section], list[Evaluation]]:
        find = self.backend(request).find
        evaluations = [find.evaluation(self.flow, name) for name in self.evaluation]
        return find.flow(self.flow), list(dict.fromkeys(self.section)), list(dict.fromkeys(evaluations))


class MutationTestForecast(BaseModel):
    variants: int
    cases: int
    cost: dict[str, Any]
    left_out: list[LeftOut]


class VariantResult(BaseModel):
    id: int
    section: Section
    part: str
    old: str | None = Field(description="The number that was changed. Null if the part was removed.")
    new: str | None
    outcome: str | None = Field(
        description="caught; missed, unused or flaky, which are misses; already_failing; error."
    )
    why: str | None
    run: int | None = Field(description="The run that shows it.")


class MutationTestResult(BaseModel):
    id: int
    status: str = Field(description="running, completed, error or cancelled.")
    headline: str
    error: str | None
    caught: int
    missed: int
    without_result: int
    cases: int
    cost: dict[str, Any]
    left_out: list[LeftOut]
    variants: list[VariantResult]


@mutation_tests_api.get("/mutation-tests/forecast", response=with_errors({200: MutationTestForecast}))
def forecast_mutation_test(request: ApiRequest, options: Query[MutationTestOptions]) -> MutationTestForecast:
    """What a test would play and cost, going by each simulation's latest run."""
    forecast = forecast_of(*options.chosen(request))
    plan, cost = forecast.plan, forecast.cost.as_json()
    return MutationTestForecast(variants=len(plan.variants), cases=plan.cases, cost=cost, left_out=plan.left_out)


@mutation_tests_api.post("/mutation-tests", response=with_errors({201: MutationTestResult}))
def start_mutation_test(request: ApiRequest, options: Query[MutationTestOptions]) -> Status[MutationTestResult]:
    """Plays the simulations on variants of the draft that are broken on purpose. Poll while `status` is running."""
    return Status(201, _result(actions.start_mutation_test(request.auth, *options.chosen(request))))


@mutation_tests_api.get("/mutation-tests/{test}", response=with_errors({200: MutationTestResult}))
def read_mutation_test(request: ApiRequest, test: int, scope: Query[Scope]) -> MutationTestResult:
    """How many broken variants the tests caught, and each one's outcome."""
    return _result(get_or_404(MutationTest, request.auth, test))


@mutation_tests_api.post("/mutation-tests/{test}/cancel", response=with_errors({200: MutationTestResult}))
def cancel_mutation_test(request: ApiRequest, test: int, scope: Query[Scope]) -> MutationTestResult:
    """Cancels the test. The outcomes that it has reached are kept."""
    actions.cancel_mutation_test(request.auth, found := get_or_404(MutationTest, request.auth, test))
    return _result(found)


def _result(test: MutationTest) -> MutationTestResult:
    result = Result(test)
    return MutationTestResult(
        id=test.pk,
        status=test.status,
        headline=str(result.headline),
        error=test.problem and str(test.problem),
        caught=len(result.caught),
        missed=len(result.missed),
        without_result=len(result.without_result),
        cases=result.cases,
        cost=result.cost.as_json(),
        left_out=test.left_out or [],
        variants=list(map(_variant_result, result.variants)),
    )


def _variant_result(variant: BrokenVariant) -> VariantResult:
    mutation = variant.mutation
    return VariantResult(
        id=variant.pk,
        section=mutation.section,
        part=mutation.name,
        old=mutation.old or None,
        new=mutation.new or None,
        outcome=variant.outcome or None,
        why=explanation(variant) if variant.outcome else None,
        run=variant.case.run_id if variant.case else None,
    )
