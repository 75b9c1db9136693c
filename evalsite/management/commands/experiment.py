import re
import sys
from argparse import ArgumentParser
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from django.utils.translation import gettext as _
from pydantic import ValidationError

from evalsite.core.errors import UserError
from evalsite.core.files.documents import decode
from evalsite.core.text import printable, storable
from evalsite.core.validation_errors import problems_in
from evalsite.experiments.spec import VariantSpec
from evalsite.management import base, reporting
from evalsite.operations.experiment_schemas import ExperimentReport, ExperimentRequest, VariantReport
from evalsite.operations.remote_experiments import RemoteExperiments
from evaluations.report import percent
from scorecards.score_formula import format_score
from usage.costs import UNKNOWN_COST, Cost

if TYPE_CHECKING:
    from evalsite.operations.experiments import LocalExperiments

VARIANT_HELP = (
    "give it 2 to 8 times; the others are compared with the first. It is `draft`, or changes such as "
    "model=NAME,effort=low. The others are provider=NAME, instructions=FILE, snapshot=NUMBER, snapshot=published, "
    "endpoint=NAME and name=TEXT"
)


class Command(base.Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("flow", help="its name")
        parser.add_argument("evaluation", help="its name")
        parser.add_argument("--variant", action="append", default=[], metavar="CHANGES", help=VARIANT_HELP)
        parser.add_argument("--repeats", type=int, default=1, metavar="N", help="trials of each simulation")
        parser.add_argument("--json", action="store_true", help="print the result as JSON")
        base.add_backend_options(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        request = ExperimentRequest(
            flow=storable(options["flow"]),
            evaluation=storable(options["evaluation"]),
            variants=[_spec(storable(text)) for text in options["variant"]],
            repeats=options["repeats"],
        )
        backend = self._backend(options)
        started = backend.start_experiment(request)
        self.stderr.write(_("Started experiment id %(id)s.") % {"id": started.id})
        runs = [backend.state(str(variant.run)) for variant in started.variants]
        reporting.announce_indexing(self, max(run.articles_to_index for run in runs))
        reporting.wait_for(backend, runs, options)
        report = backend.experiment(started.id)
        self.stdout.write(report.model_dump_json(indent=1) if options["json"] else "\n".join(_lines(report)))
        for variant in report.variants:
            if variant.error:
                stopped = _("Variant %(letter)s stopped, and is left out. %(cause)s")
                self.stderr.write(printable(stopped % {"letter": variant.letter, "cause": variant.error}))
        if any(variant.status != "completed" or variant.errors == variant.cases for variant in report.variants):
            sys.exit(2)

    def _backend(self, options: dict[str, Any]) -> "LocalExperiments | RemoteExperiments":
        if options["server"] is not None:
            return RemoteExperiments(options["server"], options["workspace"], self.stderr.write)
        # With --server, the command runs without any model.
        from evalsite.operations.experiments import LocalExperiments
        from evalsite.workspaces.access import SYSTEM_ACTOR

        # Import the engine first: during that second, a worker with other model settings could claim the runs.
        import_module("evaluations.runner.scheduler")
        return LocalExperiments(SYSTEM_ACTOR, options["workspace"])


def _spec(text: str) -> VariantSpec:
    # A comma separates two changes only before a name and "=", so a value may hold one.
    parts = [] if text.strip() == "draft" else [it.partition("=") for it in re.split(r",(?=\s*\w+\s*=)", text)]
    given = {name.strip(): value.strip() for name, _equals, value in parts}
    if len(given) < len(parts) or not all(given.values()) or given.keys() - VariantSpec.model_fields.keys():
        reason = _("--variant “%(text)s”: give `draft`, or changes such as model=NAME, each once. They are: %(names)s.")
        raise UserError(reason % {"text": printable(text), "names": ", ".join(VariantSpec.model_fields)})
    if "instructions" in given:
        given["instructions"] = _instructions(Path(given["instructions"]))
    try:
        return VariantSpec.model_validate(given)
    except ValidationError as error:
        problem = problems_in(error)[0]
        raise UserError(_("%(place)s: %(cause)s") % {"place": problem.path[0], "cause": problem.cause}) from None


def _instructions(path: Path) -> str:
    try:
        if not (text := decode(base.read_file(path, 2**20), megabytes=1)).strip():
            raise UserError(_("This cannot be empty."))
    except UserError as error:
        raise UserError(_("%(place)s: %(cause)s") % {"place": printable(str(path)), "cause": error}) from None
    return text


def _lines(report: ExperimentReport) -> Iterator[str]:
    yield report.summary or ""
    for variant in report.variants:
        yield "\n" + printable(f"{variant.letter}: {variant.name}")
        yield "  " + " · ".join(f"{label}: {figure}" for label, figure in _figures(variant))
        if compared := variant.comparison:
            if (said := f"{compared.answer} {compared.verdict}") not in (report.summary or ""):
                yield f"  {said}"
            yield from (f"  {_('Newly failing')}: {printable(title)}" for title in compared.newly_failing)


def _figures(variant: VariantReport) -> Iterator[tuple[str, object]]:
    yield _("Run id"), variant.run
    if variant.pass_rate is not None:
        yield _("Pass rate"), f"{percent(round(variant.pass_rate * 10**6), 10**6)}%"
    if variant.score is not None:
        yield _("Score"), format_score(variant.score)
    if variant.errors:
        yield _("Errors"), variant.errors
    if variant.error:
        return
    amounts = {variant.currency: variant.cost_per_case} if variant.currency else {}
    yield _("Cost per conversation"), UNKNOWN_COST if variant.cost_per_case is None else Cost(amounts=amounts)
    for label, time in (
        (_("Median reply time"), variant.latency_p50_ms),
        (_("95th-percentile reply time"), variant.latency_p95_ms),
    ):
        if time is not None:
            yield label, _("%(count)s ms") % {"count": time}
