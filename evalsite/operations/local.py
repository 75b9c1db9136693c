"""The backend over the local database. Commands use it with full rights, and the API with a token owner's."""

from collections.abc import Callable, Collection, Sequence

from django.db import transaction
from django.utils.translation import gettext as _

from evalsite.article_sources.actions import upload_files
from evalsite.authoring.candidates import check_candidate, prepare_candidate, run_candidate
from evalsite.authoring.suite_files import SuiteFile, dump_suite, load_suite, read_suite
from evalsite.core.errors import UserError
from evalsite.core.stored_messages import DisplayText
from evalsite.core.text import name_key, printable, storable
from evalsite.flows.config import FlowConfig
from evalsite.flows.models import Flow
from evalsite.operations.article_uploads import finish_upload
from evalsite.operations.lookup import Finder
from evalsite.operations.reports import check_report, comparison_report, runs_report, states_of
from evalsite.operations.schemas import (
    ArticleUpload,
    CommandReport,
    LoadedSuite,
    PublishedSnapshot,
    PublishRequest,
    ReportFormat,
    RetrieverOptions,
    RunRequest,
    RunState,
    SearchTestReport,
    StartedRuns,
)
from evalsite.operations.search_tests import chosen_retriever, finish_search_test
from evalsite.releases.actions.check import check_release, confirm_check, run_all
from evalsite.releases.actions.confirm import confirm
from evalsite.releases.actions.publish import publish_release
from evalsite.releases.check_result import CheckState
from evalsite.releases.comparison import Comparison, compare_runs
from evalsite.releases.models import ReleaseCheck
from evalsite.releases.release_checks import result_of
from evalsite.releases.tasks import continue_after
from evalsite.search_tests.actions import start_search_test
from evalsite.workspaces.access import SYSTEM_ACTOR, Actor, Level, has_access, require_access
from evalsite.workspaces.models import Workspace
from evalsite.workspaces.unique_names import name_filter
from evaluations.actions.end_run import cancel_run
from evaluations.actions.start_run import start_run
from evaluations.models import Run, Simulation
from simulations.check_validation import warnings_for
from simulations.scenario import Scenario


class LocalBackend:
    def __init__(self, actor: Actor, workspace: str | None) -> None:
        self.actor, self.find = actor, Finder(actor, workspace)

    def load(self, content: bytes) -> LoadedSuite:
        suite = read_suite(content)
        with transaction.atomic():
            workspace = self._workspace_for_a_file()
            namesakes = workspace.flows.filter(name_filter(suite.flow.name))
            stored = Simulation.objects.filter(evaluation__flow__in=namesakes)
            before = stored.in_bulk()
            flow = load_suite(self.actor, workspace, suite)
            removed = before.keys() - set(stored.values_list("pk", flat=True))
        scenarios = [scenario for evaluation in suite.evaluations for scenario in evaluation.simulations or []]
        warnings = _warnings(suite, flow.draft.config)
        warnings += [(before[pk].scenario, _("Removed, since the file does not list it.")) for pk in sorted(removed)]
        loaded = {"flow": flow.name, "evaluations": len(suite.evaluations), "simulations": len(scenarios)}
        summary = _("Loaded the flow “%(flow)s”. Evaluations: %(evaluations)s. Simulations: %(simulations)s.") % loaded
        return LoadedSuite(summary=summary, warnings=_warning_lines(warnings), **loaded)

    def _workspace_for_a_file(self) -> Workspace:
        if self.actor is SYSTEM_ACTOR and not Workspace.objects.exists():
            Workspace.objects.create(name=self.find.workspace_name or _("My workspace"))
        return self.find.workspace()

    def dump(self, flow: str) -> str:
        return dump_suite(self.actor, self.find.flow(flow))

    def add_articles(
        self, flow: str, files: Sequence[tuple[str, bytes]], on_progress: Callable[[int], object]
    ) -> ArticleUpload:
        return finish_upload(upload_files(self.actor, self.find.flow(flow), files, has_preview=False), on_progress)

    def test_search(
        self,
        flow: str,
        file: tuple[str, bytes],
        retriever: RetrieverOptions,
        key: str,
        on_progress: Callable[[int], object],
    ) -> SearchTestReport:
        found = self.find.flow(flow)
        test = start_search_test(self.actor, found, *file, chosen_retriever(found, retriever), key)
        return finish_search_test(test, on_progress)

    def publish(self, release: PublishRequest) -> PublishedSnapshot:
        number = publish_release(self.actor, self.find.flow(release.flow), reason=release.reason).snapshot.number
        return PublishedSnapshot(
            version=number,
            summary=_("Snapshot %(number)s is now the baseline. Nothing changes for your customers.")
            % {"number": number},
        )

    def start(self, run_request: RunRequest, suite: bytes | None = None) -> StartedRuns:
        if suite is not None:
            return self._start_candidate(run_request, read_suite(suite))
        evaluation = None if run_request.all else self.find.evaluation(run_request.flow, run_request.evaluation or "")
        flow = evaluation.flow if evaluation else self.find.flow(run_request.flow or "")
        repeats, endpoint = run_request.repeats, storable(run_request.endpoint)
        if run_request.against:
            require_access(self.actor, Level.EDIT, flow)
            _require_published(flow)
            return _as_started(check_release(self.actor, flow, repeats, only=evaluation, confirm=run_request.confirm))
        if not evaluation:
            return StartedRuns(runs=states_of(run_all(self.actor, flow, repeats, endpoint)), is_running=True)
        run = start_run(
            self.actor, evaluation, new_scenarios=run_request.new_scenarios, repeats=repeats, endpoint=endpoint
        )
        return StartedRuns(runs=states_of([run]), is_running=True)

    @transaction.atomic
    def _start_candidate(self, wanted: RunRequest, suite: SuiteFile) -> StartedRuns:
        if wanted.flow is not None and name_key(wanted.flow) != name_key(suite.flow.name):
            names = {"found": suite.flow.name, "wanted": storable(wanted.flow)}
            raise UserError(_("The file's flow is “%(found)s”, not “%(wanted)s”.") % names)
        only = None if wanted.all else storable(wanted.evaluation or "")
        candidate = prepare_candidate(self.actor, self._workspace_for_a_file(), suite, only)
        notes = [*map(printable, candidate.notes), *_warning_lines(_warnings(suite, candidate.snapshot.config))]
        if wanted.against:
            _require_published(candidate.flow)
            return _as_started(check_candidate(self.actor, candidate, wanted.repeats, confirm=wanted.confirm), *notes)
        endpoint = storable(wanted.endpoint)
        runs = run_candidate(self.actor, candidate, wanted.repeats, endpoint, new_scenarios=wanted.new_scenarios)
        return StartedRuns(runs=states_of(runs), is_running=True, notes=notes)

    def state(self, run: str) -> RunState:
        return states_of([self.find.run(run)])[0]

    def wait(self, run: int, on_progress: Callable[[int, int], object]) -> None:
        from evaluations.runner.scheduler import wait_for_run

        wait_for_run(run, lambda counts: on_progress(counts.done, counts.total))
        if not (ended := Run.objects.filter(pk=run).first()):
            raise UserError(_("The run was deleted."))
        # Start the next confirmation round, in case the process that ended the run stopped before it could.
        continue_after(ended)

    def cancel(self, run: str) -> RunState:
        cancel_run(self.actor, found := self.find.run(run))
        return self.state(str(found.pk))

    def check_state(self, check: int) -> StartedRuns:
        return _as_started(self.find.check(check))

    def comparison_state(self, old: str, new: str) -> StartedRuns:
        comparison = self._comparison(old, new)
        return StartedRuns(runs=states_of(comparison.confirmation_runs), is_running=comparison.is_confirming)

    def confirm_check(self, check: int) -> StartedRuns:
        """Confirm a check's unconfirmed changes. If that is refused, the reason is returned as a note."""
        require_access(self.actor, Level.EDIT, found := self.find.check(check))
        result = result_of(found)
        is_wanted = not result.is_complete and any(row.is_unconfirmed for row in result.rows)
        if is_wanted and result.state != CheckState.RUNNING:
            try:
                confirm_check(self.actor, found)
            except UserError as error:
                return _as_started(found, str(error))
        return _as_started(found)

    def confirm_comparison(self, old: str, new: str) -> StartedRuns:
        comparison = self._comparison(old, new)
        require_access(self.actor, Level.EDIT, comparison.new)
        if comparison.unconfirmed and not comparison.is_confirming:
            confirm(self.actor, comparison.old, comparison.new)
        return self.comparison_state(str(comparison.old.pk), str(comparison.new.pk))

    def report_run(self, run: str, formats: Collection[ReportFormat]) -> CommandReport:
        return runs_report([self._visible_run(run)], formats, as_list=False)

    def report_runs(self, runs: Sequence[int], formats: Collection[ReportFormat]) -> CommandReport:
        return runs_report([self._visible_run(str(run)) for run in dict.fromkeys(runs)], formats, as_list=True)

    def report_check(self, check: int, formats: Collection[ReportFormat]) -> CommandReport:
        return check_report(self.find.check(check), formats)

    def report_comparison(self, old: str, new: str, formats: Collection[ReportFormat]) -> CommandReport:
        return comparison_report(self._comparison(old, new), formats)

    def _comparison(self, old: str, new: str) -> Comparison:
        runs = self.find.run(old), self.find.run(new)
        if unfinished := next((run for run in runs if run.is_evaluating), None):
            reason = _("Run id %(id)s has not ended. `evalsite show %(id)s --wait` waits for it.")
            raise UserError(reason % {"id": unfinished.pk})
        return compare_runs(*runs)

    def _visible_run(self, wanted: str) -> Run:
        """Find a run, and blank its flow's details if the actor may not read the flow. The copy is never saved."""
        run = self.find.run(wanted)
        if not has_access(self.actor, Level.READ, run.evaluation.flow):
            run.evaluation.flow.name = ""
            run.settings = run.settings.changed(external_version=run.settings.external_version and "")
        return run


def _warnings(suite: SuiteFile, config: FlowConfig) -> list[tuple[Scenario, DisplayText]]:
    scenarios = (scenario for evaluation in suite.evaluations for scenario in evaluation.simulations or [])
    return [(item, warning) for item in scenarios for warning in warnings_for(item, config)]


def _warning_lines(warnings: list[tuple[Scenario, DisplayText]]) -> list[str]:
    line = _("Warning: “%(title)s”: %(warning)s")
    return [printable(line % {"title": it.display_title, "warning": warning}) for it, warning in warnings]


def _require_published(flow: Flow) -> None:
    if flow.published is None:
        raise UserError(_("This flow has no baseline to compare with. `evalsite publish` sets one."))


def _as_started(check: ReleaseCheck, *notes: str) -> StartedRuns:
    result = result_of(check)
    runs = list(Run.objects.filter(pk__in=result.run_ids).select_related("evaluation").order_by("pk"))
    is_running = result.state == CheckState.RUNNING
    return StartedRuns(runs=states_of(runs), check=check.pk, is_running=is_running, notes=list(notes))
