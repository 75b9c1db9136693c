"""Compare two runs, simulation by simulation. The rule for each simulation is in `broke_or_fixed`."""

from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from statistics import fmean
from uuid import UUID

from django.db.models import Max, OuterRef, Q, QuerySet
from django.urls import reverse

from evalsite.core.stored_messages import StoredMessage, stored
from evalsite.flows.turns import ErrorOrigin
from evalsite.releases.broke_or_fixed import NEWLY_FAILING, ChangeClass, SimulationDiff, SimulationTrials, Trial
from evalsite.releases.cost_change import CostChange, cost_change
from evalsite.releases.models import Confirmation, ConfirmationRound, RunPair
from evalsite.releases.old_rules import confirmed_in_one_round
from evalsite.releases.search_change import with_search_change
from evalsite.releases.shared_criteria import SharedCriteria, trials_by_simulation
from evaluations.costs import AgentFigures, agent_figures
from evaluations.models import Case, Run
from evaluations.statistics import PassRate

# By simulation key.
Diffs = dict[UUID, SimulationDiff]


@dataclass(frozen=True)
class ComparisonRow:
    key: UUID
    # `initial` uses the two runs alone. `diff` also has the trials of any confirmation.
    initial: SimulationDiff
    diff: SimulationDiff

    @property
    def title(self) -> str:
        return next(side.title for side in (self.initial.after, self.initial.before) if side)

    @property
    def change(self) -> ChangeClass:
        return self.diff.change

    @property
    def label(self) -> str:
        return self.diff.label

    @property
    def is_unconfirmed(self) -> bool:
        return self.diff.is_unconfirmed

    @property
    def movement(self) -> StoredMessage:
        """The change in words, such as "passed 3 of 3 → passed 0 of 3, unconfirmed"."""
        diff = self.diff
        before, after = _describe_trials(diff.before, diff.change), _describe_trials(diff.after, diff.change)
        moved = stored("change.before_after", "%(before)s → %(after)s", before=before, after=after)
        if diff.is_unconfirmed:
            return stored("change.unconfirmed", "%(moved)s, unconfirmed", moved=moved)
        if diff.initial:
            return stored("change.with_confirmation", "%(moved)s, with the trials played to confirm it", moved=moved)
        return stored("change.replayed", "%(moved)s, when played again", moved=moved) if diff.is_played_again else moved


@dataclass(frozen=True)
class ComparisonSide:
    """One run's figures, over the simulations that were compared."""

    run: Run
    results: list[SimulationTrials]

    @cached_property
    def pass_rate(self) -> PassRate:
        return PassRate(results.checks for results in self.results)

    @property
    def score(self) -> float | None:
        scores = [trial.score for results in self.results for trial in results.counted if trial.score is not None]
        return fmean(scores) if scores else None


@dataclass(frozen=True)
class Comparison:
    old: Run
    new: Run
    shared_criteria: SharedCriteria
    rows: list[ComparisonRow]
    confirmations: list[Confirmation]
    # The runs of its confirmations.
    confirmation_runs: list[Run]

    @property
    def url(self) -> str:
        return reverse("comparison", args=[self.new.pk, self.old.pk])

    def of(self, change: ChangeClass) -> list[ComparisonRow]:
        return [row for row in self.rows if row.change == change]

    @property
    def regressions(self) -> list[ComparisonRow]:
        return [row for row in self.rows if row.diff.is_regression]

    @property
    def unconfirmed(self) -> list[ComparisonRow]:
        return [row for row in self.rows if row.diff.is_unconfirmed]

    @property
    def suspects(self) -> list[ComparisonRow]:
        return [row for row in self.rows if row.diff.is_suspect]

    @property
    def has_confirmation(self) -> bool:
        return any(not confirmation.follows_old_rules for confirmation in self.confirmations)

    @property
    def undecided(self) -> list[ComparisonRow]:
        """The suspects that are still undecided although a confirmation was started."""
        return self.suspects if self.has_confirmation else []

    @property
    def problem(self) -> StoredMessage | None:
        """Why the latest confirmation could not finish."""
        cause = self.confirmations[-1].problem if self.confirmations and self.unconfirmed else None
        return cause and stored("comparison.unconfirmable", "The confirmation could not finish. %(cause)s", cause=cause)

    def left_for(self, confirmation: Confirmation) -> list[ComparisonRow]:
        """The changes that this confirmation has yet to decide."""
        rows = self.suspects if confirmation.is_automatic else self.unconfirmed
        keys = confirmation.simulation_keys
        return [row for row in rows if keys is None or row.key in keys]

    @property
    def is_confirming(self) -> bool:
        """Whether a confirmation round is running or about to start."""
        has_next_round = any(self.left_for(it) for it in self.confirmations if not it.finished_at)
        return has_next_round or any(run.is_evaluating for run in self.confirmation_runs)

    @cached_property
    def sides(self) -> tuple[ComparisonSide, ComparisonSide]:
        left_out = (ChangeClass.NOT_COMPARED, ChangeClass.ERROR)
        compared = [row.initial for row in self.rows if row.initial.change not in left_out]
        before, after = [it.before for it in compared if it.before], [it.after for it in compared if it.after]
        return ComparisonSide(self.old, before), ComparisonSide(self.new, after)

    @cached_property
    def figures(self) -> tuple[AgentFigures, AgentFigures]:
        """Each agent's cost and reply times, in the simulations that both runs played unchanged."""
        sides = ((row.key, row.initial.before, row.initial.after) for row in self.rows)
        keys = [
            key
            for key, before, after in sides
            if before and after and before.scenario_hash == after.scenario_hash and before.counted and after.counted
        ]
        # The others are usually far fewer, and each key slows several queries.
        others = {row.key for row in self.rows}.difference(keys)
        before, now = (agent_figures(it, it.cases.exclude(simulation_key__in=others)) for it in (self.old, self.new))
        return before, now

    @property
    def cost_change(self) -> CostChange | None:
        return cost_change(*self.figures)

    @property
    def is_incomplete(self) -> bool:
        """Whether too many results are missing to say that nothing broke."""
        has_stopped = any(run.status != Run.Status.COMPLETED for run in (self.old, self.new))
        has_only_errors = bool(self.of(ChangeClass.ERROR)) and not self.sides[0].results
        return has_stopped or has_only_errors or any(row.diff.has_lost_its_result for row in self.rows)

    @property
    def exit_status(self) -> int:
        in_both = [row.initial for row in self.rows if row.initial.before and row.initial.after]
        are_unrelated = all(diff.has_nothing_in_common for diff in in_both)
        return 1 if self.regressions else 2 if self.is_incomplete or are_unrelated else 0

    @property
    def headline(self) -> StoredMessage:
        headline = headline_of(self.rows, is_incomplete=self.is_incomplete)
        if self.old.snapshot_id == self.new.snapshot_id:
            return headline
        return with_search_change(headline, self.old.snapshot, self.new.snapshot)


def compare_runs(old: Run, new: Run) -> Comparison:
    shared = SharedCriteria.between(old, new)
    chains = {"old__in": _retry_chain(old), "new__in": _retry_chain(new)}
    # In a release check, the simulations of its other evaluations were tested too.
    in_check = RunPair.objects.filter(**chains).aggregate(count=Max("release_check__simulation_count"))["count"]
    initial = _initial_diffs(old, new, shared, in_check or 0)
    diffs = initial | _with_earlier_passes(initial, chains["old__in"], shared)
    confirmations, confirmation_runs = list(Confirmation.objects.filter(**chains)), []
    rounds = ConfirmationRound.objects.filter(confirmation__in=confirmations)
    for played in rounds.select_related("confirmation", "old_again", "new_again"):
        runs = [effective_run(run) for run in played.runs]
        confirmation_runs += runs
        # A cancelled round must not count: stopping it at a lucky moment would erase a break.
        if all(run.status == Run.Status.COMPLETED for run in runs):
            diffs |= _after_round(diffs, played.confirmation, runs, shared)
    rows = [ComparisonRow(key, diff, diffs[key]) for key, diff in initial.items()]
    rows.sort(key=lambda row: (list(ChangeClass).index(row.change), row.is_unconfirmed))
    return Comparison(old, new, shared, rows, confirmations, confirmation_runs)


def _initial_diffs(old: Run, new: Run, shared: SharedCriteria, tested: int = 0) -> Diffs:
    before, after = trials_by_simulation(old, shared), trials_by_simulation(new, shared)
    tested = max(tested, len(before.keys() & after.keys()))
    return {key: SimulationDiff(before.get(key), after.get(key), tested) for key in after | before}


def _with_earlier_passes(diffs: Diffs, old_runs: list[Run], shared: SharedCriteria) -> Diffs:
    """For simulations that fail in both runs, add the older run's own confirmation trials, if any of them passed.

    Otherwise a failure that was shown to be chance would hide a real break in the next run.
    """
    rounds = ConfirmationRound.objects.filter(
        confirmation__new__in=old_runs, confirmation__follows_old_rules=False, new_again__status=Run.Status.COMPLETED
    )
    earlier: defaultdict[UUID, list[Trial]] = defaultdict(list)
    for played in rounds.select_related("new_again"):
        for key, results in trials_by_simulation(played.new_again, shared).items():
            earlier[key] += results.counted
    found = {}
    for key, trials in earlier.items():
        before, after = diffs[key].before, diffs[key].after
        has_passed = not SimulationTrials(trials).always_fails
        if before and after and before.always_fails and after.always_fails and has_passed:
            found[key] = replace(diffs[key], before=replace(before, trials=[*before.trials, *trials]))
    return found


def _after_round(diffs: Diffs, confirmation: Confirmation, runs: list[Run], shared: SharedCriteria) -> Diffs:
    """Return the diffs of a round's simulations with its trials added. The last of `runs` is the new side."""
    if confirmation.follows_old_rules:
        fresh = _initial_diffs(runs[0], runs[1], SharedCriteria.between(*runs))
        return {key: confirmed_in_one_round(diffs[key], diff) for key, diff in fresh.items()}
    before = trials_by_simulation(runs[0], shared) if len(runs) > 1 else {}
    return {
        key: diffs[key].with_fresh_trials(before[key].trials if before else [], after.trials)
        for key, after in trials_by_simulation(runs[-1], shared).items()
    }


def effective_pair(old: Run, new: Run) -> tuple[Run, Run]:
    """Return both effective runs. An external agent's old run is kept, since a retry would call today's agent."""
    return old if old.settings.is_external else effective_run(old), effective_run(new)


def effective_run(run: Run) -> Run:
    """Follow a run's retries. The first complete retry is used, so that retrying again cannot change a verdict."""
    retries = list(run.children.exclude(purpose=Run.Purpose.REGRADE).exclude(status=Run.Status.CANCELLED))
    return effective_run(next(filter(has_every_result, reversed(retries)), retries[0])) if retries else run


def _retry_chain(run: Run) -> list[Run]:
    return [run, *(_retry_chain(run.parent) if run.parent and run.purpose != Run.Purpose.REGRADE else ())]


def has_every_result(run: Run) -> bool:
    return not cases_without_result(run).exists()


def cases_without_result(run: Run | OuterRef) -> QuerySet[Case]:
    final_errors = ["", ErrorOrigin.SIMULATION]
    return Case.objects.filter(Q(run=run)).exclude(status=Case.Status.DONE, unrated=0, error_origin__in=final_errors)


def previous_full_run(run: Run, *, of_same_snapshot: bool = False) -> Run | None:
    """Return the latest full run before this one. For a retry or a regrade, the latest before its original run."""
    full = Run.objects.filter(evaluation=run.evaluation_id, purpose=Run.Purpose.FULL, status=Run.Status.COMPLETED)
    full = full.filter(snapshot=run.snapshot_id) if of_same_snapshot else full
    earlier = full.filter(root_number__lt=run.root_number).order_by("-root_number", "-number")
    return next((it for it in earlier.iterator(20) if it.settings.other_endpoint == run.settings.other_endpoint), None)


def headline_of(rows: list[ComparisonRow], *, is_incomplete: bool) -> StoredMessage:
    count = Counter(row.label for row in rows)
    parts = []
    if count[ChangeClass.BROKE]:
        parts.append(stored("comparison.broke", "%(count)s broke.", count=count[ChangeClass.BROKE]))
    if count[ChangeClass.WORSE]:
        parts.append(stored("comparison.worse", "%(count)s got worse.", count=count[ChangeClass.WORSE]))
    is_in_doubt = is_incomplete and not parts
    if count[NEWLY_FAILING]:
        parts.append(stored("comparison.newly_failing", "%(count)s newly failing.", count=count[NEWLY_FAILING]))
    if is_in_doubt:
        parts.append(stored("comparison.incomplete", "Not enough results to say whether anything broke."))
    elif not parts and count[ChangeClass.NOT_COMPARED] == len(rows):
        parts.append(stored("comparison.nothing_compared", "Nothing could be compared."))
    elif not parts:
        parts.append(stored("comparison.nothing_broke", "Nothing broke."))
    if count[ChangeClass.FIXED]:
        parts.append(stored("comparison.fixed", "%(count)s fixed.", count=count[ChangeClass.FIXED]))
    return reduce(lambda text, part: stored("join.sentences", "%(first)s %(second)s", first=text, second=part), parts)


def _describe_trials(results: SimulationTrials | None, change: ChangeClass) -> StoredMessage:
    if results is None:
        return stored("tally.absent", "not in that run")
    split = results.quality if change == ChangeClass.WORSE else results.deciding
    if not split.trials:
        return stored("tally.not_checked", "not checked") if results.counted else stored("tally.no_result", "no result")
    is_quality = change == ChangeClass.WORSE or not results.checks.trials
    if len(results.trials) > 1:
        counts = {"passed": split.passed, "trials": split.trials}
        if is_quality:
            return stored("tally.quality_passed_some", "quality passed %(passed)s of %(trials)s", **counts)
        return stored("tally.passed_some", "passed %(passed)s of %(trials)s", **counts)
    if split.passed:
        return stored("tally.quality_passed", "quality passed") if is_quality else stored("tally.passed", "passed")
    return stored("tally.quality_failed", "quality failed") if is_quality else stored("tally.failed", "failed")
