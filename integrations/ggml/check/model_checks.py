"""Checks on a real model of the Llama, Qwen2 or Qwen3 architecture."""

import json
import time
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from running import LOOPBACK, Runner

QUESTIONS = {"The capital of France is": "Paris", "One, two, three, four,": "five"}
PROMPT, ANSWER = next(iter(QUESTIONS.items()))
NEW_TOKENS = 6
MATMULS_PER_LAYER = 7  # The head makes one more.
GREEDY = ["--temp", 0, "-no-cnv", "--ignore-eos", "-c", 256]

# llama-perplexity scores the second half of each chunk, less one token: 2 x 255 here.
CHUNK_TOKENS = 512
CHUNKS = 2


def ask(port: int, prompt: str) -> str:
    """Waits for the model to load, and for the answer."""
    body = json.dumps({"prompt": prompt, "n_predict": 3, "temperature": 0}).encode()
    direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    while True:
        try:
            with direct.open(f"http://{LOOPBACK}:{port}/completion", body) as reply:
                return str(json.load(reply)["content"])
        except urllib.error.HTTPError as error:
            if error.code != 503:
                raise
            time.sleep(0.1)


@dataclass
class ModelChecks:
    runner: Runner
    model: Path

    def generation(self, device: str = "fake") -> None:
        run = self.runner.llama("llama-completion", self.model, device, "-p", PROMPT, *GREEDY, "-n", NEW_TOKENS)
        self.runner.report(ANSWER in run.text, f"text: {run.text.strip()!r}")
        summary, (splits,) = run.summary, run.numbers(r"graph splits = (\d+)")
        weights = MATMULS_PER_LAYER * run.numbers(r"n_layer += (\d+)")[0] + 1
        self.runner.report(
            (summary.uploaded, summary.launches, summary.cpu_operations, splits) == (weights, NEW_TOKENS, 0, 2),
            f"{summary.launches} launches for {NEW_TOKENS} tokens, with {summary.uploaded} weights, "
            f"{splits:.0f} splits and {summary.cpu_operations} operations on the CPU",
        )
        print(f"      {run.numbers(r'; modelled ([0-9.]+) tokens/s')[0]} tokens/s, modelled", flush=True)

    def server(self) -> None:
        device = f"fake:state={self.runner.scratch / self.model.stem}.dram"
        command = self.runner.command("llama-server", self.model, "--device", "FTTT", "-c", 1024)
        with self.runner.server(command, device) as (port, first), ThreadPoolExecutor() as pool:
            answers = list(pool.map(lambda prompt: ask(port, prompt), QUESTIONS))
        right = all(wanted in answer for wanted, answer in zip(QUESTIONS.values(), answers, strict=True))
        self.runner.report(
            right and first.summary.cpu_operations == 0,
            f"two requests at once got {answers}, in {first.summary.launches} launches",
        )
        with self.runner.server(command, device) as (port, second):
            answer = ask(port, PROMPT)
        self.runner.report(
            (second.summary.staged, second.summary.uploaded_bytes) == (first.summary.uploaded, 0) and ANSWER in answer,
            f"the first start uploaded {first.summary.uploaded_bytes} bytes "
            f"and the second {second.summary.uploaded_bytes}",
        )

    def perplexity(self, text: Path, weights: str) -> None:
        arguments = ["-f", text, "-c", CHUNK_TOKENS, "-b", CHUNK_TOKENS, "-ub", CHUNK_TOKENS, "--chunks", CHUNKS]
        pattern = r"Final estimate: PPL = ([\d.]+)"
        (cpu,) = self.runner.llama("llama-perplexity", self.model, None, *arguments).numbers(pattern)
        run = self.runner.llama("llama-perplexity", self.model, "fake", *arguments, weights=weights)
        (fake,) = run.numbers(pattern)
        tolerance = 0.005 if "= Q8_0" in run.log else 0.01
        self.runner.report(
            abs(fake / cpu - 1) <= tolerance and (run.summary.launches, run.summary.cpu_operations) == (CHUNKS, 0),
            f"perplexity {fake} on the fake in {run.summary.launches} launches, "
            f"{cpu} on the CPU: {fake / cpu - 1:+.2%}",
        )

    def ttsim(self, scenarios: Path, library: Path) -> None:
        command: list[object] = [scenarios, self.model, "FTTT", "generate", "prompt=1", "tokens=0"]
        fake, simulated = (self.runner.run(command, device) for device in ("fake", f"ttsim:{library.resolve()}"))
        self.runner.report(
            fake.output == simulated.output
            and (simulated.summary.launches, simulated.summary.cpu_operations) == (1, 0),
            f"the {len(fake.output) // 4} logits of one token are identical on ttsim",
        )

    def rpc(self, server: Path) -> None:
        arguments = ["-p", PROMPT, *GREEDY, "-n", NEW_TOKENS]
        alone = self.runner.llama("llama-completion", self.model, "fake", *arguments)
        command: list[object] = [server, "--device", "FTTT", "--threads", 1]
        with (
            self.runner.server(command, "fake") as (one, first),
            self.runner.server(command, "fake") as (other, second),
        ):
            endpoints = f"{LOOPBACK}:{one},{LOOPBACK}:{other}"
            spread = self.runner.run(
                self.runner.command("llama-completion", self.model, "--rpc", endpoints, *arguments), None
            )
        summaries = [first.summary, second.summary]
        self.runner.report(
            spread.output == alone.output
            and sum(summary.uploaded for summary in summaries) == alone.summary.uploaded
            and all((summary.launches, summary.cpu_operations) == (NEW_TOKENS, 0) for summary in summaries),
            f"two RPC servers, with {summaries[0].uploaded} and {summaries[1].uploaded} weights, "
            f"give {spread.text.strip()!r}",
        )
