"""Django's makemessages, which also records the wordings of stored messages and keeps the old ones translated."""

import ast
import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from django.apps import apps
from django.core.management import CommandError
from django.core.management.commands import makemessages
from django.utils import translation

from evalsite.core.stored_messages import WORDINGS_FILE, known_wordings
from evalsite.notifications.models import Topic
from evalsite.workspaces.models import User, Workspace

ROOT = WORDINGS_FILE.parents[2]
PACKAGES = ("evalsite", "evaluations", "scorecards", "simulations", "usage")
GETTEXT_CALL = re.compile(r"\b(_|n?gettext)\(")


def messages_in_source() -> Iterator[tuple[str, str]]:
    """The code and wording of every `stored` call, and the labels that the audit log saves."""
    for path in (path for package in PACKAGES for path in (ROOT / package).rglob("*.py")):
        source = path.read_text("utf-8")
        for node in (
            ast.walk(ast.parse(source)) if "stored_messages" in source or path.stem == "stored_messages" else ()
        ):
            match node:
                case ast.Call(ast.Name("stored" | "verbatim")) if GETTEXT_CALL.search(ast.unparse(node)):
                    raise CommandError(f"{path}:{node.lineno}: a stored message cannot hold translated text.")
                case ast.Call(ast.Name("stored"), [ast.Constant(str(code)), ast.Constant(str(english))]):
                    yield code, english
                case ast.Call(ast.Name("stored")):
                    raise CommandError(f"{path}:{node.lineno}: stored() takes its code and its wording as literals.")
    for model in apps.get_models():
        if model.__module__.startswith(PACKAGES):
            yield f"noun.{model._meta.label_lower}", model._meta.verbose_name_raw
    with translation.override(None):
        labels = [(f"setting.{it.name}", str(it.verbose_name)) for it in Workspace._meta.fields if it.editable]
        labels += [(f"account.{it.name}", str(it.verbose_name)) for it in User._meta.fields if it.editable]
        labels += [(f"sent.{it.value}", str(it.label)) for it in Topic]
    yield from labels


def updated_wordings(known: dict[str, list[str]], messages: Iterable[tuple[str, str]]) -> str:
    """The new content of WORDINGS_FILE, a line for each code. No code or wording is ever dropped."""
    in_use: dict[str, list[str]] = {}
    for code, english in messages:
        if in_use.setdefault(code, list(dict.fromkeys([english, *known.get(code, [])])))[0] != english:
            raise CommandError(f"The code {code} has two wordings: “{in_use[code][0]}” and “{english}”.")
    retired = {code: wordings for code, wordings in known.items() if code not in in_use}
    sections = (
        ",\n".join(f'"{code}": {json.dumps(section[code], ensure_ascii=False)}' for code in sorted(section))
        for section in (in_use, retired)
    )
    return '{{"in_use": {{\n{}\n}},\n"retired": {{\n{}\n}}}}\n'.format(*sections)


class WordingsBuildFile(makemessages.BuildFile):
    def preprocess(self) -> None:
        """Show xgettext the wordings that have left the source, so that the catalogues keep their translations."""
        if Path(self.path).name != WORDINGS_FILE.name:
            return super().preprocess()
        sections = json.loads(WORDINGS_FILE.read_text("utf-8"))
        old = [*(wordings[1:] for wordings in sections["in_use"].values()), *sections["retired"].values()]
        Path(self.work_path).write_text("".join(f"_({it!r})\n" for wordings in old for it in wordings), "utf-8")
        return None


class Command(makemessages.Command):
    xgettext_options = [*makemessages.Command.xgettext_options, "--keyword=stored:2"]
    build_file_class = WordingsBuildFile

    def find_files(self, root: str) -> list[Any]:
        WORDINGS_FILE.write_text(updated_wordings(known_wordings(), messages_in_source()), "utf-8")
        folder = str(WORDINGS_FILE.parent)
        wordings = self.translatable_file_class(os.path.relpath(folder), WORDINGS_FILE.name, folder)
        return [*super().find_files(root), wordings]
