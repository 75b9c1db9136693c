"""Embedding through a provider, and with a real local model."""

import asyncio
import json
from contextlib import aclosing
from datetime import date

import numpy as np
import pytest
from django.conf import settings
from sentencepiece import SentencePieceTrainer

from evalsite.core.errors import CallFailed, ConfigurationError
from evalsite.llm.calls.models import ModelCall
from evalsite.llm.config import ApiUrls
from evalsite.llm.embeddings.config import DEFAULT_EMBEDDING_MODEL, EmbeddingModel
from evalsite.llm.embeddings.embedder import Embedder
from evalsite.llm.embeddings.files import model_folder, needs_download, onnx_file_in
from evalsite.llm.embeddings.onnx_file import split_weights
from evalsite.llm.embeddings.tokenizer import load_tokenizer
from evalsite.llm.providers.actions import save_provider
from evalsite.llm.providers.embeddings import (
    cached_vectors,
    delete_unused_vectors,
    embedder_for,
    embedding_model_of,
    forget_vectors,
)
from evalsite.llm.providers.models import CachedVector, WorkspaceProvider
from evalsite.workspaces.access import SYSTEM_ACTOR
from tests.support.factories import WorkspaceFactory
from tests.support.model_server import RawResponse, embeds_words, failure, word_vector

SMALL_MODEL = "Xenova/all-MiniLM-L6-v2"
TEXTS = [f"{'word' * (number + 1)} text" for number in range(70)]


def embed(texts, name="embedder", kind="document"):
    async def call():
        async with aclosing(Embedder(EmbeddingModel(name=name), settings.MODEL_PROVIDER)) as embedder:
            return await embedder.embed(texts, kind)

    return asyncio.run(call())


def expected(texts):
    vectors = np.array([word_vector(text) for text in texts])
    return pytest.approx(vectors / np.linalg.norm(vectors, axis=1, keepdims=True), abs=1e-3)


def test_texts_go_in_batches_through_a_rate_limit_and_an_outage(model):
    model.embedder = [failure(429, Retry_After="0.01"), failure(503), embeds_words]
    assert embed([*TEXTS, ""]) == expected([*TEXTS, "."])
    assert {len(request["input"]) for request in model.requests} == {32, 7}
    assert model.headers[0]["Authorization"] == "Bearer sk-test-key"


def test_a_server_with_smaller_limits_gets_fewer_and_shorter_texts(model):
    def small(request):
        is_too_much = len(request["input"]) > 10 or max(map(len, request["input"])) > 600
        return failure(400, message="Too much.") if is_too_much else embeds_words(request)

    model.embedder, texts = small, [*TEXTS[:20], "long " * 1000]
    assert embed(texts) == expected(texts)


@pytest.mark.parametrize(
    ("answer", "error", "words"),
    [
        (RawResponse(404), ConfigurationError, "no embedding model “embedder”. Correct it in EVALSITE_EMBEDDING_MODEL"),
        (failure(401), ConfigurationError, "refused the key"),
        (failure(400, message="Not today."), CallFailed, "Not today."),
        (RawResponse(200, {"data": [{"embedding": [1]}]}), CallFailed, "with no vectors"),
        (RawResponse(200, {"data": [{"embedding": [0, 0]}] * 2}), CallFailed, "unusable vector"),
    ],
)
def test_a_failure_says_why(model, answer, error, words):
    model.embedder = answer
    with pytest.raises(error) as raised:
        embed(["one", "two"])
    assert words in str(raised.value.reason)


def test_azure_is_asked_at_the_embedding_models_own_deployment():
    urls = ApiUrls("https://a.openai.azure.com/openai/deployments/chat/chat/completions?api-version=2024-10-21", "chat")
    assert urls.embeddings("e") == "https://a.openai.azure.com/openai/deployments/e/embeddings?api-version=2024-10-21"


def test_a_vector_is_cached_for_its_workspace_until_it_is_unused_or_forgotten(db, model):
    ours, theirs, embedder = WorkspaceFactory().pk, WorkspaceFactory().pk, embedder_for(EmbeddingModel(name="embedder"))
    first = cached_vectors(ours, embedder, ["alpha", "bravo", "alpha"], "document")
    CachedVector.objects.update(used_on=date(2020, 1, 1))
    again = cached_vectors(ours, embedder, ["charlie", "alpha"], "document")
    cached_vectors(theirs, embedder, ["alpha"], "document")
    assert (first == expected(["alpha", "bravo", "alpha"]), list(again[1])) == (True, list(first[0]))
    assert model.embedded() == ["alpha", "bravo", "charlie", "alpha"]
    assert sum(ModelCall.objects.filter(role="embeddings").values_list("input_tokens", flat=True)) == 4

    delete_unused_vectors()
    forget_vectors(ours, ["charlie"], "document")
    cached_vectors(ours, embedder, ["alpha", "bravo", "charlie"], "document")
    assert model.embedded()[4:] == ["bravo", "charlie"]


def test_a_workspace_embeds_with_its_own_provider_and_key_or_else_locally(browser, flow, model, settings):
    settings.EMBEDDING_MODEL, settings.PRIVATE_HOSTS, workspace = "servers", ["127.0.0.1"], flow.workspace
    assert embedding_model_of(workspace.pk) == EmbeddingModel(name="servers")
    provider = WorkspaceProvider(workspace=workspace, name="Ours", base_url=model.base_url, model="chat")
    save_provider(SYSTEM_ACTOR, provider, "sk-ours")
    assert embedding_model_of(workspace.pk) == EmbeddingModel(name=DEFAULT_EMBEDDING_MODEL)

    page = browser.open("provider", provider.pk)
    assert "set for the whole server" in page.press("Save", {"embedding_model": "local:/srv/model"}).text
    page.press("Save", {"embedding_model": "embedder"})
    chosen = embedding_model_of(workspace.pk)
    cached_vectors(workspace.pk, embedder_for(chosen), ["alpha"], "query")
    assert model.headers[0]["Authorization"] == "Bearer sk-ours"

    provider.delete()
    with pytest.raises(ConfigurationError, match="provider has been deleted"):
        embedder_for(chosen)


def test_a_model_from_the_hub_knows_meaning_and_gives_a_text_one_vector_in_any_company():
    texts = ["I want my money back", "How to get a refund", "Opening hours " * 500]
    question, refund, hours = vectors = embed(texts, f"local:{SMALL_MODEL}")
    assert question @ refund > 0.5 > 0.2 > question @ hours
    assert list(embed(texts[:1], f"local:{SMALL_MODEL}")[0]) == list(vectors[0])
    assert not needs_download(SMALL_MODEL)


def test_a_model_in_a_folder_is_run_with_its_own_prefixes_length_and_pooling(tmp_path):
    hub = model_folder(SMALL_MODEL)
    (tmp_path / "1_Pooling").mkdir()
    (tmp_path / "model.onnx").symlink_to(onnx_file_in(hub))
    (tmp_path / "tokenizer.json").symlink_to(hub / "tokenizer.json")
    files = {
        "config_sentence_transformers.json": {"prompts": {"query": "question "}},
        "sentence_bert_config.json": {"max_seq_length": 4},
        "1_Pooling/config.json": {"pooling_mode_cls_token": True},
    }
    for name, content in files.items():
        (tmp_path / name).write_text(json.dumps(content))
    query = embed(["refund and other words"], f"local:{tmp_path}", "query")[0]
    assert list(query) == list(embed(["question refund"], f"local:{tmp_path}")[0])
    assert query @ embed(["question refund"], f"local:{SMALL_MODEL}")[0] < 0.9


@pytest.mark.parametrize(("cache", "copies"), [("assets", 1), ("model.onnx/cannot-be-made", 0)])
def test_a_large_model_is_run_from_a_copy_where_one_can_be_saved(tmp_path, monkeypatch, caplog, cache, copies):
    usual, hub = embed(["refund"], f"local:{SMALL_MODEL}")[0], model_folder(SMALL_MODEL)
    monkeypatch.setattr("evalsite.llm.embeddings.mapped_weights.SMALLEST_BYTES", 0)
    monkeypatch.setattr("huggingface_hub.utils._cache_assets.HF_ASSETS_CACHE", str(tmp_path / cache))
    (tmp_path / "model.onnx").symlink_to(onnx_file_in(hub))
    (tmp_path / "tokenizer.json").symlink_to(hub / "tokenizer.json")
    assert embed(["refund"], f"local:{tmp_path}")[0] == pytest.approx(usual, abs=1e-5)
    assert len(list(tmp_path.rglob("weights"))) == copies
    assert ("is loaded whole" in caplog.text) == (not copies)


def test_a_model_that_is_cut_short_is_not_copied(tmp_path):
    (tmp_path / "cut.onnx").write_bytes(onnx_file_in(model_folder(SMALL_MODEL)).read_bytes()[:1_000_000])
    with pytest.raises(ValueError, match="not a whole ONNX model"):
        split_weights(tmp_path / "cut.onnx", tmp_path / "copy.onnx")


def test_a_sentencepiece_vocabulary_gives_the_ids_of_its_tokenizer_json(tmp_path):
    texts = ["onde está o meu pedido", "where is my order", "dónde está mi pedido"]
    prefix = str(tmp_path / "sentencepiece.bpe")
    SentencePieceTrainer.train(sentence_iterator=iter(texts), model_prefix=prefix, vocab_size=24, minloglevel=2)
    rows = [line.split("\t") for line in (tmp_path / "sentencepiece.bpe.vocab").read_text().splitlines()[3:]]
    # As XLM-RoBERTa's own tokenizer.json is laid out.
    vocabulary = [[it, 0] for it in ("<s>", "<pad>", "</s>", "<unk>")] + [[it, float(score)] for it, score in rows]
    layout = {
        "version": "1.0",
        "pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "add_prefix_space": True},
        "post_processor": {"type": "RobertaProcessing", "cls": ["<s>", 0], "sep": ["</s>", 2]},
        "model": {"type": "Unigram", "unk_id": 3, "vocab": vocabulary},
    }
    (tmp_path / "tokenizer.json").write_text(json.dumps(layout))
    from_json = load_tokenizer(tmp_path, "", 30)
    (tmp_path / "tokenizer.json").unlink()
    from_pieces = load_tokenizer(tmp_path, "XLMRobertaTokenizer", 30)
    for text in [*texts, "my 订单 order", "where " * 40]:
        assert from_pieces(text) == from_json(text)


def test_a_folder_without_a_usable_model_is_named(tmp_path):
    with pytest.raises(ConfigurationError, match=r"is not a folder with tokenizer\.json"):
        embed(["text"], f"local:{tmp_path}")
    (tmp_path / "model.onnx").touch()
    (tmp_path / "tokenizer.json").touch()
    with pytest.raises(ConfigurationError, match="could not be loaded"):
        embed(["text"], f"local:{tmp_path}")
