"""Runs a suite file as a candidate: what `load` would store is tested, and nothing that is stored changes."""

import uuid
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace

from django.db import transaction
from django.utils.translation import gettext as _

from evalsite.authoring.latest_runs import stored_simulations
from evalsite.authoring.suite_files import SuiteFile, load_suite, require_editable
from evalsite.core.errors import UserError
from evalsite.core.stored_messages import stored
from evalsite.core.text import name_key, one_line
from evalsite.flows.actions import create_flow
from evalsite.flows.config import FlowConfig
from evalsite.flows.key_addresses import called_urls, require_no_key_to_new_address
from evalsite.flows.models import Draft, Flow, Snapshot
from evalsite.flows.renames import with_inferred_renames
from evalsite.releases.actions.check import NOTHING_STORED, ONLY_STORED, start_check
from evalsite.releases.budgets import Budgets
from evalsite.releases.check_plan import PlannedEvaluation, require_quota
from evalsite.releases.models import FlowBudgets, ReleaseCheck
from evalsite.workspaces.access import Actor
from evalsite.workspaces.audit import Kind, audit
from evalsite.workspaces.models import Workspace
from evalsite.workspaces.unique_names import name_filter
from evaluations.actions.edit_evaluation import hidden_evaluation
from evaluations.actions.start_run import check_repeats, create_run, planned_in, run_with_scenarios
from evaluations.actions.start_variant import freeze_variant
from evaluations.models import Evaluation, Run, Simulation
from evaluations.models.frozen import PlannedSimulation
from evaluations.run_settings import settings_for
from scorecards.criteria import ScorecardSnapshot
from simulations.generation.spec import GenerationSpec

MOST_NAMED = 10


@dataclass(frozen=True)
class LoadedEvaluation:
    """An evaluation as it would be once the file is loaded."""

    name: str
    source: str
    scorecard: ScorecardSnapshot | None
    generation: GenerationSpec | None
    # For a generated one: the scenarios that its next run would play again, if any.
    simulations: list[PlannedSimulation]


@dataclass(frozen=True)
class Candidate:
    flow: Flow
    snapshot: Snapshot
    evaluations: list[LoadedEvaluation]
    notes: list[str]
    budgets: Budgets

    def planned(self, loaded: LoadedEvaluation) -> PlannedEvaluation:
        """Its simulations in the hidden evaluation that holds its candidates' runs, which is locked."""
        hidden = hidden_evaluation(self.flow, Evaluation.HiddenFor.CANDIDATES, loaded.name, loaded.source)
        simulations = [it._replace(snapshot_id=it.snapshot_id or self.snapshot.pk) for it in loaded.simulations]
        keys = [it.key for it in simulations]
        owners = Counter(Simulation.objects.filter(key__in=keys).values_list("evaluation", flat=True))
        return PlannedEvaluation(hidden, simulations, loaded.scorecard, next(iter(owners), None))


def prepare_candidate(actor: Actor, workspace: Workspace, suite: SuiteFile, only: str | None) -> Candidate:
    """Freeze the flow, and read the evaluation named `only`, or else every stored one. Needs a transaction."""
    notes = []
    namesakes = workspace.flows.filter(name_filter(suite.flow.name))
    if not namesakes.exists():
        # Another candidate may take the name first.
        with suppress(UserError):
            name = create_flow(actor, workspace, suite.flow.name, FlowConfig()).name
            notes.append(_("Made the flow “%(name)s”, with an empty draft, to hold the runs.") % {"name": name})
    require_editable(actor, flow := namesakes.get())
    draft = Draft.objects.select_for_update().get(flow=flow).config
    # A confirmation locks an evaluation and then the quota, so all are locked before the first run reserves any.
    hidden = Evaluation.with_hidden.filter(flow=flow, hidden_for=Evaluation.HiddenFor.CANDIDATES)
    list(hidden.select_for_update(no_key=True).order_by("pk").values_list("pk"))
    config = draft if suite.flow.is_only_a_name else with_inferred_renames(suite.flow.config, draft)
    evaluations = _as_if_loaded(actor, flow, suite, only)
    require_no_key_to_new_address(flow.pk, draft, config)
    if new_urls := called_urls(config) - called_urls(draft):
        names = {"flow": flow.name, "urls": one_line(", ".join(sorted(new_urls)), 500)}
        text = stored("audit.candidate_calls", "A candidate of “%(flow)s” may really call: %(urls)s", **names)
        audit(actor, workspace, Kind.SETTINGS, text)
    notes += _left_out(flow, evaluations) if only is None else []
    return Candidate(
        flow, freeze_variant(actor, flow, config), evaluations, notes, suite.budgets or FlowBudgets.of(flow)
    )


def _as_if_loaded(actor: Actor, flow: Flow, suite: SuiteFile, only: str | None) -> list[LoadedEvaluation]:
    """Load the file, read the result and roll it back, so that a candidate follows every rule of `load`."""
    before = list(Simulation.objects.filter(evaluation__flow=flow))
    with transaction.atomic():
        load_suite(actor, flow.workspace, suite)
        listed = {name_key(it.name) for it in suite.evaluations}
        lists_any = "evaluations" in suite.model_fields_set
        found = [it for it in flow.evaluations.order_by("pk") if name_key(it.name) in listed or not lists_any]
        loaded = list(map(_read, _chosen(found, only)))
        transaction.set_rollback(True)
    return _with_lasting_keys(flow, loaded, before)


def _chosen(evaluations: list[Evaluation], only: str | None) -> list[Evaluation]:
    if only is None:
        if chosen := [it for it in evaluations if it.is_stored and it.simulations.exists()]:
            return chosen
        raise UserError(NOTHING_STORED)
    if not (chosen := [it for it in evaluations if name_key(it.name) == name_key(only)]):
        missing = _("The file has no evaluation “%(name)s”.") % {"name": only}
        names = {"missing": missing, "names": _quoted([it.name for it in evaluations])}
        raise UserError(_("%(missing)s There are: %(names)s.") % names if evaluations else missing)
    if chosen[0].sampling:
        raise UserError(_("A live evaluation plays nothing, so it cannot test a file's flow."))
    if chosen[0].is_stored and not chosen[0].simulations.exists():
        raise UserError(NOTHING_STORED)
    if chosen[0].generation and not chosen[0].scorecard_snapshot():
        raise UserError(_("Choose at least one criterion."))
    return chosen


def _read(evaluation: Evaluation) -> LoadedEvaluation:
    earlier = evaluation.generation and run_with_scenarios(evaluation)
    simulations = planned_in(earlier) if earlier else [it.planned for it in evaluation.simulations.all()]
    scorecard = evaluation.scorecard_snapshot()
    return LoadedEvaluation(evaluation.name, evaluation.source, scorecard, evaluation.generation, simulations)


def _with_lasting_keys(flow: Flow, loaded: list[LoadedEvaluation], before: list[Simulation]) -> list[LoadedEvaluation]:
    """Replace the random keys that loading gave to new simulations, so that earlier runs can serve as baselines.

    One that only moved, as when its evaluation was renamed, gets the stored key. Any other's comes from its content.
    """
    stored_keys = {it.key for it in before}
    taken = {it.key for evaluation in loaded for it in evaluation.simulations} & stored_keys
    moved = {it.scenario.content_hash(): it for it in before if it.key not in taken}
    copies: Counter[str] = Counter()

    def rekeyed(planned: PlannedSimulation) -> PlannedSimulation:
        if planned.key in stored_keys or planned.snapshot_id:
            return planned
        content = planned.scenario.content_hash()
        if same := moved.pop(content, None):
            return PlannedSimulation(same.key, planned.scenario.replacing(same.scenario))
        copies[content] += 1
        return planned._replace(key=uuid.uuid5(uuid.NAMESPACE_OID, f"{flow.pk}:{content}:{copies[content]}"))

    return [replace(it, simulations=list(map(rekeyed, it.simulations))) for it in loaded]


def _left_out(flow: Flow, evaluations: list[LoadedEvaluation]) -> list[str]:
    played = {it.key for evaluation in evaluations for it in evaluation.simulations}
    titles = [str(it) for it in stored_simulations(flow) if it.key not in played]
    note = _("Stored simulations that the file lacks, and that are not run: %(count)s (%(titles)s).")
    return [note % {"count": len(titles), "titles": _quoted(titles)}] if titles else []


def _quoted(names: list[str]) -> str:
    return ", ".join([*(f"“{name}”" for name in names[:MOST_NAMED]), *["…"] * (len(names) > MOST_NAMED)])


def run_candidate(actor: Actor, candidate: Candidate, repeats: int, endpoint: str, *, new_scenarios: bool) -> list[Run]:
    """Start a run of each of its evaluations, in the transaction that prepared it."""
    check_repeats(repeats)
    require_quota(candidate.flow, sum(len(it.simulations) for it in candidate.evaluations) * repeats)
    runs, snapshot = [], candidate.snapshot
    for loaded in candidate.evaluations:
        planned, generation = candidate.planned(loaded), loaded.generation
        fields = {"repeats": repeats, "purpose": Run.Purpose.CANDIDATE, "generation": generation}
        if new_scenarios and not generation:
            reason = stored("start.not_generated", "Only an AI-generated evaluation has scenarios written for it.")
            raise UserError(reason)
        if generation and (new_scenarios or not loaded.simulations):
            used = settings_for(snapshot, [], loaded.scorecard, is_writing=True, endpoint=endpoint)
            fields |= {"snapshot": snapshot, "settings": used, "scorecard_snapshot": loaded.scorecard}
            cases = generation.conversations * repeats
            runs.append(create_run(actor, planned.evaluation, cases_to_play=cases, scenarios_written=0, **fields))
        else:
            runs.append(planned.start(actor, snapshot, endpoint=endpoint, **fields))
    return runs


def check_candidate(actor: Actor, candidate: Candidate, repeats: int, *, confirm: bool) -> ReleaseCheck:
    """Compare it with the published snapshot, in the transaction that prepared it."""
    check_repeats(repeats)
    if any(it.generation for it in candidate.evaluations):
        raise UserError(ONLY_STORED)
    planned = list(map(candidate.planned, candidate.evaluations))
    return start_check(
        actor, candidate.snapshot, planned, repeats, candidate.budgets, confirm=confirm, is_candidate=True
    )
