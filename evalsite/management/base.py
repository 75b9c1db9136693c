"""What every command shares: a database that is ready, things found by name, and refusals without a traceback."""

import fcntl
import sys
from argparse import ArgumentParser
from typing import Any, TypeVar

from django.conf import settings
from django.core.management import BaseCommand, call_command
from django.db import OperationalError, connection
from django.db.migrations.executor import MigrationExecutor
from django.db.models import QuerySet

from evaluations.models import Run
from flows.models import Flow
from records.phrases import Phrase, Refusal
from records.phrases import phrase as _
from records.text import one_line, storable
from workspaces.models import Workspace
from workspaces.naming import NamedModel, named

N = TypeVar("N", bound=NamedModel)


class Command(BaseCommand):
    requires_system_checks: list[str] = []
    suppressed_base_arguments = {
        "--version",
        "--verbosity",
        "--settings",
        "--pythonpath",
        "--traceback",
        "--force-color",
    }
    migrates = False

    def execute(self, *args: Any, **options: Any) -> Any:
        # Standard error carries progress too, which Django would paint red.
        self.stderr.style_func = None
        try:
            self._prepare_database()
            return super().execute(*args, **options)
        except Refusal as refusal:
            self.stderr.write(str(refusal))
        except OperationalError as error:
            self.stderr.write(str(_("The database cannot be used: %(cause)s", cause=one_line(str(error)))))
        sys.exit(2)

    def _prepare_database(self) -> None:
        settings.DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Processes that start together take turns, so that only the first migrates.
        with (settings.DATA_DIR / "migrate.lock").open("w") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            executor = MigrationExecutor(connection)
            if not executor.migration_plan(executor.loader.graph.leaf_nodes()):
                return
            if not self.migrates:
                raise Refusal(
                    _("The database is empty or out of date. Run `evalsite load` or `evalsite migrate` first.")
                )
            call_command("migrate", verbosity=0)


def add_workspace_option(parser: ArgumentParser) -> None:
    parser.add_argument("--workspace", help="its name; needed only where there are several")


def add_run_argument(parser: ArgumentParser) -> None:
    parser.add_argument("run", help="a run's id, or `last`")
    add_workspace_option(parser)


def find_named(rows: QuerySet[N], name: str, missing: Phrase) -> N:
    if found := rows.filter(named(name)).first():
        return found
    raise Refusal(_("%(missing)s There are: %(names)s.", missing=missing, names=_names(rows)) if rows else missing)


def find_workspace(name: str | None) -> Workspace:
    workspaces = Workspace.objects.all()
    if name:
        return find_named(workspaces, name, _("There is no workspace “%(name)s”.", name=storable(name)))
    if len(workspaces) > 1:
        raise Refusal(_("Choose a workspace with --workspace: %(names)s.", names=_names(workspaces)))
    if not workspaces:
        raise Refusal(_("There is nothing here yet. Start with `evalsite load FILE`."))
    return workspaces[0]


def find_flow(options: dict[str, Any]) -> Flow:
    flows, name = find_workspace(options["workspace"]).flows.all(), options["flow"]
    return find_named(flows, name, _("There is no flow “%(name)s”.", name=storable(name)))


def find_run(options: dict[str, Any], argument: str = "run") -> Run:
    # A monitor may start a run at any moment, which must not become a script's `last`.
    wanted, runs = options[argument], Run.objects.exclude(purpose=Run.Purpose.MONITOR)
    if options["workspace"] or wanted == "last":
        runs = runs.filter(evaluation__flow__workspace=find_workspace(options["workspace"]))
    if wanted != "last":
        runs = runs.filter(pk=wanted) if wanted.isdecimal() and len(wanted) < 19 else runs.none()
    if run := runs.first():
        return run
    raise Refusal(_("There is no run “%(run)s”. Give a run's id, or `last`.", run=storable(wanted)))


def _names(rows: QuerySet[N]) -> str:
    return ", ".join(f"“{row.name}”" for row in rows[:30])
