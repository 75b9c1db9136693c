import json
from argparse import ArgumentParser
from pathlib import Path
from typing import Any, get_args

from django.utils.translation import gettext as _
from rich.progress import TaskProgressColumn

from evalsite.core.dates import DateOrder
from evalsite.core.errors import UserError
from evalsite.core.text import name_key, printable, storable
from evalsite.flows.models import Flow
from evalsite.inbox.actions import change_rules, reclassify_batch
from evalsite.inbox.importers.files import read_file
from evalsite.inbox.importers.ratings import Scale
from evalsite.inbox.importers.types import Column, ImportAnswers, ImportOutcome, ImportQuestion, RoleMeaning, Visibility
from evalsite.inbox.ingest import ingest
from evalsite.inbox.models import Inbox
from evalsite.management import base
from evalsite.management.reporting import progress_bar
from evalsite.operations.lookup import Finder
from evalsite.workspaces.access import SYSTEM_ACTOR

ANSWERED_BY = {
    "columns": "--column WHAT=HEADING",
    "date_order": "--date-order dmy|mdy",
    "roles": "--role WORD=agent|activity",
    "visibility": "--visibility VALUE=note|public",
}


class Command(base.Command):
    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument("flow", help="its name")
        parser.add_argument("file", type=Path, help="CSV, TSV, XLSX, JSON or JSON Lines")
        parser.add_argument("--json", action="store_true", help="print the outcome as JSON")
        parser.add_argument("--date-order", choices=get_args(DateOrder), help="for dates that could be read two ways")
        parser.add_argument("--rating-scale", choices=get_args(Scale), help="for ratings that are bare numbers")
        parser.add_argument("--replace", action="store_true", help="replace conversations that are already there")
        repeatable = {
            "--column": ("WHAT=HEADING", f"a table's column for: {', '.join(get_args(Column))}"),
            "--ignore-column": ("HEADING", "a table's column that is not to be kept as a field"),
            "--role": ("WORD=WHO", f"what a role word means: {', '.join(get_args(RoleMeaning))}"),
            "--visibility": ("VALUE=WHAT", "what a value in a column such as Internal means: note, public"),
            "--ai-author": ("NAME", "an author who is the AI agent; the flow remembers it"),
            "--handoff-tool": ("NAME", "a tool that means a handoff; the flow remembers it"),
        }
        for option, (value, text) in repeatable.items():
            parser.add_argument(option, action="append", default=[], metavar=value, help=text)
        base.add_workspace_option(parser)

    def handle(self, *args: Any, **options: Any) -> None:
        flow = Finder(SYSTEM_ACTOR, options["workspace"]).flow(options["flow"])
        outcome = _import(flow, options["file"], _answers(options))
        self._print(outcome, as_json=options["json"])
        if options["ai_author"] or options["handoff_tool"]:
            _add_rules(flow, options["ai_author"], options["handoff_tool"])
        if undecided := ", ".join(author.label for author in flow.authors.filter(is_ai=None)[:20]):
            warning = _("These count as teammates until --ai-author names one as the AI agent: %(names)s.")
            self.stderr.write(printable(warning % {"names": undecided}))

    def _print(self, outcome: ImportOutcome, *, as_json: bool) -> None:
        if as_json:
            self.stdout.write(json.dumps(outcome.as_json(), indent=1))
            return
        for skip in outcome.as_json()["skipped"]:
            self.stderr.write(printable(_("Skipped %(where)s: %(why)s") % skip))
        for sentence in outcome.left_out.sentences():
            self.stderr.write(printable(str(sentence)))
        self.stdout.write(str(outcome.summary))


def _import(flow: Flow, path: Path, answers: ImportAnswers) -> ImportOutcome:
    try:
        with progress_bar(TaskProgressColumn()) as show_progress:
            zone, language = flow.workspace.zone, flow.workspace.language
            found = read_file(path, answers, lambda share: show_progress(share, 1), zone, language)
            return ingest(SYSTEM_ACTOR, flow, found, replace=answers.replace)
    except KeyboardInterrupt:
        raise UserError(_("Stopped. What had arrived stays, and importing the file again adds the rest.")) from None
    except OSError as error:
        cause = _("The file cannot be read: %(cause)s.") % {"cause": error.strerror or str(error)}
    except ImportQuestion as question:
        option = " ".join(f"--column {column}=HEADING" for column in question.missing) or ANSWERED_BY[question.about]
        cause = _("%(question)s Answer with %(option)s.") % {"question": question.reason, "option": option}
    except UserError as error:
        cause = str(error)
    values = {"file": storable(str(path)), "cause": printable(cause)}
    raise UserError(_("Nothing was imported from %(file)s.\n%(cause)s") % values)


def _answers(options: dict[str, Any]) -> ImportAnswers:
    columns = dict(storable(given).partition("=")[::2] for given in options["column"])
    roles = dict(storable(given).rpartition("=")[::2] for given in options["role"])
    visibility = dict(storable(given).rpartition("=")[::2] for given in options["visibility"])
    base.require_choices("--column", columns, get_args(Column))
    base.require_choices("--role", roles.values(), get_args(RoleMeaning))
    base.require_choices("--visibility", visibility.values(), get_args(Visibility))
    chosen = {name: options[name] for name in ("date_order", "rating_scale", "replace")}
    chosen["ignored_columns"] = list(map(storable, options["ignore_column"]))
    return ImportAnswers.model_validate({"columns": columns, "roles": roles, "visibility": visibility, **chosen})


def _add_rules(flow: Flow, names: list[str], tools: list[str]) -> None:
    authors, chosen = list(flow.authors.all()), []
    for name in names:
        by_key = [item for item in authors if name_key(name) in map(name_key, (item.key, item.key.partition(":")[2]))]
        matches = by_key or [item for item in authors if name_key(name) == name_key(item.name)]
        if len(matches) != 1:
            listed = printable(", ".join(item.label for item in (matches or authors)[:30])) or "–"
            reason = _("The file is imported, but “%(name)s” is not exactly one of these authors: %(names)s.")
            raise UserError(reason % {"name": storable(name), "names": listed})
        chosen.append(matches[0].pk)
    others = [item.pk for item in authors if chosen and item.is_ai is None]
    change_rules(SYSTEM_ACTOR, flow, [*Inbox.of(flow).handoff_tools, *map(storable, tools)], chosen, others)
    while reclassify_batch(flow):
        pass
