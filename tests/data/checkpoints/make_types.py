#!/usr/bin/env python3
"""Writes samples of GGUF's element types, and the values that they stand for.

    make_types.py LIBGGML_BASE

LIBGGML_BASE is the path of llama.cpp's libggml-base.so. It needs gguf.
"""

import ctypes
import importlib
import sys
from pathlib import Path
from typing import Any

import numpy as np

HERE = Path(__file__).parent
QUANTISED = (
    "Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL IQ4_XS MXFP4 NVFP4 "
    "IQ1_S IQ1_M IQ2_XXS IQ2_XS IQ2_S IQ3_XXS IQ3_S TQ1_0 TQ2_0 Q1_0"
)
ROWS, COLUMNS = 2, 512
RANDOM_BLOCKS = 1536  # They look up each entry of the largest code book 24 times on average.
QUIET_NAN = 0x7FC00000

gguf = importlib.import_module("gguf")


def address(array: Any) -> ctypes.c_void_p:
    """The array as a C function takes it."""
    return ctypes.c_void_p(array.ctypes.data)


def quantise(ggml: ctypes.CDLL, values: Any, kind: Any) -> Any:
    """The bytes of each row, with all columns equally important."""
    elements, size = gguf.GGML_QUANT_SIZES[kind]
    stored = np.zeros((ROWS, COLUMNS // elements * size), np.uint8)
    importance = np.ones(COLUMNS, np.float32)
    extents = map(ctypes.c_int64, (0, ROWS, COLUMNS))
    ggml.ggml_quantize_chunk(kind.value, address(values), address(stored), *extents, address(importance))
    return stored


def decode(ggml: ctypes.CDLL, stored: Any, kind: Any) -> Any:
    """The values, by the gguf package if it knows the type."""
    if kind.name != "Q1_0":
        with np.errstate(all="ignore"):
            return gguf.dequantize(stored, kind).astype(np.float32)
    values = np.zeros(gguf.quant_shape_from_byte_shape(stored.shape, kind), np.float32)
    ggml.dequantize_row_q1_0(address(stored), address(values), ctypes.c_int64(values.size))
    return values


def write_samples(ggml: ctypes.CDLL) -> None:
    """One tensor of each type, and its values."""
    random = np.random.default_rng(1)
    writer = gguf.GGUFWriter(HERE / "types.gguf", "llama")
    decoded = []
    for block, name in enumerate(["F32", "F16", "BF16", *QUANTISED.split()]):
        kind = gguf.GGMLQuantizationType[name]
        # Runs of 16 differ in size and centre, so that every bit of the packed scales is used.
        values = random.normal(random.normal(size=(64, 1)), random.uniform(0.1, 3, (64, 1)), (64, 16))
        stored = quantise(ggml, values.astype(np.float32), kind)
        writer.add_tensor(f"blk.{block}.ffn_up.weight", stored, raw_dtype=kind)
        decoded.append(decode(ggml, stored, kind))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    np.save(HERE / "types.npy", decoded)


def write_digests(ggml: ctypes.CDLL) -> None:
    """The bytes are the low ones of std::mt19937, seeded with the type's number."""
    lines = []
    for name in QUANTISED.split():
        kind = gguf.GGMLQuantizationType[name]
        shape = (RANDOM_BLOCKS, gguf.GGML_QUANT_SIZES[kind][1])
        stored = np.random.RandomState(kind.value).randint(0, 2**32, shape, np.uint32).astype(np.uint8)
        values = decode(ggml, stored, kind).ravel()
        digest = 0
        for bits in np.where(np.isnan(values), QUIET_NAN, values.view(np.uint32)).tolist():
            digest = (digest * 1000003 + bits) % 2**64
        lines.append(f"{kind.value} {name} {digest}\n")
    (HERE / "types.txt").write_text("".join(lines))


if __name__ == "__main__":
    library = ctypes.CDLL(sys.argv[1])
    write_samples(library)
    write_digests(library)
