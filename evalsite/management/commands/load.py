from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.db import transaction

from evalsite.management import base
from evalsite.suites import Suite, load_suite
from evaluations.models import Simulation
from records.documents import MAX_BYTES, decode, read_record
from records.phrases import Refusal
from records.phrases import phrase as _
from records.text import printable, storable
from simulations.obstacles import warnings_for
from workspaces.access import SHELL
from workspaces.models import Workspace
from workspaces.naming import named


class Command(base.Command):
    help = "Creates or updates, by name, what a suite file holds: all of it or nothing."
    migrates = True

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("file", type=Path, help="YAML or JSON")
        base.add_workspace_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        try:
            suite = _read(options["file"])
            with transaction.atomic():
                if not Workspace.objects.exists():
                    Workspace.objects.create(name=options["workspace"] or str(_("My workspace")))
                workspace = base.find_workspace(options["workspace"])
                stored = Simulation.objects.filter(evaluation__flow__in=workspace.flows.filter(named(suite.flow.name)))
                before = stored.in_bulk()
                flow = load_suite(SHELL, workspace, suite)
                removed = before.keys() - set(stored.values_list("pk", flat=True))
        except Refusal as refusal:
            name = storable(str(options["file"]))
            raise Refusal(_("Nothing was loaded from %(file)s.\n%(cause)s", file=name, cause=refusal.reason)) from None
        scenarios = [scenario for evaluation in suite.evaluations for scenario in evaluation.simulations or []]
        warnings = [(item, warning) for item in scenarios for warning in warnings_for(item, flow.draft.config)]
        warnings += [(before[pk].scenario, _("Removed, since the file does not list it.")) for pk in sorted(removed)]
        for scenario, warning in warnings:
            line = _("Warning: “%(title)s”: %(warning)s", title=scenario.shown_title, warning=warning)
            self.stderr.write(printable(str(line)))
        summary = _(
            "Loaded the flow “%(flow)s”. Evaluations: %(evaluations)s. Simulations: %(simulations)s.",
            flow=flow.name,
            evaluations=len(suite.evaluations),
            simulations=len(scenarios),
        )
        self.stdout.write(str(summary))


def _read(path: Path) -> Suite:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refusal(_("The file cannot be read: %(cause)s.", cause=error.strerror or "")) from None
    return read_record(Suite, decode(data))
