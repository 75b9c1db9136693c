"""Starting runs: authorise, freeze and enqueue, in one transaction. No model is called here."""

from collections.abc import Sequence
from typing import Any

from django.conf import settings
from django.db import transaction
from django.db.models import Max
from django.utils import timezone

from evaluations.editing import lock
from evaluations.engine.leases import wake_a_worker
from evaluations.models import Case, Evaluation, Run, RunSettings, Simulation
from evaluations.models.results import Sample
from evaluations.real_cases import copy_conversations, lock_for_copying, version_in_production
from evaluations.report import shortfall, too_few
from flows.config import FlowConfig
from flows.models import Flow, Snapshot
from flows.snapshots import freeze_draft
from gateway.provider import NO_PROVIDER
from inbox.sampling import Sampling, closed
from records.phrases import Phrase, Refusal
from records.phrases import phrase as _
from scorecards.criteria import Standard
from simulations.scenario import Scenario
from workspaces.access import Actor, Level, person, require

# Raise this when a prompt changes in a way that can change results.
PROMPT_VERSION = 1


@transaction.atomic
def start_run(
    actor: Actor,
    evaluation: Evaluation,
    *,
    snapshot: Snapshot | None = None,
    only: Simulation | None = None,
    new_scenarios: bool = False,
) -> Run:
    """Runs every simulation, or `only` one, against `snapshot` or else the draft as it is now."""
    require(actor, Level.EDIT, evaluation)
    if snapshot:
        require(actor, Level.READ, snapshot)
        if snapshot.flow_id != evaluation.flow_id:
            raise Refusal(_("That version belongs to another flow."))
        refuse_old_external_version(snapshot)
    snapshot = snapshot or (version_in_production if evaluation.sampling else freeze_draft)(actor, evaluation.flow)
    evaluation = lock(evaluation)
    if evaluation.brief:
        return _start_generated(actor, evaluation, snapshot, new_scenarios)
    if new_scenarios:
        raise Refusal(_("Only an AI-generated evaluation has scenarios written for it."))
    if evaluation.sampling:
        return _start_live(actor, evaluation, snapshot)
    simulations = list(evaluation.simulations.filter(pk=only.pk) if only else evaluation.simulations.all())
    if not simulations:
        raise Refusal(_("This evaluation has no simulations. Add one before running it."))
    standard = evaluation.standard()
    run = create_run(
        actor,
        evaluation,
        snapshot=snapshot,
        settings=settings_for(snapshot.config, [simulation.scenario for simulation in simulations], standard),
        standard=standard,
        purpose=Run.Purpose.PARTIAL if only else Run.Purpose.FULL,
    )
    Case.objects.bulk_create(
        Case.planned(run.pk, position, simulation.key, simulation.scenario)
        for position, simulation in enumerate(simulations, 1)
    )
    return run


def _start_generated(actor: Actor, evaluation: Evaluation, snapshot: Snapshot, new_scenarios: bool) -> Run:
    brief, standard = evaluation.brief, _required_standard(evaluation)
    assert brief
    if evaluation.runs.filter(status=Run.Status.EVALUATING, scenarios_written__isnull=False).exists():
        raise Refusal(_("This evaluation's scenarios are being written. Wait for that run, or cancel it."))
    source = None if new_scenarios else run_with_scenarios(evaluation)
    earlier = list(source.cases.defer("transcript")) if source else []
    scenarios = [case.scenario for case in earlier if case.scenario]
    run = create_run(
        actor,
        evaluation,
        snapshot=snapshot,
        settings=settings_for(snapshot.config, scenarios, standard, is_writing=not source),
        standard=standard,
        brief=brief,
        scenarios_written=None if source else 0,
        message=shortfall(len(earlier), brief.conversations) if source else None,
    )
    Case.objects.bulk_create(
        Case.planned(run.pk, case.position, case.simulation_key, scenario, case.angle)
        for case, scenario in zip(earlier, scenarios, strict=True)
    )
    return run


def _start_live(actor: Actor, evaluation: Evaluation, snapshot: Snapshot) -> Run:
    sampling, standard, inbox = evaluation.sampling, _required_standard(evaluation), lock_for_copying(evaluation.flow)
    assert sampling
    if not (candidates := sampling.candidates(evaluation.flow)):
        raise Refusal(_nothing_to_sample(evaluation.flow, sampling))
    chosen = sampling.draw(candidates)
    run = create_run(
        actor,
        evaluation,
        snapshot=snapshot,
        settings=live_settings(standard),
        standard=standard,
        sample=Sample(sampling=sampling, out_of=len(candidates)),
        message=too_few(len(chosen), sampling.conversations),
    )
    copy_conversations(run, inbox, chosen)
    return run


def _nothing_to_sample(flow: Flow, sampling: Sampling) -> Phrase:
    if latest := flow.conversations.filter(closed(), agent_spoke=True).aggregate(at=Max("last_at"))["at"]:
        advice = _("The latest one is from %(day)s. Choose another window.", day=str(timezone.localdate(latest)))
    elif flow.authors.filter(is_ai=None).exists():
        advice = _("Say in the inbox's settings which author is the AI agent.")
    else:
        advice = _("Import some into the inbox first.")
    return _(
        "There is no closed conversation in which the AI agent spoke in this window (%(window)s). %(advice)s",
        window=sampling.window,
        advice=advice,
    )


def _required_standard(evaluation: Evaluation) -> Standard:
    if standard := evaluation.standard():
        return standard
    raise Refusal(_("This evaluation's scorecard has been deleted. Choose criteria in its settings."))


def run_with_scenarios(evaluation: Evaluation) -> Run | None:
    """The run whose scenarios the next one plays again. None where they must be written first."""
    latest = evaluation.runs.filter(purpose=Run.Purpose.FULL, scenarios_written=None).first()
    if latest and latest.brief and evaluation.brief and latest.brief.fingerprint() == evaluation.brief.fingerprint():
        return latest
    return None


def create_run(actor: Actor, evaluation: Evaluation, **fields: Any) -> Run:
    """The caller has locked the evaluation."""
    if fields["settings"].models and settings.MODEL_PROVIDER is None:
        raise Refusal(NO_PROVIDER)
    wake_a_worker()
    number = (evaluation.runs.aggregate(last=Max("number"))["last"] or 0) + 1
    root_number = fields["parent"].root_number if "parent" in fields else number
    return evaluation.runs.create(number=number, root_number=root_number, started_by=person(actor), **fields)


def settings_for(
    config: FlowConfig, scenarios: Sequence[Scenario], standard: Standard | None, *, is_writing: bool = False
) -> RunSettings:
    external = config.external
    is_judged = standard or any(check.reply for scenario in scenarios for check in scenario.checks)
    is_improvised = is_writing or any(scenario.is_improvised for scenario in scenarios)
    return RunSettings(
        agent_model="" if external else config.model or settings.AGENT_MODEL,
        customer_model=settings.CUSTOMER_MODEL if is_improvised else "",
        judge_model=settings.JUDGE_MODEL if is_judged else "",
        writer_model=settings.WRITER_MODEL if is_writing else "",
        judge_max_characters=settings.JUDGE_MAX_CHARACTERS,
        prompt_version=PROMPT_VERSION,
        concurrency=min(external.concurrency, settings.CONCURRENCY) if external else settings.CONCURRENCY,
        turn_timeout=settings.TURN_TIMEOUT,
        external_version=external.version if external else None,
    )


def live_settings(standard: Standard) -> RunSettings:
    is_judged = standard.question or any(criterion.key not in standard.by_person for criterion in standard.criteria)
    return settings_for(FlowConfig(), [], standard if is_judged else None).changed(agent_model="", is_live=True)


def refuse_old_external_version(snapshot: Snapshot) -> None:
    if snapshot.config.external and snapshot.config.external != snapshot.flow.draft.config.external:
        raise Refusal(_("An external agent's old versions cannot be played again. Run the current one."))
