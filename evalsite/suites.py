"""Suite files: a flow and its evaluations, as YAML or JSON."""

from typing import Annotated, Any, Literal

from django.db import transaction
from pydantic import StringConstraints, field_validator

from evaluations.editing import create_evaluation, replace_simulations
from evaluations.models import Evaluation
from flows.config import FlowConfig
from flows.editing import create_flow
from flows.models import Flow
from flows.snapshots import replace_draft
from records.base import Name, Record, require_unique
from records.documents import to_yaml
from records.phrases import Refusal
from records.phrases import phrase as _
from simulations.scenario import Scenario
from workspaces.access import Actor, Level, accessible, require
from workspaces.models import Workspace
from workspaces.naming import named

SUITE_FORMAT = 1


class SuiteFlow(FlowConfig):
    name: Name

    @property
    def config(self) -> FlowConfig:
        return FlowConfig.model_validate(self.model_dump(exclude={"name"}))

    @property
    def is_only_a_name(self) -> bool:
        return self.model_fields_set == {"name"}


class SuiteEvaluation(Record):
    name: Annotated[Name, StringConstraints(min_length=Evaluation.shortest_name)]
    source: Literal["stored"] = "stored"
    simulations: list[Scenario] | None = None


class Suite(Record):
    format: int
    flow: SuiteFlow
    evaluations: list[SuiteEvaluation] = []

    @field_validator("format")
    @classmethod
    def _is_known(cls, number: int) -> int:
        if number != SUITE_FORMAT:
            raise Refusal(_("This version of Evalsite reads format %(known)s only.", known=SUITE_FORMAT))
        return number

    @field_validator("evaluations")
    @classmethod
    def _names_are_unique(cls, evaluations: list[SuiteEvaluation]) -> list[SuiteEvaluation]:
        require_unique(evaluation.name for evaluation in evaluations)
        return evaluations


@transaction.atomic
def load_suite(actor: Actor, workspace: Workspace, suite: Suite) -> Flow:
    """Creates or updates by name: all of it, or nothing. Evaluations that the file does not name are left alone."""
    flow = workspace.flows.filter(named(suite.flow.name)).first()
    if flow is None:
        flow = create_flow(actor, workspace, suite.flow.name, suite.flow.config)
    elif not suite.flow.is_only_a_name:
        replace_draft(actor, flow, suite.flow.config)
    for position, written in enumerate(suite.evaluations):
        evaluation = flow.evaluations.filter(named(written.name)).first()
        try:
            if evaluation is None:
                create_evaluation(actor, flow, written.name, written.simulations or [])
            elif written.simulations is not None:
                replace_simulations(actor, evaluation, written.simulations)
        except Refusal as refusal:
            place = f"evaluations[{position}].simulations"
            raise Refusal(_("%(place)s: %(cause)s", place=place, cause=refusal.reason)) from None
    return flow


def dump_suite(actor: Actor, flow: Flow) -> str:
    require(actor, Level.READ, flow)
    evaluations = accessible(Evaluation, actor).filter(flow=flow).order_by("pk").prefetch_related("simulations")
    # An empty draft is spelled out, since a flow with only a name would leave the draft alone.
    config = flow.draft.config.brief() or {"instructions": ""}
    suite = {
        "format": SUITE_FORMAT,
        "flow": {"name": flow.name, **config},
        "evaluations": [_written(evaluation) for evaluation in evaluations],
    }
    return to_yaml(suite)


def _written(evaluation: Evaluation) -> dict[str, Any]:
    simulations = [simulation.scenario.brief() for simulation in evaluation.simulations.all()]
    return {"name": evaluation.name, "source": evaluation.source, "simulations": simulations}
