"""Prepare comparisons and release checks for one user's pages: rows, the edits that they used, and buttons."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import takewhile
from operator import eq
from typing import Any

from django.urls import reverse
from django.utils.translation import gettext as _

from evalsite.core.stored_messages import DisplayText
from evalsite.flows.connection import MAIN_ENDPOINT
from evalsite.flows.indexing.status import method_to_freeze
from evalsite.flows.models import Flow, Snapshot
from evalsite.flows.transcript import with_turn_numbers
from evalsite.jobs.deleted_rows import not_deleted
from evalsite.knowledge.search.method import describe_method
from evalsite.llm.config import ROLE_LABELS, Role
from evalsite.releases.actions.confirm import why_cannot_confirm
from evalsite.releases.actions.publish import PublishGate
from evalsite.releases.broke_or_fixed import ChangeClass, SimulationDiff, SimulationTrials, Trial
from evalsite.releases.check_result import CheckState, EvaluationResult, ReleaseCheckResult, RowResult
from evalsite.releases.comparison import Comparison, ComparisonRow, compare_runs
from evalsite.releases.flow_diff import SnapshotEdit, edits_between, has_edit, preload_texts, retrieved_names, was_used
from evalsite.releases.models import ReleaseCheck
from evalsite.releases.release_checks import is_closed
from evalsite.releases.search_change import search_differs
from evalsite.releases.significance import MOST_CASES_PER_SIMULATION
from evalsite.workspaces.access import Level, has_access
from evalsite.workspaces.models import User
from evaluations.actions.retry_or_regrade import can_retry
from evaluations.models import Case, Grade, Run
from evaluations.models.case_queries import severity
from evaluations.results import counts_by_run, criterion_results
from evaluations.runner.leases import is_unattended

# Finding the edits that a row used reads all its transcripts, so only this many rows get them.
MOST_TRACED = 40
PAST_LISTED = 10
TIMING = {"at", "latency_ms", "first_word_ms"}


@dataclass(frozen=True)
class EditDisplay:
    edit: SnapshotEdit
    # The snapshots that the edit is between, if the user may undo it.
    between: tuple[Snapshot, Snapshot] | None = None

    @property
    def undo_url(self) -> str:
        if not (self.between and self.edit.can_be_undone and has_edit(self.edit, self.between[1].flow.draft.config)):
            return ""
        return reverse("undo_edit", args=[self.between[1].pk, self.between[0].pk, self.edit.id])

    @property
    def is_undone(self) -> bool:
        opposite = SnapshotEdit(self.edit.section, self.edit.new, self.edit.undone)
        return bool(self.between and self.edit.can_be_undone and has_edit(opposite, self.between[1].flow.draft.config))


@dataclass
class RowDisplay:
    row: ComparisonRow | RowResult
    url: str
    why: str = ""
    # The edits that it used, each with whether this is its first row on the page. None if not looked up.
    edits: list[tuple[EditDisplay, bool]] | None = None


def _representative_trial(trials: Sequence[Trial], *, is_failure: bool) -> Trial | None:
    """Return the trial to show for one side: a failing one if `is_failure`, or else a passing one."""
    return min(
        trials, key=lambda it: (not it.has_result, it.is_failure != is_failure, it.outcome != "failed"), default=None
    )


@dataclass
class ComparisonDisplay:
    user: User
    comparison: Comparison
    seen_edits: set[str] = field(default_factory=set)

    @cached_property
    def can_edit(self) -> bool:
        return has_access(self.user, Level.EDIT, self.comparison.new)

    @cached_property
    def sees_snapshots(self) -> bool:
        """Whether the user may see both snapshots. Access to the evaluation alone is not enough."""
        snapshots = {self.comparison.old.snapshot, self.comparison.new.snapshot}
        return all(has_access(self.user, Level.READ, snapshot) for snapshot in snapshots)

    @cached_property
    def edits(self) -> list[EditDisplay]:
        old, new = self.comparison.old.snapshot, self.comparison.new.snapshot
        if old == new or not self.sees_snapshots:
            return []
        can_undo = old.flow_id == new.flow_id and has_access(self.user, Level.EDIT, new)
        return [EditDisplay(edit, (old, new) if can_undo else None) for edit in edits_between(old.config, new.config)]

    @property
    def model_changes(self) -> list[tuple[DisplayText, str, str]]:
        old, new = self.comparison.old.settings, self.comparison.new.settings
        roles: list[Role] = ["agent", "customer", "judge"] if self.sees_snapshots else ["customer", "judge"]
        pairs = [(str(ROLE_LABELS[role]), old.model_for(role), new.model_for(role)) for role in roles]
        if self.sees_snapshots and old.other_endpoint != new.other_endpoint:
            pairs.append((_("Endpoint"), old.endpoint or MAIN_ENDPOINT, new.endpoint or MAIN_ENDPOINT))
            pairs.append((_("Agent version"), old.external_version or "–", new.external_version or "–"))
        snapshots = self.comparison.old.snapshot, self.comparison.new.snapshot
        if search_differs(*snapshots):
            was, now = (str(describe_method(snapshot.search)) for snapshot in snapshots)
            pairs.append((_("Articles are searched"), was, now))
        return [(label, before, after) for label, before, after in pairs if before and after and before != after]

    @cached_property
    def criterion_means(self) -> list[tuple[object, float | None, float | None]]:
        """Each shared criterion's label, with its old and new mean over the simulations that were compared."""
        means = []
        for side in self.comparison.sides:
            positions = {trial.position for results in side.results for trial in results.counted}
            cases = side.run.cases.filter(position__in=positions)
            means.append({it.criterion.fingerprint(): it.mean for it in criterion_results(side.run, cases)})
        shared = (criterion for criterion in self.comparison.shared_criteria.criteria if criterion.scored)
        return [(it.label, means[0][it.fingerprint()], means[1][it.fingerprint()]) for it in shared]

    @property
    def cases_to_confirm(self) -> int:
        return MOST_CASES_PER_SIMULATION * len(self.comparison.unconfirmed)

    @cached_property
    def obstacle(self) -> DisplayText | None:
        return why_cannot_confirm(self.comparison)

    @property
    def counts(self) -> list[tuple[str, int]]:
        return list(Counter(row.label for row in self.comparison.rows).items())

    def rows(self, rows: Sequence[ComparisonRow]) -> list[RowDisplay]:
        """Link each row to its page. Regressions and errors also get a reason, and the edits that they used."""
        shown = {row.key: RowDisplay(row, f"{self.comparison.url}{row.key}/") for row in rows}
        traced = [row for row in rows if row.diff.is_regression or row.change == ChangeClass.ERROR][:MOST_TRACED]
        cases = self._cases_of(traced) if traced else {}
        for row in traced:
            self._explain(shown[row.key], row.diff, cases)
        preload_texts(used.edit for row in shown.values() for used, _is_first in row.edits or ())
        return list(shown.values())

    @cached_property
    def _edits_by_article(self) -> dict[str | None, list[int]]:
        """Positions in `edits`, by each article's old and new name. Edits to other parts are under None."""
        positions: dict[str | None, list[int]] = defaultdict(list)
        for position, edit in enumerate(it.edit for it in self.edits):
            for name in {it.name for it in (edit.old, edit.new) if it} if edit.section == "articles" else [None]:
                positions[name].append(position)
        return positions

    def _cases_of(self, rows: Sequence[ComparisonRow]) -> dict[tuple[int, int], Case]:
        sides = [side for row in rows for side in (row.diff.before, row.diff.after) if side]
        runs = {trial.run_id for side in sides for trial in side.trials}
        cases = Case.objects.filter(run__in=runs, simulation_key__in=[row.key for row in rows])
        return {(case.run_id, case.position): case for case in (cases if self.edits else cases.defer(*Case.BULKY))}

    def _explain(self, shown: RowDisplay, diff: SimulationDiff, cases: dict[tuple[int, int], Case]) -> None:
        assert diff.before
        assert diff.after
        if worst := _representative_trial(diff.after.trials, is_failure=True):
            shown.why = cases[worst.run_id, worst.position].why
        if not (self.edits and (diff.is_regression or diff.after.cannot_apply)):
            return
        played = [
            (run.snapshot.config, case.transcript or [], case.scenario.attributes if case.scenario else {})
            for run, results in ((self.comparison.old, diff.before), (self.comparison.new, diff.after))
            for case in (cases[trial.run_id, trial.position] for trial in results.trials)
        ]
        names = {name for _config, transcript, _attributes in played for name in retrieved_names(transcript)}
        positions = {position for name in (None, *names) for position in self._edits_by_article.get(name, ())}
        possible = (self.edits[position] for position in sorted(positions))
        used = [it for it in possible if any(was_used(it.edit, *conversation) for conversation in played)]
        shown.edits = [(it, it.edit.id not in self.seen_edits) for it in used]
        self.seen_edits |= {it.edit.id for it in used}


def side_by_side(comparison: Comparison, row: ComparisonRow, old_trial: int, new_trial: int) -> dict[str, Any]:
    """Show a trial of each run, by its number from 1, or else the one that best shows the change."""
    was_failing = row.change == ChangeClass.FIXED
    old = _side(comparison.old, row.diff.before, old_trial, is_failure=was_failing)
    new = _side(comparison.new, row.diff.after, new_trial, is_failure=not was_failing)
    contents = ([it.model_dump(exclude=TIMING) for _turn, it in side["entries"]] for side in (old, new))
    shared = len(list(takewhile(bool, map(eq, *contents))))
    return {
        "shared": new["entries"][:shared],
        "sides": [it | {"name": name, "entries": it["entries"][shared:]} for name, it in (("old", old), ("new", new))],
        "differs": any(len(side["entries"]) > shared for side in (old, new)),
    }


def _side(run: Run, results: SimulationTrials | None, number: int, *, is_failure: bool) -> dict[str, Any]:
    trials = results.trials if results else []
    trial = trials[number - 1] if 1 <= number <= len(trials) else _representative_trial(trials, is_failure=is_failure)
    case = trial and Case.objects.prefetch_related("grades").get(run=trial.run_id, position=trial.position)
    checks = sorted(case.finished_grades(Grade.Kind.CHECK), key=lambda grade: severity(grade.outcome)) if case else []
    states = ("quality_failed" if it.is_failure and it.outcome != "failed" else it.outcome for it in trials)
    return {
        "run": run,
        "case": case,
        "checks": checks,
        "trials": [(state, it is trial) for state, it in zip(states, trials, strict=True)],
        "cited": {turn for grade in checks if grade.outcome == "failed" for turn in grade.turns},
        "entries": list(with_turn_numbers(case.transcript or [])) if case else [],
    }


def release_context(user: User, flow: Flow, gate: PublishGate) -> dict[str, Any]:
    """Prepare a flow's Release page: the draft's check and edits, and past checks and publications."""
    draft, published = flow.draft.config, flow.published
    checks = (
        flow.release_checks.filter(is_candidate=False)
        .select_related("snapshot", "started_by")
        .defer("snapshot__config")
    )
    publications = flow.publications.select_related("snapshot", "published_by").defer("snapshot__config")
    return (check_context(user, gate.check, gate.result) if gate.check and gate.result else {}) | {
        "state": gate.label,
        "outweighs_a_later_check": gate.outweighs_a_later_check,
        "has_same_content": (is_same := published is not None and published.fingerprint == draft.fingerprint()),
        "is_published": is_same and published and published.search == method_to_freeze(flow, draft.articles),
        "edits": [EditDisplay(edit) for edit in edits_between(published.config, draft)] if published else [],
        "checks": checks[:PAST_LISTED],
        "publications": publications[:PAST_LISTED],
    }


def check_context(user: User, check: ReleaseCheck, result: ReleaseCheckResult) -> dict[str, Any]:
    """Prepare a check's page. Verdicts come from its saved result; the runs only add links and reasons."""
    runs = Run.objects.filter(not_deleted(Run)).in_bulk(result.run_ids)
    context = {"check": check, "result": result}
    if result.state == CheckState.RUNNING:
        own = [run.pk for run in runs.values() if run.is_evaluating or run.started_at >= check.started_at]
        counts = counts_by_run(own).values()
        progress = {"done": sum(it.done for it in counts), "total": sum(it.total for it in counts)}
        return context | progress | {"is_unattended": is_unattended(own)}
    seen_edits: set[str] = set()
    is_open = not is_closed(check)
    evaluations = sorted(result.evaluations, key=lambda it: (not it.rows_with("regression"), not it.is_incomplete))
    parts = [_evaluation_section(user, it, runs, seen_edits, is_open=is_open) for it in evaluations]
    to_confirm = [shown for part in parts if is_open and (shown := part["shown"]) and shown.comparison.unconfirmed]
    return context | {
        "parts": parts,
        "old_failures": len(result.rows_with("old_failure")),
        "problem": next((it.problem for it in result.evaluations if it.problem), None),
        "cases_to_confirm": sum(shown.cases_to_confirm for shown in to_confirm),
        "obstacle": next((shown.obstacle for shown in to_confirm if shown.obstacle), None),
    }


def _evaluation_section(
    user: User, evaluation: EvaluationResult, runs: dict[int, Run], seen_edits: set[str], *, is_open: bool
) -> dict[str, Any]:
    run, old = runs.get(evaluation.run_id), runs.get(evaluation.old_run_id or 0)
    listed = {
        row.key: RowDisplay(row, run.get_absolute_url() if run else "")
        for row in evaluation.rows
        if row.effect in ("regression", "unknown") or row.change in (ChangeClass.FLAKY, ChangeClass.FIXED)
    }
    shown = ComparisonDisplay(user, compare_runs(old, run), seen_edits) if old and run else None
    for traced in shown.rows([row for row in shown.comparison.rows if row.key in listed]) if shown else []:
        listed[traced.row.key] = replace(traced, row=listed[traced.row.key].row)
    first_runs = [it for it in (old, run) if it]
    can_be_completed = is_open and evaluation.rows_with("unknown")
    retriable = [it for it in first_runs if can_be_completed and (it == run or not it.settings.is_external)]
    return {
        "evaluation": evaluation,
        "run": run,
        "shown": shown,
        "counts": list(Counter(row.label for row in evaluation.rows).items()) if evaluation.old_run_id else [],
        "old_failures": len(evaluation.rows_with("old_failure")),
        "rows": list(listed.values()),
        "stopped": [it for it in first_runs if it.status != Run.Status.COMPLETED],
        "retriable": [it for it in retriable if can_retry(it)],
    }
