#!/usr/bin/env python3
"""Checks ft-convert on a real model against llama.cpp. It needs the gguf package.

The model's folder and its BF16 GGUF must give the same payloads. Then llama-quantize turns that GGUF into each
type, and every value must decode to the bits that the gguf package gives.
"""

import argparse
import struct
import subprocess
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import gguf
import numpy as np

TYPES = "F32 F16 BF16 Q4_0 Q4_1 Q5_0 Q5_1 Q8_0 Q2_K Q3_K Q4_K Q5_K Q6_K IQ4_NL IQ4_XS MXFP4"
HEADER, ENTRY = struct.Struct("<4s3I3Q"), struct.Struct("<128s6I4Q2Q")
TILE, FACE = 32, 16


@dataclass(frozen=True)
class Tensor:
    """One tensor of an artifact."""

    layout: int
    dims: tuple[int, ...]
    payload: bytes

    def fp32_bytes(self) -> bytes:
        """The values in row-major order, without the padding."""
        if len(self.dims) == 1:
            return self.payload
        inputs, outputs = self.dims[0], int(np.prod(self.dims[1:]))
        strips = -(-outputs // TILE)
        faces = np.frombuffer(self.payload, "<u4").reshape(strips, -1, 2, 2, FACE, FACE)
        rows_then_columns = (0, 3, 5, 1, 2, 4) if self.layout == 1 else (0, 2, 4, 1, 3, 5)
        return faces.transpose(rows_then_columns).reshape(strips * TILE, -1)[:outputs, :inputs].tobytes()


def convert(ft_convert: str, source: Path, scratch: Path, *options: str) -> dict[str, Tensor]:
    """Runs ft-convert and reads what it wrote."""
    output = scratch / "out.fttw"
    subprocess.run([ft_convert, str(source), "-o", str(output), *options], check=True, stdout=subprocess.DEVNULL)
    data = output.read_bytes()
    *_, directory, _, end = HEADER.unpack_from(data)
    return {
        name.rstrip(b"\0").decode(): Tensor(layout, tuple(dims[:rank]), data[offset : offset + size])
        for name, _, _, rank, _, _, layout, *dims, offset, size in ENTRY.iter_unpack(data[directory:end])
    }


def check_folder(arguments: argparse.Namespace, scratch: Path) -> bool:
    """Compares the folder's conversion with the GGUF's, in each rotary order that the model has."""
    architecture = gguf.GGUFReader(arguments.gguf).fields["general.architecture"].contents()
    passed = True
    for rope in ("gguf",) if architecture.startswith("qwen") else ("gguf", "split-half"):
        folder, single = (
            convert(arguments.ft_convert, source, scratch, "--rope", rope)
            for source in (arguments.folder, arguments.gguf)
        )
        single.pop("rope_freqs.weight", None)  # llama.cpp computes it from config.json.
        differing = [name for name in folder.keys() | single.keys() if folder.get(name) != single.get(name)]
        print(f"--rope {rope}: {len(differing)} of {len(single)} payloads differ between the folder and the GGUF")
        passed &= not differing
    return passed


def check_types(arguments: argparse.Namespace, scratch: Path) -> bool:
    """Gives each layer one of the types in turn, which covers them all in a model of 16 layers or more."""
    names = TYPES.split()
    layers = {tensor.name.split(".")[1] for tensor in gguf.GGUFReader(arguments.gguf).tensors if "blk." in tensor.name}
    command = [str(arguments.llama_bin / "llama-quantize")]
    for layer in layers:
        command += ["--tensor-type", f"blk\\.{layer}\\.={names[int(layer) % len(names)]}"]
    mixed = scratch / "mixed.gguf"
    subprocess.run([*command, str(arguments.gguf), str(mixed), "Q8_0"], check=True, capture_output=True)

    ours = convert(arguments.ft_convert, mixed, scratch, "--preset", "fp32")
    values: Counter[str] = Counter()
    wrong: Counter[str] = Counter()
    for tensor in gguf.GGUFReader(mixed).tensors:
        expected = gguf.dequantize(tensor.data, tensor.tensor_type)
        values[tensor.tensor_type.name] += expected.size
        wrong[tensor.tensor_type.name] += ours[tensor.name].fp32_bytes() != expected.tobytes()
    for name in names:
        print(f"{name:7}{values[name]:12,} values, {wrong[name]} tensors differ from the gguf package")
    return all(values[name] > 0 and wrong[name] == 0 for name in names)


def main() -> int:
    """Runs both checks."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ft_convert")
    parser.add_argument("llama_bin", type=Path, help="the directory of llama-quantize")
    parser.add_argument("folder", type=Path, help="a Hugging Face model of at least 16 layers")
    parser.add_argument("gguf", type=Path, help="the same model from convert_hf_to_gguf.py --outtype bf16")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        results = [check(arguments, Path(scratch)) for check in (check_folder, check_types)]
    return 0 if all(results) else 1


if __name__ == "__main__":
    sys.exit(main())
