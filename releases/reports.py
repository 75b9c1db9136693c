"""Comparisons as JSON, and as a short Markdown summary for a pull request."""

from collections.abc import Iterator, Sequence
from typing import Any

from evaluations.models import Run
from evaluations.report import summary
from evaluations.result_json import RESULT_FORMAT, pass_rate_json, result_json
from evaluations.results import counts_of
from records.phrases import Phrase
from records.phrases import phrase as _
from records.text import printable
from releases.changes import Change, Results
from releases.comparison import Comparison, Row, Side
from releases.findings import Findings, State

LABELS = {
    Change.BROKE: _("Broke"),
    Change.WORSE: _("Worse"),
    Change.ERROR: _("Error"),
    Change.FLAKY: _("Flaky"),
    Change.FIXED: _("Fixed"),
    Change.NOT_COMPARED: _("Not compared"),
    Change.UNCHANGED: _("Unchanged"),
}
MOST_LISTED = 20


def comparison_json(comparison: Comparison) -> dict[str, Any]:
    old, new = map(_side_json, comparison.sides)
    return {
        "format": RESULT_FORMAT,
        "evaluation": comparison.new.evaluation.name,
        **_titles(comparison.rows),
        "old": old,
        "new": new,
        "criteria": [criterion.name for criterion in comparison.yardstick.criteria],
        "simulations": [_row_json(row) for row in comparison.rows],
    }


def findings_json(findings: Findings) -> dict[str, Any]:
    check = findings.check
    return {
        "format": RESULT_FORMAT,
        "id": check.pk,
        "state": findings.state,
        "snapshot": check.snapshot.fingerprint,
        "published": check.against.fingerprint if check.against else None,
        **_titles(findings.rows),
        "comparisons": [comparison_json(comparison) for comparison in findings.comparisons],
        "runs": [result_json(finding.run) for finding in findings.evaluations],
    }


def _titles(rows: Sequence[Row]) -> dict[str, list[str]]:
    classes = {change.value: [row.title for row in rows if row.change == change] for change in Change}
    return classes | {"unconfirmed": [row.title for row in rows if row.shift.is_unconfirmed]}


def _side_json(side: Side) -> dict[str, Any]:
    run = side.run
    figures = pass_rate_json(side.pass_rate, run.repeats) | {"score": side.score}
    return {"id": run.pk, "status": run.status, "snapshot": run.snapshot.fingerprint, "repeats": run.repeats, **figures}


def _row_json(row: Row) -> dict[str, Any]:
    def counts(results: Results | None) -> dict[str, int] | None:
        if results is None:
            return None
        return {
            "passed": results.checks.passed,
            "failed": results.checks.failed,
            "errors": len(results.trials) - len(results.counted),
        }

    return {
        "simulation": str(row.key),
        "title": row.title,
        "class": row.change,
        "unconfirmed": row.shift.is_unconfirmed,
        "replayed": row.shift.is_replayed,
        "old": counts(row.shift.before),
        "new": counts(row.shift.after),
    }


def tally(results: Results | None, change: Change) -> Phrase:
    if results is None:
        return _("not in that run")
    split = results.quality if change == Change.WORSE else results.deciding
    if not split.trials:
        return _("not checked") if results.counted else _("no result")
    is_quality = change == Change.WORSE or not results.checks.trials
    if len(results.trials) == 1 and is_quality:
        return _("quality passed") if split.passed else _("quality failed")
    if len(results.trials) == 1:
        return _("passed") if split.passed else _("failed")
    if is_quality:
        return _("quality passed %(passed)s of %(trials)s", passed=split.passed, trials=split.trials)
    return _("passed %(passed)s of %(trials)s", passed=split.passed, trials=split.trials)


def movement(row: Row) -> Phrase:
    shift = row.shift
    moved = _("%(before)s → %(after)s", before=tally(shift.before, row.change), after=tally(shift.after, row.change))
    if shift.is_unconfirmed:
        return _("%(moved)s, unconfirmed", moved=moved)
    return _("%(moved)s, when played again", moved=moved) if shift.is_replayed else moved


def rows_markdown(rows: Sequence[Row]) -> Iterator[str]:
    notable = [row for row in rows if row.change != Change.UNCHANGED]
    for row in notable[:MOST_LISTED]:
        yield f"- **{LABELS[row.change]}** {_code(row.title)}: {movement(row)}"
    if len(notable) > MOST_LISTED:
        yield f"- {_('And %(count)s more.', count=len(notable) - MOST_LISTED)}"


def comparison_markdown(comparison: Comparison) -> str:
    return (
        "\n".join(
            [
                f"### Evalsite: {comparison.headline}",
                "",
                _run_markdown(comparison.new),
                "",
                *rows_markdown(comparison.rows),
            ]
        )
        + "\n"
    )


def findings_markdown(findings: Findings) -> str:
    check, mark = findings.check, {State.CLEAR: "✅", State.BROKE: "❌"}.get(findings.state, "⚠️")
    lines = [f"### {mark} Evalsite: {findings.headline}", ""]
    if check.against:
        numbers: dict[str, str | int] = {
            "new": check.snapshot.number,
            "old": check.against.number,
            "flow": _code(check.flow.name),
        }
        lines += [str(_("Version %(new)s of %(flow)s, against the published version %(old)s.", **numbers)), ""]
    for finding in findings.evaluations:
        lines += [_run_markdown(finding.run), ""]
        if listed := list(rows_markdown(finding.rows if finding.comparison else finding.unknown)):
            lines += [*listed, ""]
    return "\n".join(lines)


def runs_markdown(runs: Sequence[Run]) -> str:
    return "\n".join(["### Evalsite", "", *(f"- {_run_markdown(run)}" for run in runs), ""])


def _run_markdown(run: Run) -> str:
    return f"{_code(run.evaluation.name)}: {summary(run.status, counts_of(run), run.pass_mark)}"


def _code(text: str) -> str:
    """In a code span, a title can be no markup, link or mention."""
    return "`" + (printable(text).replace("`", "'") or " ") + "`"
