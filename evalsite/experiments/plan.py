"""What an experiment would play: its simulations, and each variant's content and models. Nothing is saved here."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from string import ascii_uppercase

from django.conf import settings
from django.utils.translation import gettext as _

from evalsite.core.errors import UserError
from evalsite.core.stored_messages import StoredMessage, listed, stored, verbatim
from evalsite.core.text import name_key
from evalsite.experiments.spec import FEWEST_VARIANTS, MOST_VARIANTS, SERVER_PROVIDER, VariantSpec
from evalsite.flows.config import FlowConfig
from evalsite.flows.models import Flow, Snapshot
from evalsite.llm.providers.model_roles import server_default_model
from evalsite.workspaces.unique_names import name_filter
from evaluations.actions.start_run import check_repeats, planned_in, run_with_scenarios
from evaluations.likely_cost import LikelyCost, likely_cost
from evaluations.models import Evaluation, RunSettings
from evaluations.models.frozen import PlannedSimulation
from evaluations.run_settings import require_playable, settings_for
from usage.costs import Cost

# With fewer, only a very large change in the pass rate can be told from chance.
FEW_SIMULATIONS = 30
EFFORTS = {
    "default": stored("variant.default_effort", "default effort"),
    "none": stored("variant.no_effort", "no reasoning"),
    "minimal": stored("variant.minimal_effort", "minimal effort"),
    "low": stored("variant.low_effort", "low effort"),
    "medium": stored("variant.medium_effort", "medium effort"),
    "high": stored("variant.high_effort", "high effort"),
}


@dataclass(frozen=True)
class PlannedVariant:
    letter: str
    spec: VariantSpec
    name: StoredMessage
    config: FlowConfig
    settings: RunSettings
    # The snapshot that it plays unchanged, if any. That keeps the snapshot's own way of searching articles.
    snapshot: Snapshot | None


class ExperimentPlan:
    """Raises UserError if the experiment cannot be played. The caller has checked that the actor may edit the flow."""

    def __init__(self, evaluation: Evaluation, draft: FlowConfig, specs: Sequence[VariantSpec], repeats: int) -> None:
        self.evaluation, self.draft, self.repeats = evaluation, draft, repeats
        self.criteria = evaluation.scorecard_snapshot()
        check_repeats(repeats)
        require_variant_count(len(specs))
        if not (evaluation.is_stored or evaluation.generation):
            raise UserError(_("Real conversations cannot be played again. Choose an evaluation with simulations."))
        if evaluation.generation and not self.criteria:
            raise UserError(_("This evaluation's scorecard has been deleted. Choose criteria in its settings."))
        if not self.size:
            raise UserError(_("This evaluation has no simulations. Add one before running it."))
        self.variants = []
        for letter, spec in zip(ascii_uppercase, specs, strict=False):
            try:
                self.variants.append(self._variant(letter, spec))
            except UserError as error:
                raise UserError(_("Variant %(letter)s: %(cause)s") % {"letter": letter, "cause": error}) from None

    @cached_property
    def simulations(self) -> list[PlannedSimulation]:
        """Empty if scenarios are still to be written."""
        if self.evaluation.is_stored:
            return [simulation.planned for simulation in self.evaluation.simulations.all()]
        source = run_with_scenarios(self.evaluation)
        return planned_in(source) if source else []

    @property
    def size(self) -> int:
        generation = self.evaluation.generation
        return len(self.simulations) or (generation.conversations if generation else 0)

    @property
    def cases(self) -> int:
        return self.size * self.repeats * len(self.variants)

    @property
    def is_small(self) -> bool:
        return self.size < FEW_SIMULATIONS

    @property
    def identical(self) -> tuple[str, str] | None:
        """The letters of two variants that would play the same agent."""
        pairs = combinations(self.variants, 2)
        return next(((a.letter, b.letter) for a, b in pairs if (a.config, a.settings) == (b.config, b.settings)), None)

    @cached_property
    def likely_costs(self) -> list[tuple[PlannedVariant, LikelyCost]]:
        return [(it, likely_cost(self.evaluation, self.size * self.repeats, it.settings)) for it in self.variants]

    @property
    def likely_total(self) -> LikelyCost:
        costs = [cost for _variant, cost in self.likely_costs]
        return LikelyCost(
            Cost.total(it.agent for it in costs), Cost.total(it.testing for it in costs), costs[0].based_on
        )

    def _variant(self, letter: str, spec: VariantSpec) -> PlannedVariant:
        flow = self.evaluation.flow
        snapshot = _snapshot(flow, spec.snapshot) if spec.snapshot else None
        base = snapshot.config if snapshot else self.draft
        if base.external and (spec.model or spec.provider or spec.effort or spec.instructions is not None):
            raise UserError(_("This agent runs elsewhere, so a variant can only choose one of its endpoints."))
        provider_id, usual_model = _provider(flow, spec.provider) if spec.provider else (None, "")
        changes: dict[str, object] = {"model": model} if (model := spec.model or usual_model) else {}
        changes |= {"reasoning_effort": None if spec.effort == "default" else spec.effort} if spec.effort else {}
        changes |= {} if spec.instructions is None else {"instructions": spec.instructions}
        config = base.changed(**changes) if changes else base
        # The customer and the judge come from the workspace's roles, which no variant changes.
        used = settings_for(
            Snapshot(flow=flow, config=config),
            [simulation.scenario for simulation in self.simulations],
            self.criteria,
            is_writing=not self.simulations,
            endpoint=spec.endpoint,
        )
        if spec.provider:
            others = {role: pk for role, pk in used.providers.items() if role != "agent"}
            used = used.changed(providers=others | ({"agent": provider_id} if provider_id else {}))
        return PlannedVariant(letter, spec, _name(spec, used, snapshot), config, used, None if changes else snapshot)


def require_variant_count(count: int) -> None:
    if not FEWEST_VARIANTS <= count <= MOST_VARIANTS:
        limits = {"fewest": FEWEST_VARIANTS, "most": MOST_VARIANTS}
        raise UserError(_("An experiment takes from %(fewest)s to %(most)s variants.") % limits)


def _snapshot(flow: Flow, wanted: int | str) -> Snapshot:
    if wanted == "published":
        if not (snapshot := flow.published):
            raise UserError(_("This flow has no baseline."))
    elif not (snapshot := flow.snapshots.filter(number=wanted).first()):
        raise UserError(_("This flow has no snapshot %(number)s.") % {"number": wanted})
    require_playable(snapshot)
    return snapshot


def provider_names(flow: Flow) -> list[str]:
    names = list(flow.workspace.providers.values_list("name", flat=True))
    has_server = settings.MODEL_PROVIDER and SERVER_PROVIDER not in map(name_key, names)
    return [*names, SERVER_PROVIDER] if has_server else names


def _provider(flow: Flow, name: str) -> tuple[int | None, str]:
    """The provider's id, which is None for the server's own, and its default model."""
    if provider := flow.workspace.providers.filter(name_filter(name)).first():
        return provider.pk, provider.model
    if name_key(name) == SERVER_PROVIDER and settings.MODEL_PROVIDER:
        return None, server_default_model("agent")
    values = {"name": name, "names": ", ".join(provider_names(flow)) or "–"}
    raise UserError(_("The workspace has no provider “%(name)s”. It has: %(names)s.") % values)


def _name(spec: VariantSpec, used: RunSettings, snapshot: Snapshot | None) -> StoredMessage:
    if spec.name:
        return verbatim(spec.name)
    parts = [stored("variant.snapshot", "snapshot %(number)s", number=snapshot.number)] if snapshot else []
    parts += map(verbatim, filter(None, [used.agent_model, spec.provider, used.endpoint]))
    parts += [EFFORTS[spec.effort]] if spec.effort else []
    parts += [] if spec.instructions is None else [stored("variant.instructions", "other instructions")]
    parts += [] if spec.brief() and parts else [stored("variant.draft", "the draft")]
    return listed(parts)
