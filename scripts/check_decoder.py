"""Holds the tests' reference decoder, or the decoder on a real model, to transformers in double precision."""

import argparse
import json
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers

ROOT = Path(__file__).resolve().parent.parent
# transformers computes angles, norms and softmax in float32 whatever the model's type.
REFERENCE_TOLERANCE = 1e-4
PERPLEXITY_TOLERANCE = 0.01
PERPLEXITY_TOKENS = 544  # Past the first span of the cache.
PROMPT, CONTINUATION = "The capital of France is", [7042, 30, 7042]
CLOCK_HZ = 1.35e9

Check = tuple[bool, str]


def run(*command: str | Path) -> str:
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def transformers_logits(folder: Path, ids: Any) -> Any:
    model, loading = transformers.AutoModelForCausalLM.from_pretrained(
        folder, attn_implementation="eager", output_loading_info=True
    )
    if any(loading.values()):
        sys.exit(f"{folder}: transformers did not take the tensors as they are: {loading}")
    with torch.no_grad():
        return model.double()(torch.tensor(ids)[None]).logits[0].double().numpy()


def row_errors(logits: Any, wanted: Any) -> Any:
    return np.linalg.norm(logits - wanted, axis=1) / np.linalg.norm(wanted, axis=1)


def perplexity(logits: Any, ids: Any) -> float:
    loss = torch.nn.functional.cross_entropy(torch.tensor(logits[:-1]).double(), torch.tensor(ids[1:]))
    return float(loss.exp())


def check_reference(tool: Path, work: Path) -> Iterator[Check]:
    run(tool, "references", work)
    for folder in sorted(work.iterdir()):
        wanted = transformers_logits(folder, np.load(folder / "tokens.npy"))
        worst = row_errors(np.load(folder / "reference.npy"), wanted).max()
        yield worst < REFERENCE_TOLERANCE, f"{folder.name}: the worst of {len(wanted)} rows is off by {worst:.1e}"


def check_smollm2(arguments: argparse.Namespace, work: Path) -> Iterator[Check]:
    tokenizer = transformers.AutoTokenizer.from_pretrained(arguments.folder)
    prompt = tokenizer(PROMPT).input_ids
    text = (ROOT / "README.md").read_text() + (ROOT / "docs/decoder.md").read_text()
    ids = np.array(tokenizer(text).input_ids[:PERPLEXITY_TOKENS])
    np.save(work / "ids.npy", ids)
    wanted = perplexity(transformers_logits(arguments.folder, ids), ids)
    artifact = work / "model.fttw"

    def generate(tokens: list[int], count: int, device: str) -> tuple[Any, bytes]:
        options = ["--tokens", str(tokens), "--count", str(count), "--device", device, "--json"]
        report = run(arguments.commands / "ft-generate", artifact, *options, "--logits", work / "logits.npy")
        return json.loads(report), (work / "logits.npy").read_bytes()

    for source in filter(None, [arguments.folder, arguments.gguf]):
        run(arguments.commands / "ft-convert", source, "-o", artifact)
        report, _ = generate(prompt, len(CONTINUATION), "fake")
        tokens, rate = report["sequences"][0]["tokens"], CLOCK_HZ / report["steps"][-1]["modelled_cycles"]
        yield tokens == CONTINUATION, f"{source.name}: continues with {tokens}, at {rate:.0f} tokens/s (modelled)"
        run(arguments.tool, "logits", artifact, work / "ids.npy", work / "all.npy")
        found = perplexity(np.load(work / "all.npy"), ids)
        yield (
            abs(found / wanted - 1) < PERPLEXITY_TOLERANCE,
            f"{source.name}: perplexity over {len(ids)} tokens is {found:.3f}, and transformers has {wanted:.3f}",
        )
    if arguments.ttsim:
        same = generate(prompt[:1], 1, "fake")[1] == generate(prompt[:1], 1, f"ttsim:{arguments.ttsim}")[1]
        yield same, "one token's logits have the same bits on ttsim"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tool", type=Path, required=True)
    modes = parser.add_subparsers(dest="mode", required=True)
    modes.add_parser("reference")
    real = modes.add_parser("smollm2")
    real.add_argument("folder", type=Path)
    real.add_argument("--commands", type=Path, required=True)
    real.add_argument("--gguf", type=Path)
    real.add_argument("--ttsim", type=Path)
    arguments = parser.parse_args()
    transformers.logging.disable_progress_bar()
    outcomes = []
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        is_real = arguments.mode == "smollm2"
        for passed, text in check_smollm2(arguments, work) if is_real else check_reference(arguments.tool, work):
            print("pass:" if passed else "FAIL:", text, flush=True)
            outcomes.append(passed)
    return 0 if outcomes and all(outcomes) else 1


if __name__ == "__main__":
    sys.exit(main())
