"""Checks on small random models, whose logits are compared with the CPU back end's."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np
from random_models import TOKENS, Shape
from running import Run, Runner

TOLERANCE = 0.02  # Of a row of logits, with bf16 weights. Random models magnify rounding.
SHAPES = {
    "llama": Shape(rope_factors=True),
    "qwen2": Shape("qwen2"),
    "qwen3": Shape("qwen3"),
    "heads of 48": Shape("qwen3", head_size=48),
    "heads of 64": Shape(head_size=64),  # llama.cpp rotates a quantised cache from this size on.
    "experts": Shape(experts=4),
    "gemma2": Shape("gemma2"),
    "gemma3": Shape("gemma3", layers=6),
}


def read_imatrix(path: Path) -> dict[bytes, np.typing.NDArray[np.float32]]:
    """Each entry is a name, a count of calls and some floats; lengths come first."""
    with path.open("rb") as file:

        def number() -> int:
            return int.from_bytes(file.read(4), "little")

        entries = {}
        for _ in range(number()):
            name, _calls = file.read(number()), number()
            entries[name] = np.frombuffer(file.read(4 * number()), np.float32)
        return entries


@dataclass
class Case:
    model: str
    words: str  # The scenario and its options.
    launches: int | None = None  # If given, nothing may run on the CPU either, and the graph has two splits.
    device: str = "fake"


CASES = [
    *(Case(model, "generate", 4) for model in ("llama", "qwen2", "qwen3", "heads of 48")),
    *(Case(model, "generate") for model in ("experts", "gemma2", "gemma3")),
    Case("llama", "generate prompt=254 micro-batch=128", 5),  # The graph is rebuilt at 256 cells.
    Case("llama", "generate", device="fake;fake:host-memory=off"),  # The cards cannot exchange results.
    Case("llama", "generate yarn", 4),
    Case("llama", "generate bf16-cache", 4),
    Case("llama", "generate embeddings tokens=0", 1),
    Case("llama", "generate lora=ADAPTER", 4),
    Case("llama", "generate no-flash"),
    Case("heads of 64", "generate q8-cache"),
    Case("llama", "generate cache-on-cpu"),
    Case("llama", "generate layers=2"),
    Case("llama", "parallel sequences=3 unified", 4),
    Case("llama", "parallel sequences=3", 5),
    Case("qwen3", "parallel sequences=3 unified prompt=40", 4),
    Case("qwen3", "parallel sequences=3 prompt=40", 5),
    Case("llama", "remove-and-copy sequences=2 unified", 4),
    Case("llama", "remove-and-copy sequences=2", 4),
    Case("llama", "shift"),
    Case("heads of 48", "shift"),
    Case("heads of 64", "shift q8-cache"),
    Case("llama", "save-and-restore sequences=2", 3),
    Case("llama", "save-and-restore sequences=2 unified", 3),
    Case("qwen2", "save-and-restore sequences=2", 3, "fake;fake"),
    Case("experts", "generate", None, "fake;fake"),
]


def worst_error(rows: Run, wanted_rows: Run, width: int) -> float:
    values, wanted = (np.frombuffer(run.output, np.float32).reshape(-1, width) for run in (rows, wanted_rows))
    return float(np.max(np.linalg.norm(values - wanted, axis=1) / np.linalg.norm(wanted, axis=1)))


@dataclass
class SmallChecks:
    runner: Runner
    scenarios: Path
    files: dict[str, Path] = field(default_factory=dict)

    def model(self, name: str) -> Path:
        if name not in self.files:
            self.files[name] = SHAPES[name].write(self.runner.scratch / f"{name}.gguf")
        return self.files[name]

    def scenario(self, case: Case) -> None:
        adapter = replace(SHAPES[case.model], seed=2).write_adapter(self.runner.scratch / "adapter.gguf")
        words = [word.replace("ADAPTER", str(adapter)) for word in case.words.split()]
        cpu = self.runner.run([self.scenarios, self.model(case.model), "none", *words], None)
        card = self.runner.run([self.scenarios, self.model(case.model), "FTTT", *words], case.device, "bf16")
        error = worst_error(card, cpu, SHAPES[case.model].hidden if "embeddings" in words else len(TOKENS))
        summary, (splits,) = card.summary, card.numbers(r"graph splits = (\d+)")
        as_one = (summary.launches, summary.cpu_operations, splits) == (case.launches, 0, 2)
        self.runner.report(
            error < TOLERANCE
            and summary.launches > 0
            and summary.left_on_cpu == 0
            and card.log.count("fttt: ") == 1 + card.log.count("no host memory")
            and (case.launches is None or as_one),
            f"{case.model} on {case.device}, {case.words}: {error:.2%} from the CPU; {splits:.0f} splits, "
            f"{summary.launches} launches, {summary.cpu_operations} operations on the CPU",
        )

    def cache(self) -> None:
        for case in CASES:
            self.scenario(case)

    def logits(self, device: str | None, *options: object) -> Run:
        """Its output is the logits of a prompt's last token."""
        folder = self.runner.scratch / "logits"
        arguments = ["-p", "hello", "-c", 256, "--save-logits", "--logits-output-dir", folder, *options]
        run = self.runner.llama("llama-debug", self.model("experts"), device, *arguments, weights="bf16")
        return Run((folder / "llamacpp-experts.bin").read_bytes(), run.log)

    def callback(self) -> None:
        """llama-imatrix sums the squares of each matmul's inputs, which it reads between parts of the graph."""
        text = self.runner.scratch / "imatrix.txt"
        text.write_text("a b c d e f g h " * 16)
        sums = []
        for device in (None, "fake"):
            output = self.runner.scratch / f"imatrix-{device}.dat"
            options = ["-f", text, "-c", 32, "--chunks", 1, "--output-format", "dat", "-o", output]
            program = [self.runner.programs / "llama-imatrix", "-m", self.model("llama"), "-t", 1]
            self.runner.run([*program, "--device", "FTTT" if device else "none", *options], device)
            sums.append(read_imatrix(output))
        error = max(np.linalg.norm(sums[1][name] - cpu) / np.linalg.norm(cpu) for name, cpu in sums[0].items())
        self.runner.report(bool(error < 5 * TOLERANCE), f"llama-imatrix: {error:.2%} from the CPU")

    def placement(self) -> None:
        wanted = self.logits(None)
        # A layer has four weights for attention, a router and three stacks of experts. The head is one more.
        for options, weights in (
            ([], 17),
            (["--no-mmap"], 17),
            (["-sm", "tensor", "-fa", "on"], 17),
            (["--cpu-moe"], 11),
            (["-ot", "attn_q=CPU"], 15),
            (["-ot", ".*=CPU"], 0),
            (["-ngl", 2], 9),
        ):
            run = self.logits("fake", *options)
            error = worst_error(run, wanted, len(TOKENS))
            self.runner.report(
                run.summary.uploaded == weights and error < TOLERANCE,
                f"{' '.join(map(str, options)) or 'by default'}: {run.summary.uploaded} weights on the card, "
                f"{error:.2%} from the CPU",
            )
        command = self.runner.command("llama-completion", self.model("llama"), "--device", "FTTT", "-p", "a", "-n", 1)
        refused = self.runner.run(command, "fake:board=none", status=1)
        self.runner.report("fttt: 'fake:board=none'" in refused.log, "a device that cannot be opened is an error")
        bench = [self.runner.programs / "llama-bench", "-m", self.model("llama"), "-p", 0, "-n", 1, "-r", 1, "-v"]
        for choice in (["-dev", "none"], ["-ngl", 0]):
            log = self.runner.run([*bench, *choice], "fake").log
            used = "launches" in log.replace(" 0 launches", "")
            self.runner.report(not used and "FTTT" in log, f"llama-bench {choice[0]} {choice[1]} launches nothing")
