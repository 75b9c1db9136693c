"""Rewrites an ONNX file with its weights as external data, a little at a time.

The `onnx` package and onnxruntime can do this too, but they take twice the model's size in memory. So this walks the
Protocol Buffers encoding, with the field numbers of onnx.proto.
"""

import mmap
import os
from pathlib import Path
from typing import BinaryIO

WEIGHTS_FILE = "weights"
# From the model to its graph, to each of the graph's initializers, to that tensor's raw data.
PATH_TO_WEIGHTS = (7, 5, 9)
EXTERNAL_DATA, DATA_LOCATION, EXTERNAL = 13, 14, 1
# Wire types. The other two in use have a fixed number of bytes.
NUMBER, BYTES, FIXED_SIZES = 0, 2, {1: 8, 5: 4}
# Smaller tensors stay in the graph, since shapes are inferred from some of them.
SMALLEST_MOVED = 1024
# Linux caches a file in pieces as large as its writes, and maps a whole piece when one byte of it is read.
CHUNK = 2**16


def split_weights(original: Path, copy: Path) -> None:
    """Writes `copy`, and WEIGHTS_FILE beside it. Raises ValueError for a broken file, or one with external data."""
    with original.open("rb") as source, copy.with_name(WEIGHTS_FILE).open("wb") as weights:
        copy.write_bytes(_message(source, original.stat().st_size, PATH_TO_WEIGHTS, weights))
        weights.flush()
        os.fsync(weights)


def _message(source: BinaryIO, length: int, path: tuple[int, ...], weights: BinaryIO) -> bytes:
    """Reads a message, and returns it with the fields at the end of `path` moved to `weights`."""
    parts, place, end = [], b"", source.tell() + length
    while source.tell() < end:
        field, wire_type = divmod(tag := _read_number(source), 8)
        if wire_type == NUMBER:
            parts.append(_number(tag) + _number(_read_number(source)))
        elif wire_type in FIXED_SIZES:
            parts.append(_number(tag) + source.read(FIXED_SIZES[wire_type]))
        elif wire_type != BYTES or (size := _read_number(source)) > end - source.tell():
            raise ValueError("the file is not a whole ONNX model")
        elif len(path) == 1 and field == EXTERNAL_DATA:
            raise ValueError("some of its weights are in another file")
        elif field == path[0] and len(path) > 1:
            parts.append(_field(field, _message(source, size, path[1:], weights)))
        elif field == path[0] and size >= SMALLEST_MOVED:
            place = _move(source, size, weights)
        else:
            parts.append(_field(field, source.read(size)))
    # The tensor may already state its location, and the last value of a field counts.
    return b"".join(parts) + place


def _move(source: BinaryIO, size: int, weights: BinaryIO) -> bytes:
    """Copies a tensor's data, and returns the fields that say where it is."""
    offset = weights.seek(weights.tell() + -weights.tell() % mmap.ALLOCATIONGRANULARITY)
    for done in range(0, size, CHUNK):
        weights.write(source.read(min(CHUNK, size - done)))
    place = {"location": WEIGHTS_FILE, "offset": str(offset), "length": str(size)}
    entries = (_field(1, key.encode()) + _field(2, value.encode()) for key, value in place.items())
    location = _number(DATA_LOCATION * 8 + NUMBER) + _number(EXTERNAL)
    return b"".join(_field(EXTERNAL_DATA, entry) for entry in entries) + location


def _field(field: int, content: bytes) -> bytes:
    return _number(field * 8 + BYTES) + _number(len(content)) + content


def _number(value: int) -> bytes:
    """Seven bits a byte, the lowest first. The eighth says that more follow."""
    return bytes([value]) if value < 128 else bytes([value % 128 + 128]) + _number(value // 128)


def _read_number(source: BinaryIO) -> int:
    byte = int.from_bytes(source.read(1))
    return byte if byte < 128 else byte - 128 + 128 * _read_number(source)
