"""CSV files and time zones, as readers in each region need them."""

import csv
import io

import pytest
from django.test import RequestFactory
from django.utils import translation

from evalsite.core.files.spreadsheet_export import unescape_cell
from evalsite.core.regions import time_zones
from evalsite.workspaces.view_helpers import spreadsheet_response


@pytest.mark.parametrize(
    ("language", "accepted", "separator", "number"),
    [
        ("en", "pt-BR", ",", "87.5"),
        ("pt-br", "en-US", ";", "87,5"),
        ("es", "", ";", "87,5"),
        ("es", "es-AR,es;q=0.9", ";", "87,5"),
        ("es", "es-ZZ,es-MX;q=0.9", ",", "87.5"),
    ],
)
def test_a_csv_has_the_separator_and_decimal_mark_of_its_reader(language, accepted, separator, number):
    request = RequestFactory().get("/", headers={"Accept-Language": accepted})
    with translation.override(language):
        text = spreadsheet_response(request, [["Ação; b,=1+1;=2", 87.5, 3]], "run", "csv").content.decode("utf-8-sig")
    ((title, *numbers),) = csv.reader(io.StringIO(text), delimiter=separator)
    assert (unescape_cell(title), numbers) == ("Ação; b,=1+1;=2", [number, "3"])
    # Split at the other separator, no piece starts a formula.
    assert not any(piece.startswith("=") for piece in text.split("," if separator == ";" else ";"))


def test_time_zones_are_named_in_the_readers_language():
    with translation.override("pt-br"):
        labels = dict(time_zones())
    assert [labels[name] for name in ("America/Sao_Paulo", "Europe/London")] == [
        "Brasil: São Paulo",
        "Reino Unido: Londres",
    ]
    assert labels["Brazil/East"].endswith("Brazil/East)")
    assert len(set(labels.values())) == len(labels) > 500
