"""Every EVALSITE_ name that users are told about is one that the code reads from the environment."""

import ast
import inspect
import re
import tomllib
from functools import cache
from pathlib import Path

import pytest

from evalsite.config import environment

ROOT = Path(__file__).parents[2]
WHEEL = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["hatch"]["build"]["targets"]["wheel"]
SOURCE = [path for package in WHEEL["packages"] for path in (ROOT / package).rglob("*.py")]
TEXTS = {
    "docs": [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")],
    "deploy": [path for path in ROOT.glob("deploy/**/*") if path.is_file()],
    "templates": [*ROOT.glob("templates/**/*.html"), *ROOT.glob("templates/**/*.txt")],
    "source": SOURCE,
    "translations": [*ROOT.glob("evalsite/locale/**/*.po")],
}
# The functions that take a variable's name, as `text(name, default)` does.
READERS = {
    name
    for name, function in inspect.getmembers(environment, inspect.isfunction)
    if not name.startswith("_") and [*inspect.signature(function).parameters][:1] == ["name"]
}


def names_read_by(source):
    callers = {"os.environ.get", "os.getenv", *READERS, *(f"environment.{name}" for name in READERS)}
    calls = (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call) and node.args)
    arguments = (call.args[0] for call in calls if ast.unparse(call.func) in callers)
    return {argument.value for argument in arguments if isinstance(argument, ast.Constant)}


@cache
def real_names():
    sources = (path.read_text() for path in SOURCE)
    return {name for source in sources if "EVALSITE_" in source for name in names_read_by(source)}


def unknown_names(text):
    # A workflow's `${{ vars.NAME }}` is read by GitHub Actions.
    workflow_variables = re.findall(r"\$\{\{ vars\.(\w+) \}\}", text)
    # A catalogue may wrap a long string over several quoted lines.
    mentioned = re.findall(r"\bEVALSITE_[A-Z0-9_]+", text.replace('"\n"', ""))
    return set(mentioned) - real_names() - set(workflow_variables)


@pytest.mark.parametrize("kind", TEXTS)
def test_every_setting_that_is_named_exists(kind):
    assert TEXTS[kind]
    unknown = {str(path.relative_to(ROOT)): unknown_names(path.read_text()) for path in TEXTS[kind]}
    assert {path: names for path, names in unknown.items() if names} == {}


def test_a_name_that_nothing_reads_is_found():
    text = "Set EVALSITE_PUBLIC_URL, or else `EVALSITE_URL`, EVALSITE_DATA_DIR and $EVALSITE_TOKEN."
    assert unknown_names(text) == {"EVALSITE_PUBLIC_URL"}


def test_a_name_in_a_message_does_not_count_as_read():
    source = 'if not environment.text("EVALSITE_A"):\n    raise Refusal("EVALSITE_B")'
    assert names_read_by(source) == {"EVALSITE_A"}
