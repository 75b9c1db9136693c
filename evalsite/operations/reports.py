"""Builds a command's report as text, JSON, JUnit or Markdown, with its exit status."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

from django.utils.translation import gettext as _

from evalsite.core.stored_messages import DisplayText
from evalsite.core.text import printable
from evalsite.flows.indexing.status import keyword_notice
from evalsite.operations.schemas import CommandReport, ReportFormat, RunState
from evalsite.releases import reports
from evalsite.releases.broke_or_fixed import ChangeClass
from evalsite.releases.budgets import in_seconds
from evalsite.releases.check_result import RowResult
from evalsite.releases.comparison import Comparison, ComparisonRow
from evalsite.releases.junit import check_junit, runs_junit
from evalsite.releases.models import ReleaseCheck
from evalsite.releases.release_checks import result_of
from evaluations import results
from evaluations.costs import AgentFigures, agent_figures, run_cost
from evaluations.models import Case, Run
from evaluations.report import exit_status, headline, summary
from evaluations.result_json import RESULT_FORMAT, result_json
from evaluations.runner.article_index import articles_to_index
from evaluations.runner.leases import is_unattended
from scorecards.score_formula import format_score

STATUS_SYMBOLS = {"passed": "✓", "failed": "✕", "quality_failed": "✕", "error": "!", "undecided": "?"}


def states_of(runs: Sequence[Run]) -> list[RunState]:
    counts = results.counts_by_run([run.pk for run in runs])
    return [
        RunState(
            id=run.pk,
            evaluation=run.evaluation.name,
            purpose=run.purpose,
            status=run.status,
            headline=str(headline(run.status, counts[run.pk], run.pass_mark)),
            done=counts[run.pk].done,
            total=counts[run.pk].total,
            started_at=run.started_at,
            is_unattended=run.is_evaluating and is_unattended([run.pk]),
            articles_to_index=0 if counts[run.pk].done else articles_to_index(run),
        )
        for run in runs
    ]


def runs_report(runs: Sequence[Run], formats: Collection[ReportFormat], *, as_list: bool) -> CommandReport:
    def data() -> dict[str, Any]:
        written = list(map(result_json, runs))
        return {"format": RESULT_FORMAT, "runs": written} if as_list else written[0]

    # A failure (1) takes precedence over an inconclusive run (2).
    status = min({exit_status(run.status, results.counts_of(run)) for run in runs} - {0}, default=0)
    lines = (line for run in runs for line in _result_lines(run))
    notes = [*(run.message for run in runs), *_search_notes(runs)]
    return _report(formats, status, notes, lines, data, partial(reports.runs_markdown, runs), partial(runs_junit, runs))


def check_report(check: ReleaseCheck, formats: Collection[ReportFormat]) -> CommandReport:
    result = result_of(check)

    def lines() -> Iterator[str]:
        for evaluation in result.evaluations:
            yield from [printable(evaluation.name), *_change_lines(evaluation.rows), ""]
        for budget in result.budgets:
            yield printable(f"{reports.BUDGET_LABELS[budget.status]!s:13} {budget.name}: {budget.reason}")
        if result.cost_change:
            yield str(result.cost_change.sentence)
        yield str(result.headline)

    runs = Run.objects.filter(pk__in=result.run_ids).exclude(purpose=Run.Purpose.CONFIRM).order_by("pk")
    notes = [*(run.message for run in runs), *(it.problem for it in result.evaluations), *_search_notes(runs)]
    data, markdown = partial(reports.check_json, check, result), partial(reports.check_markdown, check, result)
    return _report(formats, result.exit_status, notes, lines(), data, markdown, partial(check_junit, check, result))


def comparison_report(comparison: Comparison, formats: Collection[ReportFormat]) -> CommandReport:
    figures = zip((comparison.old, comparison.new), map(_agent_line, comparison.figures), strict=True)
    lines = [*_change_lines(comparison.rows), "", *(f"{printable(str(run))}: {line}" for run, line in figures if line)]
    lines += [str(it) for it in (comparison.cost_change and comparison.cost_change.sentence, comparison.headline) if it]
    data, markdown = partial(reports.comparison_json, comparison), partial(reports.comparison_markdown, comparison)
    return _report(formats, comparison.exit_status, [comparison.problem], lines, data, markdown)


def _search_notes(runs: Iterable[Run]) -> Iterator[DisplayText | None]:
    return map(keyword_notice, dict.fromkeys(run.snapshot for run in runs))


def _report(
    formats: Collection[ReportFormat],
    status: int,
    notes: Iterable[DisplayText | None],
    lines: Iterable[str],
    data: Callable[[], dict[str, Any]],
    markdown: Callable[[], str],
    junit: Callable[[], bytes] | None = None,
) -> CommandReport:
    """Build only the requested formats, since each one reads every case."""
    return CommandReport(
        exit_status=status,
        notes=[printable(str(note)) for note in notes if note],
        text="".join(f"{line}\n" for line in lines) if "text" in formats else None,
        data=data() if "json" in formats else None,
        junit=junit().decode() if junit and "junit" in formats else None,
        markdown=markdown() if "markdown" in formats else None,
    )


def _result_lines(run: Run) -> Iterator[str]:
    cases = list(run.cases.defer(*Case.BULKY))
    for trials in results.by_simulation(cases).values():
        case = min(trials, key=results.worst_first)
        score = f"{format_score(case.score, run.pass_mark):>4}  " if run.scorecard_snapshot else ""
        status = case.display_status.replace("quality_failed", "quality")
        share = f" ({passes})" if run.repeats > 1 and (passes := results.passes_in(trials)) else ""
        yield f"{STATUS_SYMBOLS.get(case.display_status, '·')} {status:9} {score}{printable(str(case))}{share}"
        if case.why:
            yield " " * 12 + printable(case.why)
    if run.scorecard_snapshot:
        yield ""
    for rated in results.criterion_results(run):
        yield f"{format_score(rated.mean):>4}  {printable(str(rated.criterion.label))} ({len(rated.values)})"
    yield from _cost_lines(run)
    result = summary(run.status, results.counts_in(cases), run.pass_mark)
    ending = _("%(evaluation)s (run id %(id)s): %(result)s")
    yield from ["", printable(ending % {"evaluation": run.evaluation.name, "id": run.pk, "result": result})]


def _agent_line(agent: AgentFigures) -> str:
    parts = []
    if agent.conversations:
        parts.append(_("The agent's cost per conversation: %(cost)s.") % {"cost": agent.cost_per_conversation})
    if agent.median_ms is not None and agent.p95_ms is not None:
        times = {"median": in_seconds(agent.median_ms / 1000), "slow": in_seconds(agent.p95_ms / 1000)}
        parts.append(_("Reply time: median %(median)s, and 95%% within %(slow)s.") % times)
    return printable(" ".join(parts))


def _cost_lines(run: Run) -> list[str]:
    paid = run_cost(run)
    costs = _("This run's cost: agent %(agent)s, testing %(testing)s.") % {"agent": paid.agent, "testing": paid.testing}
    lines = [_agent_line(agent_figures(run)), printable(f"{costs} {paid.total.note}".strip())]
    return [] if run.is_evaluating else ["", *filter(None, lines)]


def _change_lines(rows: Sequence[ComparisonRow | RowResult]) -> Iterator[str]:
    for row in rows:
        if row.change != ChangeClass.UNCHANGED:
            yield f"{reports.LABELS[row.label]!s:13} {printable(row.title)} ({row.movement})"
    if unchanged := sum(row.change == ChangeClass.UNCHANGED for row in rows):
        yield f"{reports.LABELS[ChangeClass.UNCHANGED]!s:13} {unchanged}"
