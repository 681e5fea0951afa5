#!/usr/bin/env python3
"""Run an unmodified llama.cpp on the plug-in, and compare it with its own CPU back end."""

import argparse
import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

PROMPT = "The capital of France is"
ANSWER = "Paris"
NEW_TOKENS = 12
MATMULS_PER_LAYER = 7  # Of the Llama architecture; the head makes one more.

# llama-perplexity scores the second half of each chunk, less one token: 2 x 257 here.
CHUNK_TOKENS = 516
CHUNKS = 2
PERPLEXITY_TOLERANCE = 0.01

SUMMARY = (
    r"fttt: (\d+) weights uploaded, (\d+) already staged, (\d+) on the CPU; "
    r".*: (\d+) bytes uploaded, (\d+) launches"
)


@dataclass
class Run:
    output: str
    log: str

    def numbers(self, pattern: str) -> list[float]:
        found = re.search(pattern, self.log + self.output)
        if found is None:
            sys.exit(f"{self.log[-2000:]}\nllama.cpp's output has nothing like {pattern!r}")
        return [float(group) for group in found.groups()]


@dataclass
class Checker:
    plugin: Path
    programs: Path
    scratch: Path
    failures: int = 0

    def run(self, program: str, model: Path, device: str | None, *arguments: object) -> Run:
        """With no device, the plug-in is not loaded."""
        environment = {name: value for name, value in os.environ.items() if name != "GGML_BACKEND_PATH"}
        command = [self.programs / program, "-m", model, "-t", 1, "-v", "--no-warmup", "-fa", "off", *arguments]
        command += ["--device", "none" if device is None else "FTTT"]
        if device is not None:
            environment |= {"GGML_BACKEND_PATH": str(self.plugin.resolve()), "FTTT_DEVICE": device}
        done = subprocess.run(
            [str(word) for word in command], env=environment, capture_output=True, errors="replace", check=False
        )
        if done.returncode != 0:
            sys.exit(f"{done.stderr[-2000:]}\n{program} ended with status {done.returncode}")
        return Run(done.stdout, done.stderr)

    def report(self, passed: bool, text: str) -> None:
        print(f"{'pass' if passed else 'FAIL'}: {text}", flush=True)
        self.failures += not passed

    def generation(self, model: Path) -> None:
        device = f"fake:state={self.scratch / model.stem}.dram"
        arguments = ["-p", PROMPT, "--temp", 0, "-no-cnv", "--ignore-eos", "-c", 256, "-n"]
        first = self.run("llama-completion", model, device, *arguments, NEW_TOKENS)
        self.report(ANSWER in first.output, f"text: {first.output.strip()!r}")

        weights = MATMULS_PER_LAYER * first.numbers(r"n_layer += (\d+)")[0] + 1
        uploaded, _, on_cpu, uploaded_bytes, launches = first.numbers(SUMMARY)
        self.report(
            (uploaded, on_cpu, launches) == (weights, 0, weights * NEW_TOKENS),
            f"{launches:.0f} launches for {NEW_TOKENS} passes over {weights:.0f} weights; {on_cpu:.0f} on the CPU",
        )
        (rate,) = first.numbers(r": +eval time = .* ([\d.]+) tokens per second")
        print(f"       decodes {rate} tokens a second on the fake (target 0.5, on an idle machine)", flush=True)

        second = self.run("llama-completion", model, device, *arguments, 1)
        _, staged, _, uploaded_again, _ = second.numbers(SUMMARY)
        self.report(
            (staged, uploaded_again) == (weights, 0) and ANSWER in second.output,
            f"the first start uploaded {uploaded_bytes:.0f} bytes and the second {uploaded_again:.0f}",
        )

    def perplexity(self, model: Path, text: Path) -> None:
        arguments = ["-f", text, "-c", CHUNK_TOKENS, "-b", CHUNK_TOKENS, "-ub", CHUNK_TOKENS, "--chunks", CHUNKS]
        pattern = r"Final estimate: PPL = ([\d.]+)"
        (cpu,) = self.run("llama-perplexity", model, None, *arguments).numbers(pattern)
        run = self.run("llama-perplexity", model, "fake", *arguments)
        (fake,) = run.numbers(pattern)
        _, _, on_cpu, _, launches = run.numbers(SUMMARY)
        self.report(
            abs(fake / cpu - 1) <= PERPLEXITY_TOLERANCE and on_cpu == 0 and launches > 0,
            f"perplexity {fake} on the fake in {launches:.0f} launches, {cpu} on the CPU: {fake / cpu - 1:+.2%}",
        )

    def logits(self, model: Path, ttsim: Path) -> None:
        results = []
        for name, device in (("fake", "fake"), ("ttsim", f"ttsim:{ttsim.resolve()}")):
            folder = self.scratch / name
            run = self.run("llama-debug", model, device, "-p", "The", "--save-logits", "--logits-output-dir", folder)
            results.append(((folder / f"llamacpp-{model.stem}.bin").read_bytes(), run.numbers(SUMMARY)[-1]))
        logits, launches = results[0]
        self.report(
            results[0] == results[1] and launches > 0,
            f"{len(logits) // 4} logits of one token, from {launches:.0f} launches, are identical on ttsim",
        )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="+", type=Path, help="GGUF files of a Llama model")
    parser.add_argument("--plugin", required=True, type=Path)
    parser.add_argument("--programs", required=True, type=Path, help="where llama-completion is")
    parser.add_argument("--ttsim", type=Path, help="also compare the first model's logits on this libttsim.so")
    parser.add_argument("--text", type=Path, default=Path("/usr/share/common-licenses/GPL-3"), help="for perplexity")
    parser.add_argument("--only", choices=["generation", "perplexity", "logits"])
    options = parser.parse_args()
    if not (options.programs / "llama-completion").exists():
        parser.error(f"no llama-completion in '{options.programs}': set LLAMA_BIN")
    if options.only == "logits" and not options.ttsim:
        parser.error("comparing logits needs TTSIM")

    with tempfile.TemporaryDirectory() as scratch:
        checker = Checker(options.plugin, options.programs, Path(scratch))
        for model in options.models:
            print(model.name, flush=True)
            if options.only in (None, "generation"):
                checker.generation(model)
            if options.only in (None, "perplexity"):
                checker.perplexity(model, options.text)
            if options.only in (None, "logits") and options.ttsim and model == options.models[0]:
                checker.logits(model, options.ttsim)
    return 1 if checker.failures else 0


if __name__ == "__main__":
    sys.exit(main())
