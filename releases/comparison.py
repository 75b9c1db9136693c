"""Two runs, simulation by simulation."""

from dataclasses import dataclass
from functools import cached_property, reduce
from statistics import fmean
from uuid import UUID

from evaluations.models import Case, Run
from evaluations.statistics import PassRate
from flows.turns import Origin
from records.phrases import Phrase
from records.phrases import phrase as _
from releases.changes import Change, Results, Shift
from releases.models import Confirmation
from releases.trials import Yardstick, results_of


@dataclass(frozen=True)
class Row:
    key: UUID
    title: str
    # As the two runs had it, and as it stands after any confirmation.
    first: Shift
    shift: Shift

    @property
    def change(self) -> Change:
        return self.shift.change


@dataclass(frozen=True)
class Side:
    """One run's figures, over the simulations that were compared."""

    run: Run
    results: list[Results]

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
    yardstick: Yardstick
    rows: list[Row]
    # The runs of its confirmations.
    replays: list[Run]

    def of(self, change: Change) -> list[Row]:
        return [row for row in self.rows if row.change == change]

    @property
    def regressions(self) -> list[Row]:
        return [row for row in self.rows if row.shift.is_regression]

    @property
    def unconfirmed(self) -> list[Row]:
        return [row for row in self.rows if row.shift.is_unconfirmed]

    @property
    def lost(self) -> list[Row]:
        return [row for row in self.rows if row.shift.has_lost_its_result]

    @property
    def is_confirming(self) -> bool:
        return any(run.is_evaluating for run in self.replays)

    @cached_property
    def sides(self) -> tuple[Side, Side]:
        compared = [row.first for row in self.rows if row.first.change not in (Change.NOT_COMPARED, Change.ERROR)]
        before, after = [it.before for it in compared if it.before], [it.after for it in compared if it.after]
        return Side(self.old, before), Side(self.new, after)

    @property
    def is_incomplete(self) -> bool:
        """So much is missing that "nothing broke" would be no answer."""
        has_stopped = any(run.status != Run.Status.COMPLETED for run in (self.old, self.new))
        return has_stopped or bool(self.lost or (self.of(Change.ERROR) and not self.sides[0].results))

    @property
    def exit_status(self) -> int:
        in_both = [row.first for row in self.rows if row.first.before and row.first.after]
        are_unrelated = all(shift.has_no_common_measure for shift in in_both)
        return 1 if self.regressions else 2 if self.is_incomplete or are_unrelated else 0

    @property
    def headline(self) -> Phrase:
        return headline_of(self.rows, is_incomplete=self.is_incomplete)


def compare_runs(old: Run, new: Run) -> Comparison:
    yardstick = Yardstick.between(old, new)
    first = _shifts(old, new, yardstick)
    standing = {key: shift for key, (_title, shift) in first.items()}
    replays: list[Run] = []
    confirmations = Confirmation.objects.filter(old__in=_with_what_it_retried(old), new__in=_with_what_it_retried(new))
    for confirmation in confirmations.select_related("old_again", "new_again"):
        before, after = as_retried(confirmation.old_again), as_retried(confirmation.new_again)
        replays += [before, after]
        # A cancelled one must not count: stopping it at a lucky moment would erase a break.
        if before.status == after.status == Run.Status.COMPLETED:
            for key, (_title, fresh) in _shifts(before, after, Yardstick.between(before, after)).items():
                standing[key] = standing[key].confirmed_by(fresh)
    rows = [Row(key, title, shift, standing[key]) for key, (title, shift) in first.items()]
    rows.sort(key=lambda row: list(Change).index(row.change))
    return Comparison(old, new, yardstick, rows, replays)


def _shifts(old: Run, new: Run, yardstick: Yardstick) -> dict[UUID, tuple[str, Shift]]:
    before, after = results_of(old, yardstick), results_of(new, yardstick)
    shifts = {key: (title, Shift(before.pop(key, ("", None))[1], results)) for key, (title, results) in after.items()}
    return shifts | {key: (title, Shift(results, None)) for key, (title, results) in before.items()}


def as_retried(run: Run) -> Run:
    """Retrying its errors completes a run. The first retry that did so stands, so that no verdict is drawn twice."""
    retries = list(run.children.exclude(purpose=Run.Purpose.REGRADE).exclude(status=Run.Status.CANCELLED))
    return as_retried(next(filter(has_every_result, reversed(retries)), retries[0])) if retries else run


def _with_what_it_retried(run: Run) -> list[Run]:
    return [run, *(_with_what_it_retried(run.parent) if run.parent and run.purpose != Run.Purpose.REGRADE else ())]


def has_every_result(run: Run) -> bool:
    return not run.cases.exclude(status=Case.Status.DONE, unrated=0, error_origin__in=["", Origin.SIMULATION]).exists()


def previous_full_run(run: Run, *, of_same_version: bool = False) -> Run | None:
    """A retry or a regrade is compared with what came before the run that it builds on."""
    full = Run.objects.filter(evaluation=run.evaluation_id, purpose=Run.Purpose.FULL, status=Run.Status.COMPLETED)
    full = full.filter(snapshot=run.snapshot_id) if of_same_version else full
    earlier = full.filter(root_number__lt=run.root_number).order_by("-root_number", "-number")
    return next((it for it in earlier.iterator(20) if it.settings.other_endpoint == run.settings.other_endpoint), None)


def headline_of(rows: list[Row], *, is_incomplete: bool) -> Phrase:
    count = {change: sum(row.change == change for row in rows) for change in Change}
    parts = [
        *[_("%(count)s broke.", count=count[Change.BROKE])] * bool(count[Change.BROKE]),
        *[_("%(count)s got worse.", count=count[Change.WORSE])] * bool(count[Change.WORSE]),
    ]
    if not parts and is_incomplete:
        parts = [_("Not enough results to say whether anything broke.")]
    elif not parts:
        parts = [_("Nothing could be compared.") if count[Change.NOT_COMPARED] == len(rows) else _("Nothing broke.")]
    if count[Change.FIXED]:
        parts.append(_("%(count)s fixed.", count=count[Change.FIXED]))
    return reduce(lambda first, second: _("%(first)s %(second)s", first=first, second=second), parts)
