"""The entry point of both `evalsite` and `manage.py`."""

import io
import os
import sys
from argparse import ArgumentParser

from django.core.exceptions import ImproperlyConfigured

from evalsite.config.data_folder import data_folder
from evalsite.management.summaries import COMMANDS
from evalsite.processes.startup import set_up_django

REMOTE_COMMANDS = (
    "load",
    "dump",
    "add-articles",
    "test-search",
    "topics",
    "run",
    "experiment",
    "show",
    "cancel",
    "compare",
    "publish",
)


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        # The locale's encoding may lack the letters in a dump or a result.
        sys.stdout.reconfigure(encoding="utf-8")
    command = sys.argv[1] if len(sys.argv) > 1 else "--help"
    if command in ("--help", "-h"):
        print("Usage: evalsite COMMAND [options]\n")
        for name, summary in COMMANDS.items():
            print(f"  {name:17}{summary}")
        print("\n`evalsite COMMAND --help` gives a command's options. `evalsite help` also lists Django's commands.")
    elif command == "--version":
        from importlib.metadata import version

        print(version("evalsite"))
    else:
        _run(command)


def _run(command: str) -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "evalsite.settings")
    if command == "demo":
        # The demo never touches real data, and settings are read before any command starts.
        os.environ["EVALSITE_DATA_DIR"] = str(data_folder() / "demo")
        os.environ.pop("DATABASE_URL", None)
    if command in REMOTE_COMMANDS and _names_a_server(sys.argv[2:]):
        os.environ["DJANGO_SETTINGS_MODULE"] = "evalsite.config.client_settings"
    if command in ("backup", "restore"):
        os.environ["DJANGO_SETTINGS_MODULE"] = "evalsite.config.backup_settings"

    from django.core.management import execute_from_command_line, get_commands

    try:
        set_up_django()
    except ImproperlyConfigured as error:
        _refuse(str(error))
    except OSError as error:
        _refuse(f"The data folder {data_folder()} cannot be used: {error.strerror}. Set EVALSITE_DATA_DIR.")
    if command == "help" or command in get_commands():
        try:
            execute_from_command_line(["evalsite", *sys.argv[1:]])
        except BrokenPipeError:
            # As after `| head`. Python would report it again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            sys.exit(2)
    else:
        _refuse(f"There is no command “{command}”. `evalsite --help` lists them.")


def _names_a_server(arguments: list[str]) -> bool:
    parser = ArgumentParser(add_help=False)
    parser.add_argument("--server", nargs="?")
    return parser.parse_known_args(arguments)[0].server is not None


def _refuse(message: str) -> None:
    print(message, file=sys.stderr)
    sys.exit(2)
