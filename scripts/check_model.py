#!/usr/bin/env python3
"""Convert a real checkpoint, stage all of it on the fake, and multiply by every one of its matrices."""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TOLERANCE = 1e-3
ROWS = 4


@dataclass
class Commands:
    directory: Path

    def run(self, name: str, *arguments: object) -> Any:
        done = subprocess.run(
            [self.directory / name, *map(str, arguments), "--json"], capture_output=True, text=True, check=False
        )
        if done.returncode != 0:
            sys.exit(done.stderr.strip())
        return json.loads(done.stdout)

    def multiply(self, model: object, tensor: str, device: str, result: Path, *options: str) -> tuple[float, bytes]:
        report = self.run(
            "ft-matmul", model, tensor, "--rows", ROWS, "--check", "--device", device, "-o", result, *options
        )
        return float(report["relative_rms_error"]), result.read_bytes()


def check(commands: Commands, source: Path, ttsim: str | None, scratch: Path) -> list[str]:
    artifact, result = scratch / "model.fttw", scratch / "y.npy"
    staged = f"fake:state={scratch / 'card.state'}"
    commands.run("ft-convert", source, "-o", artifact)
    commands.run("ft-load", artifact, "--verify", "--device", staged)
    tensors = commands.run("ft-load", "--list", artifact)["tensors"]
    matrices = [tensor["name"] for tensor in tensors if len(tensor["dims"]) == 2]

    failures, errors, on_ttsim = [], [], 0
    for name in matrices:
        _, bits = commands.multiply("model", name, staged, result)
        # Given the artifact, the host's product is of the file's weights, and not of what the card holds.
        error, bits_from_file = commands.multiply(artifact, name, "fake", result, "--group", "2x4")
        errors.append(error)
        if not error <= TOLERANCE:
            failures.append(f"{name}: the relative RMS error is {error:.2e}")
        if bits != bits_from_file:
            failures.append(f"{name}: the staged weight gives other bits than the file's")
        if ttsim is not None and name.startswith("blk.0."):
            on_ttsim += 1
            if commands.multiply(artifact, name, f"ttsim:{ttsim}", result, "--group", "2x4")[1] != bits:
                failures.append(f"{name}: ttsim gives other bits than the fake")
    print(f"staged {len(tensors)} tensors and multiplied by {len(matrices)} matrices, {on_ttsim} on ttsim too")
    print(f"relative RMS error against a double-precision product: {min(errors):.2e} to {max(errors):.2e}")
    return failures


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path, help="a Hugging Face folder or a GGUF file")
    parser.add_argument("--commands", type=Path, required=True, help="the directory of ft-convert and the rest")
    parser.add_argument("--ttsim", help="also run layer 0 on this libttsim.so, and compare the bits")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        failures = check(Commands(arguments.commands), arguments.source, arguments.ttsim, Path(scratch))
    for failure in failures:
        print(failure, file=sys.stderr)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
