"""Results as JUnit XML: a suite for each run, and a test for each simulation."""

from collections import Counter
from collections.abc import Iterable, Sequence
from datetime import datetime
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from django.utils.translation import gettext as _

from evalsite.core.stored_messages import DisplayText
from evalsite.core.text import printable
from evalsite.releases.budgets import BudgetResult
from evalsite.releases.check_result import EvaluationResult, ReleaseCheckResult, RowResult
from evalsite.releases.models import ReleaseCheck
from evalsite.releases.reports import LABELS
from evaluations.models import Case, Run
from evaluations.report import exit_status, summary
from evaluations.results import by_simulation, counts_in

# The tag ("failure", "error" or "skipped") and its message, then a line for each changed record. None for a pass.
Outcome = tuple[str, str] | None
# A test's title, outcome and duration in seconds.
Test = tuple[str, Outcome, float]
MOST_CHANGES = 20
COUNTED = {"failure": "failures", "error": "errors", "skipped": "skipped"}
ELEMENTS = {"regression": "failure", "unknown": "error", "old_failure": "skipped"}
BUDGET_ELEMENTS = {"over_budget": "failure", "inconclusive": "error", "not_applicable": "skipped"}


def runs_junit(runs: Sequence[Run]) -> bytes:
    return _document(map(_run_suite, runs))


def check_junit(check: ReleaseCheck, result: ReleaseCheckResult) -> bytes:
    """Report a release check. Only what blocks the release fails, and an old failure is skipped."""
    suites = [_evaluation_suite(check, evaluation) for evaluation in result.evaluations]
    if tests := [_budget_test(budget) for budget in result.budgets]:
        suites.append(_suite(check.flow.name, _("Budgets"), check.started_at, tests, None))
    return _document(suites)


def _budget_test(budget: BudgetResult) -> Test:
    element = BUDGET_ELEMENTS.get(budget.status)
    return str(budget.name), (element, printable(str(budget.reason))) if element else None, 0


def _outcome_of_trials(trials: Sequence[Case]) -> Outcome:
    played = [case for case in trials if case.status == Case.Status.DONE]
    for element, statuses, among in (
        ("failure", ("failed", "quality_failed"), played),
        ("error", ("error", "undecided"), played),
        ("error", ("waiting", "running", "cancelled"), trials),
    ):
        if found := [case for case in among if case.display_status in statuses]:
            why = found[0].why or found[0].get_status_display()
            share = {"count": len(found), "trials": len(among), "why": why}
            message = _("In %(count)s of %(trials)s trials: %(why)s") % share if len(trials) > 1 else why
            changes = [change.summary() for change in found[0].changes[:MOST_CHANGES]]
            return element, "\n".join(printable(str(line)) for line in [message, *changes])
    is_graded = any(case.display_status in ("passed", "scored") for case in trials)
    return None if is_graded else ("skipped", _("Nothing was checked or scored."))


def _evaluation_suite(check: ReleaseCheck, evaluation: EvaluationResult) -> Element:
    if run := Run.objects.filter(pk=evaluation.run_id).first():
        return _run_suite(run, evaluation)
    tests = [(row.title, _outcome_in_check(row, None), 0.0) for row in evaluation.rows]
    fault = evaluation.summary if evaluation.is_incomplete else None
    return _suite(check.flow.name, evaluation.name, check.started_at, tests, fault)


def _outcome_in_check(row: RowResult, ended: Outcome) -> Outcome:
    element = ELEMENTS.get(row.effect, "skipped" if ended else "")
    return (element, f"{LABELS[row.label]}: {row.movement}. {ended[1] if ended else ''}".strip()) if element else None


def _run_suite(run: Run, checked: EvaluationResult | None = None) -> Element:
    """Build a run's testsuite. If the run is part of a release check, `checked` decides what fails."""
    cases, tests = list(run.cases.defer(*Case.BULKY)), []
    rows = {row.key: row for row in checked.rows} if checked else {}
    for trials in by_simulation(cases).values():
        ended = _outcome_of_trials(trials)
        outcome = _outcome_in_check(rows[trials[0].simulation_key], ended) if checked else ended
        spans = (it.finished_at - it.started_at for it in trials if it.finished_at and it.started_at)
        tests.append((str(trials[0]), outcome, sum(span.total_seconds() for span in spans)))
    counts = counts_in(cases)
    is_incomplete = checked.is_incomplete if checked else exit_status(run.status, counts) == 2
    fault = (run.message or summary(run.status, counts, run.pass_mark)) if is_incomplete else None
    return _suite(run.evaluation.flow.name, run.evaluation.name, run.started_at, tests, fault)


def _suite(flow: str, name: str, started_at: datetime, tests: Iterable[Test], fault: DisplayText | None) -> Element:
    """Build a testsuite element. `fault` is the reason why the run is incomplete, if it is."""
    timestamp = started_at.replace(tzinfo=None).isoformat(timespec="seconds")
    suite = Element("testsuite", name=printable(name), timestamp=timestamp)
    classname, titles = f"{printable(flow)}.{printable(name)}", Counter[str]()

    def add(title: str, outcome: Outcome, seconds: float = 0) -> None:
        # CI servers show tests of the same name as one.
        titles[title] += 1
        title += f" ({titles[title]})" if titles[title] > 1 else ""
        test = SubElement(suite, "testcase", name=title, classname=classname, time=f"{seconds:.3f}")
        if outcome:
            lines = list(map(printable, outcome[1].split("\n")))
            SubElement(test, outcome[0], message=lines[0]).text = "\n".join(lines)

    for title, outcome, seconds in tests:
        add(printable(title), outcome, seconds)
    if fault and suite.find("testcase/error") is None:
        # Add an error, or CI would show a run that graded nothing as green.
        add(_("The run is complete"), ("error", printable(str(fault))))
    return _counted(suite)


def _counted(parent: Element) -> Element:
    parent.set("tests", str(len(parent.findall(".//testcase"))))
    for element, attribute in COUNTED.items():
        parent.set(attribute, str(len(parent.findall(f".//testcase/{element}"))))
    return parent


def _document(suites: Iterable[Element]) -> bytes:
    root = Element("testsuites", name="Evalsite")
    root.extend(list(suites))
    indent(_counted(root))
    return bytes(tostring(root, encoding="utf-8", xml_declaration=True))
