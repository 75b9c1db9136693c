import io
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest
from openpyxl import Workbook

from evalsite.inbox.importers.files import preview_file, read_file
from evalsite.inbox.importers.types import ImportAnswers


@pytest.mark.parametrize(
    ("heading", "public", "private"),
    [
        ("Visibilidade", "Pública", "Interna"),
        ("Visibilidad", "Público", "Privado"),
        ("Visibility", "Public", "Internal"),
        ("Visibility", "", "Agents only"),
        ("Público", "Sim", "Não"),
        ("is_public", "true", "false"),
        ("Privado", "Não", "Sim"),
        ("Private", "Public", "Private"),
    ],
)
def test_a_column_marks_internal_notes(imported, heading, public, private):
    outcome = imported(f"id,role,text,{heading}\n1,bot,a,{public}\n1,bot,b,{private}\n")
    assert outcome.said == {"1": [("agent", "a"), ("note", "b")]}


def test_notes_and_the_customers_name_can_be_mapped_by_hand(imported, saved):
    content = "id,role,text,Classe,Comprador,Canal\n1,bot,a,Resposta,Ana Lima,web\n1,bot,b,Nota interna,,web\n"
    columns = {"private": "Classe", "customer_name": "Comprador"}
    recorded = imported(content, columns=columns).only
    assert ([part.kind for part in recorded.parts], recorded.customer.names) == (["agent", "note"], ["Ana Lima"])
    assert preview_file(saved(content), ImportAnswers()).left_out.names == {"columns": ["Classe"]}
    assert preview_file(saved(content), ImportAnswers(columns=columns)).left_out.names == {}


@pytest.mark.parametrize("heading", ["Nº de ticket", "N° de ticket", "N.º do chamado", "Nro. de caso", "Ticket no."])
def test_a_numbered_heading_is_the_id_and_cliente_is_the_name(imported, heading):
    assert imported(f"{heading};Cliente;Rol;Texto\n7;Ana;cliente;Hola\n").by_id["7"].customer.names == ["Ana"]


def test_a_row_of_values_is_not_taken_for_the_headings(saved):
    assert preview_file(saved("Ref;Lado;Vis\n1;Cliente;Pública\n"), ImportAnswers()).headings == ["Ref", "Lado", "Vis"]


@pytest.mark.parametrize(
    ("status", "role", "expected"),
    [
        ("Em andamento", "bot", ("open", None)),
        ("En curso", "bot", ("open", None)),
        ("Concluído", "bot", ("closed", None)),
        ("Resolvido", "bot", ("closed", "resolved")),
        ("Resolvido", "teammate", ("closed", None)),
    ],
)
def test_a_status_gives_the_state_and_may_give_the_ending(imported, status, role, expected):
    recorded = imported(f"id,role,text,Estado\n1,{role},a,{status}\n").only
    assert (recorded.state, recorded.ending) == expected


@pytest.mark.parametrize(
    ("heading", "time"),
    [
        ("Data", "2025-03-18 12:00"),
        ("Data", "18/03/2025 12h00"),
        ("Data", "45734.5"),
        ("Data", "2025-03-18T15:00Z"),
        ("Data", "18/03/2025 15:00 UTC"),
        ("Data", "1742310000"),
        ("Data (UTC)", "18/03/2025 15:00"),
    ],
)
def test_only_a_time_that_names_no_zone_is_in_the_given_one(saved, heading, time):
    (parsed,) = read_file(
        saved(f"id,role,text,{heading}\n1,user,a,{time}\n"), ImportAnswers(), zone=ZoneInfo("America/Sao_Paulo")
    )
    assert parsed.recorded.parts[0].at == datetime(2025, 3, 18, 15, tzinfo=UTC)


@pytest.mark.parametrize("direction", [1, -1])
def test_messages_of_one_minute_keep_their_order_whichever_comes_first(imported, direction):
    rows = [(1, "a", 0, "open"), (1, "b", 0, "open"), (1, "c", 1, "open"), (1, "d", 1, "closed")]
    rows += [(2, "a", 5, ""), (2, "b", 5, "")]
    lines = [f"{name},user,{text},2025-03-18 10:0{minute},{state}\n" for name, text, minute, state in rows]
    found = imported("id,role,text,time,status\n" + "".join(lines[::direction])).by_id
    assert ["".join(part.text for part in found[name].parts) for name in "12"] == ["abcd", "ab"]
    assert found["1"].state == "closed"


def test_a_merged_cell_holds_for_its_rows_and_no_others(imported):
    book = Workbook()
    for row in (["id", "role", "text"], [1, "user", "a"], [None, "bot", "b"], [None, None, "c"], [None, "bot", "d"]):
        book.active.append(row)
    book.active.merge_cells("A2:A4")
    book.active.merge_cells("B3:B4")
    book.save(file := io.BytesIO())
    outcome = imported(file.getvalue())
    assert (outcome.said, list(outcome.skipped)) == (
        {"1": [("customer", "a"), ("agent", "b"), ("agent", "c")]},
        ["row 5"],
    )
