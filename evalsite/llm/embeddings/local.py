"""Runs an ONNX embedding model in this process, with the pooling, prefixes and length that its files state."""

import ctypes
import gc
import json
import os
import platform
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime  # type: ignore[import-untyped]
from numpy.typing import NDArray

from evalsite.core.errors import ConfigurationError
from evalsite.core.stored_messages import stored
from evalsite.core.text import one_line
from evalsite.llm.embeddings.config import Prefixes, prefixes_by_name
from evalsite.llm.embeddings.files import model_folder, onnx_file_in
from evalsite.llm.embeddings.mapped_weights import with_mapped_weights
from evalsite.llm.embeddings.tokenizer import load_tokenizer

MOST_TOKENS = 512
MOST_THREADS = 4
# By the key in sentence-transformers' 1_Pooling/config.json. Each takes a matrix with one row for each token.
POOLING: dict[str, Callable[[Any], Any]] = {
    "pooling_mode_cls_token": lambda tokens: tokens[0],
    "pooling_mode_lasttoken": lambda tokens: tokens[-1],
    "pooling_mode_max_tokens": lambda tokens: tokens.max(axis=0),
    "pooling_mode_mean_tokens": lambda tokens: tokens.mean(axis=0),
}

_loading = threading.Lock()


class LocalModel:
    def __init__(self, folder: Path, name: str) -> None:
        def settings(file: str) -> Any:
            return json.loads((folder / file).read_bytes()) if (folder / file).is_file() else {}

        onnx_file = onnx_file_in(folder)
        assert onnx_file

        about = settings("tokenizer_config.json")
        length = settings("sentence_bert_config.json").get("max_seq_length") or about.get("model_max_length")
        length = int(min(length or MOST_TOKENS, MOST_TOKENS))
        self.token_ids = load_tokenizer(folder, about.get("tokenizer_class") or "", length)

        prompts, usual = settings("config_sentence_transformers.json").get("prompts") or {}, prefixes_by_name(name)
        document = prompts.get("document") or prompts.get("passage") or usual.document
        self.prefixes = Prefixes(prompts.get("query") or usual.query, document)

        # Conversions for JavaScript leave the pooling file out. Of the common models, only BGE does not use the mean.
        pooling = settings("1_Pooling/config.json") or {"pooling_mode_cls_token": "bge-" in name.lower()}
        self.pool = POOLING[next((mode for mode in POOLING if pooling.get(mode)), "pooling_mode_mean_tokens")]

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = 1, 3
        self.session = onnxruntime.InferenceSession(with_mapped_weights(onnx_file), options, ["CPUExecutionProvider"])
        self.inputs = [item.name for item in self.session.get_inputs()]
        outputs = [item.name for item in self.session.get_outputs()]
        self.output = "sentence_embedding" if "sentence_embedding" in outputs else outputs[0]
        has_dense_layer = any(module["type"].endswith("Dense") for module in settings("modules.json"))
        if has_dense_layer and self.output != "sentence_embedding":
            raise ValueError("the ONNX file lacks the model's dense layer")
        self.threads = ThreadPoolExecutor(min(os.cpu_count() or 1, MOST_THREADS), "embedding")
        self.vector("A model that cannot run fails here.")

    def vector(self, text: str) -> NDArray[np.float32]:
        """Embeds one text. In a batch, an 8-bit model's vector would depend on the other texts."""
        ids = np.array([self.token_ids(text)], dtype=np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        result = self.session.run([self.output], {name: given[name] for name in self.inputs})[0][0]
        return np.asarray(result if result.ndim == 1 else self.pool(result), np.float32)


def load_model(source: str) -> LocalModel:
    """Downloads the model if need be, and keeps it in memory."""
    with _loading:
        return _load(source)


def unload_models() -> None:
    """Frees the models' memory for other work. The next text loads its model again."""
    with _loading:
        _load.cache_clear()
    gc.collect()
    # glibc would keep a tokenizer's many small blocks for itself, where large arrays cannot use them.
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


# A release check may compare snapshots that use two models.
@lru_cache(2)
def _load(source: str) -> LocalModel:
    folder = model_folder(source)
    try:
        return LocalModel(folder, Path(source).name)
    # onnxruntime's errors have no common base class.
    except Exception as error:
        reason = stored(
            "embeddings.cannot_run",
            "The embedding model “%(model)s” could not be loaded (%(cause)s). Check EVALSITE_EMBEDDING_MODEL.",
            model=source,
            cause=one_line(f"{type(error).__name__}: {error}", 160),
        )
        raise ConfigurationError(reason) from None
