"""Ratings, tags and other fields, from every format."""

import json

import pytest

from evalsite.inbox.importers.ratings import ScaleFinder, UnknownRating, read_rating
from evalsite.inbox.importers.read_labels import all_labels
from evalsite.inbox.labels import Labels, Rating
from tests.evalsite.inbox.importers import shapes

CHAT = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]


@pytest.mark.parametrize(
    ("value", "ways"),
    [
        (0, ["1/5", "0/10", "bad", "bad_with_comment", "👎🏽", "thumbs_down", "Péssimo", "★☆☆☆☆", "😡", "false"]),
        (25, ["2 de 5", "2 estrellas", "Insatisfeito", "☹️", "⭐⭐"]),
        (50, ["3 out of 5", "5/10", "50%", "Neutral", "😐"]),
        (87.5, ["4,5/5", "4.5 stars"]),
        (100, ["5/5", "10/10", "GOOD", "👍", "5 - Very satisfied", "Muy satisfecho", "😍", "⭐️⭐️⭐️⭐️⭐️"]),
    ],
)
def test_a_rating_that_shows_its_scale_is_normalised_and_kept_as_written(value, ways):
    assert [read_rating(way, None) for way in ways] == [Rating(value=value, original=way) for way in ways]


def test_what_is_no_rating():
    assert {read_rating(way, "1-5") for way in ("", "-", "offered", "Unoffered", "N/A", "Sem avaliação")} == {None}
    for way in ("0", "6", "7/5", "3/0", "soon", "🍕", "2025-05-04", "9" * 400):
        with pytest.raises(UnknownRating):
            read_rating(way, "1-5")


@pytest.mark.parametrize(
    ("heading", "numbers", "scale"),
    [
        ("rating", "5 4 1", "1-5"),
        ("rating", "10 3 8", "0-10"),
        ("rating", "80 100 5", "0-100"),
        ("rating", "0 1 1", "0-1"),
        ("rating", "-1 1 1", "thumbs"),
        ("CSAT (1-10)", "4", "1-10"),
        ("Nota de 0 a 10", "4", "0-10"),
        ("NPS", "4", "0-10"),
        ("rating", "5", None),
        ("rating", "1 2 3", None),
        ("rating", "0 4 5", None),
        ("rating", "7 6 2", None),
        ("rating", "5 4 9 9", None),
        ("rating", "5 4 4 99", None),
    ],
)
def test_the_scale_of_bare_numbers_comes_from_the_heading_or_the_whole_file(heading, numbers, scale):
    finder = ScaleFinder()
    for number in numbers.split():
        finder.see(heading, number)
    assert finder.scale() == scale


@pytest.mark.parametrize("save", [shapes.as_csv, shapes.as_workbook])
def test_a_tables_columns_become_labels(imported, save):
    headings = [
        "Ticket",
        "Papel",
        "Texto",
        "Nota",
        "Etiquetas",
        "Canal",
        "Idioma",
        "Versão do bot",
        "Plano",
        "CPF",
        "Latência",
    ]
    rows = [
        ["1", "cliente", "Oi", "", "vip; cobrança", "WhatsApp", "pt_br", "v2", "Pro", "529", "1"],
        ["1", "bot", "Olá", "2", "vip|atraso", "WhatsApp", "", "v2", "Pro", "529", "2"],
        ["2", "cliente", "Oi", "5", "", "E-mail", "Español", "", "", "", ""],
        ["3", "cliente", "Oi", "", "", "", "", "", "", "", ""],
        ["3", "", "", "4", "", "", "", "", "", "", ""],
    ]
    outcome = imported(save([headings, *rows]))
    assert [each.labels for each in outcome.by_id.values()] == [
        Labels(
            rating=Rating(value=25, original="2/5"),
            tags=["vip", "cobrança", "atraso"],
            channel="whatsapp",
            language="pt-BR",
            agent_version="v2",
            fields={"Plano": "Pro"},
        ),
        Labels(rating=Rating(value=100, original="5/5"), channel="email", language="es"),
        Labels(rating=Rating(value=75, original="4/5")),
    ]
    assert (outcome.left_out, outcome.skipped) == ({"columns": ["CPF", "Latência"]}, {})


def test_an_unclear_scale_is_named_and_can_be_given(imported):
    table = "id,role,text,CSAT,Plan\n1,user,Hi,4,Pro\n1,bot,Hello,4,Pro\n1,user,Bye,4,Pro\n"
    outcome = imported(table)
    assert (outcome.only.labels.rating, outcome.left_out) == (Rating(original="4"), {"scale": ["CSAT"]})
    outcome = imported(table, rating_scale="0-10", ignored_columns=["plan"])
    assert outcome.only.labels == Labels(rating=Rating(value=40, original="4/10"))
    assert outcome.left_out == {"columns": ["Plan"]}
    assert imported(table, rating_scale="1-3").left_out == {"values": ["CSAT"]}


def test_a_later_cell_with_no_rating_leaves_the_rating(imported):
    outcome = imported("id,role,text,CSAT\n1,user,Hi,５\n1,bot,Hello,N/A\n2,user,Hi,4\n3,user,Hi,1\n")
    assert ([each.labels.rating.value for each in outcome.by_id.values()], outcome.left_out) == ([100, 75, 0], {})


def test_what_is_past_a_limit_is_named(imported):
    fields = {"long": "x" * 251} | {f"field {number}": number for number in range(51)}
    outcome = imported({"messages": CHAT, "tags": [f"tag {number}" for number in range(51)], **fields})
    assert (len(outcome.only.labels.fields), len(outcome.only.labels.tags)) == (50, 50)
    assert outcome.left_out == {"fields": ["tags", "long", "field 50"]}


def test_a_chat_logs_keys_and_metadata_become_labels_and_leave_its_id_alone(imported):
    metadata = {"channel": "Web", "plan": "pro", "email": "ana@example.com", "internal_notes": "Rude"}
    record = {"messages": CHAT, "metadata": metadata}
    outcome = imported(record | {"rating": {"score": "good", "comment": "Quick"}, "model": "m1", "agent_note": "Rude"})
    assert all_labels(outcome.only) == Labels(
        rating=Rating(value=100, original="good", comment="Quick"), channel="web", fields={"model": "m1", "plan": "pro"}
    )
    assert (outcome.left_out, outcome.by_id.keys()) == ({"keys": ["agent_note"]}, imported(record).by_id.keys())


@pytest.mark.parametrize(
    "content",
    [
        "Ticket ID;Satisfaction;Comment\n7;Bad;Too slow\n",
        {"conversation_id": 7, "id": 1, "rating": "Bad", "rating_comment": "Too slow"},
        {"satisfaction_ratings": [{"id": 1, "ticket_id": 7, "requester_id": 2, "score": "Bad", "comment": "Too slow"}]},
    ],
)
def test_a_surveys_export_has_only_labels(imported, content):
    [parsed] = imported(content).conversations
    assert (parsed.id, parsed.is_labels_only) == ("7", True)
    assert parsed.recorded.labels == Labels(rating=Rating(value=0, original="Bad", comment="Too slow"))


def test_intercom_prefers_fins_rating(imported):
    record = {
        "type": "conversation",
        "id": "1",
        "source": {"type": "conversation", "body": "Hi", "author": {"type": "user"}},
        "tags": {"type": "tag.list", "tags": [{"type": "tag", "id": "9", "name": "Refund, late"}]},
        "priority": "high",
        "custom_attributes": {"Language": "Portuguese"},
        "conversation_rating": {"rating": 5, "remark": "Rui was great"},
    }
    rest = {"tags": ["Refund, late"], "channel": "messenger", "language": "pt"}
    rating = Rating(value=100, original="5/5", comment="Rui was great")
    assert all_labels(imported(record).only) == Labels(rating=rating, fields={"priority": "high"}, **rest)
    labels = imported(record | {"ai_agent": {"rating": 1, "rating_remark": None}}).only.labels
    assert (labels.rating, labels.fields["conversation_rating"]) == (Rating(value=0, original="1/5"), "5")


def test_zendesk_tickets_and_audits(imported):
    ticket = {"id": 1, "requester_id": 2, "description": "Hi", "tags": ["vip"], "via": {"channel": "email"}}
    ticket |= {"satisfaction_rating": {"score": "good"}, "custom_fields": [{"id": 36, "value": "pro"}, {"id": 37}]}
    assert imported({"tickets": [ticket], "users": [{"id": 2, "locale": "es-419"}]}).only.labels == Labels(
        rating=Rating(value=100, original="good"),
        tags=["vip"],
        channel="email",
        language="es-419",
        fields={"custom_field_36": "pro"},
    )
    events = [{"id": 5, "type": "SatisfactionRating", "score": "bad", "body": "Slow"}]
    events += [{"id": 6, "type": "Change", "field_name": "tags", "value": ["late"]}]
    labels = imported({"audits": [{"ticket_id": 1, "events": events}]}).only.labels
    assert labels == Labels(rating=Rating(value=0, original="bad", comment="Slow"), tags=["late"])


def test_chatwoot_labels_and_its_surveys_answer(imported):
    answer = {"submitted_values": {"csat_survey_response": {"rating": 2, "feedback_message": "Slow"}}}
    record = {"id": 1, "inbox_id": 3, "meta": {"channel": "Channel::WebWidget"}, "labels": ["vip"]}
    record |= {"additional_attributes": {"conversation_language": "pt"}}
    record |= {"messages": [{"id": 1, "message_type": 3, "content": "Rate us", "content_attributes": answer}]}
    assert all_labels(imported(record).only) == Labels(
        rating=Rating(value=25, original="2/5", comment="Slow"),
        tags=["vip"],
        channel="web_widget",
        language="pt",
        fields={"inbox_id": "3"},
    )


@pytest.mark.parametrize(("own", "version"), [({}, "1.4.0"), ({"gen_ai.agent.version": "prompt-7"}, "prompt-7")])
def test_a_traces_attributes(imported, own, version):
    def attributes(values):
        return [{"key": key, "value": {"stringValue": value}} for key, value in values.items()]

    said = {"openinference.span.kind": "LLM", "session.id": "s", "input.value": "Hi", "output.value": "Hello"}
    said |= {"tag.tags": '["beta"]', "metadata": json.dumps({"channel": "app", "plan": "pro", "langgraph_step": 1})}
    span = {"traceId": "a" * 32, "spanId": "b" * 16, "startTimeUnixNano": "1700000000000000000"}
    resource = {"attributes": attributes({"service.version": "1.4.0", "deployment.environment.name": "production"})}
    spans = [{"spans": [span | {"attributes": attributes(said | own)}]}]
    labels = imported({"resourceSpans": [{"resource": resource, "scopeSpans": spans}]}).only.labels
    fields = {"plan": "pro", "environment": "production"}
    assert labels == Labels(tags=["beta"], channel="app", agent_version=version, fields=fields)


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        ("1 - Poor|2 - Fair|3 (Good)|4 - Very good|5 - Excellent", [0, 25, 50, 75, 100]),
        ("1 - Very satisfied|2 - Satisfied|5 - Very dissatisfied", [100, 75, 0]),
        ("1 - Bad|2 - OK|3 - Good", [0, 50, 100]),
        ("Extremely satisfied|Neither satisfied nor dissatisfied|Somewhat dissatisfied|Passive", [100, 50, 25, 50]),
    ],
)
def test_a_numbered_answer_counts_by_its_number_unless_the_scale_is_reversed_or_unclear(imported, cells, values):
    rows = "".join(f"{number},{cell}\n" for number, cell in enumerate(cells.split("|")))
    assert [it.labels.rating.value for it in imported(f"Ticket ID,Survey results\n{rows}").by_id.values()] == values


@pytest.mark.parametrize(
    "headings",
    [
        "Ticket ID,Ticket satisfaction rating,Ticket satisfaction comment,Ticket tags",
        "Conversation ID,Fin AI Agent rating,Fin AI Agent rating remark,Conversation tags",
    ],
)
def test_the_headings_of_helpdesks_reports(imported, headings):
    rating = Rating(value=0, original="Bad", comment="Slow")
    assert imported(f"{headings}\n1,Bad,Slow,vip\n").only.labels == Labels(rating=rating, tags=["vip"])


def test_a_placeholder_is_no_value_and_a_customers_details_are_no_fields(imported):
    personal = ["Requester email", "Customer Phone Number", "Contact Email Address", "CPF do cliente", "IP address"]
    headings = ",".join(["id,role,text,Tags,Channel,Language,Bot version,Customer type", *personal])
    outcome = imported(f"{headings}\n1,user,Hi,-,N/A,null,-,B2B,a@example.com,5511,a@example.com,529,192.0.2.1\n")
    assert outcome.only.labels == Labels(tags=[], fields={"Customer type": "B2B"})
    assert outcome.left_out == {"columns": personal}
