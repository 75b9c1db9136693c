"""Finds a local embedding model's files: in a folder, in the hub's cache on this machine, or by downloading them."""

from functools import cache
from pathlib import Path

from evalsite.core.errors import ConfigurationError
from evalsite.core.http import proxy
from evalsite.core.stored_messages import stored
from evalsite.core.text import one_line

# In order of preference. An 8-bit file is a quarter of the size, and runs on any processor despite its name.
ONNX_FILES = ("onnx/model_quantized.onnx", "onnx/model_quint8_avx2.onnx", "onnx/model.onnx", "model.onnx")
TOKENIZER_FILE = "tokenizer.json"
SENTENCEPIECE_FILE = "sentencepiece.bpe.model"
OPTIONAL_FILES = (
    "1_Pooling/config.json",
    "config_sentence_transformers.json",
    "modules.json",
    "sentence_bert_config.json",
    "tokenizer_config.json",
    SENTENCEPIECE_FILE,
)
HUB_SECONDS = 10


class DownloadFailed(ConfigurationError):
    pass


def onnx_file_in(folder: Path) -> Path | None:
    return next((folder / name for name in ONNX_FILES if (folder / name).is_file()), None)


def is_hub_name(source: str) -> bool:
    is_path = source.startswith((".", "~")) or Path(source).is_absolute() or Path(source).is_dir()
    return source.count("/") == 1 and not is_path


def needs_download(source: str) -> bool:
    return is_hub_name(source) and _cached_folder(source) is None


def model_folder(source: str) -> Path:
    """The folder that holds the model. A hub is asked only if this machine does not have the model yet."""
    folder = (_cached_folder(source) or _download(source)) if is_hub_name(source) else Path(source).expanduser()
    if not (onnx_file_in(folder) and (folder / TOKENIZER_FILE).is_file()):
        reason = stored(
            "embeddings.no_files",
            "“%(folder)s” is not a folder with tokenizer.json and onnx/model.onnx. Check EVALSITE_EMBEDDING_MODEL.",
            folder=source,
        )
        raise ConfigurationError(reason)
    return folder


def _cached_folder(name: str) -> Path | None:
    from huggingface_hub import try_to_load_from_cache
    from huggingface_hub.errors import HFValidationError

    try:
        tokenizer = try_to_load_from_cache(name, TOKENIZER_FILE)
    except HFValidationError:
        return None
    return Path(tokenizer).parent if isinstance(tokenizer, str) and onnx_file_in(Path(tokenizer).parent) else None


def _download(name: str) -> Path:
    import httpx2
    from huggingface_hub import hf_hub_download, model_info

    _configure_hub()
    try:
        listed = [file.rfilename for file in model_info(name, timeout=HUB_SECONDS).siblings or []]
        if not (onnx_file := next((file for file in ONNX_FILES if file in listed), None)):
            reason = stored(
                "embeddings.no_onnx_file",
                "The hub has no ONNX file of “%(model)s”. Name another model in EVALSITE_EMBEDDING_MODEL.",
                model=name,
            )
            raise DownloadFailed(reason)
        weights = [file for file in listed if file.startswith((f"{onnx_file}_data", f"{onnx_file}.data"))]
        for file in (*(file for file in OPTIONAL_FILES if file in listed), *weights):
            hf_hub_download(name, file)
        folder = Path(hf_hub_download(name, TOKENIZER_FILE)).parent
        # The ONNX file comes last, since its presence says that the download is whole.
        hf_hub_download(name, onnx_file)
    except (OSError, ValueError, httpx2.HTTPError) as error:
        reason = stored(
            "embeddings.download_failed",
            "The embedding model “%(model)s” could not be downloaded (%(cause)s). Let this server reach Hugging Face, "
            "or set EVALSITE_EMBEDDING_MODEL to a provider's model, or to local: and a folder that holds the model.",
            model=name,
            cause=one_line(f"{type(error).__name__}: {error}", 160),
        )
        raise DownloadFailed(reason) from None
    return folder


@cache
def _configure_hub() -> None:
    """Hides the hub client's progress bars, and sends it through EVALSITE_OUTBOUND_PROXY."""
    import httpx2
    from huggingface_hub import constants, set_client_factory
    from huggingface_hub.utils.tqdm import disable_progress_bars

    disable_progress_bars()
    if proxy.configured:
        # Its faster downloader has connections of its own, which would go around the proxy.
        constants.HF_HUB_DISABLE_XET = True
        set_client_factory(lambda: httpx2.Client(proxy=str(proxy.configured), follow_redirects=True))
