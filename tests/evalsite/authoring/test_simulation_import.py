"""The command and the page that add simulations from a table."""

import pytest
from django.core.files.base import ContentFile
from django.urls import reverse

from evalsite.core.files.spreadsheet_export import LONGEST_CELL
from tests.support.factories import EvaluationFactory, GeneratedFactory, scenario
from tests.support.running import command

INTENTS = "utterance,intent\n" + "".join(f"Question {n},{'refund' if n % 3 else 'cancel'}\n" for n in range(7))


@pytest.fixture
def add(flow, tmp_path):
    def add(table, *options, name="Refunds"):
        (tmp_path / "table.csv").write_bytes(table.encode() if isinstance(table, str) else table)
        return command("add-simulations", "shop", name, tmp_path / "table.csv", *options)

    return add


@pytest.fixture
def small(flow):
    flow.workspace.simulation_limit = 3
    flow.workspace.save()


def held(flow):
    return {(it.folder, it.name): it.simulations.count() for it in flow.evaluations.all()}


def upload(browser, flow, table, **query):
    address = reverse("import_simulations", args=[flow.pk], query=query)
    return browser.post(address, {"file": ContentFile(table.encode(), name="Intents.csv")})


def test_the_command_makes_the_evaluation_and_adds_nothing_twice(add, flow):
    first = add("\ufeffTítulo;Mensagem;Procedimento;Dono\nUm;Oi;Troca;Ana\n")
    assert (first.status, first.out) == (0, "Simulations added: 1. Updated: 0. Already there: 0.\n")
    assert first.err.splitlines() == [
        "These columns are ignored: Dono.",
        "Warning: Row 2: This snapshot of the flow has no procedure “Troca”.",
    ]
    again = add("title,message,procedure\nUm,Oi,Troca\nDois,Olá,\n", name="REFUNDS")
    assert again.out == "Simulations added: 1. Updated: 0. Already there: 1.\n"
    assert list(map(str, flow.evaluations.get(name="Refunds").simulations.all())) == ["Um", "Dois"]


def test_a_bad_row_is_named_and_nothing_is_added_until_that_is_settled(add, flow):
    table = "title,message,follow_up\nA,Hi,\n,\nB,Hi,there,you\n"
    refused = add(table)
    assert (refused.status, refused.err[:45], held(flow)) == (2, "Row 4: It has 4 cells under 3 headings. Put t", {})
    assert (add(table, "--skip-bad-rows").status, held(flow)) == (0, {("", "Refunds"): 1})


def test_the_commands_other_refusals(add, flow):
    GeneratedFactory(flow=flow, name="Made")
    refusals = {
        "not an evaluation of stored simulations": add(INTENTS, name="Made"),
        "A name has 3 to 250 characters": add(INTENTS, name="x"),
        "Answer with --column WHAT=HEADING": add("Fala,Tema\nOi,x\n"),
        "No column is headed “Topic”": add(INTENTS, "--split-by", "Topic"),
        "--column takes one of": add(INTENTS, "--column", "what=intent"),
        "cannot be read": command("add-simulations", "Shop", "Refunds", "/nowhere.csv"),
    }
    assert {cause: (it.status, cause in it.err) for cause, it in refusals.items()} == dict.fromkeys(refusals, (2, True))
    assert add("Fala,Tema\nOi,x\n", "--column", "message=fala").status == 0
    assert held(flow) == {("", "Made"): 0, ("", "Refunds"): 1}


def test_the_command_splits_only_when_asked(add, flow, small):
    EvaluationFactory(flow=flow, name="Refunds", folder="Money")
    refused = add(INTENTS)
    assert (refused.status, "this would make 8. Add --split" in refused.err) == (2, True)
    assert held(flow) == {("Money", "Refunds"): 1}
    add(INTENTS, "--split")
    assert add(INTENTS, "--split").out == "Simulations added: 0. Updated: 0. Already there: 7.\n"
    assert held(flow) == {("Money", "Refunds"): 3, ("Money", "Refunds (2)"): 3, ("Money", "Refunds (3)"): 2}


def test_an_edited_export_updates_in_place(add, browser, flow):
    written = [scenario(title="A", attributes={"plan": "club"}), scenario(title="B")]
    evaluation = EvaluationFactory(flow=flow, name="Refunds", scenarios=written)
    keys = [it.key for it in evaluation.simulations.all()]
    assert "Already there: 2" in add(browser.download("simulations_xlsx", evaluation.pk)).out
    edited = browser.download("simulations_csv", evaluation.pk).replace(b"A,Hi", b"A,Hello")
    assert "no telling which to update" in add(edited + b"A,Again\r\n", "--update").err
    assert add(edited, "--update").out == "Simulations added: 0. Updated: 1. Already there: 1.\n"
    expected = [written[0].changed(says=["Hello"]), written[1]]
    assert [(it.key, it.scenario) for it in evaluation.simulations.all()] == list(zip(keys, expected, strict=True))


def test_a_workbook_that_would_cut_a_cell_is_refused(browser, flow):
    evaluation = EvaluationFactory(flow=flow, scenarios=[scenario(says=["x" * (LONGEST_CELL + 1)])])
    assert "Export them as CSV instead" in browser.open("simulations_xlsx", evaluation.pk).text


def test_the_page_previews_and_takes_a_mapping(browser, flow):
    evaluation = EvaluationFactory(flow=flow, name="Refunds", scenarios=[])
    page = upload(browser, flow, "Fala,Gabarito\n<b>Oi</b>,Diz o prazo\na,b,c\n", to=evaluation.pk)
    assert "Say which column holds the customer's message" in page.press("Add the simulations").text
    data = {field["name"]: field["value"] for field in page.html.select("main input[type=hidden]")}
    mapping = {"column": ["message", "reply_check"], "evaluation": evaluation.pk}
    preview = browser.post(page.address, data | mapping, **{"HX-Request": "true"})
    assert preview.texts(".samples td") == ["2", "“<b>Oi</b>”", "Diz o prazo"]
    assert preview.texts("#bad li")[0].startswith("Row 3: It has 3 cells")
    assert not evaluation.simulations.exists()
    page.press("Add the simulations", mapping | {"name": "x"})
    assert evaluation.simulations.get().scenario == scenario(says=["<b>Oi</b>"], checks=[{"reply": "Diz o prazo"}])


def test_the_page_offers_to_split(browser, flow, small):
    page = upload(browser, flow, INTENTS)
    offers = ["In the file's order, into 3 evaluations", "By the column “intent”, into 3 evaluations"]
    assert page.texts("#split label") == offers
    assert (page.press("Add the simulations", {"split": []}).texts("#split label"), held(flow)) == (offers, {})
    assert "Give the new evaluation a name" in page.press("Add the simulations", {"name": ""}).text
    assert "Simulations added: 7" in page.press("Add the simulations", {"split": "column-1"}).text
    sizes = {"Intents: cancel": 3, "Intents: refund": 3, "Intents: refund (2)": 1}
    assert held(flow) == {("Intents", name): size for name, size in sizes.items()}


def test_a_new_evaluation_cannot_take_the_name_of_an_old_one(browser, flow):
    table = "title,message\nOne,Hi\n"
    upload(browser, flow, table).press("Add the simulations")
    refused = upload(browser, flow, table + "Two,Hello\n").press("Add the simulations", {"name": "INTENTS"})
    assert ("has this name already" in refused.text, held(flow)) == (True, {("", "Intents"): 1})
    refused.press("Add the simulations", {"evaluation": flow.evaluations.get().pk})
    assert held(flow) == {("", "Intents"): 2}
