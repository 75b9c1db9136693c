import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evalsite.authoring.suite_files import SuiteFile, read_suite
from evalsite.flows.credentials import keys_for, save_key
from evalsite.flows.models import Flow
from evalsite.workspaces.access import SYSTEM_ACTOR
from evalsite.workspaces.models import Workspace
from evaluations.models import Evaluation, Simulation
from tests.support import strategies
from tests.support.factories import BEHAVIOUR, criterion
from tests.support.running import command

pytestmark = pytest.mark.django_db

SUITE = """\
format: 1
flow:
  name: Loja
  instructions: Atenda com atenção.
  teams: [No, 007, 1.10]
evaluations:
  - name: Devoluções
    simulations:
      - title: Um
        says: [Olá]
        attributes: {vip: true, code: 007, age: 30, country: NO, since: 2026-01-02}
      - {title: Dois, says: [Oi]}
"""


def test_load_makes_the_first_workspace_and_keeps_text_as_typed(load):
    assert load(SUITE).status == 0
    assert Workspace.objects.get().flows.get().draft.config.teams == ["No", "007", "1.10"]
    attributes = Simulation.objects.first().scenario.attributes
    assert attributes == {"vip": True, "code": "007", "age": 30, "country": "NO", "since": "2026-01-02"}


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_as_windows_saves_it_gives_the_same_result(load, encoding):
    load(SUITE)
    clean = command("dump", "Loja").out
    Flow.objects.all().delete()
    assert load(SUITE.replace("\n", "\r\n").encode(encoding)).status == 0
    assert command("dump", "Loja").out == clean


@pytest.mark.parametrize("text", ["Adorei \U0001fa77", "5 €não", "a\u200bb", "charset=cp1252 é"])
def test_utf_8_is_never_taken_for_another_encoding(load, text):
    load(f"format: 1\nflow: {{name: Loja, instructions: {text}}}")
    assert Flow.objects.get().draft.config.instructions == text


@settings(max_examples=25)
@given(config=strategies.configs, scenarios=st.lists(strategies.scenarios(strategies.any_text), max_size=2))
def test_a_dump_loads_back_to_the_same_state(load, config, scenarios):
    written = {"format": 1, "flow": {"name": "F"} | config, "evaluations": [{"name": "All", "simulations": scenarios}]}
    suite = SuiteFile.model_validate(written)
    text = json.dumps(written)
    for _ in ("as written", "as dumped"):
        Flow.objects.all().delete()
        assert load(text).status == 0
        assert Flow.objects.get().draft.config.fingerprint() == suite.flow.config.fingerprint()
        stored = [json.dumps(simulation.scenario.brief()) for simulation in Simulation.objects.all()]
        assert stored == [json.dumps(scenario.brief()) for scenario in suite.evaluations[0].simulations]
        text = command("dump", "F").out


def test_scorecards_and_generated_evaluations_load_back_from_a_dump(load):
    generated = {"source": "generated", "behaviour": BEHAVIOUR}
    lawyer = {"name": "Lawyer", "description": "Quotes the law.", "ticked": False}
    confirms = {"name": "Confirms", "description": "Did it confirm?", "type": "boolean", "critical": True}
    mood = criterion("Mood", scored=False, options=[{"name": "No"}, {"name": "1.10"}])
    written = {
        "format": 1,
        "flow": {"name": "F"},
        "scorecards": [{"name": "Quality", "pass_mark": 0, "criteria": [criterion(weight=0.5), mood]}],
        "evaluations": [
            {"name": "Stored", "scorecard": "quality"},
            {"name": "Shared", "scorecard": "Quality", "score_handoffs": True} | generated,
            {"name": "Own", "personas": ["Hurried", lawyer], "criteria": ["Tool choice", confirms], "pass_mark": 0}
            | generated,
        ],
    }

    def state():
        return [(item.name, item.generation, item.scorecard_snapshot()) for item in Evaluation.objects.order_by("pk")]

    assert load(written).status == 0
    before, dumped = state(), command("dump", "F").out
    assert [scorecard_snapshot.pass_mark for _name, _generation, scorecard_snapshot in before] == [0, 0, 0]
    Flow.objects.all().delete()
    assert (load(dumped).status, state()) == (0, before)


def test_loading_again_updates_by_name_and_keeps_identities_and_the_old_draft(load):
    load(SUITE)
    keys = list(Simulation.objects.values_list("key", flat=True))
    edited = SUITE.replace("Loja", "LOJA").replace("Atenda", "Responda").replace("Olá", "Ei").replace("Dois", "2")
    assert load(edited).status == 0
    flow = Flow.objects.get()
    assert list(Simulation.objects.values_list("key", flat=True)) == keys
    assert flow.draft.config.instructions == "Responda com atenção."
    assert flow.snapshots.get().config.instructions == "Atenda com atenção."


def test_a_credential_is_never_dumped_and_load_leaves_it_in_place(load):
    suite = "format: 1\nflow: {name: Bot, external: {protocol: openai, url: 'https://bot.example/v1'}}"
    load(suite)
    flow = Flow.objects.get()
    save_key(SYSTEM_ACTOR, flow, flow.draft.config.external.url, "sk-bot")
    assert "sk-bot" not in command("dump", "Bot").out
    load(suite.replace("/v1", "/v2"))
    assert list(keys_for(flow.pk, Flow.objects.get().draft.config).values()) == ["sk-bot"]
    load(suite.replace("bot.example", "other.example"))
    assert keys_for(flow.pk, Flow.objects.get().draft.config) == {}


BOMB = "a0: &a0 [x, x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}, *a{n}]\n" for n in range(30))
BAD = {
    "Line 12: evaluations[0].simulations[1].sayz: Unknown key.": SUITE.replace("says: [Oi]", "sayz: [Oi]"),
    "simulations[1]: The customer has nothing to say": SUITE.replace(", says: [Oi]", ""),
    "simulations[1].max_turns: This must be 50 or less.": SUITE.replace("[Oi]", "[Oi], max_turns: 51"),
    "checks[0]: A check has exactly one of": SUITE.replace("[Oi]", "[Oi], checks: [{reply: a, contains: b}]"),
    "says[0]: This must be text. If it holds a colon": SUITE.replace("[Olá]", "[Pedido: A1]"),
    "evaluations[0].name: This needs at least 3": SUITE.replace("Devoluções", "De"),
    "“DEVOLUÇÕES” is used twice": SUITE + "  - name: DEVOLUÇÕES\n",
    "evaluations[1].simulations: An evaluation holds up to 50": SUITE
    + f"  - {{name: Big, simulations: [{'{says: [a]},' * 51}]}}",
    "evaluations[0].scorecard: Neither the file nor": SUITE + "    scorecard: Qualidade\n",
    "evaluations[0].personas: An evaluation with the source stored has no": SUITE + "    personas: [Friendly]\n",
    "The flow has no audience “VIP”": SUITE.replace("  teams", "  guidance: [{text: a, audience: VIP}]\n  teams"),
    "Line 5: The key “instructions” appears twice": SUITE.replace("teams", "instructions"),
    "format: This version of Evalsite reads format 1 only": SUITE.replace("format: 1", "format: 2"),
    "Line 5: This is not valid YAML": SUITE.replace("  teams", " teams"),
    "Line 5: This line is indented with a tab": SUITE.replace("  teams", "\tteams"),
    "Line 3: This line is indented with a tab": SUITE.replace("  ", "\t"),
    "Line 7: This line is indented with a tab": SUITE.replace("Atenda", "|\n    A\n    \tB").replace(
        "  teams", "\tteams"
    ),
    "Line 3: This line has a no-break space": SUITE.replace("  name: Loja", "\xa0\xa0name: Loja"),
    "Line 10: This line has a no-break space": SUITE.replace("says: [Olá]", "says:\xa0[Olá]"),
    "Line 12: This line has a no-break space": SUITE.replace("Dois, says", "Dois,\xa0says"),
    "Line 2: This is a Markdown code fence": f"Here is the file:\n```yaml\n{SUITE}```\n",
    "Line 13: evaluations[0].name": "```yaml\n" + "\n" * 5 + SUITE.replace("Devoluções", "De") + "```",
    "Line 1: format: This version": SUITE.replace("format: 1", "format: 2").replace("Atenda ", "Atenda,\xa0"),
    "Line 1: This is not valid JSON": '{"format": 1,}',
    "cannot be stored (U+0000)": '{"format": 1, "flow": {"name": "a\\u0000"}}',
    "YAML tags are not read": "format: !custom 1",
    "The file is empty": "# Nothing\n",
    "larger than 20 MB.": SUITE + "#" * 20 * 1024 * 1024,
    "is larger than 20 MB": SUITE.replace("  teams", "  articles: [{title: A}]\n  teams") + "#" * 21 * 1024 * 1024,
    "nested more than 60 levels": "a: " + "[" * 100_000,
    "is nested more than 60": '{"a":' * 100_000,
    "With its aliases written out": BOMB,
    "refers to nothing before it": "a: &a [*a]",
}


@pytest.mark.parametrize("message", BAD)
def test_a_bad_file_is_refused_whole_with_the_place_and_the_cause(load, message):
    printed = load(BAD[message])
    assert (printed.status, printed.out) == (2, "")
    assert message in printed.err
    assert not Workspace.objects.exists()


def test_a_file_that_is_one_code_block_is_read_and_fences_tabs_and_no_break_spaces_in_its_text_stay():
    written = SUITE.replace("Atenda com atenção.", "|\n    ```\n    \tPreço:\xa05\n    ```")
    suite = read_suite(f"\n```yaml\n{written}```\n".replace("\n", "\r\n").encode())
    assert suite == read_suite(written.encode())
    assert suite.flow.instructions == "```\n\tPreço:\xa05\n```\n"


def test_articles_may_take_a_file_past_the_size_limit():
    articles = "".join(f"  - {{title: A{number}, body: {'a' * 100_000}}}\n" for number in range(211))
    suite = read_suite(SUITE.replace("  teams", f"  articles:\n{articles}  teams").encode())
    assert len(suite.flow.articles) == 211


def test_many_articles_are_dumped_one_to_a_line_and_load_back_the_same(load, monkeypatch):
    monkeypatch.setattr("evalsite.authoring.suite_files.MOST_ARTICLES_LAID_OUT", 1)
    articles = [{"title": "007", "body": 'É "já":\n\t# \U0001fa77\u2028\x85\\1 '}, {"title": "null", "locale": "no"}]
    load(json.dumps({"format": 1, "flow": {"name": "Loja", "articles": articles}}))
    dumped = command("dump", "Loja").out
    assert '  - {"title": "null", "locale": "no"}\n' in dumped
    assert read_suite(dumped.encode()).flow.config == Flow.objects.get().draft.config


def test_a_check_that_cannot_be_evaluated_is_warned_about(load):
    printed = load(SUITE.replace("[Oi]", "[Oi], checks: [{procedure: Troca}]"))
    assert printed.status == 0
    assert "“Dois”: This snapshot of the flow has no procedure “Troca”" in printed.err


def test_load_names_the_simulations_that_it_removes(load):
    load(SUITE)
    assert load(SUITE.replace("      - {title: Dois, says: [Oi]}\n", "")).err.endswith(
        "Warning: “Dois”: Removed, since the file does not list it.\n"
    )


def test_keys_that_differ_only_by_spaces_are_refused(load):
    assert "used twice" in load({"format": 1, "flow": {"name": "Loja", "audiences": {"VIP": {}, "VIP ": {}}}}).err


def test_the_example_in_the_manual_loads(load, settings):
    manual = (settings.ASSETS_DIR / "docs/reference/suite-files.md").read_text()
    assert load(manual.split("```yaml")[1].split("```")[0]).err == ""
    assert dict(Evaluation.objects.values_list("name", "scorecard__name")) == {
        "Repairs": "Service",
        "Warranty": None,
        "Last week": None,
    }
