"""Drafts a simulation that should catch a missed mistake, and proves it on the unbroken agent and on the broken one."""

import uuid
from collections.abc import Mapping
from dataclasses import dataclass

from asgiref.sync import async_to_sync
from django.conf import settings

from evalsite.assistant.flow_parts import outline
from evalsite.assistant.prompts import items_in
from evalsite.assistant.simulation_proposals import SimulationSchema
from evalsite.core.errors import CallFailed
from evalsite.core.stored_messages import stored
from evalsite.flows.config import FlowConfig
from evalsite.flows.records.sample import sample_of
from evalsite.jobs.leases import Lease
from evalsite.llm.calls.recording import recording
from evalsite.llm.chat import ChatRequest, Completion, Json
from evalsite.llm.config import ProviderConfig, Role
from evalsite.llm.providers.model_roles import model_roles_of
from evalsite.mutation_tests.models import Suggestion
from evalsite.mutation_tests.mutations import Mutation, read_part, text_of
from evalsite.mutation_tests.rounds import start_test_run
from evalsite.workspaces.access import SYSTEM_ACTOR
from evaluations.actions.start_variant import freeze_variant
from evaluations.models import Case, Run
from evaluations.models.frozen import PlannedSimulation
from evaluations.statistics import TrialCounts
from simulations.scenario import Check, Scenario
from usage.spending_cap import stop_at_cap

PROOF_TRIALS, ATTEMPTS = 3, 3
# Characters of the flow in the prompt, and of the broken part.
FLOW_BUDGET, PART_BUDGET = 6000, 3000
TASK = """\
Someone might make the <mistake> in this agent, and no test would notice. Write exactly 1 simulation that the agent \
passes as it is, and fails once the mistake is made. The customer must bring up just what the mistake affects, without \
giving the answer away. If a number changes, reply_must gives the right number or, for a limit, the test's data lies \
between the right and the wrong one. Do better than any <earlier_attempt>."""
NOTHING_USABLE = stored(
    "operator.no_usable_simulation",
    "No simulation had a customer's message and a check, and fitted the flow's connectors and records.",
)


@dataclass(frozen=True)
class Proof:
    """How a suggested simulation did on both agents."""

    is_running: bool
    unbroken: TrialCounts
    broken: TrialCounts

    @property
    def is_proved(self) -> bool:
        return self.unbroken.passed == self.broken.failed == PROOF_TRIALS


def proof_of(suggestion: Suggestion) -> Proof:
    runs = (suggestion.unbroken_run, suggestion.broken_run)
    verdicts = (list(Case.objects.finished().filter(run=run).values_list("verdict", flat=True)) for run in runs)
    return Proof(any(run and run.is_evaluating for run in runs), *map(TrialCounts.of, verdicts))


def start_proof(suggestion: Suggestion, scenario: Scenario) -> list[Run]:
    """Start the simulation's runs on the unbroken agent and on the broken one."""
    test, actor, key = suggestion.variant.test, suggestion.asked_by or SYSTEM_ACTOR, uuid.uuid4()
    broken = freeze_variant(actor, test.flow, suggestion.variant.mutation.applied_to(test.snapshot.config))
    return [
        start_test_run(actor, test.flow, it, [PlannedSimulation(key, scenario, "", it.pk)], None, repeats=PROOF_TRIALS)
        for it in (test.snapshot, broken)
    ]


def draft_scenario(suggestion: Suggestion, lease: Lease[Suggestion]) -> Scenario:
    """Ask the Operator's model. Raises CallFailed if it gives nothing usable."""
    test, mutation = suggestion.variant.test, suggestion.variant.mutation
    config, roles = test.snapshot.config, model_roles_of(test.flow.workspace_id)
    schema = SimulationSchema(config)
    request = schema.request(_material(config, mutation) | {"earlier_attempt": _earlier_attempt(suggestion)}, TASK)
    stop_at_cap(test.flow.workspace, "operator")
    with recording("drafts", test.flow.workspace_id, test.flow_id, suggestion.asked_by_id):
        for _attempt in range(ATTEMPTS):
            asking = _ask(roles.providers("operator"), roles.models["operator"], request)
            written = async_to_sync(lease.unless_lost)(asking).as_batch() or {}
            if scenario := next(filter(None, map(schema.scenario, items_in(written, "simulations"))), None):
                return _aimed_at(mutation, scenario, config)
    raise CallFailed(NOTHING_USABLE)


async def _ask(providers: Mapping[Role, ProviderConfig], model: str, request: ChatRequest) -> Completion:
    from evalsite.flows.runtime import open_runtime

    async with open_runtime(FlowConfig(), {}, providers, settings.TURN_TIMEOUT) as runtime:
        return await runtime.model("operator", model)(request)


def _material(config: FlowConfig, mutation: Mutation) -> dict[str, list[Json]]:
    text = text_of(config, mutation.section, mutation.position)[:PART_BUDGET]
    name = mutation.position + 1 if mutation.section == "guidance" else mutation.name
    mistake = {"part": f"{mutation.section.removesuffix('s')} {name}", "text": text}
    if mutation.number is None:
        mistake["mistake"] = "This part is deleted."
    else:
        mistake |= {"right": mutation.sentence_before, "wrong": mutation.sentence_after}
    return {
        "flow": [row for _part, row in outline(config, text, [], FLOW_BUDGET, [mistake["part"]])],
        "records": sample_of(config.records, config.record_operations, text, FLOW_BUDGET // 2),
        "mistake": [mistake],
        "request": [{"text": "Write a test for the mistake.", "answer_in_the_language_of": "the flow"}],
    }


def _earlier_attempt(suggestion: Suggestion) -> list[Json]:
    if suggestion.scenario is None:
        return []
    proof = proof_of(suggestion)
    results = {"failed_without_the_mistake": bool(proof.unbroken.failed), "passed_with_it": bool(proof.broken.passed)}
    return [suggestion.scenario.brief() | results]


def _aimed_at(mutation: Mutation, scenario: Scenario, config: FlowConfig) -> Scenario:
    """Put the customer in the part's audience, and require a removed procedure or article to be used."""
    conditions = config.audiences.get(read_part(config, mutation.section, mutation.position).audience or "", {})
    attributes = {name: it[0] if isinstance(it, list) and it else it for name, it in conditions.items()}
    checks = scenario.checks
    if mutation.number is None and mutation.section != "guidance":
        used = Check.model_validate({mutation.section.removesuffix("s"): mutation.name})
        checks = [used, *(it for it in checks if it.changed(never=False) != used)]
    return scenario.changed(attributes=scenario.attributes | attributes, checks=checks)
