"""Chooses the broken variants to play, and for each the simulations that use its part."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from uuid import UUID

from evalsite.core.frozen_models import FrozenModel
from evalsite.core.text import name_key, words
from evalsite.flows.config import FlowConfig
from evalsite.knowledge.search import search_terms
from evalsite.mutation_tests.caught_or_missed import TRIALS_PER_ROUND
from evalsite.mutation_tests.mutations import Mutation, Part, Section, mutations_of, parts_of
from simulations.scenario import Scenario

# Of each section: this many parts that simulations use, and as many that none does.
MOST_PARTS = 20


@dataclass(frozen=True)
class SimulationUse:
    key: UUID
    scenario: Scenario
    # What its transcripts show, as ("procedure" or "article", the name's key).
    used: Collection[tuple[str, str]]
    # An error ended its conversation early, so it may use any part.
    is_cut_short: bool = False

    @cached_property
    def terms(self) -> set[str]:
        scenario = self.scenario
        checked = (it.reply or it.contains or it.procedure or it.article or "" for it in scenario.checks)
        return _terms(" ".join([scenario.title, *scenario.says, scenario.follow_up, *checked]))


class LeftOut(FrozenModel):
    """How many of a section's parts were past the limit."""

    section: Section
    used: int
    unused: int


@dataclass(frozen=True)
class Plan:
    simulations: int
    # Each variant with its simulations, likeliest to catch it first.
    variants: list[tuple[Mutation, list[UUID]]]
    left_out: list[LeftOut]

    @property
    def cases(self) -> int:
        """The cases if every variant plays all its simulations, and has one failure to confirm."""
        played = [keys for _mutation, keys in self.variants if keys]
        confirmed = len(played) + len({keys[0] for keys in played})
        return self.simulations + sum(map(len, played)) + confirmed * TRIALS_PER_ROUND


def plan_variants(
    config: FlowConfig,
    sections: Sequence[Section],
    uses: Sequence[SimulationUse],
    times_tested: Counter[tuple[str, str]],
) -> Plan:
    """Past the limit, the parts that were tested least often are chosen. `times_tested` is by section and name."""
    users_of, cut_short = _users_by_name(config, uses), [it.key for it in uses if it.is_cut_short]
    variants, left_out = [], []
    for section in sections:
        users = {part: users_of.get(_name_of(part), []) for part in parts_of(config, section)}
        used = sorted((it for it in users if users[it]), key=lambda it: times_tested[section, it.name])
        unused = [it for it in users if not users[it]]
        for part in sorted(used[:MOST_PARTS] + unused[:MOST_PARTS]):
            # A part that nothing uses is one miss, however many numbers it has.
            for mutation in mutations_of(config, part)[: None if users[part] else 1]:
                keys = _likeliest_first(mutation, users[part])
                variants.append((mutation, list(dict.fromkeys(keys + cut_short))))
        if max(len(used), len(unused)) > MOST_PARTS:
            left_out.append(LeftOut(section=section, used=len(used[MOST_PARTS:]), unused=len(unused[MOST_PARTS:])))
    return Plan(len(uses), variants, left_out)


def _users_by_name(config: FlowConfig, uses: Sequence[SimulationUse]) -> dict[tuple[str, str], list[SimulationUse]]:
    """Guidance leaves no event, but is in every prompt of its audience. So all those simulations use it."""
    users: dict[tuple[str, str], list[SimulationUse]] = {}
    for use in uses:
        audiences = config.audiences_of(use.scenario.attributes)
        for name in [*use.used, *(("audience", it or "") for it in audiences)]:
            users.setdefault(name, []).append(use)
    return users


def _name_of(part: Part) -> tuple[str, str]:
    if part.section == "guidance":
        return "audience", part.audience or ""
    return part.section.removesuffix("s"), name_key(part.name)


def _likeliest_first(mutation: Mutation, users: Sequence[SimulationUse]) -> list[UUID]:
    broken = _terms(mutation.sentence_before or mutation.name)
    return [it.key for it in sorted(users, key=lambda it: -len(broken & it.terms))]


def _terms(text: str) -> set[str]:
    return {term for word in set(words(text)) for term in search_terms(word)}
