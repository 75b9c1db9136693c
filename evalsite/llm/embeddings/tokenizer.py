"""Turns a text into the token ids that a local model takes."""

from collections.abc import Callable
from pathlib import Path

from sentencepiece import SentencePieceProcessor
from tokenizers import Tokenizer, Truncation

from evalsite.llm.embeddings.files import SENTENCEPIECE_FILE, TOKENIZER_FILE

# XLM-RoBERTa's ids for these. Those of its other tokens are one above SentencePiece's.
START, END, UNKNOWN = 0, 2, 3


def load_tokenizer(folder: Path, tokenizer_class: str, most_tokens: int) -> Callable[[str], list[int]]:
    """`tokenizer_class` is as in the model's tokenizer_config.json."""
    # Most multilingual models have this vocabulary, which takes 350 MB if it is read from tokenizer.json.
    if tokenizer_class.startswith("XLMRoberta") and (folder / SENTENCEPIECE_FILE).is_file():
        pieces = SentencePieceProcessor(model_file=str(folder / SENTENCEPIECE_FILE))

        def encode(text: str) -> list[int]:
            ids = pieces.encode(text)[: most_tokens - 2]
            return [START, *(UNKNOWN if it == pieces.unk_id() else it + 1 for it in ids), END]

        return encode
    tokenizer = Tokenizer.from_file(folder / TOKENIZER_FILE)
    tokenizer.padding, tokenizer.truncation = None, Truncation(most_tokens)
    compiled = tokenizer.compile()
    return lambda text: compiled.encode(text).ids
