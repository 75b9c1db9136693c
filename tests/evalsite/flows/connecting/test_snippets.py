"""The checklist's snippets are lines of the example agents, which `make examples` runs."""

import re
from pathlib import Path

import pytest

from evalsite.flows.connecting.snippets import served_tools_snippets, traces_snippets

EXAMPLES = Path(__file__).parents[4] / "examples"
SNIPPETS = served_tools_snippets("https://site", "https://fixed") + traces_snippets("https://site/v1/traces")


def code_lines(text):
    return {re.sub(r"(^|  )#.*", "", line.strip()) for line in text.splitlines()} - {""}


@pytest.mark.parametrize("snippet", SNIPPETS, ids=lambda it: it.example)
def test_every_line_is_in_its_example(snippet):
    source = (EXAMPLES / f"{snippet.example}.py").read_text()
    assert code_lines(snippet.code) - code_lines(source) == set()
    for variable in re.findall(r"export (\w+)=", snippet.shell):
        assert variable in source + (EXAMPLES.parent / "docs" / "tutorial.md").read_text()
    for package in " ".join(re.findall(r"pip install (.*)", snippet.shell)).split():
        assert f'"{package}' in (EXAMPLES / "pyproject.toml").read_text()


def test_no_line_that_an_example_has_for_evalsite_is_missing():
    assert {it.example for it in SNIPPETS} == {path.stem for path in EXAMPLES.glob("*_agent.py")}
    for example in {it.example for it in SNIPPETS}:
        lines = (EXAMPLES / f"{example}.py").read_text().splitlines()
        # The others only pass a value along, repeat a line for another tool, or do what the launcher does.
        needed = [
            it for it in lines if "# Evalsite" in it and not re.search(r"def |Request|cancel_order|Instrumentor", it)
        ]
        shown = "\n".join(it.code for it in SNIPPETS if it.example == example)
        assert code_lines("\n".join(needed)) <= code_lines(shown)
