"""Suite files: a flow with its evaluations and monitors, as YAML or JSON."""

from dataclasses import replace
from typing import Annotated, Any, Literal, Self, TypeVar

from django.db import transaction
from django.db.models import Q
from django.utils.translation import gettext as _
from pydantic import StringConstraints, field_validator, model_validator

from evalsite.authoring.suite_monitors import SuiteMonitor, load_monitor, written_monitor
from evalsite.core.errors import UserError
from evalsite.core.files.documents import (
    MAX_BYTES,
    MAX_MEGABYTES,
    MEGABYTES_WITH_ARTICLES,
    OneItemPerLine,
    decode,
    read_as_model,
    to_yaml,
    too_large,
)
from evalsite.core.frozen_models import FrozenModel, Name, OptionalName, require_unique
from evalsite.core.validation_errors import Problem, UserErrorAt
from evalsite.flows.actions import create_flow, replace_draft
from evalsite.flows.config import FlowConfig
from evalsite.flows.connecting.secret_headers import secret_headers
from evalsite.flows.models import Flow
from evalsite.inbox.sampling import Sampling
from evalsite.monitors.models import Monitor
from evalsite.releases.actions.budgets import set_budgets
from evalsite.releases.budgets import Budgets
from evalsite.releases.models import FlowBudgets
from evalsite.workspaces.access import Actor, Level, accessible, has_access, require_access
from evalsite.workspaces.models import Workspace
from evalsite.workspaces.unique_names import name_filter
from evaluations.actions.edit_evaluation import (
    EvaluationSettings,
    change_evaluation,
    create_evaluation,
    replace_simulations,
)
from evaluations.models import Evaluation
from scorecards.actions import change_scorecard, create_scorecard
from scorecards.criteria import ScorecardContent
from scorecards.evaluation_criteria import EvaluationCriteria
from scorecards.models import Scorecard
from simulations.check_validation import require_known_records
from simulations.generation.spec import GenerationSpec
from simulations.scenario import Scenario

SUITE_FORMAT = 1
# More are dumped one to a line, since laying out their text takes a second for each thousand.
MOST_ARTICLES_LAID_OUT = 1000
KEYS_OF_SOURCE = {
    "stored": ["simulations"],
    "generated": [*GenerationSpec.model_fields, *EvaluationCriteria.model_fields, "score_handoffs"],
    "live": [*Sampling.model_fields, *EvaluationCriteria.model_fields, "score_handoffs"],
}

R = TypeVar("R", bound=FrozenModel)


class SuiteAccessDenied(UserError):
    """The file names something that is not its author's to change."""


class SuiteFlow(FlowConfig):
    name: Name

    @property
    def config(self) -> FlowConfig:
        return FlowConfig.model_validate(self.model_dump(exclude={"name"}))

    @property
    def is_only_a_name(self) -> bool:
        return self.model_fields_set == {"name"}


class SuiteScorecard(ScorecardContent):
    name: Name


class SuiteEvaluation(FrozenModel):
    """An evaluation of any source. The `Any` fields are validated by the records that they are passed to."""

    name: Annotated[Name, StringConstraints(min_length=Evaluation.shortest_name)]
    source: Literal["stored", "generated", "live"] = "stored"
    # If omitted, the evaluation stays in its folder.
    folder: OptionalName | None = None
    scorecard: Name | None = None
    simulations: list[Scenario] | None = None
    behaviour: Any = None
    conversations: Any = None
    personas: Any = None
    window_days: Any = None
    from_date: Any = None
    to_date: Any = None
    criteria: Any = None
    pass_mark: Any = None
    score_handoffs: bool = False
    _setup: EvaluationSettings

    @model_validator(mode="after")
    def _fits_its_source(self) -> Self:
        given = self.model_fields_set
        if foreign := given - {"name", "source", "folder", "scorecard", *KEYS_OF_SOURCE[self.source]}:
            reason = _("An evaluation with the source %(source)s has no such key.") % {"source": self.source}
            raise UserErrorAt([min(foreign)], reason)
        if self.scorecard and (own_keys := given & EvaluationCriteria.model_fields.keys()):
            raise UserErrorAt([min(own_keys)], _("An evaluation with a scorecard takes this from the scorecard."))
        self._setup = EvaluationSettings(self.name)
        if self.source != "stored":
            own = None if self.scorecard else self._part(EvaluationCriteria)
            generation = self._part(GenerationSpec) if self.source == "generated" else None
            sampling = self._part(Sampling) if self.source == "live" else None
            self._setup = EvaluationSettings(self.name, generation, None, own, self.score_handoffs, sampling)
        return self

    def _part(self, kind: type[R]) -> R:
        keys = self.model_fields_set & kind.model_fields.keys()
        return kind.model_validate({key: getattr(self, key) for key in keys})

    @property
    def is_only_a_name(self) -> bool:
        return self.model_fields_set <= {"name", "source", "folder"}

    def setup(self, workspace: Workspace) -> EvaluationSettings:
        scorecard = workspace.scorecards.filter(name_filter(self.scorecard)).first() if self.scorecard else None
        if self.scorecard and not scorecard:
            reason = _("Neither the file nor the workspace has a scorecard “%(name)s”.") % {"name": self.scorecard}
            raise UserErrorAt(["scorecard"], reason)
        return replace(self._setup, scorecard=scorecard, folder=self.folder)


class SuiteFile(FrozenModel):
    format: int
    flow: SuiteFlow
    # If omitted, the flow keeps its budgets.
    budgets: Budgets | None = None
    scorecards: list[SuiteScorecard] = []
    evaluations: list[SuiteEvaluation] = []
    monitors: list[SuiteMonitor] = []

    @field_validator("format")
    @classmethod
    def _is_known(cls, number: int) -> int:
        if number != SUITE_FORMAT:
            raise UserError(_("This version of Evalsite reads format %(known)s only.") % {"known": SUITE_FORMAT})
        return number

    @field_validator("scorecards", "evaluations", "monitors")
    @classmethod
    def _names_are_unique(cls, parts: list[Any]) -> list[Any]:
        require_unique(part.name for part in parts)
        return parts


def read_suite(data: bytes) -> SuiteFile:
    """Parses and validates a suite file. Only its articles may take it past the size limit of other files."""
    suite = read_as_model(SuiteFile, decode(data, MEGABYTES_WITH_ARTICLES if b"articles" in data else MAX_MEGABYTES))
    # Indentation makes an article longer in a file than it is when stored.
    allowance = 2 * sum(len(text) for batch in suite.flow.articles.json_batches() for text in batch)
    if len(data) > MAX_BYTES + allowance:
        raise too_large()
    return suite


@transaction.atomic
def load_suite(actor: Actor, workspace: Workspace, suite: SuiteFile) -> Flow:
    """Creates or updates what the file names, by name, in one transaction. Everything else is left alone."""
    if (external := suite.flow.config.external) and (secrets := secret_headers(external.headers)):
        reason = _("This looks secret. Name it in key_header, and enter its value as the key on the flow's page.")
        raise UserError(str(Problem(["flow", "external", "headers", next(iter(secrets))], reason)))
    flow = workspace.flows.filter(name_filter(suite.flow.name)).first()
    if flow is None:
        flow = create_flow(actor, workspace, suite.flow.name, suite.flow.config)
    else:
        require_editable(actor, flow)
        if not suite.flow.is_only_a_name:
            replace_draft(actor, flow, suite.flow.config)
    if suite.budgets:
        set_budgets(actor, flow, suite.budgets)
    for position, card in enumerate(suite.scorecards):
        try:
            _load_scorecard(actor, workspace, card)
        except UserErrorAt as refusal:
            raise UserError(str(Problem(["scorecards", position, *refusal.path], refusal.reason))) from None
    for position, written in enumerate(suite.evaluations):
        try:
            _load_evaluation(actor, flow, written)
        except UserError as refusal:
            raise UserError(
                str(Problem(["evaluations", position, *getattr(refusal, "path", ["simulations"])], refusal.reason))
            ) from None
    for position, monitor in enumerate(suite.monitors):
        try:
            load_monitor(actor, flow, monitor)
        except UserError as refusal:
            path: list[str | int] = ["monitors", position, *getattr(refusal, "path", [])]
            raise UserError(str(Problem(path, refusal.reason))) from None
    return flow


def require_editable(actor: Actor, flow: Flow) -> None:
    if not has_access(actor, Level.EDIT, flow):
        raise SuiteAccessDenied(_("The workspace has a flow “%(name)s”, which you may not edit.") % {"name": flow.name})


def _load_scorecard(actor: Actor, workspace: Workspace, card: SuiteScorecard) -> None:
    scorecard = workspace.scorecards.filter(name_filter(card.name)).first()
    if scorecard is None:
        create_scorecard(actor, workspace, card.name, card)
    elif has_access(actor, Level.READ, scorecard) and card.with_keys(scorecard.card) == scorecard.card:
        # A dump must load again, even with a scorecard that its author could not save.
        return
    elif has_access(actor, Level.EDIT, scorecard):
        change_scorecard(actor, scorecard, scorecard.name, card)
    else:
        reason = _("The workspace has a scorecard “%(name)s”, which you may not edit.")
        raise SuiteAccessDenied(reason % {"name": card.name})


def _load_evaluation(actor: Actor, flow: Flow, written: SuiteEvaluation) -> None:
    for position, scenario in enumerate(written.simulations or []):
        try:
            require_known_records(scenario, flow.draft.config)
        except UserErrorAt as error:
            raise UserErrorAt(["simulations", position, *error.path], error.reason) from None
    evaluation, setup = flow.evaluations.filter(name_filter(written.name)).first(), written.setup(flow.workspace)
    if evaluation is None:
        create_evaluation(actor, flow, setup, written.simulations or [])
    elif not written.is_only_a_name:
        # Its own criteria are kept while it uses a scorecard, in case the scorecard is removed.
        own = setup.own_criteria or evaluation.own_criteria
        change_evaluation(actor, evaluation, replace(setup, name=evaluation.name, own_criteria=own))
        if written.simulations is not None:
            replace_simulations(actor, evaluation, written.simulations)
    elif written.folder is not None:
        change_evaluation(actor, evaluation, replace(EvaluationSettings.of(evaluation), folder=written.folder))


def dump_suite(actor: Actor, flow: Flow) -> str:
    require_access(actor, Level.READ, flow)
    evaluations = accessible(Evaluation, actor).filter(flow=flow).order_by("pk").prefetch_related("simulations")
    monitors = Monitor.objects.filter(evaluation__flow=flow).order_by("pk")
    is_used = Q(pk__in=evaluations.values("scorecard")) | Q(pk__in=monitors.values("evaluation__scorecard"))
    used = accessible(Scorecard, actor).filter(is_used)
    # An empty draft is spelled out, since a flow with only a name would leave the draft alone.
    config = flow.draft.config.brief() or {"instructions": ""}
    if len(flow.draft.config.articles) > MOST_ARTICLES_LAID_OUT:
        config["articles"] = OneItemPerLine(config["articles"])
    suite = {
        "format": SUITE_FORMAT,
        "flow": {"name": flow.name, **config},
        **({"budgets": budgets.brief()} if (budgets := FlowBudgets.of(flow)).amounts else {}),
        **({"scorecards": [{"name": item.name, **item.card.brief()} for item in used]} if used else {}),
        "evaluations": [_written(evaluation) for evaluation in evaluations],
        **({"monitors": list(map(written_monitor, monitors))} if monitors else {}),
    }
    return to_yaml(suite)


def _written(evaluation: Evaluation) -> dict[str, Any]:
    written: dict[str, Any] = {"name": evaluation.name, "source": evaluation.source}
    if evaluation.folder:
        written["folder"] = evaluation.folder
    if plan := evaluation.generation or evaluation.sampling:
        written |= plan.brief()
    if evaluation.scorecard:
        written["scorecard"] = evaluation.scorecard.name
    elif evaluation.own_criteria:
        written |= evaluation.own_criteria.brief()
    if evaluation.is_stored:
        written["simulations"] = [simulation.scenario.brief() for simulation in evaluation.simulations.all()]
    elif evaluation.scores_handoffs:
        written["score_handoffs"] = True
    return written
