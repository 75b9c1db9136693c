import io
import json

import pytest
from openpyxl import Workbook

from evalsite.inbox.importers.files import preview_file
from evalsite.inbox.importers.types import ImportAnswers, ImportQuestion

SAID = [("customer", "Hi"), ("agent", "Hello")]
MESSAGES = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}]
SHAREGPT = [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": "Hello"}]
SENDERS = [{"sender": "customer", "text": "Hi"}, {"sender": "agent", "text": "Hello"}]


@pytest.mark.parametrize(
    ("content", "keys"),
    [
        ({"id": "a", "conversations": SHAREGPT, "system": "Be kind"}, ["system"]),
        ([{"id": "a", "traj": MESSAGES, "reward": {"total": 1}}], ["reward"]),
        ({"comments": "March", "conversations": [{"id": "a", "messages": SENDERS}]}, ["comments"]),
        ({"id": "a", "input": "Hi", "output": MESSAGES[1:]}, None),
        ({"id": "a", "question": "Hi", "answer": "Hello"}, None),
        ({"id": "a", "chosen": MESSAGES, "rejected": MESSAGES[:1]}, ["rejected"]),
        (
            {"id": "a", "messages": [{**it, "content": [{"type": "text", "value": it["content"]}]} for it in MESSAGES]},
            None,
        ),
    ],
    ids=range(7),
)
def test_json_layouts_give_one_conversation_and_name_the_other_keys(imported, content, keys):
    for text in (json.dumps(content, indent=1), f"{json.dumps(content)}\n{json.dumps(content)}"):
        outcome = imported(text)
        assert (outcome.said, outcome.skipped, outcome.left_out.get("keys")) == ({"a": SAID}, {}, keys)


def test_the_hash_that_serves_as_an_id_is_the_one_that_inboxes_already_hold(imported):
    picture = {
        "role": "user",
        "name": "Ana",
        "content": [{"type": "image_url", "image_url": {"url": "http://a/b.png"}}],
    }
    call = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "find", "arguments": '{"n": 1}'}}]}
    messages = [{"role": "system", "content": "Rules"}, *MESSAGES, picture, call, {"role": "tool", "content": "[1]"}]
    assert list(imported({"messages": messages, "title": "Box", "created_at": 1742310000}).by_id) == [
        "e45e9cc5b68768ded2b0a326237b02e9"
    ]


@pytest.mark.parametrize(
    "failed",
    [
        {"role": "user", "content": [{"type": "tool_result", "content": "Busy", "is_error": True}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "a", "response": {"error": "Busy"}}}]},
        {"role": "tool", "content": [{"type": "tool-result", "output": {"type": "error-text", "value": "Busy"}}]},
        {"role": "assistant", "parts": [{"type": "tool-a", "state": "output-error", "errorText": "Busy"}]},
        {"type": "tool", "content": "Busy", "status": "error"},
    ],
)
def test_a_failed_call_keeps_its_error(imported, failed):
    (call,) = imported({"messages": [failed]}).only.parts
    assert (call.result, call.error) == (None, "Busy")


def test_an_id_that_numbers_the_messages_is_not_taken_for_the_conversation(imported):
    content = "id,{},role,text\n1,r7,customer,Hi\n2,r7,bot,Hello\n"
    assert imported(content.format("room_id")).said == {"r7": SAID}
    with pytest.raises(ImportQuestion, match="Conversation id"):
        imported(content.format("group_id"))
    assert imported(content.format("group_id"), columns={"conversation_id": "group_id"}).said == {"r7": SAID}


def test_questions_and_answers_with_no_id_are_a_conversation_each(imported):
    assert list(imported("User,Bot\nHi,Hello\nBye,\n").said.values()) == [SAID, [("customer", "Bye")]]


def test_pairs_that_come_newest_first_keep_each_answer_after_its_question(imported):
    outcome = imported("id,time,message,response\n1,2025-03-02,Bye,Ciao\n1,2025-03-01,Hi,Hello\n")
    assert outcome.said == {"1": [*SAID, ("customer", "Bye"), ("agent", "Ciao")]}


def test_replies_join_their_chain_even_if_its_start_is_missing_or_it_loops(imported):
    rows = ["2,False,b,1.0", "1,True,a,", "3,True,c,2", "5,True,d,4", "6,False,e,4", "7,True,f,8", "8,True,g,7"]
    said = imported("\n".join(["tweet_id,inbound,text,in_response_to_tweet_id", *rows])).said
    assert {name: sorted(text for _kind, text in parts) for name, parts in said.items()} == {
        "1": ["a", "b", "c"],
        "4": ["d", "e"],
        "7": ["f"],
        "8": ["g"],
    }
    assert said["4"] == [("customer", "d"), ("unknown", "e")]


def test_an_ending_is_read_or_its_column_is_named(imported):
    outcome = imported("id,role,text,outcome_name\n1,bot,a,resolved\n2,bot,b,spam\n")
    assert (outcome.by_id["1"].ending, outcome.left_out) == ("resolved", {"values": ["outcome_name"]})


def test_other_sheets_are_named_in_the_preview_and_the_import(imported, saved):
    book = Workbook()
    book.active.append(["id", "role", "text"])
    book.active.append([1, "user", "Hi"])
    book.create_sheet("April").append([2, "user", "No headings here"])
    book.create_sheet("Old").sheet_state = "hidden"
    book.create_sheet("Empty")
    book.save(file := io.BytesIO())
    assert imported(file.getvalue()).left_out == {"sheets": ["April", "Old"]}
    assert preview_file(saved(file.getvalue()), ImportAnswers()).left_out.names == {"sheets": ["April", "Old"]}


def test_json_questions_and_answers_with_one_id_are_one_conversation(imported):
    turns = [("s", "Hi", "Hello"), ("s", "Hi", "Hello"), ("s", "Refund?", "Yes"), ("t", "Bye", "Goodbye")]
    outcome = imported([{"session_id": name, "question": asked, "answer": said} for name, asked, said in turns])
    assert [[part.text for part in each.recorded.parts] for each in outcome.conversations] == [
        ["Hi", "Hello", "Refund?", "Yes"],
        ["Bye", "Goodbye"],
    ]


def test_a_gemini_picture_is_kept_when_the_sdk_writes_every_key(imported):
    part = {"text": None, "function_call": None, "inline_data": {"data": "AA==", "mime_type": "image/png"}}
    assert imported({"contents": [{"role": "user", "parts": [part]}]}).only.parts[0].attachments == ["file"]
