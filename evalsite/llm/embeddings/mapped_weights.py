"""Keeps a copy of a large ONNX model with its weights in a file of their own, which onnxruntime maps into memory.

Most of a multilingual model is its vocabulary. Mapped, only the words in use are read, and processes share them.
"""

import logging
from pathlib import Path
from tempfile import TemporaryDirectory

from huggingface_hub import cached_assets_path

from evalsite.core.frozen_models import fingerprint
from evalsite.llm.embeddings.onnx_file import split_weights

logger = logging.getLogger(__name__)

SMALLEST_BYTES = 100_000_000
MODEL_FILE = "model.onnx"


def with_mapped_weights(onnx_file: Path) -> Path:
    """The file to open: the copy, made now if need be, or else the original, which gives the same vectors."""
    stat = onnx_file.stat()
    if stat.st_size < SMALLEST_BYTES:
        return onnx_file
    name = fingerprint([str(onnx_file.resolve()), stat.st_size, stat.st_mtime_ns])[:16]
    try:
        folder = cached_assets_path("evalsite", subfolder="onnx") / name
        if not folder.is_dir():
            _copy(onnx_file, folder)
    except (OSError, ValueError) as error:
        logger.warning("%s is loaded whole, since no copy could be saved in HF_HOME: %s", onnx_file, error)
        return onnx_file
    return folder / MODEL_FILE


def _copy(onnx_file: Path, folder: Path) -> None:
    with TemporaryDirectory(dir=folder.parent) as temporary:
        (copy := Path(temporary, "copy")).mkdir()
        split_weights(onnx_file, copy / MODEL_FILE)
        # Another process may have made it meanwhile.
        if not folder.is_dir():
            copy.rename(folder)
