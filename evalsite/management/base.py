"""The base of every command. It prepares the database, and prints a UserError without a traceback.

It imports no model, since a command that is sent to a server runs without any.
"""

import fcntl
import pkgutil
import sys
from argparse import ArgumentParser
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from django.apps import apps
from django.conf import settings
from django.core.management import BaseCommand, CommandParser, call_command
from django.db import OperationalError, connection
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.utils.translation import gettext as _

from evalsite.config.data_folder import folder_lock
from evalsite.core.errors import UserError
from evalsite.core.text import one_line
from evalsite.management.summaries import COMMANDS
from evalsite.operations.schemas import Backend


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
    # False for commands that take the database as it is, even if it is empty or out of date.
    prepares_database = True

    def create_parser(self, prog_name: str, subcommand: str, **kwargs: Any) -> CommandParser:
        self.help = self.help or COMMANDS[subcommand]
        return super().create_parser(prog_name, subcommand, **kwargs)

    def execute(self, *args: Any, **options: Any) -> Any:
        # Standard error carries progress too, which Django would paint red.
        self.stderr.style_func = None
        try:
            if options.get("server") is not None or not self.prepares_database:
                return super().execute(*args, **options)
            settings.DATA_DIR.mkdir(mode=0o700, parents=True, exist_ok=True)
            # This lock tells `restore` that the site is running, and makes a starting site wait for a restore.
            with folder_lock(settings.DATA_DIR, fcntl.LOCK_SH):
                self._prepare_database()
                return super().execute(*args, **options)
        except UserError as error:
            self.stderr.write(str(error))
        except OperationalError as error:
            self.stderr.write(_("The database cannot be used: %(cause)s") % {"cause": one_line(str(error))})
        sys.exit(2)

    def backend(self, options: dict[str, Any]) -> Backend:
        # An empty --server, as from an unset variable, is refused and not taken to mean the local database.
        if options["server"] is not None:
            from evalsite.operations.remote import RemoteBackend

            return RemoteBackend(options["server"], options["workspace"], self.stderr.write)
        from evalsite.operations.local import LocalBackend
        from evalsite.workspaces.access import SYSTEM_ACTOR

        return LocalBackend(SYSTEM_ACTOR, options["workspace"])

    def _prepare_database(self) -> None:
        # Processes that start together take turns, so that only the first migrates.
        with (settings.DATA_DIR / "migrate.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if set(_migration_names()) <= MigrationRecorder(connection).applied_migrations().keys():
                return
            if not self.migrates:
                raise UserError(
                    _("The database is empty or out of date. Run `evalsite load` or `evalsite migrate` first.")
                )
            with _migration_lock():
                call_command("migrate", verbosity=0)


def _migration_names() -> Iterator[tuple[str, str]]:
    """Each migration's app and name. Django's own loader would import them all, which slows every command."""
    for app in apps.get_app_configs():
        package, _is_explicit = MigrationLoader.migrations_module(app.label)
        if package and (found := find_spec(package)):
            yield from ((app.label, it.name) for it in pkgutil.iter_modules(found.submodule_search_locations))


@contextmanager
def _migration_lock() -> Iterator[None]:
    """Makes hosts that share only PostgreSQL take turns too."""
    if connection.vendor != "postgresql":
        yield
        return
    with connection.cursor() as cursor:
        cursor.execute("SELECT pg_advisory_lock(hashtext('evalsite.migrate'))")
        yield
        cursor.execute("SELECT pg_advisory_unlock(hashtext('evalsite.migrate'))")


def add_workspace_option(parser: ArgumentParser) -> None:
    parser.add_argument("--workspace", help="its name; needed only where there are several")


def add_backend_options(parser: ArgumentParser) -> None:
    add_workspace_option(parser)
    parser.add_argument("--server", metavar="URL", help="do it on this server, with the token in EVALSITE_TOKEN")


def require_choices(option: str, given: Iterable[str], choices: Collection[str]) -> None:
    if not set(given) <= set(choices):
        raise UserError(_("%(option)s takes one of: %(choices)s.") % {"option": option, "choices": ", ".join(choices)})


def read_file(path: Path, limit: int) -> bytes:
    """Read at most `limit` + 1 bytes, so that the caller can tell that a file is too large."""
    try:
        with path.open("rb") as file:
            return file.read(limit + 1)
    except OSError as error:
        raise UserError(_("The file cannot be read: %(cause)s.") % {"cause": error.strerror or ""}) from None
