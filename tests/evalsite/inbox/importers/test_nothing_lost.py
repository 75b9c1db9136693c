"""Every word of a transcript, in any supported shape, is stored or is named as left out."""

import itertools
import json
import random
import re

import pytest

from tests.evalsite.inbox.importers import shapes

SEEDS = range(12)
WORD = re.compile(r"w[0-9]+[çñx]")


class Words:
    """No word comes twice, so one that is found can only have come from its own place."""

    def __init__(self, seed):
        self.random, self.numbers = random.Random(seed), itertools.count()

    def word(self):
        return f"w{next(self.numbers)}{self.random.choice('çñx')}"

    def text(self, between=(" ", ", ", "\n", ' "', "; ")):
        more = (self.random.choice(between) + self.word() for _ in range(self.random.randint(0, 6)))
        return self.word() + "".join(more)

    def turns(self):
        count = self.random.randint(1, 4)
        return [
            shapes.Exchange(*(self.text() for _ in "123"), self.word(), self.text(), self.text()) for _ in range(count)
        ]


def words_in(value):
    return set(WORD.findall(value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)))


def objects_in(value):
    if isinstance(value, dict):
        yield value
    for inner in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects_in(inner)


@pytest.mark.parametrize("shape", shapes.CHATS)
def test_each_chat_shape_gives_the_same_conversation(imported, shape):
    for seed in SEEDS:
        turns = Words(seed).turns()
        parts = imported({"messages": [message for turn in turns for message in shape(turn)]}).only.parts
        assert [part.kind for part in parts] == ["customer", "call", "agent"] * len(turns)
        assert [(part.kind, part.text) for part in parts if part.text] == shapes.spoken(turns)
        for call, turn in zip(parts[1::3], turns, strict=True):
            assert (call.tool, call.arguments, call.error) == (turn.tool, {"q": turn.argument}, None)
            assert call.result in (turn.result, {"output": turn.result})


@pytest.mark.parametrize("shape", shapes.CHATS)
def test_every_word_of_a_chat_is_stored_or_named(imported, shape):
    for seed in SEEDS:
        words = Words(seed)
        turns, prompt = words.turns(), words.text()
        messages = [{"role": "system", "content": prompt}, *(message for turn in turns for message in shape(turn))]
        record = json.loads(json.dumps({words.random.choice(["messages", "conversations", "contents"]): messages}))
        file = words.random.choice([record, [record], {"chats": [record]}])
        # Keys that no SDK has, at any depth outside the system prompt and the model's reasoning.
        unread = words_in([prompt, *(turn.thought for turn in turns)])
        objects = list(objects_in(file))
        holders = [
            each for each in objects if not unread & words_in([it for it in each.values() if isinstance(it, str)])
        ]
        holders = [each for each in holders if each.get("type") != "reasoning"]
        added = {}
        for holder in words.random.sample(holders, min(3, len(holders))):
            name = f"extra{len(added)}"
            holder[name] = added[name] = words.text()
        outcome = imported(file)
        named = [text for name, text in added.items() if any(name in key for key in outcome.left_out.get("keys", []))]
        named += [prompt] * ("instructions" in outcome.left_out["content"])
        named += [turn.thought for turn in turns if "reasoning" in outcome.left_out["content"]]
        assert words_in(file) - words_in(outcome.only.brief()) == words_in(named), seed


@pytest.mark.parametrize("save", [shapes.as_csv, shapes.as_workbook])
@pytest.mark.parametrize("shape", shapes.TABLES)
def test_every_word_of_a_table_is_stored_or_named(imported, shape, save):
    for seed in SEEDS[:4]:
        words = Words(seed)
        turns, place = words.turns(), words.random.randint(0, 3)
        rows = shape(turns)
        for number, row in enumerate(rows):
            row.insert(place, words.text() if number else "Assunto")
        outcome = imported(save(rows))
        said = [(part.kind, part.text.split()) for part in outcome.only.parts]
        assert said == [(role, text.split()) for role, text in shapes.spoken(turns)]
        named = [name for names in outcome.left_out.values() for name in names]
        assert "Assunto" in named or outcome.only.labels.fields == {"Assunto": " ".join(rows[1][place].split())}


@pytest.mark.parametrize("shape", shapes.HELPDESKS)
def test_every_word_of_an_email_is_stored_in_its_own_message(imported, shape):
    headers = ["On 18 Mar 2025, Rui wrote:", "-----Original Message-----", "De: Rui\nEnviado em: 18/03/2025"]
    for seed in range(40):
        words, texts, own = Words(seed), [], []
        for _ in range(4):
            lines, mark = [words.text()], words.random.choice(["> ", ""])
            if texts:
                quoted = words.random.choice([*texts, words.text()])
                lines += [words.random.choice(headers), *(mark + line for line in quoted.split("\n"))]
                lines += [words.text()] * words.random.randint(0, 1)
            own.append(words_in("\n".join(lines)) - words_in(texts))
            texts.append("\n".join(lines))
        parts = imported(shape(texts)).only.parts
        assert [mine - words_in(part.text) for mine, part in zip(own, parts, strict=True)] == [set()] * 4, seed
