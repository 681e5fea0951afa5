#!/usr/bin/env python3
"""Times ft-convert against llama-quantize and a plain copy, on one BF16 GGUF, and measures its peak memory."""

import argparse
import os
import random
import shutil
import statistics
import struct
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

# Three layers of Llama 2 7B are 1.2 GB.
WIDTH, FFN_WIDTH, LAYERS = 4096, 11008, 3
MATRICES = {
    **{f"attn_{name}": (WIDTH, WIDTH) for name in ("q", "k", "v", "output")},
    "ffn_gate": (WIDTH, FFN_WIDTH),
    "ffn_up": (WIDTH, FFN_WIDTH),
    "ffn_down": (FFN_WIDTH, WIDTH),
}
GGUF_U32, GGUF_F32, GGUF_STRING, GGML_BF16, GGUF_ALIGNMENT = 4, 6, 8, 30, 32


@dataclass(frozen=True)
class Cost:
    """What one run of a command took."""

    seconds: float
    cpu_seconds: float
    peak_bytes: int


def gguf_string(text: str) -> bytes:
    """A length and the text."""
    return struct.pack("<Q", len(text)) + text.encode()


def gguf_header(layers: int) -> tuple[bytes, int]:
    """The start of a Llama model's file, and how many bytes of weights follow it."""
    numbers = {"block_count": layers, "context_length": 4096, "embedding_length": WIDTH, "attention.head_count": 32}
    keys = [gguf_string(f"llama.{key}") + struct.pack("<II", GGUF_U32, value) for key, value in numbers.items()]
    keys.append(gguf_string("llama.attention.layer_norm_rms_epsilon") + struct.pack("<If", GGUF_F32, 1e-5))
    keys.append(gguf_string("general.architecture") + struct.pack("<I", GGUF_STRING) + gguf_string("llama"))
    header = b"GGUF" + struct.pack("<IQQ", 3, layers * len(MATRICES), len(keys)) + b"".join(keys)
    offset = 0
    for layer in range(layers):
        for name, (inputs, outputs) in MATRICES.items():
            header += gguf_string(f"blk.{layer}.{name}.weight")
            header += struct.pack("<IQQIQ", 2, inputs, outputs, GGML_BF16, offset)
            offset += 2 * inputs * outputs
    return header + bytes(-len(header) % GGUF_ALIGNMENT), offset


def write_source(path: Path, layers: int, sparse: bool) -> None:
    """Normally distributed weights, which repeat every two million bytes; or, if sparse, zeros."""
    header, weight_bytes = gguf_header(layers)
    with path.open("wb") as file:
        file.write(header)
        if not sparse:
            generator = random.Random(1)
            weights = b"".join(struct.pack("<f", generator.gauss(0, 0.02))[2:] for _ in range(1_000_003))
            while file.tell() < len(header) + weight_bytes:
                file.write(weights)
        file.truncate(len(header) + weight_bytes)
        os.fsync(file.fileno())


def high_water_bytes(pid: int) -> int:
    """The process's peak resident memory so far. wait4() would include this interpreter's, from before exec."""
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next((1024 * int(line.split()[1]) for line in lines if line.startswith("VmHWM:")), 0)


def measure(command: list[str]) -> Cost:
    """Runs a command that must succeed."""
    with tempfile.TemporaryFile() as log:
        before, start, peak_bytes = os.times(), time.monotonic(), 0
        with subprocess.Popen(command, stdout=log, stderr=log) as process:
            while process.poll() is None:
                peak_bytes = max(peak_bytes, high_water_bytes(process.pid))
                time.sleep(0.005)
        seconds, after = time.monotonic() - start, os.times()
        if process.returncode != 0:
            log.seek(0)
            sys.exit(f"{command[0]} failed:\n{log.read().decode(errors='replace')}")
    cpu_seconds = after.children_user + after.children_system - before.children_user - before.children_system
    return Cost(seconds, cpu_seconds, peak_bytes)


def compare(commands: dict[str, list[str]], output: Path, rounds: int) -> dict[str, Cost]:
    """The median cost of each command. They take turns, so that a change in the machine's load falls on all."""
    runs: dict[str, list[Cost]] = {name: [] for name in commands}
    for _ in range(rounds):
        for name, command in commands.items():
            runs[name].append(measure(command))
            output.unlink()
    return {
        name: Cost(
            statistics.median(cost.seconds for cost in costs),
            statistics.median(cost.cpu_seconds for cost in costs),
            max(cost.peak_bytes for cost in costs),
        )
        for name, costs in runs.items()
    }


def main() -> None:
    """Prints the table."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ft_convert")
    parser.add_argument("--llama-bin", help="the directory of llama-quantize, if it is not on PATH")
    parser.add_argument("--scratch", help="a directory with 3 GB free")
    parser.add_argument("--threads", default=str(len(os.sched_getaffinity(0))))
    parser.add_argument("--rounds", type=int, default=5)
    arguments = parser.parse_args()

    with tempfile.TemporaryDirectory(dir=arguments.scratch) as scratch:
        source, output = Path(scratch, "source.gguf"), Path(scratch, "output")
        write_source(source, LAYERS, sparse=False)
        source_bytes = source.stat().st_size
        convert = [arguments.ft_convert, str(source), "--preset", "bfp8", "--threads", arguments.threads, "-o"]
        commands = {
            "ft-convert to Bfp8_b": [*convert, str(output)],
            "cp": ["cp", "--reflink=never", str(source), str(output)],
        }
        if quantize := shutil.which("llama-quantize", path=arguments.llama_bin or None):
            commands["llama-quantize to Q8_0"] = [quantize, str(source), str(output), "Q8_0", arguments.threads]
        else:
            print("llama-quantize was not found, so it is left out; set LLAMA_BIN to its directory")
        costs = compare(commands, output, arguments.rounds)
        write_source(source, 10 * LAYERS, sparse=True)
        large = measure([*convert, os.devnull])

    print(f"{source_bytes / 1e9:.2f} GB of BF16 in the page cache, {arguments.threads} threads,", end=" ")
    print(f"median of {arguments.rounds} runs, load average {os.getloadavg()[0]:.1f}")
    print(f"{'':24}{'seconds':>9}{'CPU s':>8}{'GB/s':>7}{'peak MB':>9}{'time / ft-convert':>19}")
    for name, cost in costs.items():
        ratio = cost.seconds / costs["ft-convert to Bfp8_b"].seconds
        print(f"{name:24}{cost.seconds:9.2f}{cost.cpu_seconds:8.2f}{source_bytes / cost.seconds / 1e9:7.2f}", end="")
        print(f"{cost.peak_bytes / 1e6:9.1f}{ratio:19.2f}")
    print(f"A source ten times larger (sparse, converted to {os.devnull}): peak {large.peak_bytes / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
