#!/usr/bin/env python3
"""Run an unmodified llama.cpp on the plug-in, and compare it with its own CPU back end. It needs NumPy."""

import argparse
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path

from model_checks import ModelChecks
from operation_counts import check_operations
from running import Runner
from small_checks import SmallChecks

NAMES = ["cache", "placement", "callback", "generation", "perplexity", "list", "server", "ttsim", "rpc", "operations"]


def checks_for(runner: Runner, options: argparse.Namespace) -> list[tuple[str, Callable[[], None]]]:
    """Those for which the user gave what they need."""
    small = SmallChecks(runner, options.scenarios)
    checks: list[tuple[str, Callable[[], None]]] = [
        ("cache", small.cache),
        ("placement", small.placement),
        ("callback", small.callback),
    ]
    models = [ModelChecks(runner, model) for model in options.models]
    for model in models:
        checks.append(("generation", model.generation))
        checks.append(("perplexity", partial(model.perplexity, options.text, options.format)))
    for model in models[:1]:
        checks.append(("list", partial(model.generation, "fake;fake")))
        checks.append(("server", model.server))
        if options.ttsim:
            checks.append(("ttsim", partial(model.ttsim, options.scenarios, options.ttsim)))
        if options.rpc_server:
            checks.append(("rpc", partial(model.rpc, options.rpc_server)))
    if options.test_backend_ops:
        checks.append(("operations", partial(check_operations, runner, options.test_backend_ops)))
    return checks


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, help="GGUF files of a Llama, Qwen2 or Qwen3 model")
    parser.add_argument("--plugin", required=True, type=Path)
    parser.add_argument("--programs", required=True, type=Path, help="where llama-completion is")
    parser.add_argument("--scenarios", required=True, type=Path, help="the program built from scenarios.cpp")
    parser.add_argument("--ttsim", type=Path, help="also compare the first model's logits on this libttsim.so")
    parser.add_argument("--rpc-server", type=Path, help="also spread the first model over two of llama.cpp's servers")
    parser.add_argument("--test-backend-ops", type=Path, help="also run this test program of ggml's")
    parser.add_argument("--text", type=Path, default=Path("/usr/share/common-licenses/GPL-3"), help="for perplexity")
    parser.add_argument("--format", default="", help="FTTT_GGML_FORMAT, for perplexity")
    parser.add_argument("--only", choices=NAMES, action="append", help="may be given several times")
    options = parser.parse_args()
    if not (options.programs / "llama-completion").exists():
        parser.error(f"no llama-completion in '{options.programs}': set LLAMA_BIN")

    with tempfile.TemporaryDirectory() as scratch:
        runner = Runner(options.plugin, options.programs, Path(scratch))
        checks = [(name, check) for name, check in checks_for(runner, options) if name in (options.only or NAMES)]
        if missing := set(options.only or []) - {name for name, _ in checks}:
            parser.error(f"{', '.join(sorted(missing))} needs a model or a program that was not given")
        for name, check in checks:
            print(name, flush=True)
            check()
    return 1 if runner.failures else 0


if __name__ == "__main__":
    sys.exit(main())
